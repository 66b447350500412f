"""The table that gives each model and loss the solver that finds its true optimum."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from curvesmith.errors import FitError, InputError, Note
from curvesmith.kernels.arrays import Indices, Vector
from curvesmith.losses import Huber, Loss, Quantile, Squared
from curvesmith.models.flexible import SHAPED_BY_ROWS
from curvesmith.models.function import FunctionModel
from curvesmith.models.peaks import PeakModel
from curvesmith.solvers import from_start
from curvesmith.solvers.batch import Batch
from curvesmith.solvers.linear import bounded, least_squares
from curvesmith.solvers.linear.least_squares import NoValue
from curvesmith.solvers.newton import glm, huber
from curvesmith.solvers.nonlinear import global_search, recentre, reweighted, search, settled
from curvesmith.solvers.nonlinear.global_search import AsFound, Polish, Search
from curvesmith.solvers.peaks import solve as peaks
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.quantile import linearised, screening
from curvesmith.solvers.undefined import why_undefined

CLEARLY_BETTER = 16  # an F ratio of four standard errors, which overrules a convention

Solve = Callable[[Problem], Solution]
SolveGroups = Callable[[Problem, Indices], Batch | None]


class Method(NamedTuple):
    linear: Solve  # the exact solver for a linear model with no bounds
    search: Search  # for any other model: the best start that a sample gives
    polish: Polish  # and from there, the optimum of all rows
    # A better way than `polish` into a linear model's bounds, given the answer without them.
    within: Callable[[Problem, Solution | None], Solution | None] | None = None
    # For many groups at once, of a linear model and of any other.
    groups: tuple[SolveGroups, SolveGroups] | None = None
    as_found: AsFound | None = None  # spares `polish` where the search has left it nothing to do
    is_one_pass: bool = False  # whether `linear` as a rule reads the rows only once


METHODS: dict[type[Loss], Method] = {
    Squared: Method(
        least_squares.solve,
        search.search,
        reweighted.polish,
        bounded.nearest,
        (least_squares.solve_groups, settled.solve_groups),
        settled.as_found,
        is_one_pass=True,
    ),
    Quantile: Method(screening.solve, linearised.search, linearised.polish),
    Huber: Method(huber.solve, linearised.search, huber.polish),
    Loss: Method(glm.solve, reweighted.search, reweighted.polish, glm.within),
}
# The models that do not take the global search.
OWN_SOLVERS: dict[type, Callable[[Problem, Polish], Solution]] = {
    PeakModel: peaks.solve,
    FunctionModel: from_start.solve,
}


def solve(problem: Problem) -> Solution:
    if problem.model.name in SHAPED_BY_ROWS:
        from curvesmith.solvers.flexible import seasons, spline

        if problem.model.name == "smooth":
            return spline.solve(problem)
        problem = problem if problem.is_warm else seasons.with_seasons(problem)
    method = problem.loss.choose(METHODS)
    if problem.model.linear is None:
        solution = _nonlinear(problem, method)
    else:
        solution = _linear(recentre.anchored(problem), method)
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
    solvers = problem.loss.choose(METHODS).groups
    if solvers is None or type(problem.model) in OWN_SOLVERS:
        return None
    return solvers[problem.model.linear is None](problem, ends)


def _linear(problem: Problem, method: Method) -> Solution:
    try:
        return _bounded(problem, method) if problem.bounds else method.linear(problem)
    except NoValue as error:
        given = np.ones(len(problem.model.free))
        cause = why_undefined(problem.model, problem.rows, given, -np.inf * given, np.inf * given)
        raise InputError(cause or str(error)) from None


def _nonlinear(problem: Problem, method: Method) -> Solution:
    model = problem.model
    if own := OWN_SOLVERS.get(type(model)):
        return own(problem, method.polish)
    solution = global_search.solve(problem, method.search, method.polish, method.as_found)
    if (rule := model.traits.conventional_bounds) is None or problem.is_warm:
        return solution
    narrower = rule(dict(model.fixed) | dict(zip(model.free, solution.curve.params, strict=True)))
    if not narrower or not narrower.keys() <= set(model.free) - problem.bounds.keys():
        return solution
    narrowed = replace(problem, bounds={**problem.bounds, **narrower}, start={})
    usual = global_search.solve(narrowed, method.search, method.polish, method.as_found)
    df = len(problem.rows) - len(model.free)
    return solution if df * (usual.cost - solution.cost) > CLEARLY_BETTER * solution.cost else usual


def _bounded(problem: Problem, method: Method) -> Solution:
    """A linear model's cost is convex, so any walk downhill ends at the optimum."""
    try:
        free = method.linear(problem)
    except FitError:  # bounds may stop the coefficients that separation sends to infinity
        if method.within and (held := method.within(problem, None)):
            return held
        raise
    start = problem.clipped(free.curve.params)
    if (start == free.curve.params).all():
        return free
    if method.within and (held := method.within(problem, free)):
        return held
    walked = global_search.solve(problem.warm_at(start), method.search, method.polish)
    walked.total_squares = free.total_squares
    return walked
