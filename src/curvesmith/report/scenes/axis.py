"""What a picture's axis measures, and whether it does so by ratio."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.schema import Schema, Variable
from curvesmith.errors import InputError
from curvesmith.kernels.arrays import Columns, Vector

WIDE_RATIO = 100


class Axis(NamedTuple):
    """Positions on it are numbers: days for dates, and 0, 1, 2, ... for labels."""

    variable: Variable
    is_log: bool = False
    linear_below: float = 0.0  # a log axis that must show zero is linear from there up to this
    is_count: bool = False  # whether only whole numbers mean anything
    least: float = 0.0  # where a curve starts on a log axis, if its rows go below zero

    @classmethod
    def named(cls, label: str) -> "Axis":
        return cls(Variable(label))

    @classmethod
    def suiting(cls, variable: Variable, values: Vector, is_dose: bool = False) -> "Axis":
        """By ratio where the values span decades and are spread about evenly through them."""
        positive = np.unique(values[values > 0])
        if variable.kind != "number" or len(positive) < 3 or values.min() < 0:
            return cls(variable)
        low, middle, high = positive[0], np.median(positive), positive[-1]
        is_even = abs(math.log(middle / low) / math.log(high / low) - 0.5) < 0.2
        is_log = high >= WIDE_RATIO * low and is_even
        if middle > high / 4 or not (is_log or is_dose):
            return cls(variable)
        return cls(variable, True, 0.0 if values.min() else 10.0 ** math.floor(math.log10(low)))

    def on_scale(self, scale: str, values: Vector, shows_zero: bool = True) -> "Axis":
        """As the user asks: "linear", "log", or "auto" to leave it as it is."""
        if scale != "log":
            return self if scale == "auto" else Axis(self.variable)
        positive = values[values > 0]
        if self.variable.kind != "number" or not len(positive):
            raise InputError(
                f"A log scale needs numbers above zero, and {self.variable.name!r} has none. "
                "Use the linear scale."
            )
        least, has_zero = float(positive.min()), shows_zero and values.min() == 0
        linear_below = 10.0 ** math.floor(math.log10(least)) if has_zero else 0.0
        return Axis(self.variable, True, linear_below, least=least)

    def shows(self, values: Vector) -> NDArray[np.bool_]:
        if not self.is_log:
            return np.isfinite(values)
        return np.isfinite(values) & (values >= 0 if self.linear_below else values > 0)

    def scaled(self, positions: Vector) -> Vector:
        """In proportion to the distance along the axis."""
        if not self.is_log:
            return positions
        if not self.linear_below:
            return np.log10(positions)
        ratios = positions / self.linear_below
        return np.where(ratios < 1, ratios - 1, np.log10(np.maximum(ratios, 1)))

    def spaced(self, low: float, high: float, count: int) -> Vector:
        """Positions from low to high that look evenly spaced."""
        if self.variable.levels:
            return np.arange(len(self.variable.levels), dtype=np.float64)
        if not self.is_log:
            return np.linspace(low, high, count)
        if low < 0 or (low == 0 and not self.linear_below):
            low = self.least or high / WIDE_RATIO
        first, last = self.scaled(np.array([low, high]))
        even: Vector = np.linspace(first, last, count)
        unscaled = (
            self.linear_below * np.where(even < 0, even + 1, 10**even)
            if self.linear_below
            else 10**even
        )
        return np.clip(unscaled, low, high)


def encoded(schema: Schema, along: Sequence[Vector | float]) -> Columns:
    """The reverse of `recode.positions`. A single number holds its predictor there in every row."""
    return np.vstack(
        [
            own == np.arange(1, len(each.levels))[:, np.newaxis] if each.levels else own
            for each, own in zip(schema.predictors, np.broadcast_arrays(*along), strict=True)
        ],
        dtype=np.float64,
    )
