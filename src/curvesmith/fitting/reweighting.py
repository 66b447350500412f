"""Weights that depend on y take the fitted y, since the observed one would bias the fit."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.data.census import KEPT_ROWS
from curvesmith.data.rows import MemoryRows, Rows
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
MOST_FAILURES = 3  # fits in a row that do not converge, after which the weights will not either
SAMPLE_ROWS = 1000
SAME_FIT = 1e-7  # the share by which costs may differ under weights that have all but settled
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
    weighted = plan.problem(rows, fitted_mean(settled))
    # What a likelihood knows of y, such as the cost of one mean for all, depends on the weights.
    settled.loss = settled.loss.for_response(weighted.rows, plan.model.response)
    return settled if plan.solver is None else plan.solve(replace(weighted, loss=settled.loss))


def fitted_mean(solution: Solution) -> Mean:
    """The y that a weight formula takes."""
    least = solution.equivalent.empty_floor if solution.equivalent else -np.inf
    return partial(_mean, solution.curve, least)


def in_memory(problem: Problem) -> Problem:
    """With the weights worked out once and not in every pass, if the rows are few enough."""
    if len(problem.rows) > KEPT_ROWS:
        return problem
    return replace(problem, rows=MemoryRows([problem.rows.whole()]))


def equivalent_problem(plan: Plan, rows: Rows, loss: Family) -> Problem:
    return replace(plan.problem(rows, unit_mean), loss=loss)


def is_empty(counts: Family, y: Vector, fitted: Vector) -> NDArray[np.bool_]:
    return (y == 0) & (fitted < EMPTY * counts.one_count)  # type: ignore[no-any-return]


def _solved(problem: Problem) -> Solution:
    return dispatch.solve(in_memory(problem))


def _mean(curve: Curve, least: float, block: Block) -> Vector:
    return np.maximum(curve.model.to_response(curve.values(block.x)), least)


def unit_mean(block: Block) -> Vector:
    """A y of 1, which leaves only the part of a weight formula that does not depend on y."""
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
    solution = replace(_solved(equivalent_problem(plan, rows, loss)), equivalent=loss)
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
    """The weights can settle in more than one place, and the first weights decide which.

    Those from the observed y let one row near zero pull the curve down to it. Those from an
    unweighted curve go astray where that crosses zero. The larger of the two does neither.
    """
    sample, reached = rows.sample(SAMPLE_ROWS), []
    with suppress(InputError):  # an observed y may be zero where no fitted one is
        reached.append(_iterated(plan, rows, sample, _solved(plan.problem(rows))))
    is_doubtful = plan.loss.information is None and len(rows) <= SAMPLE_ROWS
    if is_doubtful or not (reached and reached[0].converged and _keeps_sign(reached[0], sample)):
        unweighted = _solved(replace(plan, weighting=None).problem(rows))
        try:
            first = _solved(plan.problem(rows, partial(_larger, fitted_mean(unweighted))))
            reached.append(_iterated(plan, rows, sample, first))
        except InputError:
            if not reached:
                raise

    def rank(solution: Solution) -> tuple[bool, bool, float]:
        is_plausible = _keeps_sign(solution, sample)
        return not is_plausible, not solution.converged, _scatter(plan, solution, sample)

    return min(reached, key=rank) if len(reached) > 1 else reached[0]


def _iterated(plan: Plan, rows: Rows, sample: Block, first: Solution) -> Solution:
    history, curves, failures = [first], [first.curve.values(sample.x)], 0
    while len(history) <= MOST_REWEIGHTINGS and failures < MOST_FAILURES:
        problem = plan.warm_from(history[-1].curve).problem(rows, fitted_mean(history[-1]))
        solution = _solved(problem)
        fitted = solution.curve.values(sample.x)
        allowed = SETTLED * np.abs(fitted) + SETTLED_OF_LARGEST * np.abs(fitted).max()
        repeats = np.flatnonzero((np.abs(fitted - curves) <= allowed).all(axis=1))
        history.append(solution)
        curves.append(fitted)
        if len(repeats) and repeats[-1] < len(history) - 2:  # round and round the same curves
            return _unsettled(
                min(history[repeats[-1] + 1 :], key=lambda each: _scatter(plan, each, sample))
            )
        if len(repeats):
            if (np.abs(sample.y) > DIVED * np.abs(fitted_mean(solution)(sample))).any():
                break
            return _with_alternatives(plan, rows, solution) if first.alternatives else solution
        failures = 0 if solution.converged else failures + 1
    return _unsettled(history[-1])


def _with_alternatives(plan: Plan, rows: Rows, settled: Solution) -> Solution:
    """A walk from the last curve looks for none, so search once more under the final weights."""
    again = _solved(plan.problem(rows, fitted_mean(settled)))
    return again if abs(again.cost - settled.cost) <= SAME_FIT * settled.cost else settled


def _unsettled(solution: Solution) -> Solution:
    others = tuple(note for note in solution.notes if note.code != WEIGHTS_UNSETTLED.code)
    return replace(solution, converged=False, notes=(*others, WEIGHTS_UNSETTLED))


def _larger(mean: Mean, block: Block) -> Vector:
    fitted = mean(block)
    return np.where(np.abs(fitted) > np.abs(block.y), fitted, block.y)


def _keeps_sign(solution: Solution, sample: Block) -> bool:
    """Whether the curve stays on y's side of zero, if y has one."""
    fitted = fitted_mean(solution)(sample)
    return sample.y.min() < 0 < sample.y.max() or bool((fitted * sample.y.sum() > 0).all())


def _scatter(plan: Plan, solution: Solution, sample: Block) -> float:
    """The cost under a curve's own weights, scaled as in a likelihood so that curves compare."""
    try:
        block = plan.problem(MemoryRows([sample]), fitted_mean(solution)).rows.whole()
    except InputError:
        return np.inf
    weights = block.weight / np.exp(np.log(block.weight).mean())
    return float(weights @ np.abs(block.y - solution.curve.values(block.x)) ** plan.loss.degree)
