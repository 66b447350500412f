"""Logistic regression by Newton's method, unpenalised."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows
from curvesmith.errors import FitError, InputError
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.objective import GRADIENT, WEIGHT, Y_SUM
from curvesmith.solvers.directions import uncorrelated
from curvesmith.solvers.linear import least_squares
from curvesmith.solvers.linear.framed import Framed
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Problem, Solution

METHOD = "maximum likelihood"
MOST_STEPS = 45  # under separation, later ones would be lost in rounding
SAMPLE_ROWS = 20_000
# At a true optimum Newton's steps vanish. Under separation each adds about 1 to some log odds.
LARGEST_FINAL_STEP, NEGLIGIBLE_STEP = 1e-2, 1e-3
QUASI = ", but for ties at the boundary (quasi-complete separation)"


def solve(problem: Problem) -> Solution:
    if len(problem.rows) <= 4 * SAMPLE_ROWS or (pilot := _from_sample(problem)) is None:
        return _from_zero(problem, least_squares.solve(problem))
    framed = Framed(problem, pilot)
    # A step with the sample's curvature needs only the gradient, which costs half as much.
    evaluation = framed.objective.evaluate(problem.loss, framed.point(), GRADIENT)
    directions = framed.directions()
    share = pilot.total_weight / evaluation.sums[WEIGHT]
    start = (
        evaluation.point
        - share * (directions @ (evaluation.gradient / evaluation.units)) @ directions
    )
    evaluation, converged = framed.objective.minimise(problem.loss, start, tolerance=1e-8, steps=60)
    if np.abs(evaluation.newton_step()).sum() > NEGLIGIBLE_STEP:
        evaluation, converged = framed.objective.minimise(problem.loss, evaluation.point, steps=12)
    return _finished(problem, pilot, framed, evaluation, converged)


def _from_sample(problem: Problem) -> Solution | None:
    """A start for many rows, unless the sample lacks something, such as a rare category."""
    sampled = replace(problem, rows=MemoryRows.of(problem.rows.sample(SAMPLE_ROWS)))
    try:
        like = least_squares.solve(sampled)
        return None if like.unidentified else _from_zero(sampled, like)
    except (FitError, InputError):
        return None


def _from_zero(problem: Problem, like: Solution) -> Solution:
    framed = Framed(problem, like)
    evaluation, converged = framed.objective.minimise(
        problem.loss, 0 * framed.point(), steps=MOST_STEPS
    )
    return _finished(problem, like, framed, evaluation, converged)


def _finished(
    problem: Problem, like: Solution, framed: Framed, evaluation: Evaluation, converged: bool
) -> Solution:
    """Take Newton's last step, whose error is its length squared, or find that there is no end."""
    if not null_cost(evaluation):
        raise FitError(
            f"Every outcome is {bool(evaluation.sums[Y_SUM]):d}, so there is nothing to model. A "
            "logit needs rows of both kinds."
        )
    step = evaluation.newton_step()
    directions, is_flat = uncorrelated(evaluation.r_factor, evaluation.units)
    if is_flat.any() or not converged or _moves_log_odds(framed, evaluation.point, step):
        raise FitError(_separation_message(problem, framed, evaluation, step))
    cost = evaluation.cost + float(step / evaluation.units @ evaluation.gradient) / 2
    curve = framed.curve(evaluation.point + step, directions)
    return Solution(
        curve,
        METHOD,
        cost,
        *evaluation.spreads,
        notes=like.notes,
        unidentified=like.unidentified,
        null_cost=null_cost(evaluation),
    )


def null_cost(evaluation: Evaluation) -> float:
    """The cost of giving every row the same probability."""
    weight = float(evaluation.sums[WEIGHT])
    yes = float(evaluation.sums[Y_SUM] / evaluation.sums[WEIGHT])
    return -weight * (yes * math.log(yes) + (1 - yes) * math.log1p(-yes)) if 0 < yes < 1 else 0.0


def _moves_log_odds(framed: Framed, point: Vector, step: Vector) -> bool:
    """Whether a step changes any row's log odds much. Among collinear terms a long one may not."""
    if np.abs(step).sum() <= LARGEST_FINAL_STEP:  # the terms are at most 1
        return False
    largest = partial(_largest_change, framed.objective.detached(), point, step)
    return bool(framed.objective.rows.fold(largest, max) > LARGEST_FINAL_STEP)


def _largest_change(objective: Objective, point: Vector, step: Vector, block: Block) -> float:
    return float(
        np.abs(objective.residuals(point + step, block) - objective.residuals(point, block)).max()
    )


def _separation_message(
    problem: Problem, framed: Framed, evaluation: Evaluation, step: Vector
) -> str:
    names = problem.model.predictors
    low_no, low_yes, high_no, high_yes = np.min(
        list(problem.rows.map(_ranges_by_outcome)), axis=0
    ) * [[1], [1], [-1], [-1]]
    varies = np.minimum(low_no, low_yes) < np.maximum(high_no, high_yes)
    gaps = np.maximum(low_yes - high_no, low_no - high_yes)
    if (alone := np.flatnonzero(varies & (gaps >= 0))).size:
        culprits = " and by ".join(names[column] for column in alone)
        is_complete = gaps[alone].max() > 0
    else:
        is_complete = evaluation.cost < 1e-6 * evaluation.sums[WEIGHT]
        drift = np.abs(evaluation.point if is_complete or not step.any() else step)
        moving = framed.terms[(drift > 1e-3 * drift.max()) & (framed.terms > 0)]
        culprits = "a combination of " + " and ".join(
            names[framed.like.form.bases[term - 1].value] for term in moving
        )
    return (
        "The outcome is perfectly separated by "
        f"{culprits}{'' if is_complete else QUASI}, "
        "so no finite maximum-likelihood coefficients exist. Drop that column, merge its "
        "categories, or add rows where the outcomes overlap."
    )


def _ranges_by_outcome(block: Block) -> Matrix:
    """Each column's lows for no and for yes, then its highs, negated so that all merge alike."""
    return np.array(
        [
            (sign * block.x).min(axis=1, where=block.y == outcome, initial=np.inf)
            for sign in (1, -1)
            for outcome in (0, 1)
        ]
    )
