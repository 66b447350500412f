"""A model that is a formula in which every name is known to be a column or a parameter."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvesmith.formula.assemble import assemble, function_of_data
from curvesmith.formula.calculus import bind, derivative, expand, inverse
from curvesmith.formula.links import IDENTITY, LINKS
from curvesmith.formula.parse import parse
from curvesmith.formula.stable import stabilised
from curvesmith.formula.tree import Node, call, data, leaves, number, parameter, replace
from curvesmith.formula.wilkinson import has_tilde
from curvesmith.kernels.arrays import Column, Columns, Matrix, Vector
from curvesmith.kernels.evaluate.machine import LESS, OPERATION, SIGN, Program, evaluate
from curvesmith.models.catalogue import REGRESSIONS, NamedCurve, traits_of
from curvesmith.models.linear_form import LinearForm, anchored, is_polynomial, linear_form

# On the left side of a formula, the response is the only data.
RESPONSE = data(0)


def is_regression(text: str) -> bool:
    """Whether a model names each parameter after the column, or the term, that it multiplies."""
    return text.strip().lower() in REGRESSIONS or has_tilde(text)


@dataclass(frozen=True)
class FormulaModel:
    name: str  # a name from the catalogue, or the formula as it was typed
    right: Node
    predictors: tuple[str, ...]  # how the equation writes each column of data
    response: str = "y"
    left: Node = RESPONSE
    fixed: tuple[tuple[str, float], ...] = ()
    origin: float = 0.0  # what x is measured from
    link: str = IDENTITY  # between the mean and the right side
    layout: tuple[float, ...] = ()  # what the rows decided of its formula, such as knots
    span: tuple[float, float] | None = None  # of x, for a polynomial that needs an anchor there

    @property
    def traits(self) -> NamedCurve:
        return traits_of(self.name)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return leaves(self.right, "parameter")

    @cached_property
    def free(self) -> tuple[str, ...]:
        """The parameters that are fitted, in the order that arrays of values follow."""
        fixed = dict(self.fixed)
        return tuple(name for name in self.parameters if name not in fixed)

    @cached_property
    def written(self) -> Node:
        """The right side as it reads, with x measured from the origin."""
        if not self.origin:
            return self.right
        return replace(self.right, {data(0): call("-", data(0), number(self.origin))})

    @cached_property
    def expanded(self) -> Node:
        """The right side in the free parameters and the basic operations, to read its structure."""
        known = {parameter(name): number(value) for name, value in self.fixed}
        return expand(replace(self.written, known))

    @cached_property
    def curve(self) -> Node:
        """The right side as it is computed."""
        return stabilised(self.expanded)

    @cached_property
    def linear(self) -> LinearForm | None:
        form = linear_form(self.curve, self.free, len(self.predictors))
        if form is None or self.span is None or self.unfixed_polynomial is None:
            return form
        fixed = {self.parameters.index(name): value for name, value in self.fixed}
        return anchored(form, self.unfixed_polynomial, fixed, self.span)

    @cached_property
    def unfixed_polynomial(self) -> LinearForm | None:
        """If it is a polynomial with some coefficients fixed, its form with them all free."""
        if not (self.fixed and self.free):
            return None
        form = linear_form(expand(self.right), self.parameters, len(self.predictors))
        return form if is_polynomial(form) else None

    @property
    def slopes(self) -> dict[str, str]:
        """The parameters that are a change for each unit of a column, and the column of each."""
        if is_regression(self.name):
            return {name: name for name in self.parameters if name != "intercept"}
        return dict.fromkeys(self.traits.slopes, self.predictors[0])

    @cached_property
    def value_program(self) -> Program:
        return assemble([[self.curve]], len(self.predictors), self.free)

    @cached_property
    def slope_program(self) -> Program:
        """The curve's value, and then its derivative by each free parameter."""
        slopes = [derivative(self.curve, parameter(name)) for name in self.free]
        return assemble([[self.curve], slopes], len(self.predictors), self.free)

    @cached_property
    def has_kinks(self) -> bool:
        return bool(np.isin(self.slope_program.code[:, OPERATION], (SIGN, LESS)).any())

    def values(self, point: Vector, x: Columns) -> Vector:
        return evaluate(self.value_program, point, x)[0]  # type: ignore[no-any-return]

    def require_values_at(self, x: Columns) -> None:
        """Refuse an x at which `values` would only be good enough to draw. A formula has none."""

    def jacobian(self, point: Vector, x: Columns) -> Matrix:
        """Parameters by rows. Where a curve has flattened out, inf/inf and 0*inf stand for zero."""
        slopes = evaluate(self.slope_program, point, x)[1:]
        return np.where(np.isfinite(slopes), slopes, 0.0)

    def compiled(self, points: Matrix, x: Columns) -> tuple[Program, Matrix, Columns]:
        return self.slope_program, points, x

    @cached_property
    def undone_left(self) -> Node | None:
        """What turns the right side's value into the response. None if nothing can."""
        if self.link == IDENTITY:
            return inverse(self.left, RESPONSE)
        return bind(parse(LINKS[self.link].mean).right, {"f": 0})

    def to_fitted_scale(self, y: Column) -> Vector:
        """The right side's value at which the curve is y."""
        if self.left == RESPONSE:
            return LINKS[self.link].of_mean(y)
        return self._transforms[0](y[np.newaxis])[0]  # type: ignore[no-any-return]

    def to_response(self, values: Column) -> Vector:
        """The y, or its mean, for each value of the right side."""
        return (
            values if self.undone_left == RESPONSE else self._transforms[1](values[np.newaxis])[0]
        )

    def to_mean(self, values: Column) -> Vector:
        """What the loss compares with the left side: the right side with its link undone."""
        return values if self.link == IDENTITY else self.to_response(values)

    @cached_property
    def _transforms(self) -> list[Callable[[Columns], Matrix]]:
        return [
            function_of_data([expand(side)], 1) for side in (self.left, self.undone_left) if side
        ]
