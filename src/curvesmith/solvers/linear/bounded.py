"""Linear models with bounds. They are convex, so any walk downhill ends at the optimum."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from curvesmith.errors import FitError
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.models.curves import LinearCurve, stepped
from curvesmith.solvers.measured import solution_at
from curvesmith.solvers.newton import glm
from curvesmith.solvers.nonlinear import global_search
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution


def solve(problem: Problem, unbounded: Callable[[Problem], Solution]) -> Solution:
    low, high = problem.limits()
    try:
        free = unbounded(problem)
    except FitError:
        if not problem.model.is_logit:
            raise
        # Bounds may stop the coefficients that separation sends to infinity.
        if (held := _logit(problem, np.zeros(len(low)))) is None:
            raise
        return held
    start = np.clip(free.curve.params, low, high)
    if (start == free.curve.params).all():
        return free
    if problem.loss.is_squared and (nearest := _nearest_squares(free, low, high)):
        return nearest
    if problem.model.is_logit and (held := _logit(problem, start)):
        return held
    walked = global_search.solve(replace(problem.starting_at(start), is_warm=True))
    return replace(walked, total_squares=free.total_squares)


def _nearest_squares(free: Solution, low: Vector, high: Vector) -> Solution | None:
    """A move along the whitened directions costs its squared length, so find the shortest."""
    curve = free.curve
    assert isinstance(curve, LinearCurve)
    if (
        free.unidentified
        or (found := _shortest_move(curve.directions, curve.params, low, high)) is None
    ):
        return None
    move, held = found
    combination = np.vstack([curve.combination[:-1], stepped(curve.combination, move)])
    moved = LinearCurve.of(curve.model, curve.form, curve.frame, combination)
    moved.raw[-1] = np.where(np.isnan(held), moved.params, held)
    cost = free.cost + float(move @ move)
    return replace(free, curve=moved, cost=cost, squares=cost)


def _shortest_move(
    directions: Matrix, params: Vector, low: Vector, high: Vector
) -> tuple[Vector, Vector] | None:
    """By an active set: the move, and the bound at which each parameter is held, or NaN."""
    errors = np.hypot.reduce(directions)
    normals, held = directions / errors, np.full(len(params), np.nan)
    for _ in range(20 * len(params)):
        active = np.flatnonzero(held == held)
        move = np.linalg.lstsq(normals[:, active].T, ((held - params) / errors)[active])[0]
        pushes = np.linalg.lstsq(normals[:, active], move)[0] * np.where(held == low, 1, -1)[active]
        reached = np.where(held == held, held, params + move @ directions)
        excess = np.abs(reached - np.clip(reached, low, high)) / errors
        if pushes.min(initial=0) < 0:  # this bound is holding its parameter back from the inside
            held[active[pushes.argmin()]] = np.nan
        elif excess.any():
            held[excess.argmax()] = np.clip(reached, low, high)[excess.argmax()]
        else:
            return move, held
    return None


def _logit(problem: Problem, start: Vector) -> Solution | None:
    """None if some coefficient still runs off."""
    objective = Objective.of(problem)
    evaluation, converged = objective.minimise(problem.loss, start, steps=glm.MOST_STEPS)
    is_held = (evaluation.point == objective.low) | (evaluation.point == objective.high)
    if not (converged and is_held.any() and (null_cost := glm.null_cost(evaluation)) > 0):
        return None
    solution = solution_at(problem, objective, evaluation.point, glm.METHOD, converged)
    return replace(solution, null_cost=null_cost)
