"""One parameter's values on a grid, in exact decimals."""

import math
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from curvesmith.errors import InputError


class GridAxis(NamedTuple):
    """Point i is (first + i*stride) / divisor. One division rounds once, so 0.5 is 0.5."""

    first: int
    stride: int
    divisor: int
    size: int

    def at(self, index: Any) -> float:
        return (self.first + int(index) * self.stride) / self.divisor

    @classmethod
    def between(cls, low: Fraction, high: Fraction, step: Fraction) -> "GridAxis":
        divisor = math.lcm(low.denominator, step.denominator)
        # A step such as 1/3 arrives rounded, and must not lose the last point by it.
        size = math.floor((high - low) / step + Fraction(1, 10**9)) + 1
        return cls(int(low * divisor), int(step * divisor), divisor, size)

    @classmethod
    def around(cls, centre: float, step: Fraction, reach: int) -> "GridAxis":
        middle = round(Fraction(centre) / step) * step
        return cls.between(middle - reach * step, middle + reach * step, step)


def given_axis(name: str, limits: Any) -> GridAxis:
    try:
        low, high, step = (str(value) for value in limits)
        return _decimal_axis(low, high, step)
    except (TypeError, ValueError, ArithmeticError):
        raise InputError(
            f"The grid for {name} must be three finite numbers, low, high and step, with low at "
            f"most high and a step above zero, not {limits!r}."
        ) from None


@lru_cache(maxsize=256)
def _decimal_axis(*texts: str) -> GridAxis:
    low, high, step = (Fraction(Decimal(repr(float(text)))) for text in texts)
    if low > high or step <= 0:
        raise ValueError
    return GridAxis.between(low, high, step)


def round_step(size: float) -> Fraction:
    """The least of 1, 2 or 5 times a power of ten that is at least `size`."""
    power = Fraction(10) ** math.floor(math.log10(size))
    return next(
        step for step in (power, 2 * power, 5 * power, 10 * power) if step >= size * (1 - 1e-12)
    )
