"""A linear model in powers of (x - centre), whose terms do not cancel as raw powers can."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from curvesmith.formula.tree import ONE, Node, call, number, sum_of
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.models.curves import LinearCurve


class Shifted(NamedTuple):
    terms: list[Node]
    coefficients: Vector
    terms_at_probes: Matrix
    offset: Node  # the part of the model that has no fitted parameter

    def tree(self, coefficients: Vector) -> Node:
        pairs = zip(coefficients, self.terms, strict=True)
        return sum_of([*(call("*", number(value), term) for value, term in pairs), self.offset])


def shifted(curve: LinearCurve, probes: Matrix) -> Shifted:
    """The curve about round centres, converted exactly from its extended-precision terms."""
    form = curve.form
    bases = probes if form.derive is None else form.derive(probes)[:-1]
    weights = [Fraction(each.real) + Fraction(each.imag) for each in curve.combination[-1]]
    terms, coefficients, at_probes = [ONE], [weights[0]], [np.ones(probes.shape[1])]
    for column, degree in enumerate(form.shape.degrees.tolist()):
        centre = _round_centre(bases[column].min(), bases[column].max(), degree)
        shift, scale = map(Fraction, curve.frame[:, column])
        own = weights[len(terms) : len(terms) + degree]
        constant, *powers = _about(own, scale, Fraction(centre) - shift)
        coefficients[0] += constant
        coefficients += powers
        for exponent in range(1, degree + 1):
            terms.append(call("^", call("-", form.bases[column], number(centre)), number(exponent)))
            at_probes.append((bases[column] - centre) ** exponent)
    # The model's own terms keep their order, ahead of any that shifting brings in.
    order = list(dict.fromkeys([*form.shape.selected.tolist(), *range(len(terms))]))
    return Shifted(
        [terms[each] for each in order],
        np.array([float(coefficients[each]) for each in order]),
        np.array(at_probes)[order],
        form.offset,
    )


def _round_centre(low: float, high: float, degree: int) -> float:
    """The higher the degree, the nearer to the middle it has to be."""
    if low == high or (degree == 1 and max(abs(low), abs(high)) < 10 * (high - low)):
        return 0.0
    places = -math.floor(math.log10(2 * (high - low) / max(degree, 2)))
    return round(float(low / 2 + high / 2), places)


def _about(weights: list[Fraction], scale: Fraction, gap: Fraction) -> list[Fraction]:
    """The sum of weights[k - 1] * (scale * (t + gap))^k, as the coefficients of t^0, t^1, ..."""
    coefficients = [Fraction(0)] * (len(weights) + 1)
    for k, weight in enumerate(weights, 1):
        for power in range(k + 1):
            coefficients[power] += weight * scale**k * math.comb(k, power) * gap ** (k - power)
    return coefficients
