"""Give each model and loss the solver that finds its true optimum.

A linear model's is in the table here. The others' are in `searches`, which is slow to import.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from curvesmith.errors import FitError, InputError, Note
from curvesmith.kernels.arrays import Indices, Vector
from curvesmith.losses import Huber, Loss, Quantile, Squared
from curvesmith.models.flexible import SHAPED_BY_ROWS
from curvesmith.solvers.anchoring import anchored
from curvesmith.solvers.batch import Batch, SolveGroups
from curvesmith.solvers.linear import bounded, least_squares
from curvesmith.solvers.linear.least_squares import NoValue
from curvesmith.solvers.newton import glm, huber
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.quantile import screening
from curvesmith.solvers.undefined import why_undefined


class Method(NamedTuple):
    exact: Callable[[Problem], Solution]  # with no bounds
    # A better way into the bounds than a walk downhill, given the answer without them.
    within: Callable[[Problem, Solution | None], Solution | None] | None = None
    groups: SolveGroups | None = None
    is_one_pass: bool = False  # whether `exact` as a rule reads the rows only once


METHODS: dict[type[Loss], Method] = {
    Squared: Method(least_squares.solve, bounded.nearest, least_squares.solve_groups, True),
    Quantile: Method(screening.solve),
    Huber: Method(huber.solve),
    Loss: Method(glm.solve, glm.within),
}


def solve(problem: Problem) -> Solution:
    if problem.model.name in SHAPED_BY_ROWS:
        from curvesmith.solvers.flexible import seasons, spline

        if problem.model.name == "smooth":
            return spline.solve(problem)
        problem = problem if problem.is_warm else seasons.with_seasons(problem)
    solution = _searched(problem) if problem.model.linear is None else _linear(anchored(problem))
    if problem.bounds:
        solution.notes += bound_notes(problem, solution.curve.params)
    return solution


def bound_notes(problem: Problem, point: Vector) -> tuple[Note, ...]:
    return tuple(
        Note(
            "at-bound",
            f"{name} is at its bound of {value:g}, so its error and interval mean little. "
            f"Widen the bound, or fix {name} there.",
        )
        for name, limits in problem.bounds.items()
        if (value := point[problem.model.free.index(name)]) in limits
    )


def solve_groups(problem: Problem, ends: Indices) -> Batch | None:
    """The groups of rows between consecutive `ends`, if the solver can take them at once."""
    if problem.model.linear is None:
        from curvesmith.solvers import searches

        return searches.solve_groups(problem, ends)
    solver = problem.loss.choose(METHODS).groups
    return None if solver is None else solver(problem, ends)


def _linear(problem: Problem) -> Solution:
    method = problem.loss.choose(METHODS)
    try:
        return _bounded(problem, method) if problem.bounds else method.exact(problem)
    except NoValue as error:
        given = np.ones(len(problem.model.free))
        cause = why_undefined(problem.model, problem.rows, given, -np.inf * given, np.inf * given)
        raise InputError(cause or str(error)) from None


def _searched(problem: Problem) -> Solution:
    from curvesmith.solvers import searches

    return searches.solve(problem)


def _bounded(problem: Problem, method: Method) -> Solution:
    """A linear model's cost is convex, so any walk downhill ends at the optimum."""
    try:
        free = method.exact(problem)
    except FitError:  # bounds may stop the coefficients that separation sends to infinity
        if method.within and (held := method.within(problem, None)):
            return held
        raise
    start = problem.clipped(free.curve.params)
    if (start == free.curve.params).all():
        return free
    if method.within and (held := method.within(problem, free)):
        return held
    walked = _searched(problem.warm_at(start))
    walked.total_squares = free.total_squares
    return walked
