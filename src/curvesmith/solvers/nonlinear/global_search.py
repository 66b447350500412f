"""Formulas that are not linear: search a sample, then polish on all rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import FitError, InputError, Note
from curvesmith.kernels.arrays import Vector
from curvesmith.solvers.iterate import Optimum
from curvesmith.solvers.measure import UNDEFINED, measure
from curvesmith.solvers.nonlinear import conventions, multistart, recentre
from curvesmith.solvers.nonlinear.multistart import LOCAL, Found, SearchPlan, plan_search
from curvesmith.solvers.nonlinear.subsample import sample_with_ends, with_missed_rows
from curvesmith.solvers.nonlinear.verdict import is_finite_optimum
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import NOT_CONVERGED, Problem, Solution
from curvesmith.solvers.sample_size import require_enough_rows
from curvesmith.tolerances import EXACT_FIT, SAME_COST

Search = Callable[[Problem, SearchPlan, Block], Found]
Polish = Callable[[Objective, Vector, Block], Optimum]

METHOD = "global search"
MOST_SECOND_LOOKS = 4
ELSEWHERE = 1e-3  # how far apart two optima's parameters and costs must be for users to care

START_OVERRULED = Note(
    "start-overruled",
    "The starting values lead to a worse fit than this one, which the search found elsewhere. "
    "To stay near them, give bounds.",
)


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def solve(problem: Problem, search: Search, polish: Polish) -> Solution:
    require_enough_rows(problem)
    model = problem.model
    sample = sample_with_ends(problem.rows, plan_search(model).sample_rows)
    if not model.traits.allows_negative_x and sample.x[0].min() < 0:
        raise InputError(
            f"A {model.name} curve needs x of zero or more, but x reaches {sample.x[0].min():g}. "
            "If x holds logarithms, give the plain values."
        )
    run = _Run(sample, search, polish)
    if not model.free:
        objective = Objective.of(problem, sample.y[0])
        evaluation = run.polished(objective, np.empty(0)).evaluation
        measured = measure(objective.under(evaluation.loss), evaluation.point)
        return measured.of_formula(model, "no parameters", converged=True)
    if moved := recentre.moved_near(problem, *sample.bounds[:, 0]):
        return recentre.moved_back(problem, run.solve(moved), sample.y[0])
    solution = run.solve(problem)
    if narrowed := conventions.with_usual_signs(problem, solution.curve.params):
        return run.solve(narrowed)
    return solution


class _Run(NamedTuple):
    sample: Block
    search: Search
    polish: Polish

    def solve(self, problem: Problem) -> Solution:
        model, sample = problem.model, self.sample
        working = problem.loss.working_rows(sample)
        recentre.refuse_if_out_of_range(problem, plan_search(model), working)
        plan, point = self.find(problem, sample)
        objective = Objective.of(problem, sample.y[0], plan.linear)
        best = self.look_again(problem, plan, objective, self.polished(objective, point))
        notes: tuple[Note, ...] = ()
        if problem.start and not problem.is_warm:
            from_start = self.from_start(problem, plan, objective, best.point)
            if from_start is not None and from_start.misfit < best.misfit * (1 - SAME_COST):
                best = from_start
            elif from_start is None or _is_worse_elsewhere(from_start, best):
                notes = (START_OVERRULED,)
        recentre.refuse_if_at_limit(problem, sample, best.point)

        objective = objective.under(best.evaluation.loss)
        measured = measure(objective, best.point, best.evaluation)
        evaluation = measured.information.evaluation
        share = 1 if working is sample else working.weights.sum() / sample.weights.sum()
        y_length = np.abs(working.y).max() * math.sqrt(share * evaluation.spreads[2])
        converged = best.converged and bool(
            is_finite_optimum(plan, best.point, evaluation.effects, y_length)
        )
        point = conventions.tidied(problem, objective, sample, evaluation)
        if (point != best.point).any():
            measured = measure(objective, point)
        solution = measured.of_formula(model, METHOD, converged)
        if solution.unidentified and converged and not problem.start:
            plain = conventions.plainest(problem, plan, sample, point, solution.unidentified)
            if (again := measure(objective, plain)).cost <= solution.cost * (1 + SAME_COST):
                solution = again.of_formula(model, METHOD, converged)
        solution.notes += notes + best.notes + (() if converged else (NOT_CONVERGED,))
        return solution

    def find(self, problem: Problem, sample: Block) -> tuple[SearchPlan, Vector]:
        plan = plan_search(problem.model)
        point, cost = self.search(problem, plan, sample)
        if problem.bounds and not (problem.clipped(point) == point).all():
            plan = plan_search(problem.model, frozenset(problem.bounds))
            start = {**problem.starting_at(problem.clipped(point)).start, **problem.start}
            point, cost = self.search(replace(problem, start=start), plan, sample)
        if not cost < np.inf:
            raise FitError(UNDEFINED)
        return plan, point

    def polished(self, objective: Objective, point: Vector) -> Optimum:
        optimum = self.polish(objective, point, self.sample)
        if not optimum.evaluation.cost < np.inf:
            raise FitError(UNDEFINED)
        return optimum

    def look_again(
        self, problem: Problem, plan: SearchPlan, objective: Objective, best: Optimum
    ) -> Optimum:
        """A narrow peak can fall between the sampled rows, and then stands out in the residuals."""
        if len(self.sample) >= len(problem.rows) or problem.is_warm or not plan.may_be_narrow:
            return best
        for _ in range(MOST_SECOND_LOOKS):
            if (fuller := with_missed_rows(problem, best.point, self.sample)) is None:
                break
            other = self.polished(objective, self.find(problem.starting_at(best.point), fuller)[1])
            if not other.misfit < best.misfit * (1 - SAME_COST):
                break
            best = other
        return best

    def from_start(
        self, problem: Problem, plan: SearchPlan, objective: Objective, found: Vector
    ) -> Optimum | None:
        """Where the starting values lead on all rows, with those not given taken from `found`."""
        point = problem.completed_start(found)
        if self.search is multistart.search and len(self.sample) >= len(problem.rows):
            point = multistart.search(problem, plan, self.sample, LOCAL).point
        try:
            return self.polished(objective, point)
        except FitError:
            return None


def _is_worse_elsewhere(one: Optimum, best: Optimum) -> bool:
    rounding = EXACT_FIT * best.evaluation.spreads[1]
    is_elsewhere = not np.allclose(one.point, best.point, rtol=ELSEWHERE, atol=0)
    return is_elsewhere and one.misfit > (1 + ELSEWHERE) * best.misfit + rounding
