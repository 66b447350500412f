"""One cost over all groups, minimised in time that grows linearly with their number.

Each group has a row of parameters. Some cells are *tied*: they are a factor times a value that
their column has in common. With A the Hessian of a group's own cells, B that between those and the
common values, and C that of the common values, a step solves the Schur complement
(C - sum B'A⁻¹B) first, and each group's own cells then follow.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import SIGMA_X, Block
from curvesmith.data.rows import MemoryRows
from curvesmith.kernels.arrays import Indices, Matrix, MatrixStack, Vector
from curvesmith.kernels.evaluate.loss import CURVATURE
from curvesmith.kernels.evaluate.machine import evaluate_groups
from curvesmith.kernels.evaluate.objective import COST, SUMS, summarise
from curvesmith.losses import Loss
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.function import FunctionModel
from curvesmith.solvers.objective import Objective

Mask = NDArray[np.bool_]

MOST_STEPS, PATIENT_STEPS = 300, 25
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1e-4, 1e-13, 1e12
FINE_GAIN = 1e-11  # of the cost: a step that promises less is the last
# Of one row's share of the cost, for ten groups. Only what runs off gains so little for so long.
CREEPING_GAIN = 1e-5
COST_ROUNDING = 1e-13


@dataclass
class Evaluations:
    """A row for each group."""

    points: Matrix
    sums: Matrix
    r_factors: MatrixStack

    @cached_property
    def costs(self) -> Vector:
        return np.where(self.sums[:, COST] < np.inf, self.sums[:, COST], np.inf)

    @property
    def gradients(self) -> Matrix:
        return self.sums[:, SUMS:]

    def total(self) -> float:
        return float(self.costs.sum())


@dataclass(frozen=True)
class Joint:
    model: FormulaModel
    loss: Loss
    block: Block  # one group after another
    ends: Indices
    low: Matrix  # for each cell, or for each column
    high: Matrix
    factors: Matrix  # for each cell; zero if it is the group's own

    @cached_property
    def sizes(self) -> Indices:
        return np.diff(self.ends)

    @property
    def is_shared(self) -> Mask:
        """For each column, whether any of its cells is tied."""
        return np.asarray(self.factors.any(axis=0))

    @property
    def is_one_program(self) -> bool:
        """Whether a kernel can take all the groups in one call."""
        return not (isinstance(self.model, FunctionModel) or SIGMA_X in self.block.roles)

    @cached_property
    def blocks(self) -> list[Block]:
        return [self.block.take(slice(*ends)) for ends in pairwise(self.ends.tolist())]

    def only(self, groups: Indices) -> "Joint":
        """Some of the groups, in ascending order."""
        is_taken = np.zeros(len(self.factors), bool)
        is_taken[groups] = True
        block = self.block.take(np.flatnonzero(np.repeat(is_taken, self.sizes)))
        ends = np.append(0, self.sizes[groups].cumsum())
        return replace(self, block=block, ends=ends, factors=self.factors[groups])

    def holding(self, cells: Mask, points: Matrix) -> "Joint":
        low, high = (np.where(cells, points, ends) for ends in (self.low, self.high))
        return replace(self, low=low, high=high)

    def values(self, points: Matrix) -> Vector:
        if isinstance(self.model, FunctionModel):
            own = zip(points, self.blocks, strict=True)
            return np.concatenate([self.model.values(point, block.x) for point, block in own])
        return evaluate_groups(self.model.value_program, points, self.ends, self.block.x)[0]  # type: ignore[no-any-return]

    def evaluate(self, points: Matrix) -> Evaluations:
        points, block = np.ascontiguousarray(points), self.block
        if self.is_one_program:
            ranges = np.column_stack([self.ends[:-1], self.ends[1:]])
            found = summarise(
                self.model.slope_program, points, np.ones_like(points), self.loss.compiled,
                CURVATURE, block.y[self.ends[:-1]], ranges, block.x, block.y, block.weight,
            )  # fmt: skip
            return Evaluations(points, *found)
        each = [
            Objective(self.model, self.loss, MemoryRows([own]), point, point, own.y[0]).evaluate(
                point
            )
            for point, own in zip(points, self.blocks, strict=True)
        ]
        sums, r_factors = np.array([e.sums for e in each]), np.array([e.r_factor for e in each])
        return Evaluations(points, sums, r_factors)

    def pressing(self, at: Evaluations) -> Mask:
        """The cells that a bound holds."""
        if not ((at.points <= self.low) | (at.points >= self.high)).any():
            return np.zeros(at.points.shape, bool)
        is_tied = self.factors != 0
        slopes = np.where(
            is_tied, (at.gradients * self.factors).sum(0) * self.factors, at.gradients
        )
        is_held = np.where(slopes > 0, at.points <= self.low, at.points >= self.high)
        return np.where(is_tied, (is_held & is_tied).any(axis=0), is_held)

    def steps(self, at: Evaluations, own_damping: Vector, common_damping: float) -> Matrix:
        """The groups run along the last axis here, so that each operation sweeps them all."""
        is_free, factors = ~self.pressing(at).T, self.factors.T
        is_own, size = factors == 0, len(factors)
        hessians = np.ascontiguousarray((at.r_factors.mT @ at.r_factors).transpose(1, 2, 0))
        # Each cell's move for a unit step, in which all curvatures are 1.
        curvatures = hessians.diagonal().T * is_free
        tied = factors * _inverse_root((curvatures * factors**2).sum(axis=1, keepdims=True))
        units = np.where(is_own, _inverse_root(curvatures), tied * is_free)
        system = np.hstack([hessians * units, at.gradients.T[:, np.newaxis]]) * units[:, np.newaxis]
        for column in np.flatnonzero(is_own.any(axis=1)):  # Gauss-Jordan, on the own cells alone
            system[column, column] += own_damping * is_own[column]
            pivot_row = np.where(is_own[column], system[column] / system[column, column], 0.0)
            system -= system[:, column, np.newaxis] * pivot_row
            system[column] = np.where(is_own[column], pivot_row, system[column])
        reduced = (system * ~is_own[:, np.newaxis]).sum(axis=2)
        common = np.linalg.solve(reduced[:, :-1] + common_damping * np.eye(size), -reduced[:, -1])
        shared = common[:, np.newaxis] * ~is_own
        following = -np.einsum("ijg,jg->ig", system[:, :-1], shared) - system[:, -1]
        steps: Matrix = units * np.where(is_own, following, shared)
        return steps.T


def _inverse_root(values: Matrix) -> Matrix:
    return np.where(values > 0, values, np.inf) ** -0.5


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def minimise(joint: Joint, start: Matrix, least_gain: float = 0.0) -> Evaluations:
    """By Levenberg-Marquardt. Each group has its own damping, so a hard one holds no other back."""
    best = joint.evaluate(np.clip(start, joint.low, joint.high))
    damping, common, is_own = np.full(len(start), FIRST_DAMPING), FIRST_DAMPING, joint.factors == 0
    for step in range(MOST_STEPS if best.total() < np.inf else 0):
        cost, points = best.total(), best.points
        try:
            ahead = np.clip(points + joint.steps(best, damping, common), joint.low, joint.high)
        except np.linalg.LinAlgError:
            ahead = points * np.nan
        moves = ahead - points
        bends = ((best.r_factors @ moves[..., np.newaxis]) ** 2).sum(axis=(1, 2)) / 2
        expected = (best.gradients * moves).sum(axis=1) + bends
        trial = joint.evaluate(ahead)
        if bends.sum() <= max(FINE_GAIN * cost, least_gain) and step > 1:
            return trial if trial.total() <= cost * (1 + COST_ROUNDING) else best
        surprises = trial.costs - best.costs - expected - COST_ROUNDING * best.costs
        is_poor, is_harmed = ~(surprises <= 0.75 * bends), ~(surprises <= bends + np.abs(expected))
        damping = np.where(is_poor, np.maximum(8 * damping, FIRST_DAMPING), damping / 10)
        damping = damping.clip(LEAST_DAMPING, MOST_DAMPING)
        if is_harmed.any() and not is_harmed.all():
            others = joint.evaluate(np.where(is_harmed[:, np.newaxis] & is_own, points, ahead))
            trial = min(trial, others, key=Evaluations.total)
        if trial.total() <= cost:
            best, common = trial, max(common / 10, LEAST_DAMPING)
            gain = (cost - best.total()) * len(joint.block)
            if (
                step > PATIENT_STEPS
                and gain <= CREEPING_GAIN * cost * (1 + len(start) / 10)
                and not least_gain
            ):
                break
        elif (common := max(8 * common, FIRST_DAMPING)) > MOST_DAMPING:
            break
    return best


def minimise_in_stages(joint: Joint, start: Matrix) -> Evaluations:
    """For a loss with a corner, through its smoother forms."""
    if joint.loss.is_smooth:
        return minimise(joint, start)
    first = joint.evaluate(start)
    cost, points = first.total(), start
    for loss, least_gain in joint.loss.stages(cost, cost, float(joint.block.weights.sum())):
        points = minimise(replace(joint, loss=loss), points, least_gain / 100).points
    return min(joint.evaluate(points), first, key=Evaluations.total)
