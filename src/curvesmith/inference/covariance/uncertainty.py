"""The size of a fit's errors."""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.errors import FitError, InputError
from curvesmith.inference.distributions import t_critical
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.linalg.lengths import lengths


class Uncertainty(NamedTuple):
    method: str  # or, if there is no mixing, the reason
    # Turns a curve's directions into ones that are a standard error long: a factor or a matrix.
    mixing: float | Matrix | None = None
    df: float = math.inf  # of Student's t
    noise: float = 0.0  # the standard deviation of a new row of weight 1
    noise_centre: float = 0.0  # how far its median lies above the curve

    def scaled(self, directions: Matrix) -> Matrix | None:
        if self.mixing is None:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            return (
                self.mixing * directions
                if isinstance(self.mixing, float)
                else self.mixing @ directions
            )

    def errors(self, directions: Matrix) -> Vector:
        """The standard error of each column's quantity, given how far each direction moves it."""
        scaled = self.scaled(directions)
        if scaled is None:
            raise FitError(f"This fit has no intervals. {self.method}")
        return lengths(scaled)

    def critical_value(self, level: float) -> float:
        """How many standard errors an interval reaches on each side."""
        if not (isinstance(level, float | np.floating) and 0 < level < 1):
            raise InputError(f"The level must lie between 0 and 1, as in 0.95, not {level!r}.")
        return t_critical(float(level), self.df)
