"""Absolute and quantile losses for formulas, and a search that outliers do not mislead."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.loss import VALUE
from curvesmith.kernels.evaluate.machine import evaluate, evaluate_groups
from curvesmith.kernels.evaluate.objective import COST
from curvesmith.losses import ABSOLUTE, SQUARES, Quantile
from curvesmith.models.model import Model
from curvesmith.solvers.directions import units_for
from curvesmith.solvers.iterate import Optimum, minimise
from curvesmith.solvers.measure import Information
from curvesmith.solvers.medians import median
from curvesmith.solvers.nonlinear import multistart
from curvesmith.solvers.nonlinear.multistart import Found, SearchPlan
from curvesmith.solvers.nonlinear.search import search as least_squares
from curvesmith.solvers.objective import Objective, residuals
from curvesmith.solvers.problem import Problem
from curvesmith.solvers.quantile import screening

NEIGHBOURS = 3  # on each side, in a running median
SETTLED_COST, SETTLED_STEP = 1e-11, 1e-13  # relative
NEAR_TIE = 1e-4
FEW_ROWS, ROUNDS_OF_SUBSETS, SUBSETS, IMPROVED = 100, 16, 32, 6
# A clear fit has this many rows for each parameter, and this share of a constant's misses.
ROWS_EACH, MOST_MISSED = 6, 0.25
STANDARD_ERRORS, BENT = 3.0, 0.25  # and so far away, its cost is within this share of a parabola's
MOST_HELD_CELLS = 2**19  # of linearised rows, which each pass would otherwise work out again
DRAWN = multistart.LOCAL._replace(steps=0, final_steps=0)
REWEIGHTINGS = 12
THROUGH = multistart.LOCAL._replace(draws=6, steps=15, final_steps=0)
# A walk on a rounded corner needs no more accuracy than the rounding leaves.
ROUGHEST_TOLERANCE, TOLERANCE_PER_ROUNDING = 1e-4, 1e-3


class _Walked(NamedTuple):
    point: Vector
    converged: bool


def search(problem: Problem, plan: SearchPlan, sample: Block) -> Found:
    """The best, by the robust loss, of least-squares searches that doubt different rows."""
    if problem.is_warm:
        return least_squares(problem, plan, sample)
    loss = problem.loss if isinstance(problem.loss, Quantile) else ABSOLUTE
    objective = Objective.of(replace(problem, loss=loss, rows=MemoryRows([sample])), 0, plan.linear)

    def candidate(misses: Vector | None) -> Found:
        block = sample if misses is None else sample.having(weight=sample.weights * _trust(misses))
        found = least_squares(problem, plan, block)
        if not found.cost < np.inf:
            return found
        point = _rounded_corners(objective, found.point, sample, (1, 0.1, 0.01)).point
        return Found(point, objective.cost(point))

    best = candidate(None)
    if best.cost < np.inf and _is_clear(plan, objective, sample, best.point):
        return best
    best = min(best, candidate(_from_neighbours(sample)), key=Found.by_cost)
    if not best.cost < np.inf:
        return best
    others = [candidate(residuals(problem.model, best.point, sample))]
    if len(sample) <= FEW_ROWS:
        others += _through_few_rows(problem.starting_at(best.point), plan, objective, sample)
    other = min(others, key=Found.by_cost)
    # The first finds win near-ties, since they began from the user's start.
    return other if other.cost < best.cost * (1 - NEAR_TIE) else best


def _is_clear(plan: SearchPlan, objective: Objective, sample: Block, point: Vector) -> bool:
    """Whether no other valley of a robust loss is worth looking for.

    The curve must be simple, run too close to the rows for outliers to have drawn it there, and be
    as good as linear in its parameters for several standard errors, so that the loss is convex.
    """
    assert isinstance(objective.loss, Quantile)
    rows = 2 * len(sample) * min(objective.loss.share, 1 - objective.loss.share)
    if not plan.has_one_feature or rows < ROWS_EACH * len(point) or len(sample.weight):
        return False
    missed = np.abs(sample.y - plan.values(point, sample.x)).sum()
    if not missed < MOST_MISSED * np.abs(sample.y - median(sample.y)).sum():
        return False
    squares = objective.under(SQUARES)
    evaluation, directions, is_flat, _ = Information.of(squares.evaluate(point))
    if is_flat.any():
        return False
    rise = STANDARD_ERRORS**2 * evaluation.cost / len(sample)  # if it were linear
    steps = np.sqrt(rise) * np.concatenate([directions, -directions])
    slopes = evaluation.gradient / evaluation.units
    costs = squares.sums_at(point + steps)[:, COST] - steps @ slopes
    return bool((np.abs(costs - evaluation.cost - rise) < BENT * rise).all())


def _through_few_rows(
    problem: Problem, plan: SearchPlan, objective: Objective, sample: Block
) -> list[Found]:
    """The best of curves through as many random rows as there are parameters, each then improved.

    On few rows a robust loss has many local minima, and each is such a curve.
    """
    start, generator = problem.starting_point(np.nan), np.random.default_rng(multistart.SEED)
    found = []
    for seed in range(ROUNDS_OF_SUBSETS):
        picks = generator.random((SUBSETS, len(sample))).argsort(axis=1)[:, : len(start)]
        starts = np.tile(start * np.nan if seed else start, (SUBSETS, 1))
        subsets, ends = sample.take(picks.ravel()), np.arange(SUBSETS + 1) * len(start)
        found.append(
            plan.run_groups(problem.limits(), subsets, ends, starts, THROUGH, seed=seed)[0]
        )
        found.append(plan.run_groups(problem.limits(), subsets, ends, starts, DRAWN, seed=seed)[0])
    through, drawn = np.concatenate(found[::2]), np.concatenate(found[1::2])
    points = np.concatenate(
        [through, problem.clipped(_with_best_linear(plan, objective, sample, drawn))]
    )
    costs = objective.sums_at(points)[:, COST]
    order = np.argsort(costs)[: np.isfinite(costs).sum()]
    distinct = order[np.diff(costs[order], prepend=-np.inf) > NEAR_TIE * costs[order]]
    # The best curve may pass through fewer rows, and then only a smooth walk gets near it.
    improved = [
        min(
            _linear_programs(objective, point, 4).point,
            _rounded_corners(objective, point, sample, (0.1,)).point,
            key=objective.cost,
        )
        for point in points[distinct[:IMPROVED]]
    ]
    return [Found(point, objective.cost(point)) for point in improved]


def _with_best_linear(
    plan: SearchPlan, objective: Objective, sample: Block, points: Matrix
) -> Matrix:
    """Each point with nearly the best linear parameters, by reweighted least squares."""
    loss, linear, rows = objective.loss, [*plan.linear], len(sample)
    assert isinstance(loss, Quantile)
    ends, x = np.arange(len(points) + 1) * rows, np.tile(sample.x, len(points))
    parts = evaluate_groups(plan.slope_program, points, ends, x)[[*linear, -1]]
    parts = np.nan_to_num(parts, posinf=0, neginf=0).reshape(-1, len(points), rows).swapaxes(0, 1)
    sizes = np.abs(parts[:, :-1]).max(axis=2) + np.finfo(float).tiny
    columns, target = parts[:, :-1] / sizes[..., np.newaxis], sample.y - parts[:, -1]
    weights, floor = sample.weights * np.ones_like(target), NEAR_TIE * (np.ptp(sample.y) or 1)
    for _ in range(REWEIGHTINGS):
        weighed = columns * (weights / weights.max(axis=1, keepdims=True))[:, np.newaxis]
        normal = weighed @ columns.swapaxes(1, 2) + 1e-12 * np.eye(len(linear))  # never singular
        solved = np.linalg.solve(normal, weighed @ target[..., np.newaxis])
        misses = target - (solved * columns).sum(axis=1)
        weights = (
            sample.weights * np.where(misses > 0, loss.above, loss.below) / (np.abs(misses) + floor)
        )
    points[:, linear] = solved[..., 0] / sizes
    return points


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
    sizes = sizes[sizes > 0]
    return median(sizes) if len(sizes) else 0.0


def _trust(misses: Vector) -> Vector:
    return 1 / (1 + (misses / (4 * _typical(misses) or 1)) ** 2) ** 2


def _rounded_corners(
    objective: Objective, point: Vector, sample: Block, shares: tuple[float, ...]
) -> _Walked:
    """Minimise the loss with its corner rounded over ever smaller shares of a typical residual."""
    loss, converged = objective.loss, True
    assert isinstance(loss, Quantile)
    for share in shares:
        if smoothing := share * _typical(residuals(objective.model, point, sample)):
            tolerance = min(ROUGHEST_TOLERANCE, TOLERANCE_PER_ROUNDING * share)
            optimum = minimise(objective.under(loss.smoothed(smoothing)), point, tolerance, 60)
            point, converged = optimum.point, optimum.converged
    return _Walked(point, converged)


def polish(objective: Objective, point: Vector, sample: Block) -> Optimum:
    """Solve the linearised problem exactly, again and again, which ends on a vertex in a few steps.

    An optimum with fewer rows on the curve than parameters is no vertex. There the steps zigzag,
    and rounding the corner ever less gets there instead.
    """
    rounded = _rounded_corners(objective, point, sample, (0.1,)).point
    point, converged = _linear_programs(objective, min(point, rounded, key=objective.cost))
    if not converged:
        shares = tuple(10.0 ** -np.arange(2, 10))
        rounded, converged = _rounded_corners(objective, point, sample, shares)
        point, is_vertex = _linear_programs(objective, min(point, rounded, key=objective.cost))
        converged |= is_vertex
    return Optimum(objective.evaluate(point, VALUE), converged)


def _linear_programs(objective: Objective, point: Vector, steps: int = 25) -> _Walked:
    loss, cost = objective.loss, objective.cost(point)
    assert isinstance(loss, Quantile)
    if not cost < np.inf:  # and it only falls from here
        return _Walked(point, False)
    for _ in range(steps):
        free = np.flatnonzero((objective.low < point) & (point < objective.high))
        units = units_for(point)[free]
        rows = objective.rows.through(partial(_linearised, objective.model, point, free, units))
        if len(rows) * len(point) <= MOST_HELD_CELLS:
            rows = MemoryRows.of(rows.whole())
        if (found := screening.regress(rows, len(free), loss, is_near_zero=True)) is None:
            return _Walked(point, False)
        step = np.zeros_like(point)
        step[free], linear_cost = found[0] * units, found[1]
        is_settled = linear_cost >= cost * (1 - SETTLED_COST) or bool(
            (np.abs(step) <= SETTLED_STEP * np.abs(point)).all()
        )
        for share in (1, 0.25, 0.05):
            trial = np.clip(point + share * step, objective.low, objective.high)
            if (trial_cost := objective.cost(trial)) < cost:
                point, cost = trial, trial_cost
                break
        else:
            return _Walked(point, is_settled)
        if is_settled:
            return _Walked(point, True)
    return _Walked(point, False)


def _linearised(
    model: Model, point: Vector, free: np.ndarray, units: Vector, block: Block
) -> Block:
    program, (values,), x = model.compiled(point[np.newaxis], block.x)
    evaluated = evaluate(program, values, x)
    slopes = evaluated[1 + free]
    slopes *= units[:, np.newaxis]
    slopes[~np.isfinite(slopes)] = 0
    return block.having(x=slopes, y=block.y - evaluated[0])
