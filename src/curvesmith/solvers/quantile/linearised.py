"""Absolute and quantile losses for formulas, and a search that outliers do not mislead."""

from dataclasses import replace
from functools import partial

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.machine import Program, evaluate
from curvesmith.kernels.evaluate.objective import COST, VALUE
from curvesmith.losses import ABSOLUTE, SQUARES, Loss
from curvesmith.solvers.directions import units_for
from curvesmith.solvers.nonlinear import multistart as squares
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Problem
from curvesmith.solvers.quantile import screening

NEIGHBOURS = 3  # on each side, in a running median
SETTLED = 1e-11
FEW_ROWS, SUBSETS = 100, 32


def search(problem: Problem, plan: squares.Plan, sample: Block) -> tuple[Vector, float]:
    """The best, by the robust loss, of least-squares searches that doubt different rows."""
    loss = problem.loss if problem.loss.is_pinball else ABSOLUTE
    objective = replace(Objective.of(problem, linear=plan.linear), rows=MemoryRows([sample]))

    def candidate(misses: Vector | None) -> tuple[float, Vector]:
        block = sample if misses is None else sample.having(weight=sample.weights * _trust(misses))
        point, cost = squares.search(problem, plan, block)
        if not cost < np.inf:
            return np.inf, point
        if not ((objective.low <= point) & (point <= objective.high)).all():
            return cost, point  # the caller searches again, within the bounds
        point = _rounded_corners(objective, loss, point, sample, (1, 0.1, 0.01))[0]
        return objective.cost(loss, point), point

    cost, point = min(candidate(None), candidate(_from_neighbours(sample)), key=_cost)
    if not cost < np.inf or not ((objective.low <= point) & (point <= objective.high)).all():
        return point, cost
    others = [candidate(objective.residuals(point, sample))]
    if len(sample) <= FEW_ROWS:
        others += _through_few_rows(problem.starting_at(point), plan, objective, loss, sample)
    other_cost, other = min(others, key=_cost)
    # The first finds win near-ties, since they began from the user's start.
    return (other, other_cost) if other_cost < cost * (1 - 1e-4) else (point, cost)


def _cost(found: tuple[float, Vector]) -> float:
    return found[0]


def _through_few_rows(
    problem: Problem, plan: squares.Plan, objective: Objective, loss: Loss, sample: Block
) -> list[tuple[float, Vector]]:
    """The best of curves through as many random rows as there are parameters, each then improved.

    On few rows a robust loss has many local minima, and each is such a curve.
    """
    start, generator = problem.starting_point(np.nan), np.random.default_rng(0)
    picks = generator.random((SUBSETS, len(sample))).argsort(axis=1)[:, : len(start)]
    ends, starts = np.arange(SUBSETS + 1) * len(start), np.tile(start, (SUBSETS, 1))
    effort = squares.LOCAL._replace(final_steps=12)
    subsets = sample.take(picks.ravel())
    points = plan.run(problem, subsets, ends, starts, squares.NO_CYCLES, effort)[0]
    points = np.clip(points, objective.low, objective.high)
    costs = objective.sums_at(loss, points)[:, COST]
    improved = (
        _linear_programs(objective, loss, points[index], 6)[0] for index in np.argsort(costs)[:3]
    )
    return [(objective.cost(loss, point), point) for point in improved]


def _from_neighbours(block: Block) -> Vector:
    """How far each y is from the median of the rows nearest in x."""
    order = np.argsort(block.x[0], kind="stable")
    padded = np.pad(block.y[order], NEIGHBOURS, mode="reflect")
    misses = np.empty(len(block))
    misses[order] = block.y[order] - np.median(
        np.lib.stride_tricks.sliding_window_view(padded, 2 * NEIGHBOURS + 1), axis=1
    )
    return misses


def _typical(misses: Vector) -> float:
    sizes = np.abs(misses)
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0


def _trust(misses: Vector) -> Vector:
    return 1 / (1 + (misses / (4 * _typical(misses) or 1)) ** 2) ** 2


def _rounded_corners(
    objective: Objective, loss: Loss, point: Vector, sample: Block, shares: tuple[float, ...]
) -> tuple[Vector, bool]:
    """Minimise the loss with its corner rounded over ever smaller shares of a typical residual."""
    converged = True
    for share in shares:
        if bend := share * _typical(objective.residuals(point, sample)):
            evaluation, converged = objective.minimise(
                loss.bent(bend), point, min(1e-4, 1e-3 * share), steps=60
            )
            point = evaluation.point
    return point, converged


def minimise_pinball(
    objective: Objective, loss: Loss, point: Vector, sample: Block
) -> tuple[Evaluation, bool]:
    """Solve the linearised problem exactly, again and again, which ends on a vertex in a few steps.

    An optimum with fewer rows on the curve than parameters is no vertex. There the steps zigzag,
    and rounding the corner ever less gets there instead.
    """
    rounded = _rounded_corners(objective, loss, point, sample, (0.1,))[0]
    point, converged = _linear_programs(
        objective, loss, min(point, rounded, key=partial(objective.cost, loss))
    )
    if not converged:
        rounded, converged = _rounded_corners(
            objective, loss, point, sample, tuple(10.0 ** -np.arange(2, 10))
        )
        point = min(point, rounded, key=partial(objective.cost, loss))
        point, is_vertex = _linear_programs(objective, loss, point)
        converged |= is_vertex
    cost = objective.evaluate(loss, point, VALUE).sums
    return objective.evaluate(SQUARES, point)._replace(sums=cost), converged


def _linear_programs(
    objective: Objective, loss: Loss, point: Vector, steps: int = 25
) -> tuple[Vector, bool]:
    cost = objective.cost(loss, point)
    for _ in range(steps):
        free = np.flatnonzero((objective.low < point) & (point < objective.high))
        units = units_for(point)[free]
        rows = objective.rows.through(partial(_linearised, objective.program, point, free, units))
        if not cost < np.inf or (found := screening.regress(rows, len(free), loss.rule)) is None:
            return point, False
        step = np.zeros_like(point)
        step[free], linear_cost = found[0] * units, found[1]
        is_settled = linear_cost >= cost * (1 - SETTLED) or bool(
            (np.abs(step) <= 1e-13 * np.abs(point)).all()
        )
        for share in (1, 0.25, 0.05):
            trial = np.clip(point + share * step, objective.low, objective.high)
            if (trial_cost := objective.cost(loss, trial)) < cost:
                point, cost = trial, trial_cost
                break
        else:
            return point, is_settled
        if is_settled:
            return point, True
    return point, False


def _linearised(
    program: Program, point: Vector, free: np.ndarray, units: Vector, block: Block
) -> Block:
    evaluated = evaluate(program, point, block.x)
    slopes = evaluated[1 + free] * units[:, np.newaxis]
    return block.having(x=np.where(np.isfinite(slopes), slopes, 0.0), y=block.y - evaluated[0])
