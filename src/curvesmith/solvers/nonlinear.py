"""Formulas that are not linear: search a sample, then polish on all rows."""

import math
from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block, join
from curvesmith.errors import FitError, InputError, Note
from curvesmith.kernels.runtime import Vector
from curvesmith.solvers import huber, origin, robust
from curvesmith.solvers.conventions import plainest, tidied
from curvesmith.solvers.enough import require_enough_rows
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.search import LOCAL, Plan, plan_search, search
from curvesmith.solvers.smooth import Surface, solution_at

METHOD = "global search"

NOT_CONVERGED = Note(
    "not-converged",
    "The search did not settle: the cost keeps falling as a parameter runs off, which happens "
    "when the data do not show the shape that the model describes. Choose a simpler model, or "
    "fix or bound a parameter.",
)


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def solve(problem: Problem) -> Solution:
    require_enough_rows(problem)
    sample = sample_with_ends(problem)
    model = problem.model
    if model.named and not model.named.allows_negative_x and sample.x[0].min() < 0:
        raise InputError(
            f"A {model.name} curve needs x of zero or more, but x reaches {sample.x[0].min():g}. "
            "If x holds logarithms, give the plain values."
        )
    if not model.free:
        surface, point = Surface.of(problem, sample.y[0]), np.empty(0)
        bend = huber.minimise(surface, problem.loss, point)[1] if problem.loss.is_huber else 0.0
        return solution_at(
            replace(problem, loss=problem.loss.bent(bend)), surface, point, ("no parameters"), True
        )
    if moved := origin.moved_near(problem, *sample.bounds[:, 0]):
        return origin.moved_back(problem, _solve(moved, sample), sample.y[0])
    return _solve(problem, sample)


def sample_with_ends(problem: Problem) -> Block:
    """A curve that is undefined for some rows is nearly always so at an end, so include those."""
    size = plan_search(problem.model).sample_rows
    sample = problem.rows.sample(size)
    return (
        sample
        if len(problem.rows) <= size
        else join([sample, _ends(join(list(problem.rows.map(_ends))))])
    )


def _ends(block: Block) -> Block:
    return block.take(np.array([block.x[0].argmin(), block.x[0].argmax()]))


def _solve(problem: Problem, sample: Block) -> Solution:
    plan, point = _find(problem, sample)
    surface = Surface.of(problem, sample.y[0], plan.linear)
    bend, notes = 0.0, _overruled_start(problem, plan, sample, point)
    if problem.loss.is_squared:
        reading, converged = surface.minimise(problem.loss, point)
    elif problem.loss.is_pinball:
        reading, converged = robust.minimise_pinball(surface, problem.loss, point, sample)
    else:
        reading, bend, converged = huber.minimise(surface, problem.loss, point)
        notes += () if bend else (huber.NO_SCALE,)
    if not reading.cost < np.inf:
        raise FitError(_UNDEFINED)
    converged &= not plan.runs_off(
        reading.effects, np.abs(sample.y).max() * math.sqrt(reading.spreads[2])
    )
    point = tidied(problem, surface, sample, reading)
    known = reading if problem.loss.is_squared and (point == reading.point).all() else None
    solution = solution_at(
        replace(problem, loss=problem.loss.bent(bend)), surface, point, METHOD, converged, known
    )
    if solution.unidentified and converged and not problem.start:
        plain = plainest(problem, plan, sample, point, solution.unidentified)
        again = solution_at(
            replace(problem, loss=problem.loss.bent(bend)), surface, plain, METHOD, True
        )
        solution = again if again.cost <= solution.cost * (1 + 1e-10) else solution
    solution.notes += notes + (() if converged else (NOT_CONVERGED,))
    return solution


_UNDEFINED = (
    "No values of the parameters were found at which the formula has a value for every row. Look "
    "for a log or a root of a negative number, or a division by zero, or give starting values."
)


def _find(problem: Problem, sample: Block) -> tuple[Plan, Vector]:
    low, high = problem.limits()
    find = search if problem.loss.is_squared or problem.is_warm else robust.search
    plan = plan_search(problem.model)
    origin.refuse_if_out_of_range(problem, plan, sample)
    point, cost = find(problem, plan, sample)
    if not ((low <= point) & (point <= high)).all() and problem.bounds:
        plan = plan_search(problem.model, frozenset(problem.bounds))
        start = dict(zip(problem.model.free, np.clip(point, low, high), strict=True))
        point, cost = find(replace(problem, start=start | dict(problem.start)), plan, sample)
    if not cost < np.inf:
        raise FitError(_UNDEFINED)
    return plan, point


def _overruled_start(
    problem: Problem, plan: Plan, sample: Block, point: Vector
) -> tuple[Note, ...]:
    if not problem.start or problem.is_warm or not problem.loss.is_squared:
        return ()
    nearby, nearby_cost = search(problem, plan, sample, LOCAL)
    best_cost = float(sample.weights @ Surface.of(problem).residuals(point, sample) ** 2)
    if nearby_cost <= best_cost * 1.001 or np.allclose(nearby, point, rtol=1e-3, atol=0):
        return ()
    message = (
        "The starting values lead to a worse fit than this one, which the search found "
        "elsewhere. To stay near them, give bounds."
    )
    return (Note("start-overruled", message),)
