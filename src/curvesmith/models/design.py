"""The terms of a regression as columns with parameters: categories coded, interactions crossed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations, product
from typing import NamedTuple

from curvesmith.errors import InputError
from curvesmith.formula.calculus import bind
from curvesmith.formula.parse import quoted
from curvesmith.formula.tree import ONE, Node, call, data, leaves, multiply, parameter, sum_of
from curvesmith.formula.wilkinson import Factor, Term, has_tilde, parse_design
from curvesmith.models.catalogue import REGRESSIONS
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.indicators import column_of, with_indicators

INTERCEPT = "intercept"
MOST_COLUMNS = 1000

Part = tuple[str, Node]  # a parameter's name, and what it multiplies


class CodedTerm(NamedTuple):
    label: str
    factors: frozenset[str]
    parts: list[Part]


def variables_of(columns: Sequence[str], baselines: Mapping[str, str]) -> tuple[str, ...]:
    """The user's columns behind the encoded ones."""
    return tuple(dict.fromkeys(column_of(name, baselines) for name in columns))


def design_model(
    text: str, columns: tuple[str, ...], response: str, baselines: Mapping[str, str]
) -> FormulaModel:
    coder = _Coder(text, columns, baselines)
    parts = [part for term in coder.terms() for part in term.parts]
    names = [name for name, _ in parts]
    if twice := [name for name in set(names) if names.count(name) > 1]:
        raise InputError(f"The formula has {twice[0]} twice. Leave one out, or rename the column.")
    if not parts:
        raise InputError("The formula has no term to fit. Add one after the ~.")
    summands = [multiply(parameter(name), tree) for name, tree in parts] + coder.offsets()
    left = coder.design.left
    if len(named := [name for name in leaves(left, "name") if name not in ("pi", "e")]) != 1:
        raise InputError("Before the ~, name the response and nothing else, as in log(y) ~ x.")
    return FormulaModel(text, sum_of(summands), columns, response, bind(left, {named[0]: 0}))


def terms_of(model: FormulaModel, baselines: Mapping[str, str]) -> list[CodedTerm]:
    """What a table of terms tests: each column or term of a regression, else each parameter."""
    if has_tilde(model.name):
        return list(_Coder(model.name, model.predictors, baselines).terms())
    by_label: dict[str, list[Part]] = {}
    for name in model.parameters:
        label = column_of(name, baselines) if model.name in REGRESSIONS else name
        by_label.setdefault(label, []).append((name, ONE))
    return [CodedTerm(label, frozenset([label]), parts) for label, parts in by_label.items()]


class _Coder:
    def __init__(self, text: str, columns: tuple[str, ...], baselines: Mapping[str, str]) -> None:
        self.columns, self.baselines = columns, baselines
        self.positions = {name: at for at, name in enumerate(columns)}
        self.design = parse_design(text, variables_of(columns, baselines))

    def offsets(self) -> list[Node]:
        terms = [term for term in self.design.terms if any(each.is_offset for each in term)]
        if any(len(term) > 1 for term in terms):
            raise InputError("An offset is added as it is, so it cannot be in an interaction.")
        return [self._bound(term[0].parts[0][1]) for term in terms]

    def terms(self) -> Iterator[CodedTerm]:
        """Each has just the columns that the terms before it do not span."""
        spanned: set[frozenset[Factor]] = set()
        count = 0
        for term in self.design.terms:
            if any(each.is_offset for each in term):
                continue
            parts: list[Part] = []
            for coding in self._codings(term, spanned):
                # As in R, the first factor varies fastest.
                for chosen in product(*reversed([self._parts(each, coding) for each in term])):
                    named = [part for part in reversed(chosen) if part[0]]
                    tree = reduce(multiply, [tree for _, tree in named], ONE)
                    parts.append((":".join(name for name, _ in named) or INTERCEPT, tree))
                    if (count := count + 1) > MOST_COLUMNS:
                        raise InputError(
                            f"The formula has more than {MOST_COLUMNS:,} parameters. Use fewer "
                            "interactions, or fewer labels."
                        )
            labels = [each.label for each in term]
            yield CodedTerm(":".join(labels) or INTERCEPT, frozenset(labels or [INTERCEPT]), parts)

    def _is_category(self, factor: Factor) -> bool:
        tree = factor.parts[0][1]
        return len(factor.parts) == 1 and tree.op == "name" and tree.value in self.baselines

    def _codings(self, term: Term, spanned: set[frozenset[Factor]]) -> list[dict[Factor, bool]]:
        """Sets of the term's categories, each with whether it has a column for its baseline too."""
        categories = [each for each in term if self._is_category(each)]
        numbers = frozenset(term) - set(categories)
        subsets = (
            each for size in range(len(categories) + 1) for each in combinations(categories, size)
        )
        codings = [
            dict.fromkeys(each, False) for each in subsets if numbers | set(each) not in spanned
        ]
        spanned.update(numbers.union(coding) for coding in codings)
        # Without a category and with its contrasts is the same as with all of its labels.
        while pair := next(
            (
                (short, long)
                for short, long in combinations(codings, 2)
                if len(long) == len(short) + 1 and short.items() <= long.items()
            ),
            None,
        ):
            short, long = pair
            long.update(dict.fromkeys(long.keys() - short.keys(), True))
            codings.remove(short)
        return codings

    def _parts(self, factor: Factor, coding: Mapping[Factor, bool]) -> list[Part]:
        if not self._is_category(factor):
            return [(label, self._bound(tree)) for label, tree in factor.parts]
        if factor not in coding:
            return [("", ONE)]
        name = factor.label
        others = [each for each in self.columns if column_of(each, self.baselines) == name]
        parts = [(each, data(self.positions[each])) for each in others]
        baseline = call("-", ONE, sum_of([tree for _, tree in parts]))
        return [(f"{name}[{self.baselines[name]}]", baseline)] * coding[factor] + parts

    def _bound(self, tree: Node) -> Node:
        bound = bind(with_indicators(tree, self.columns, self.baselines), self.positions)
        if unknown := leaves(bound, "parameter"):
            known = ", ".join(map(quoted, variables_of(self.columns, self.baselines)[:40]))
            raise InputError(
                f"After a ~ every name is a column, and {unknown[0]!r} is none of {known}. The "
                "parameters are not written."
            )
        return bound
