"""A model, a loss and rows: a cost for each point, and a local quadratic, in one pass."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import SIGMA_X, Block
from curvesmith.data.rows import Rows
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.loss import CURVATURE, VALUE, CompiledLoss
from curvesmith.kernels.evaluate.objective import (
    COST,
    SQUARES,
    SUMS,
    WEIGHT,
    Y_SQUARES,
    Y_SUM,
    summarise,
)
from curvesmith.losses import Loss
from curvesmith.models.model import Model
from curvesmith.solvers.directions import effects_of, uncorrelated, units_for
from curvesmith.solvers.feet import at_feet
from curvesmith.solvers.problem import Problem


def spreads_of(sums: Any) -> tuple[Any, Any, Any]:
    """The weighted sums of squared residuals, of y's squared spread, and of the weights."""
    spread = sums[Y_SQUARES] - sums[Y_SUM] * (sums[Y_SUM] / sums[WEIGHT])
    return sums[SQUARES], spread * (spread > 0), sums[WEIGHT]


class Evaluation(NamedTuple):
    """What a pass found at a point. The gradient and R factor are per `units` of each parameter."""

    loss: Loss
    point: Vector
    units: Vector
    sums: Vector
    r_factor: Matrix

    @property
    def cost(self) -> float:
        return float(self.sums[COST])

    @property
    def gradient(self) -> Vector:
        return self.sums[SUMS:]

    @property
    def spreads(self) -> tuple[float, float, float]:
        return spreads_of(self.sums.tolist())

    @property
    def effects(self) -> Vector:
        return effects_of(self.point, self.units, self.r_factor)

    def newton_step(self, among: NDArray[np.intp] | slice = slice(None)) -> Vector:
        """The step to the lowest point of the local parabola, moving only some parameters."""
        r_factor, step = self.r_factor[:, among], np.zeros(len(self.point))
        directions = uncorrelated(r_factor, np.ones(r_factor.shape[1]))[0]
        step[among] = -(directions @ self.gradient[among]) @ directions
        return step * self.units


@dataclass(slots=True)
class Objective:
    model: Model
    loss: Loss
    rows: Rows
    low: Vector
    high: Vector
    centre: float = 0.0  # a typical y, about which its spread is summed
    linear: tuple[int, ...] = ()  # parameters that can be solved for at any value of the others

    @classmethod
    def of(cls, problem: Problem, centre: float = 0.0, linear: tuple[int, ...] = ()) -> "Objective":
        return cls(problem.model, problem.loss, problem.rows, *problem.limits(), centre, linear)

    def under(self, loss: Loss) -> "Objective":
        return Objective(self.model, loss, self.rows, self.low, self.high, self.centre, self.linear)

    def holds(self, point: Vector) -> bool:
        """Whether a point is within the bounds."""
        return bool(((self.low <= point) & (point <= self.high)).all())

    def evaluate(self, point: Vector, depth: int = CURVATURE) -> Evaluation:
        units = units_for(point)
        sums, r_factors = self._pass(point[np.newaxis], units[np.newaxis], depth)
        return Evaluation(self.loss, point.copy(), units, sums[0], r_factors[0])

    def cost(self, point: Vector) -> float:
        """Infinite where the model has no value."""
        cost = float(self.sums_at(point[np.newaxis])[0, COST])
        return cost if cost < np.inf else np.inf

    def sums_at(self, points: Matrix) -> Matrix:
        """Each point's cost and weight, in one pass and with no slopes."""
        return self._pass(points, np.empty((len(points), 0)), VALUE)[0]

    def _pass(self, points: Matrix, units: Matrix, depth: int) -> tuple[Matrix, Matrix]:
        centres = np.array([self.centre] * len(points), float)
        loss = self.loss.compiled
        return self.rows.fold(
            partial(_summarise, self.model, loss, points, units, depth, centres), _merge
        )


def residuals(model: Model, point: Vector, block: Block) -> Vector:
    return block.y - model.values(point, block.x)


def _summarise(
    model: Model,
    loss: CompiledLoss,
    points: Matrix,
    units: Matrix,
    depth: int,
    centres: Vector,
    block: Block,
) -> tuple[Matrix, Matrix]:
    # Where x has errors, each point has rows of its own.
    seen = at_feet(model, points[0], block) if len(points) == 1 else block
    program, values, x = model.compiled(points, seen.x)
    if len(values) < len(points) or SIGMA_X in seen.roles:
        each = (
            _summarise(model, loss, points[at : at + 1], units[at : at + 1], depth, centres, block)
            for at in range(len(points))
        )
        sums, r_factors = map(np.concatenate, zip(*each, strict=True))
        return sums, r_factors
    ranges = np.zeros((len(values), 2), np.int64)
    ranges[:, 1] = len(block)
    return summarise(program, values, units, loss, depth, centres, ranges, x, seen.y, seen.weight)


def _merge(a: tuple[Matrix, Matrix], b: tuple[Matrix, Matrix]) -> tuple[Matrix, Matrix]:
    with np.errstate(invalid="ignore", over="ignore"):
        if not a[1].size:
            return a[0] + b[0], a[1]
        r_factors = np.linalg.qr(np.concatenate([a[1], b[1]], axis=1), mode="r")
        # The kernels expect a diagonal that is not negative.
        signs = np.copysign(1, np.diagonal(r_factors, axis1=1, axis2=2))
        return a[0] + b[0], np.ascontiguousarray(r_factors * signs[..., np.newaxis])
