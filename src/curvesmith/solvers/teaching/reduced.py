"""What descent and grid search share: a small stand-in for the rows, and the way back."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from curvesmith.data.block import UNWEIGHTED, Block
from curvesmith.data.rows import MemoryRows
from curvesmith.formula.assemble import assemble
from curvesmith.formula.tree import call, data, parameter, sum_of
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program
from curvesmith.kernels.evaluate.objective import VALUE
from curvesmith.losses import ABSOLUTE, SQUARES
from curvesmith.models.curves import LinearCurve
from curvesmith.solvers.measured import solution_at
from curvesmith.solvers.nonlinear.multistart import UNPOLISHED, plan_search, search
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution

CLOSE_ENOUGH = 1e-5  # of y's spread, which is also how closely a printed equation follows


def like_exact(problem: Problem, exact: Solution) -> Problem:
    """The problem with the origin and the Huber bend that the exact solver settled on."""
    # With no scale, Huber's loss is zero everywhere, and what is left of it is the absolute loss.
    loss = ABSOLUTE if problem.loss.is_huber and not exact.bend else problem.loss.bent(exact.bend)
    return replace(problem, model=exact.curve.model, loss=loss)


def reduced_objective(problem: Problem, exact: Solution) -> Objective:
    """An objective with the same cost everywhere, on as few rows as will do.

    A linear model's sum of squares is its least one plus |R (point - best)|^2. So the rows of R,
    and one for the rest, stand for any number of rows, and a step costs nothing per row.
    """
    objective = Objective.of(problem)
    if not (problem.loss.is_squared and isinstance(exact.curve, LinearCurve)):
        return objective
    root = _root_of_gram(objective, exact.curve)
    x = np.concatenate([root.T, np.zeros((len(root), 1))], axis=1)
    y = np.append(root @ exact.curve.params, np.sqrt(exact.cost))
    rows = MemoryRows([Block(x, y, UNWEIGHTED, range(len(y)))])
    return replace(objective, program=_weighted_sum(len(root)), rows=rows)


def _root_of_gram(objective: Objective, curve: LinearCurve) -> Matrix:
    """R, from the directions if they can be inverted without loss, and otherwise from a pass."""
    if len(curve.directions) == len(curve.params):
        errors = np.hypot.reduce(curve.directions)
        if np.linalg.cond(scaled := curve.directions / errors) < 1e3:
            return np.asarray(np.linalg.inv(scaled).T / errors, np.float64)
    evaluation = objective.evaluate(SQUARES, curve.params)
    return np.asarray(evaluation.r_factor / (np.sqrt(2) * evaluation.units))


@lru_cache(maxsize=32)
def _weighted_sum(size: int) -> Program:
    names = [f"c{index}" for index in range(size)]
    columns = [data(index) for index in range(size)]
    value = sum_of(
        [call("*", parameter(name), column) for name, column in zip(names, columns, strict=True)]
    )
    return assemble([[value], columns], size, names)


def rough_start(problem: Problem) -> Vector:
    """The given start, else zero for a linear model, else the best of some random draws."""
    if problem.model.linear is not None:
        return np.clip(problem.starting_point(0.0), *problem.limits())
    plan = plan_search(problem.model)
    effort = UNPOLISHED._replace(chains=0) if problem.start else UNPOLISHED
    drawn = search(problem, plan, problem.rows.sample(plan.sample_rows), effort)[0]
    return np.clip(problem.completed_start(drawn), *problem.limits())


def measured_against(
    problem: Problem, exact: Solution, reduced: Objective, point: Vector, method: str
) -> Solution:
    """The solution at a point, converged if that is as good as the exact one."""
    # The rows themselves give a cost of exactly zero where there is one, and if few cost nothing.
    objective = reduced if len(problem.rows) > 10_000 else Objective.of(problem)
    if isinstance(exact.curve, LinearCurve):
        evaluation = objective.evaluate(problem.loss, point, VALUE)
        # The point is not one of several optima unless it happens to be an optimum at all.
        notes = tuple(note for note in exact.notes if note.code != "not-unique")
        solution = replace(
            exact,
            curve=exact.curve.at(point),
            cost=evaluation.cost,
            squares=evaluation.spreads[0],
            notes=notes,
        )
    else:
        solution = solution_at(problem, objective, point, method, True)
        doubts = tuple(note for note in exact.notes if note.code != "not-identifiable")
        solution = replace(
            solution, total_squares=exact.total_squares, notes=solution.notes + doubts
        )
    # A smooth cost rises with the square of the distance, and a pinball with the distance itself.
    spread = exact.total_squares or float(exact.curve.params @ exact.curve.params)
    least = exact.cost
    if problem.loss.is_pinball:
        least = exact.cost or objective.cost(problem.loss, exact.curve.params)
        allowed = CLOSE_ENOUGH * (exact.cost or np.sqrt(spread * exact.total_weight))
    else:
        allowed = CLOSE_ENOUGH**2 * max(spread, exact.cost)
    converged = exact.converged and bool(solution.cost <= least + allowed)
    return replace(solution, method=method, converged=converged, exact=exact)
