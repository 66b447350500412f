"""A formula that declares its names, as in `f(t, a, k) = a*exp(-k*t)`: data, then parameters."""

import re
from dataclasses import dataclass
from functools import cached_property

from curvesmith.errors import InputError
from curvesmith.formula.calculus import bind
from curvesmith.formula.parse import NAME, parse
from curvesmith.formula.tree import Node, leaves, parameter, replace
from curvesmith.models.formula_model import FormulaModel

_DECLARATION = re.compile(
    rf"\s*f\(\s*({NAME.pattern}(?:\s*,\s*{NAME.pattern})+)\s*\)\s*=(?!=)(.*)", re.DOTALL
)


@dataclass(frozen=True)
class DeclaredModel(FormulaModel):
    """Its parameters keep the order in which they were declared."""

    declared: tuple[str, ...] = ()

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return self.declared


def is_declared(text: str) -> bool:
    return _DECLARATION.fullmatch(text) is not None


def declared_model(text: str, columns: int, response: str) -> DeclaredModel:
    match = _DECLARATION.fullmatch(text)
    assert match is not None
    names = tuple(name.strip() for name in match[1].split(","))
    predictors, parameters = names[:columns], names[columns:]
    own = {Node("name", (), name): parameter(name) for name in parameters}
    right = bind(
        replace(parse(match[2]).right, own), {name: at for at, name in enumerate(predictors)}
    )
    if len(set(names)) < max(len(names), columns) or {*leaves(right, "parameter")} - {*parameters}:
        raise InputError(
            f"In f({match[1]}), name the {columns} predictors and then the parameters, each once."
        )
    response = response if response not in names else "f"
    return DeclaredModel(text.strip(), right, predictors, response, declared=parameters)
