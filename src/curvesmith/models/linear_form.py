"""A model that is linear in its parameters, as powers of a few columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from curvesmith.formula.assemble import function_of_data
from curvesmith.formula.calculus import derivative, is_linear
from curvesmith.formula.tree import ONE, ZERO, Node, call, data, parameter, replace, simplify
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.linalg.normal_equations import Shape

HIGHEST_DEGREE = 40


@dataclass(frozen=True)
class LinearForm:
    """The curve is `offset` plus each parameter times its term, a power of one of the `bases`."""

    bases: tuple[Node, ...]
    offset: Node
    shape: Shape
    # Gives the bases and then the offset. None where the bases are the data and there is no offset.
    derive: Callable[[Columns], Matrix] | None
    # What the offset holds of each free parameter, which is to be added to its fitted coefficient.
    in_offset: Vector | None = None

    @property
    def has_offset(self) -> bool:
        return self.offset != ZERO

    @property
    def has_intercept(self) -> bool:
        return 0 in self.shape.selected


def linear_form(curve: Node, names: Sequence[str], columns: int) -> LinearForm | None:
    unknowns = [parameter(name) for name in names]
    if not unknowns or not is_linear(curve, frozenset(unknowns)):
        return None
    terms: dict[tuple[Node, int], None] = {}
    for unknown in unknowns:
        term = derivative(curve, unknown)
        while _as_power(term) in terms:  # as in a + b: each parameter needs a column of its own
            term = call("*", term, ONE)
        terms[_as_power(term)] = None
    powers: dict[Node, set[int]] = {}
    for base, exponent in terms:
        if exponent:
            powers.setdefault(base, set()).add(exponent)
    bases = tuple(powers)
    degrees = [max(powers[base]) for base in bases]
    before = dict(zip(bases, accumulate(degrees, initial=0), strict=False))
    selected = [before[base] + exponent if exponent else 0 for base, exponent in terms]
    is_complete = len(selected) == 1 + sum(degrees)
    shape = Shape(np.array(degrees, np.int64), np.array(selected, np.int64), is_complete)

    offset = simplify(replace(curve, dict.fromkeys(unknowns, ZERO)))
    is_plain = offset == ZERO and bases == tuple(map(data, range(columns)))
    derive = None if is_plain else function_of_data([*bases, offset], columns)
    return LinearForm(bases, offset, shape, derive)


def is_polynomial(form: LinearForm | None) -> bool:
    """Whether it is in powers of the only column, with every one of them up to the highest."""
    return (
        form is not None and form.derive is None and len(form.bases) == 1 and form.shape.may_shift
    )


def anchored(
    form: LinearForm, whole: LinearForm, fixed: Mapping[int, float], span: tuple[float, float]
) -> LinearForm:
    """The form of a polynomial with the parameters at these places fixed, for x in a far span."""
    from curvesmith.models.anchor import anchor_of

    exponents = whole.shape.selected.tolist()
    anchor = anchor_of({exponents[at]: value for at, value in fixed.items()}, max(exponents), *span)
    in_offset = [anchor.coefficients[k] for at, k in enumerate(exponents) if at not in fixed]
    derive = function_of_data([*form.bases, anchor.tree], 1)
    return LinearForm(form.bases, anchor.tree, form.shape, derive, np.array(in_offset))


def _as_power(term: Node) -> tuple[Node, int]:
    if (
        term.op == "^"
        and term.args[1].op == "number"
        and term.args[1].value in range(2, HIGHEST_DEGREE + 1)
    ):
        return term.args[0], int(term.args[1].value)
    return term, 0 if term == ONE else 1
