"""Formulas that are not linear: search a sample, then polish on all rows."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import FitError, InputError, Note
from curvesmith.kernels.arrays import Vector
from curvesmith.solvers.measured import UNDEFINED, solution_at
from curvesmith.solvers.newton import huber
from curvesmith.solvers.nonlinear import conventions, recentre
from curvesmith.solvers.nonlinear.multistart import LOCAL, Plan, plan_search, search
from curvesmith.solvers.nonlinear.subsample import sample_with_ends, with_missed_rows
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.quantile import linearised
from curvesmith.solvers.sample_size import require_enough_rows

METHOD = "global search"
MOST_SECOND_LOOKS = 4

NOT_CONVERGED = Note(
    "not-converged",
    "The search did not settle: the cost keeps falling as a parameter runs off, which happens "
    "when the data do not show the shape that the model describes. Choose a simpler model, or "
    "fix or bound a parameter.",
)
START_OVERRULED = Note(
    "start-overruled",
    "The starting values lead to a worse fit than this one, which the search found elsewhere. "
    "To stay near them, give bounds.",
)


class _Polished(NamedTuple):
    evaluation: Evaluation
    converged: bool
    bend: float | None = None  # for Huber's loss

    @property
    def misfit(self) -> float:
        """Huber's costs depend on their bends, so it is the bends that can be compared."""
        return self.evaluation.cost if self.bend is None else self.bend


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def solve(problem: Problem) -> Solution:
    require_enough_rows(problem)
    model = problem.model
    sample = sample_with_ends(problem.rows, plan_search(model).sample_rows)
    if model.named and not model.named.allows_negative_x and sample.x[0].min() < 0:
        raise InputError(
            f"A {model.name} curve needs x of zero or more, but x reaches {sample.x[0].min():g}. "
            "If x holds logarithms, give the plain values."
        )
    if not model.free:
        objective, point = Objective.of(problem, sample.y[0]), np.empty(0)
        bend = huber.minimise(objective, problem.loss, point)[1] if problem.loss.is_huber else 0.0
        problem = replace(problem, loss=problem.loss.bent(bend))
        return solution_at(problem, objective, point, "no parameters", True)
    if moved := recentre.moved_near(problem, *sample.bounds[:, 0]):
        return recentre.moved_back(problem, _solve(moved, sample), sample.y[0])
    solution = _solve(problem, sample)
    if narrowed := conventions.with_usual_signs(problem, solution.curve.params):
        return _solve(narrowed, sample)
    return solution


def _solve(problem: Problem, sample: Block) -> Solution:
    recentre.refuse_if_out_of_range(problem, plan_search(problem.model), sample)
    plan, point = _find(problem, sample)
    objective = Objective.of(problem, sample.y[0], plan.linear)
    best = _look_again(problem, plan, objective, sample, _polish(problem, objective, sample, point))
    notes: list[Note] = []
    if problem.start and not problem.is_warm:
        from_start = _from_start(problem, plan, objective, sample, best.evaluation.point)
        if from_start is not None and from_start.misfit < best.misfit * (1 - 1e-9):
            best = from_start
        elif from_start is None or _is_worse_elsewhere(from_start, best):
            notes.append(START_OVERRULED)

    evaluation = best.evaluation
    y_length = np.abs(sample.y).max() * math.sqrt(best.evaluation.spreads[2])
    is_at_limit = recentre.is_at_limit(problem, sample, evaluation.point)
    converged = bool(
        best.converged and not plan.runs_off(evaluation.effects, y_length) and not is_at_limit
    )
    notes += [huber.NO_SCALE] if best.bend == 0 else []
    notes += [] if converged else [NOT_CONVERGED]

    problem = replace(problem, loss=problem.loss.bent(best.bend or 0))
    point = conventions.tidied(problem, objective, sample, evaluation)
    known = evaluation if problem.loss.is_squared and (point == evaluation.point).all() else None
    solution = solution_at(problem, objective, point, METHOD, converged, known)
    if solution.unidentified and converged and not problem.start:
        plain = conventions.plainest(problem, plan, sample, point, solution.unidentified)
        again = solution_at(problem, objective, plain, METHOD, True)
        solution = again if again.cost <= solution.cost * (1 + 1e-10) else solution
    solution.notes += tuple(notes)
    return solution


def _find(problem: Problem, sample: Block) -> tuple[Plan, Vector]:
    low, high = problem.limits()
    find = search if problem.loss.is_squared or problem.is_warm else linearised.search
    plan = plan_search(problem.model)
    point, cost = find(problem, plan, sample)
    if problem.bounds and not ((low <= point) & (point <= high)).all():
        plan = plan_search(problem.model, frozenset(problem.bounds))
        start = problem.starting_at(np.clip(point, low, high)).start
        point, cost = find(replace(problem, start={**start, **problem.start}), plan, sample)
    if not cost < np.inf:
        raise FitError(UNDEFINED)
    return plan, point


def _polish(problem: Problem, objective: Objective, sample: Block, point: Vector) -> _Polished:
    if problem.loss.is_huber:
        evaluation, bend, converged = huber.minimise(objective, problem.loss, point)
        polished = _Polished(evaluation, converged, bend)
    elif problem.loss.is_pinball:
        polished = _Polished(*linearised.minimise_pinball(objective, problem.loss, point, sample))
    else:
        polished = _Polished(*objective.minimise(problem.loss, point))
    if not polished.evaluation.cost < np.inf:
        raise FitError(UNDEFINED)
    return polished


def _look_again(
    problem: Problem, plan: Plan, objective: Objective, sample: Block, best: _Polished
) -> _Polished:
    """A narrow peak can fall between the sampled rows, and then stands out in the residuals."""
    if len(sample) >= len(problem.rows) or problem.is_warm or not plan.may_be_narrow:
        return best
    for _ in range(MOST_SECOND_LOOKS):
        if (fuller := with_missed_rows(objective, best.evaluation.point, sample)) is None:
            break
        point = _find(problem.starting_at(best.evaluation.point), fuller)[1]
        if not (other := _polish(problem, objective, sample, point)).misfit < best.misfit * (
            1 - 1e-9
        ):
            break
        best = other
    return best


def _from_start(
    problem: Problem, plan: Plan, objective: Objective, sample: Block, found: Vector
) -> _Polished | None:
    """Where the starting values lead on all rows, with those not given taken from `found`."""
    point = problem.completed_start(found)
    if problem.loss.is_squared and len(sample) >= len(problem.rows):
        point = search(problem, plan, sample, LOCAL)[0]
    try:
        return _polish(problem, objective, sample, point)
    except FitError:
        return None


def _is_worse_elsewhere(one: _Polished, best: _Polished) -> bool:
    is_elsewhere = not np.allclose(one.evaluation.point, best.evaluation.point, rtol=1e-3, atol=0)
    return is_elsewhere and one.misfit > 1.001 * best.misfit + 1e-20 * best.evaluation.spreads[1]
