"""A linear model under any smooth loss, by Newton's method. With a family, that is a GLM."""

from dataclasses import replace
from functools import partial

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows
from curvesmith.errors import FitError, InputError
from curvesmith.formula.links import IDENTITY
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.loss import GRADIENT
from curvesmith.kernels.evaluate.objective import WEIGHT
from curvesmith.models.model import Model
from curvesmith.solvers.iterate import Optimum, minimise_in_stages
from curvesmith.solvers.linear import least_squares
from curvesmith.solvers.linear.framed import FramedModel
from curvesmith.solvers.measure import Information, measure
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import NOT_CONVERGED, Problem, Solution

METHOD = "maximum likelihood"
SEPARATION_STEPS = 42  # under separation, later ones would be lost in rounding
SAMPLE_ROWS = 20_000
# At a true optimum Newton's steps vanish. Under separation each adds about 1 to some log odds.
LARGEST_FINAL_STEP = 1e-2
LOST_ERROR = 1e5  # a row's standard error, over its fitted value, that no real optimum has
# With this share of the cost left, the curvature is that of the optimum to eight digits, and one
# more step, which needs no pass, gives the coefficients to all of theirs.
TOLERANCE = 1e-16
TOLERANCE_PER_ROW = 1e-22  # on fewer rows a further pass is cheap
LAST_STEP = 1e-6  # of the coefficients: a longer one would go along a flat direction
COMPLETE_SEPARATION_COST = 1e-6  # for each row
LEAST_DRIFT = 1e-3  # of the largest, for a coefficient to count as running off
QUASI = ", but for ties at the boundary (quasi-complete separation)"


def solve(problem: Problem) -> Solution:
    if len(problem.rows) <= 4 * SAMPLE_ROWS or (pilot := _from_sample(problem)) is None:
        return _from_least_squares(problem, _working_fit(problem))
    framed = FramedModel(pilot)
    objective = framed.objective(problem)
    # A step with an earlier curvature needs only the gradient, which costs a third as much.
    first = objective.evaluate(framed.point(), GRADIENT)
    directions = framed.directions()
    share = pilot.total_weight / first.sums[WEIGHT] / (2 * problem.loss.unit_cost)
    near = objective.evaluate(
        first.point - share * (directions @ (first.gradient / first.units)) @ directions
    )
    start = near.point + (step := near.newton_step())
    if -step @ (near.gradient / near.units) > TOLERANCE**0.5 * near.cost:  # two steps from the end
        nearer = objective.evaluate(start, GRADIENT)._replace(r_factor=near.r_factor)
        start = start + nearer.newton_step() if nearer.cost <= near.cost else near.point
    return _solve_from(problem, pilot, framed, start if near.cost <= first.cost else first.point)


def within(problem: Problem, free: Solution | None) -> Solution | None:
    """The optimum within the bounds, or None if some coefficient still runs off."""
    objective = Objective.of(problem)
    start = np.zeros(len(problem.model.free)) if free is None else free.curve.params
    optimum = minimise_in_stages(objective, start, steps=SEPARATION_STEPS)
    is_held = (optimum.point == objective.low) | (optimum.point == objective.high)
    if not (optimum.converged and is_held.any()):
        return None
    return measure(objective, optimum.point, optimum.evaluation).of_formula(
        problem.model, METHOD, converged=True
    )


def _working_fit(problem: Problem) -> Solution:
    """A start, a frame, and the collinear terms."""
    rows = problem.rows.through(problem.loss.working_rows)
    return least_squares.solve(replace(problem, rows=rows))


def _from_sample(problem: Problem) -> Solution | None:
    """A start for many rows, unless the sample lacks something, such as a rare category."""
    sampled = replace(problem, rows=MemoryRows.of(problem.rows.sample(SAMPLE_ROWS)))
    try:
        like = _working_fit(sampled)
        return None if like.unidentified else _from_least_squares(sampled, like)
    except (FitError, InputError):
        return None


def _from_least_squares(problem: Problem, like: Solution) -> Solution:
    framed = FramedModel(like)
    return _solve_from(problem, like, framed, framed.point())


def _solve_from(problem: Problem, like: Solution, framed: FramedModel, start: Vector) -> Solution:
    objective = framed.objective(problem)
    tolerance = min(TOLERANCE, TOLERANCE_PER_ROW * len(problem.rows))
    optimum = minimise_in_stages(objective, start, tolerance, SEPARATION_STEPS)
    measured = measure(objective, optimum.point, optimum.evaluation)
    if problem.model.link != IDENTITY and (
        _is_lost(objective, measured.information) or _runs_off(objective, optimum)
    ):
        raise FitError(_separation_message(problem, framed, optimum.evaluation))
    if not optimum.converged:
        optimum = minimise_in_stages(objective, optimum.point, tolerance)
        measured = measure(objective, optimum.point, optimum.evaluation)
    step = optimum.evaluation.newton_step()
    is_last = optimum.converged and np.abs(step).sum() < LAST_STEP * np.abs(optimum.point).sum()
    solution = measured.solution(
        lambda point, directions: framed.curve(point + step * is_last, directions),
        METHOD,
        optimum.converged,
    )
    if like.unidentified:
        solution.unidentified, solution.notes = like.unidentified, like.notes + solution.notes
    solution.notes += () if optimum.converged else (NOT_CONVERGED,)
    return solution


def _is_lost(objective: Objective, information: Information) -> bool:
    """Whether some rows went so far that their share of the gradient vanished in rounding."""
    evaluation, directions, is_flat, _ = information
    mean_weight = evaluation.sums[WEIGHT] / len(objective.rows)
    weakest = directions[np.abs(directions).sum(axis=1).argmax()] * mean_weight**0.5 / LOST_ERROR
    if is_flat.any() or np.abs(weakest).sum() <= 1:
        return bool(is_flat.any())
    largest = partial(_largest_share, objective.model, evaluation.point, weakest)
    return bool(objective.rows.fold(largest, max) > 1)


def _largest_share(model: Model, point: Vector, step: Vector, block: Block) -> float:
    fitted = model.values(point, block.x)
    return float((np.abs(model.values(point + step, block.x) - fitted) / (1 + abs(fitted))).max())


def _runs_off(objective: Objective, optimum: Optimum) -> bool:
    """Whether one more step would change any row much. Among collinear terms a long one may not."""
    step = optimum.evaluation.newton_step()
    if np.abs(step).sum() <= LARGEST_FINAL_STEP:  # the terms are at most 1
        return False
    largest = partial(_largest_change, objective.model, optimum.point, step)
    return bool(objective.rows.fold(largest, max) > LARGEST_FINAL_STEP)


def _largest_change(model: Model, point: Vector, step: Vector, block: Block) -> float:
    return float(np.abs(model.values(point + step, block.x) - model.values(point, block.x)).max())


def _separation_message(problem: Problem, framed: FramedModel, evaluation: Evaluation) -> str:
    model, loss = problem.model, problem.loss
    ranges = list(problem.rows.map(partial(_ranges_by_outcome, loss.support)))
    low_no, low_yes, high_no, high_yes = np.min(ranges, axis=0) * [[1], [1], [-1], [-1]]
    varies = np.minimum(low_no, low_yes) < np.maximum(high_no, high_yes)
    gaps = np.maximum(low_yes - high_no, low_no - high_yes)
    if (alone := np.flatnonzero(varies & (gaps >= 0))).size:
        culprits = " and by ".join(model.predictors[column] for column in alone)
        is_complete = gaps[alone].max() > 0
    else:
        step = evaluation.newton_step()
        is_complete = evaluation.cost < COMPLETE_SEPARATION_COST * evaluation.sums[WEIGHT]
        drift = np.abs(evaluation.point if is_complete or not step.any() else step)
        moving = framed.terms[(drift > LEAST_DRIFT * drift.max()) & (framed.terms > 0)]
        terms = zip(model.free, framed.like.form.shape.selected, strict=True)
        culprits = "a combination of " + " and ".join(name for name, at in terms if at in moving)
    has_ties = not is_complete and loss.support[1] < np.inf
    return (
        f"{loss.separation.format(culprits)}{QUASI * has_ties}, so no finite maximum-likelihood "
        "coefficients exist. Drop that column, merge its categories, or add rows where the "
        "outcomes overlap."
    )


def _ranges_by_outcome(support: tuple[float, float], block: Block) -> Matrix:
    """Each column's lows for no and for yes, then its highs, negated so that all merge alike."""
    return np.array(
        [
            (sign * block.x).min(axis=1, where=has_some, initial=np.inf)
            for sign in (1, -1)
            for has_some in (block.y < support[1], block.y > support[0])
        ]
    )
