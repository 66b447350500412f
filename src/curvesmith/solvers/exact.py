"""The table that gives each model and loss the solver that finds its true optimum."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from curvesmith.errors import Note
from curvesmith.kernels.loss import HUBER, HUBER_OF_SIGMAS, LOG_LOSS, PINBALL, SQUARED
from curvesmith.solvers import huber, least_squares, logit, nonlinear, pinball
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.smooth import Surface, solution_at

FOR_LINEAR_MODELS: dict[int, Callable[[Problem], Solution]] = {
    SQUARED: least_squares.solve,
    PINBALL: pinball.solve,
    HUBER: huber.solve,
    HUBER_OF_SIGMAS: huber.solve,
    LOG_LOSS: logit.solve,
}


def solve(problem: Problem) -> Solution:
    if problem.model.linear is None:
        solution = nonlinear.solve(problem)
    else:
        solution = FOR_LINEAR_MODELS[problem.loss.rule.kind](problem)
    return _within_bounds(problem, solution) if problem.bounds else solution


def _within_bounds(problem: Problem, solution: Solution) -> Solution:
    (low, high), point = problem.limits(), solution.curve.params
    if ((point < low) | (point > high)).any():
        # Linear problems are convex, so a walk from the nearest allowed point ends at the optimum.
        start = np.clip(point, low, high)
        if problem.model.is_logit:
            surface = Surface.of(problem)
            reading, converged = surface.minimise(problem.loss, start)
            solution = replace(
                solution_at(problem, surface, reading.point, solution.method, converged),
                null_cost=solution.null_cost,
            )
        else:
            start_by_name = dict(zip(problem.model.free, start, strict=True))
            solution = nonlinear.solve(replace(problem, start=start_by_name, is_warm=True))
    for name, value, *ends in zip(
        problem.model.free, solution.curve.params, low, high, strict=True
    ):
        if value in ends:
            message = (
                f"{name} is at its bound of {value:g}, so its error and interval mean little. "
                f"Widen the bound, or fix {name} there."
            )
            solution.notes += (Note("at-bound", message),)
    return solution
