"""The size of a fit's errors."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from curvesmith.errors import FitError, InputError
from curvesmith.inference.distributions import t_critical
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.examine.products import mixed_errors
from curvesmith.kernels.examine.tables import interpolate
from curvesmith.kernels.linalg.lengths import lengths

KNOTS = np.linspace(0, 1, 41) ** 2  # values of 1/df, between which critical values are interpolated


class Uncertainty(NamedTuple):
    method: str  # in words or, if there is no mixing, the reason
    # Turns a curve's directions into ones that are a standard error long: a factor or a matrix.
    mixing: float | Matrix | None = None
    df: float | Vector = math.inf  # of Student's t, for all or for each row of the mixing
    kind: str = "classical"

    def overdispersed(self, dispersion: float, df: float) -> "Uncertainty":
        """For a likelihood whose rows vary this many times as much as it expects."""
        method = f"{self.method}, times a dispersion of {dispersion:.3g}"
        return Uncertainty(method, dispersion**0.5, df, "overdispersed")

    def scaled(self, directions: Matrix) -> Matrix | None:
        if self.mixing is None:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            return (
                self.mixing * directions
                if isinstance(self.mixing, float)
                else self.mixing @ directions
            )

    def errors(self, directions: Matrix) -> tuple[Vector, Any]:
        """Each column's standard error and degrees of freedom, from how directions move it."""
        mixing, df = self.mixing, self.df
        if mixing is None:
            raise FitError(f"This fit has no intervals. {self.method}")
        with np.errstate(all="ignore"):
            if isinstance(mixing, float):
                return lengths(mixing * directions), df
            doubts = np.full(len(mixing), np.divide(1, df))
            errors, doubt = mixed_errors(np.ascontiguousarray(mixing), doubts, directions)
            return errors, df if isinstance(df, float) else np.fmin(1 / doubt, df.max())

    def error(self, direction: Vector) -> tuple[float, float]:
        (error,), df = self.errors(direction[:, np.newaxis])
        return float(error), float(np.max(df))


def check_level(level: float) -> None:
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise InputError(f"The level must lie between 0 and 1, as in 0.95, not {level!r}.")


def critical_value(level: float, df: Any) -> Any:
    """How many standard errors an interval reaches on each side, for one df or for an array."""
    check_level(level)
    if isinstance(df, float):
        return t_critical(float(level), df) if df >= 1 else math.inf
    logs = np.empty((1, len(df)))
    with np.errstate(divide="ignore"):
        interpolate(1 / df, KNOTS, _log_critical_values(float(level)), logs)
    return np.where(df < 1, np.inf, np.exp(logs[0]))


@lru_cache(maxsize=16)
def _log_critical_values(level: float) -> Matrix:
    return np.log([[t_critical(level, 1 / each if each else math.inf) for each in KNOTS.tolist()]])
