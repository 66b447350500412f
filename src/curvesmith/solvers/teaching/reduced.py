"""What descent and grid search share: a small stand-in for the rows, and the way back."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from curvesmith.data.block import UNWEIGHTED, Block
from curvesmith.data.rows import MemoryRows
from curvesmith.formula.tree import call, data, parameter, sum_of
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.loss import VALUE
from curvesmith.models.curves import LinearCurve
from curvesmith.models.formula_model import FormulaModel
from curvesmith.solvers.measure import measure
from curvesmith.solvers.nonlinear.multistart import UNPOLISHED, plan_search
from curvesmith.solvers.nonlinear.search import search
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution

INVERTIBLE = 1e3  # the condition number up to which an inverse keeps enough digits
CLOSE_ENOUGH = 1e-5  # of y's spread, which is also how closely a printed equation follows


def like_exact(problem: Problem, exact: Solution) -> Problem:
    """The problem with the origin and the loss that the exact solver settled on."""
    return replace(problem, model=exact.curve.model, loss=exact.loss.stand_in)


def is_quadratic(problem: Problem) -> bool:
    """Whether the cost is exactly a parabola in the parameters."""
    return problem.loss.interval_method(problem.model.linear is not None) == "exact"


def reduced_objective(problem: Problem, exact: Solution) -> Objective:
    """An objective with the same cost everywhere, on as few rows as will do.

    A linear model's sum of squares is its least one plus |R (point - best)|^2. So the rows of R,
    and one for the rest, stand for any number of rows, and a step costs nothing per row.
    """
    objective = Objective.of(problem)
    if not (is_quadratic(problem) and isinstance(exact.curve, LinearCurve)):
        return objective
    rows = parabola(_root_of_gram(objective, exact.curve), exact.curve.params, exact.cost)
    return replace(objective, model=_weighted_sum(len(rows.x)), rows=MemoryRows([rows]))


def parabola(root: Matrix, lowest: Vector, least: float) -> Block:
    """Rows whose sum of squares, as a linear model, is `least` plus |root (point - lowest)|^2."""
    x = np.concatenate([root.T, np.zeros((len(root), 1))], axis=1)
    return Block(x, np.append(root @ lowest, np.sqrt(least)), UNWEIGHTED, range(len(root) + 1))


def _root_of_gram(objective: Objective, curve: LinearCurve) -> Matrix:
    """R, from the directions if they can be inverted without loss, and otherwise from a pass."""
    if len(curve.directions) == len(curve.params):
        errors = np.hypot.reduce(curve.directions)
        if np.linalg.cond(scaled := curve.directions / errors) < INVERTIBLE:
            return np.asarray(np.linalg.inv(scaled).T / errors, np.float64)
    evaluation = objective.evaluate(curve.params)
    return np.asarray(evaluation.r_factor / (np.sqrt(2) * evaluation.units))


@lru_cache(maxsize=32)
def _weighted_sum(size: int) -> FormulaModel:
    names = tuple(f"c{index}" for index in range(size))
    terms = [call("*", parameter(name), data(index)) for index, name in enumerate(names)]
    return FormulaModel("", sum_of(terms), names)


def rough_start(problem: Problem) -> Vector:
    """The given start, else zero for a linear model, else the best of some random draws."""
    if problem.model.linear is not None:
        return problem.clipped(problem.starting_point(0.0))
    plan = plan_search(problem.model)
    effort = UNPOLISHED._replace(chains=0) if problem.start else UNPOLISHED
    sample = problem.loss.working_rows(problem.rows.sample(plan.sample_rows))
    drawn = search(problem, plan, sample, effort).point
    return problem.clipped(problem.completed_start(drawn))


def measured_against(
    problem: Problem, exact: Solution, reduced: Objective, point: Vector, method: str
) -> Solution:
    """The solution at a point, converged if that is as good as the exact one."""
    # The rows themselves give a cost of exactly zero where there is one, and if few cost nothing.
    objective = reduced if len(problem.rows) > 10_000 else Objective.of(problem)
    if isinstance(exact.curve, LinearCurve):
        evaluation = objective.evaluate(point, VALUE)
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
        solution = measure(objective, point).of_formula(problem.model, method, True)
        doubts = tuple(note for note in exact.notes if note.code != "not-identifiable")
        solution = replace(
            solution, total_squares=exact.total_squares, notes=solution.notes + doubts
        )
    spread = exact.total_squares or float(exact.curve.params @ exact.curve.params)
    least = exact.cost or objective.cost(exact.curve.params)
    allowed = problem.loss.allowance(CLOSE_ENOUGH, exact.cost, spread, exact.total_weight)
    # Far from x = 0, the rows' own cost has more rounding than is allowed. The stand-in's has not.
    is_as_low = solution.cost <= least + allowed or (
        reduced.model is not problem.model
        and reduced.cost(point) <= reduced.cost(exact.curve.params) + allowed
    )
    converged = exact.converged and bool(is_as_low)
    return replace(solution, loss=exact.loss, method=method, converged=converged, exact=exact)
