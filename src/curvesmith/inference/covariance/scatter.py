"""How far a new row lies from the curve: the noise's size, its course along x, and its skew."""

import math
from typing import Any, NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.kernels.examine.tables import interpolate

FITTED = -1  # stands for the fitted value among the columns of x


class Course(NamedTuple):
    """A factor in a row's variance, as it varies with one covariate."""

    column: int
    knots: Vector
    variances: Vector
    doubts: Vector  # one over the degrees of freedom of each
    slopes: Vector  # how fast the scatter goes on growing, below the knots and above them

    def at(self, x: Columns, fitted: Vector) -> tuple[Vector, Vector]:
        along, knots = fitted if self.column == FITTED else x[self.column], self.knots
        variances, doubts = values = np.empty((2, len(along)))
        interpolate(along, np.array(knots), np.array([self.variances, self.doubts]), values)
        scatter = np.sqrt(variances)
        for slope, knot, side in zip(self.slopes, knots[[0, -1]], (-1, 1), strict=True):
            if slope:
                scatter += np.maximum((along - knot) * (side * slope), 0)
        return scatter, doubts


class Scatter(NamedTuple):
    noise: float = 0.0  # the standard deviation of a row of unit weight
    df: float = math.inf
    centre: float = 0.0  # how far the middle of the noise lies above the curve
    skew: float = 0.0  # the sigma of a lognormal of the same shape, negative if mirrored
    weights: Course | None = None  # one over those that came as a column
    courses: tuple[Course, ...] = ()  # what the residuals show besides

    def relative(self, x: Columns, fitted: Vector) -> tuple[Any, Any]:
        """The factor that the residuals show at each row, and the degrees of freedom there."""
        factor: Any = 1.0
        df: Any = self.df
        for course in self.courses:
            scatter, doubt = course.at(x, fitted)
            factor, df = factor * scatter, 1 / (1 / df + doubt)
        return factor, df

    def reach(self, critical_value: float, replicates: float) -> tuple[float, float]:
        """How far a band goes below and above, as multiples of a symmetric one's half-width."""
        skew = self.skew / replicates**0.5
        size = skew / abs(skew) * math.sqrt(math.expm1(skew**2)) * critical_value
        below, above = (math.expm1(side * skew * critical_value - skew**2 / 2) for side in (-1, 1))
        return -below / size, above / size
