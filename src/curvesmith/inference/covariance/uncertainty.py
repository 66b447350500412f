"""The size of a fit's errors, by the method that suits its loss."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from curvesmith.errors import FitError, InputError
from curvesmith.fitting.plan import Task
from curvesmith.inference.covariance.sandwich import huber_mixing, pinball_mixing
from curvesmith.inference.distributions import t_critical
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.solvers.newton.huber import MEDIAN_OF_NORMAL_SIZE
from curvesmith.solvers.problem import Solution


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


def lengths(columns: Matrix) -> Vector:
    """Each column's length. Squares are quicker than `hypot`, but may leave float64's range."""
    result: Vector = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    if not (result.min(initial=1) > 1e-140 and result.max(initial=1) < 1e140):
        extreme = ~((result > 1e-140) & (result < 1e140))
        result[extreme] = np.hypot.reduce(columns[:, extreme], initial=0)
    return result


def estimate_uncertainty(
    task: Task, solution: Solution, rows: int, evidence: Callable[[], Evidence]
) -> Uncertainty:
    loss, df = task.loss, float(rows - len(solution.curve.directions))
    if task.model.is_logit:
        return Uncertainty("Fisher information", 1.0)
    if loss.is_squared and task.weighting is not None and task.weighting.is_sigma:
        return Uncertainty("least squares, with sigma as given", 1.0, noise=1.0)
    if df <= 0:
        return Uncertainty(
            "There are no more rows than parameters, so nothing shows the scatter. Add rows, or "
            "give sigma."
        )
    if loss.is_squared:
        noise = math.sqrt(solution.squares / df)
        return Uncertainty("least squares", noise, df, noise)
    rows_seen = evidence()
    mixing, method = (
        huber_mixing(loss, solution.bend, rows_seen)
        if solution.bend
        else pinball_mixing(loss, rows_seen)
    )
    if len(rows_seen.block) < rows:
        method += f", from {len(rows_seen.block):,} of the rows"
    standardised = rows_seen.residuals * rows_seen.block.weights ** (1 / loss.sigma_power)
    if loss.is_pinball:  # the rows that the curve passes through say nothing about the scatter
        by_size = np.argsort(np.abs(standardised))
        standardised = standardised[by_size[len(solution.curve.directions) :]]
    centre = float(np.median(standardised)) if loss.is_pinball and loss.quantile != 0.5 else 0.0
    noise = float(np.median(np.abs(standardised - centre))) / MEDIAN_OF_NORMAL_SIZE
    # As it will be when loaded, since the order in memory decides how a product is rounded.
    mixing = np.ascontiguousarray(mixing) if isinstance(mixing, np.ndarray) else mixing
    return Uncertainty(method, mixing, df, noise, centre)
