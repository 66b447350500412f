"""A polynomial with some coefficients fixed, where x lies far from zero.

In Unix seconds a fixed a*x^3 is 1e17 times the data, and float64 cannot take it from y. So the fit
is made about an *anchor*: the polynomial with those fixed coefficients that is least across the
data. What remains has only the free powers, and is of the data's own size.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from curvesmith.formula.tree import Node, call, data, number, power, sum_of


class Anchor(NamedTuple):
    tree: Node  # in powers of the distance from the middle of the data
    coefficients: list[float]  # the same in powers of x


def anchor_of(fixed: Mapping[int, float], degree: int, low: float, high: float) -> Anchor:
    """Given the coefficient of each fixed power, and the range of x. The algebra is exact."""
    middle, half = Fraction(low / 2 + high / 2), Fraction(high / 2 - low / 2)
    powers = range(degree + 1)
    # Row j has the coefficient of x^j in each power of (x - middle)/half.
    raw = [[math.comb(k, j) * (-middle) ** max(k - j, 0) / half**k for k in powers] for j in powers]
    least = [Fraction(0)] * len(powers)
    directions: list[list[Fraction]] = []
    for j, value in fixed.items():  # each met along a direction that keeps those before it
        direction = raw[j]
        for earlier in directions:
            direction = _plus(
                direction, -_dot(direction, earlier) / _dot(earlier, earlier), earlier
            )
        directions.append(direction)
        short = Fraction(value) - _dot(raw[j], least)
        least = _plus(least, short / _dot(raw[j], direction), direction)
    distance = call("/", call("-", data(0), number(float(middle))), number(float(half)))
    terms = [call("*", number(float(least[k])), power(distance, number(k))) for k in powers]
    return Anchor(sum_of(terms), [float(_dot(row, least)) for row in raw])


def _dot(a: list[Fraction], b: list[Fraction]) -> Fraction:
    return sum((left * right for left, right in zip(a, b, strict=True)), Fraction(0))


def _plus(a: list[Fraction], factor: Fraction, b: list[Fraction]) -> list[Fraction]:
    return [left + factor * right for left, right in zip(a, b, strict=True)]
