"""Weights that depend on y take the fitted y, since the observed one would bias the fit."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.data.rows import Rows
from curvesmith.errors import FitError, InputError, Note
from curvesmith.fitting.plan import Mean, Plan
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.loss import VALUE
from curvesmith.losses import Family
from curvesmith.models.curves import Curve
from curvesmith.models.formula_model import RESPONSE
from curvesmith.solvers import dispatch
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution

MOST_REWEIGHTINGS = 100
# The curve has settled when it moves by these shares of its own value and of its largest.
SETTLED, SETTLED_OF_LARGEST = 1e-10, 1e-13
DIVED = 1e4  # a curve this many times below some row has given the others all the weight
EMPTY = 0.01  # of one count: a row is almost sure to be zero where the mean is below this

WEIGHTS_UNSETTLED = Note(
    "not-converged",
    "The weights, which depend on the fitted y, did not settle. This happens when the curve passes "
    "near zero. Use weights in x, or a column of weights.",
)


def solve(plan: Plan, rows: Rows) -> Solution:
    settled = _by_equivalent_loss(plan, rows) or _by_iterating(plan, rows)
    return settled if plan.solver is None else plan.solve(plan.problem(rows, fitted_mean(settled)))


def fitted_mean(solution: Solution) -> Mean:
    """The y that a weight formula takes."""
    least = solution.equivalent.empty_floor if solution.equivalent else -np.inf
    return partial(_mean, solution.curve, least)


def equivalent_problem(plan: Plan, rows: Rows, loss: Family) -> Problem:
    """With only the part of the weights that does not depend on y."""
    return replace(plan.problem(rows, _ones), loss=loss)


def is_empty(counts: Family, y: Vector, fitted: Vector) -> NDArray[np.bool_]:
    return (y == 0) & (fitted < EMPTY * counts.one_count)  # type: ignore[no-any-return]


def _mean(curve: Curve, least: float, block: Block) -> Vector:
    return np.maximum(curve.model.to_response(curve.values(block.x)), least)


def _ones(block: Block) -> Vector:
    return np.ones(len(block))


def _by_equivalent_loss(plan: Plan, rows: Rows) -> Solution | None:
    """Where the weights settle at some likelihood's maximum, find that directly."""
    assert plan.weighting is not None
    loss = plan.loss.with_relative_weights(plan.weighting.power)
    if not isinstance(loss, Family) or plan.model.left != RESPONSE:
        return None
    try:
        loss = loss.for_response(rows, plan.model.response)
    except (InputError, FitError):  # y is outside that likelihood's range
        return None
    solution = replace(dispatch.solve(equivalent_problem(plan, rows, loss)), equivalent=loss)
    weighted = plan.problem(rows, fitted_mean(solution))
    counts = weighted.rows.map(partial(_weighted_sums, solution.curve, loss))
    squares, solution.empty_rows = (sum(each) for each in zip(*counts, strict=True))
    objective = Objective.of(replace(weighted, model=solution.curve.model))
    _, solution.total_squares, solution.total_weight = objective.evaluate(
        solution.curve.params, VALUE
    ).spreads
    return replace(solution, loss=plan.loss, cost=squares, squares=squares)


def _weighted_sums(curve: Curve, loss: Family, block: Block) -> tuple[float, int]:
    """The squared residuals, and how many rows are empty."""
    fitted = curve.values(block.x)
    squares = float((block.weight * (block.y - fitted) ** 2).sum())
    return squares, int(is_empty(loss, block.y, fitted).sum())


def _by_iterating(plan: Plan, rows: Rows) -> Solution:
    solution = None
    with suppress(InputError):  # an observed y may be zero where no fitted one is
        solution = dispatch.solve(plan.problem(rows))
    solution = solution or dispatch.solve(replace(plan, weighting=None).problem(rows))
    sample = rows.sample(1000)
    fitted = solution.curve.values(sample.x)
    for _ in range(MOST_REWEIGHTINGS):
        solution = dispatch.solve(
            plan.warm_from(solution.curve).problem(rows, fitted_mean(solution))
        )
        before, fitted = fitted, solution.curve.values(sample.x)
        allowed = SETTLED * np.abs(fitted) + SETTLED_OF_LARGEST * np.abs(fitted).max()
        if (np.abs(fitted - before) <= allowed).all():
            if not (np.abs(sample.y) > DIVED * np.abs(fitted_mean(solution)(sample))).any():
                return solution
            break
    others = tuple(note for note in solution.notes if note.code != WEIGHTS_UNSETTLED.code)
    return replace(solution, converged=False, notes=(*others, WEIGHTS_UNSETTLED))
