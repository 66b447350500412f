"""Measure and minimise any smooth loss of any formula, one pass over the rows for each step."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows, Rows
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.loss import Rule
from curvesmith.kernels.evaluate.machine import SIGN, Program, evaluate
from curvesmith.kernels.evaluate.objective import (
    COST,
    CURVATURE,
    SQUARES,
    SUMS,
    VALUE,
    WEIGHT,
    Y_SQUARES,
    Y_SUM,
    summarise,
)
from curvesmith.kernels.optimise import marquardt
from curvesmith.kernels.optimise.marquardt import FINE_TOLERANCE
from curvesmith.losses import Loss
from curvesmith.solvers.directions import effects_of, uncorrelated, units_for
from curvesmith.solvers.problem import Problem


class Evaluation(NamedTuple):
    """What a pass found at a point. The gradient and R factor are per `units` of each parameter."""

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
        """The weighted sums of squared residuals, of y's squared spread, and of the weights."""
        sums = self.sums.tolist()
        return (
            sums[SQUARES],
            max(sums[Y_SQUARES] - sums[Y_SUM] * (sums[Y_SUM] / sums[WEIGHT]), 0.0),
            sums[WEIGHT],
        )

    @property
    def effects(self) -> Vector:
        return effects_of(self.point, self.units, self.r_factor)

    def newton_step(self, among: NDArray[np.intp] | slice = slice(None)) -> Vector:
        """The step to the lowest point of the local parabola, moving only some parameters."""
        directions = uncorrelated(self.r_factor[:, among], np.ones_like(self.units[among]))[0]
        step = np.zeros_like(self.point)
        step[among] = -(directions @ self.gradient[among]) @ directions
        return step * self.units


@dataclass(frozen=True)
class Objective:
    """A formula over rows: with a loss, a cost for each point in the space of its parameters."""

    program: Program
    rows: Rows
    low: Vector
    high: Vector
    centre: float = 0.0  # a typical y, about which its spread is summed
    constants: Vector = field(default_factory=lambda: np.empty(0))  # follow the point as values
    linear: tuple[int, ...] = ()  # parameters that can be solved for at any value of the others

    @classmethod
    def of(cls, problem: Problem, centre: float = 0.0, linear: tuple[int, ...] = ()) -> "Objective":
        return cls(
            problem.model.slope_program, problem.rows, *problem.limits(), centre, linear=linear
        )

    def evaluate(self, loss: Loss, point: Vector, depth: int = CURVATURE) -> Evaluation:
        units = units_for(point)
        sums, r_factors = self._evaluate_many(loss, point[np.newaxis], units[np.newaxis], depth)
        return Evaluation(point.copy(), units, sums[0], r_factors[0])

    def cost(self, loss: Loss, point: Vector) -> float:
        """Infinite where the formula has no value."""
        cost = self.evaluate(loss, point, VALUE).cost
        return cost if cost < np.inf else np.inf

    def sums_at(self, loss: Loss, points: Matrix) -> Matrix:
        """Each point's cost and weight, in one pass and with no slopes."""
        return self._evaluate_many(loss, points, np.empty((len(points), 0)), VALUE)[0]

    def _evaluate_many(
        self, loss: Loss, points: Matrix, units: Matrix, depth: int
    ) -> tuple[Matrix, Matrix]:
        values = (
            np.concatenate([points, np.tile(self.constants, (len(points), 1))], axis=1)
            if len(self.constants)
            else points
        )
        centres = np.full(len(points), self.centre)
        return self.rows.fold(
            partial(_summarise, self.program, values, units, loss.rule, depth, centres), _merge
        )

    def detached(self) -> "Objective":
        """Without its rows, so that it can travel to where they are."""
        return replace(self, rows=MemoryRows([]))

    def residuals(self, point: Vector, block: Block) -> Vector:
        value_only = self.program._replace(
            cuts=self.program.cuts[:3], outputs=self.program.outputs[:1]
        )
        return block.y - evaluate(value_only, np.append(point, self.constants), block.x)[0]  # type: ignore[no-any-return]

    def minimise(
        self, loss: Loss, start: Vector, tolerance: float = FINE_TOLERANCE, steps: int = 200
    ) -> tuple[Evaluation, bool]:
        """The lowest point near the start, and whether the walk to it converged."""
        walk = marquardt.new_walk(self.low, self.high)
        marquardt.restart(walk)
        walk.trial[:] = np.clip(start, self.low, self.high)
        best = evaluation = self.evaluate(loss, walk.trial)
        if not len(start):
            return best, True
        for _ in range(steps):
            if self.linear and walk.state[marquardt.COST] < evaluation.cost < np.inf:
                # In a curved valley a good step looks bad until the linear parameters catch up.
                caught_up = evaluation.point + evaluation.newton_step(np.array(self.linear))
                walk.trial[:] = np.clip(caught_up, self.low, self.high)
                evaluation = self.evaluate(loss, walk.trial)
            if moved := marquardt.judge(walk, evaluation.cost):
                best = evaluation
                walk.units[:], walk.gradient[:], walk.r_factor[:] = (
                    best.units,
                    best.gradient,
                    best.r_factor,
                )
                size = (
                    best.effects.sum()
                    + loss.is_squared * abs(self.centre) * best.sums[WEIGHT] ** 0.5
                )
                walk.state[marquardt.NOISE] = marquardt.rounding_noise(best.cost, size)
            if (status := marquardt.next_trial(walk, bool(moved), tolerance)) != marquardt.WALKING:
                # At the bottom of a kink the slope is never zero, yet no step leads down.
                has_kinks = status == marquardt.STUCK and SIGN in self.program.code[:, 0]
                return best, status == marquardt.CONVERGED or (has_kinks and best.cost < np.inf)
            evaluation = self.evaluate(loss, walk.trial)
        return best, marquardt.give_up(walk) == marquardt.CONVERGED


def _summarise(
    program: Program,
    values: Matrix,
    units: Matrix,
    rule: Rule,
    depth: int,
    centres: Vector,
    block: Block,
) -> tuple[Matrix, Matrix]:
    ranges = np.zeros((len(values), 2), np.int64)
    ranges[:, 1] = len(block)
    return summarise(
        program, values, units, rule, depth, centres, ranges, block.x, block.y, block.weight
    )


def _merge(a: tuple[Matrix, Matrix], b: tuple[Matrix, Matrix]) -> tuple[Matrix, Matrix]:
    with np.errstate(invalid="ignore", over="ignore"):
        if not a[1].size:
            return a[0] + b[0], a[1]
        r_factors = np.linalg.qr(np.concatenate([a[1], b[1]], axis=1), mode="r")
        # The kernels expect a diagonal that is not negative.
        signs = np.copysign(1, np.diagonal(r_factors, axis1=1, axis2=2))
        return a[0] + b[0], np.ascontiguousarray(r_factors * signs[..., np.newaxis])
