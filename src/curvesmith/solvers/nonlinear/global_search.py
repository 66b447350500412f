"""Formulas that are not linear: search a sample, then polish on all rows."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import FitError, InputError, Note
from curvesmith.kernels.arrays import Vector
from curvesmith.solvers.batch import SolveGroups
from curvesmith.solvers.iterate import Optimum
from curvesmith.solvers.measure import UNDEFINED, Measured, measure
from curvesmith.solvers.nonlinear import (
    alternatives,
    breaks,
    conventions,
    recentre,
    second_look,
    verdict,
)
from curvesmith.solvers.nonlinear.alternatives import CHEAPER, RESTRAINED, TWIN, alternative
from curvesmith.solvers.nonlinear.multistart import LOCAL, Found, SearchPlan, plan_search
from curvesmith.solvers.nonlinear.subsample import sample_with_ends
from curvesmith.solvers.nonlinear.symmetries import symmetries_of
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import NOT_CONVERGED, Problem, Solution
from curvesmith.solvers.sample_size import require_enough_rows
from curvesmith.solvers.undefined import why_undefined
from curvesmith.tolerances import EXACT_FIT, ROUNDING, SAME_COST

Polish = Callable[[Objective, Vector, Block], Optimum]


class Method(NamedTuple):
    search: Callable[[Problem, SearchPlan, Block], Found]  # the best start that a sample gives
    polish: Polish  # and from there, the optimum of all rows
    # Spares `polish` where the search has left it nothing to do.
    as_found: Callable[[Problem, SearchPlan, Block, Vector], Solution | None] | None = None
    groups: SolveGroups | None = None


METHOD = "global search"
ELSEWHERE = 1e-3  # how far apart two optima's parameters and costs must be for users to care

START_OVERRULED = Note(
    "start-overruled",
    "The starting values lead to a worse fit than this one, which the search found elsewhere. "
    "To stay near them, give bounds.",
)


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def solve(problem: Problem, method: Method) -> Solution:
    require_enough_rows(problem)
    model, plan = problem.model, plan_search(problem.model)
    sample = sample_with_ends(problem.rows, plan.sample_rows)
    low, high = sample.bounds[:, 0].tolist()
    if low < 0 and not model.traits.allows_negative_x:
        raise InputError(
            f"A {model.name} curve needs x of zero or more, but x reaches {low:g}. "
            "If x holds logarithms, give the plain values."
        )
    run = _Run(problem, plan, sample, method)
    if not model.free:
        objective = Objective.of(problem, sample.y[0])
        evaluation = run.polished(objective, np.empty(0)).evaluation
        measured = measure(objective.under(evaluation.loss), evaluation.point)
        return measured.of_formula(model, "no parameters", converged=True)
    if moved := recentre.moved_near(problem, low, high):
        solution = run._replace(problem=moved, plan=plan_search(moved.model)).solve()
        return alternatives.with_notes(recentre.moved_back(problem, solution, sample.y[0]))
    solution = run.solve()
    if narrowed := conventions.with_usual_signs(problem, solution.curve.params):
        solution = run._replace(problem=narrowed).solve()
    return alternatives.with_notes(solution)


class _Run(NamedTuple):
    problem: Problem
    plan: SearchPlan
    sample: Block
    method: Method

    def solve(self) -> Solution:
        problem, plan, sample = self.problem, self.plan, self.sample
        recentre.refuse_if_out_of_range(problem, plan, problem.loss.working_rows(sample))
        point, solution = self.found(), None
        has_start = bool(problem.start) and not problem.is_warm
        if self.method.as_found and not has_start and len(sample) >= len(problem.rows):
            solution = self.method.as_found(problem, plan, sample, point)
        if solution is None:
            best = self.cheapest(point)
            recentre.refuse_if_at_limit(problem, sample, best.point)
            solution = self.with_start(best) if has_start else self.finished(best)
        if problem.is_warm:
            return solution
        if not solution.alternatives:
            solution = self.with_restraint(solution)
        return self.with_twins(solution)

    @property
    def objective(self) -> Objective:
        return Objective.of(self.problem, self.sample.y[0], self.plan.linear)

    def found(self) -> Vector:
        point, cost = self.method.search(self.problem, self.plan, self.sample)
        if not cost < np.inf:
            raise self.undefined(self.problem.starting_point(np.nan))
        return point

    def cheapest(self, point: Vector) -> Optimum:
        """The optimum of all the rows, given that of the sample."""
        if self.problem.is_warm or len(self.sample) >= len(self.problem.rows):
            return self.polished(self.objective, point)
        return second_look.best_of_all_rows(
            self.problem, self.plan, self.sample, point, self.polished
        )

    def polished(self, objective: Objective, point: Vector) -> Optimum:
        with suppress(FitError):
            if (
                optimum := self.method.polish(objective, point, self.sample)
            ).evaluation.cost < np.inf:
                return optimum
        raise self.undefined(point)

    def undefined(self, point: Vector) -> FitError:
        problem = self.problem
        return FitError(
            why_undefined(problem.model, problem.rows, point, *problem.limits()) or UNDEFINED
        )

    def finished(self, best: Optimum) -> Solution:
        """An optimum in its conventional form, measured and judged."""
        problem, plan, sample, objective = self.problem, self.plan, self.sample, self.objective
        if plan.structure.families:  # notes name parameters, so put the terms in order first
            point = conventions.conventional(problem, best.point)
            if (point != best.point).any():
                best = best._replace(
                    evaluation=objective.under(best.evaluation.loss).evaluate(point)
                )
        best, at_zero = verdict.at_zeros(plan, objective, best, self.polished)
        best, at_steps = breaks.settled(plan, objective, best, self.polished)
        objective = objective.under(best.evaluation.loss)
        measured = measure(objective, best.point, best.evaluation)
        evaluation = measured.information.evaluation
        effects, working = evaluation.effects, problem.loss.working_rows(sample)
        share = 1 if working is sample else working.weights.sum() / sample.weights.sum()
        y_length = np.abs(working.y).max() * math.sqrt(share * evaluation.spreads[2])
        converged = best.converged and verdict.is_finite_optimum(
            plan, best.point, effects, y_length
        )
        point = conventions.tidied(problem, objective, sample, best.point, effects)
        if (point != best.point).any():
            # Far along a valley to infinity, the usual form may lose the curve in rounding.
            with suppress(FitError):
                tidy = measure(objective, point)
                rounding = EXACT_FIT * evaluation.spreads[1] + (ROUNDING * y_length) ** 2
                is_same = tidy.cost <= measured.cost * (1 + ELSEWHERE) + rounding
                measured = tidy if is_same else measured
        if not measured.information.is_flat.any():
            solution = measured.of_formula(problem.model, METHOD, converged)
        else:
            solution = self.undetermined(measured, converged, at_zero | at_steps)
        solution.notes += best.notes + (() if solution.converged else (NOT_CONVERGED,))
        return solution

    def undetermined(
        self, measured: Measured, converged: bool, causes: dict[int, Note]
    ) -> Solution:
        """Where the curve does not change with some parameters, of which some have known causes."""
        problem, plan, sample, model = self.problem, self.plan, self.sample, self.problem.model
        point, is_flat = measured.information.evaluation.point, measured.information.is_flat
        flat = [at for at in np.flatnonzero(is_flat).tolist() if at not in causes]
        converged = converged and not verdict.has_run_off(plan, sample, point, flat)
        if flat and converged and not problem.start and not causes:
            plain = measure(
                measured.objective, conventions.plainest(problem, plan, sample, point, flat)
            )
            measured = plain if plain.cost <= measured.cost * (1 + SAME_COST) else measured
        return measured.of_formula(model, METHOD, converged, causes)

    def with_start(self, best: Optimum) -> Solution:
        """The start's own fit if it is no dearer, or if it is sound and the cheapest betrays it."""
        problem, started = self.problem, self.from_start(best.point)
        lowest = min(started, key=lambda each: each.misfit, default=None)
        if lowest is not None and lowest.misfit < best.misfit * (1 - SAME_COST):
            best = lowest
        cheapest = self.finished(best)
        worse = [each for each in started if _is_worse_elsewhere(each, best)]
        if not self.honours_start(self.with_twins(cheapest).curve.params):
            for each in sorted(worse, key=lambda each: each.misfit):
                own = self.finished(each)
                is_sound = _is_sound(own) and alternatives.is_comparable(own, cheapest)
                if is_sound and (self.honours_start(own.curve.params) or not _is_sound(cheapest)):
                    other = alternative(problem, cheapest.curve.params, cheapest.cost, CHEAPER)
                    return replace(own, alternatives=(other,))
        if len(worse) == len(started):
            cheapest.notes += (START_OVERRULED,)
        return cheapest

    def from_start(self, found: Vector) -> list[Optimum]:
        """Where the starting values lead on all rows, with those not given taken from `found`.

        One walk takes them as they are, and one solves for the linear ones, within their signs.
        """
        problem, plan, sample = self.problem, self.plan, self.sample
        start, (low, high) = conventions.meant_start(problem), problem.limits()
        points = [problem.completed_start(conventions.conventional(problem, found))]
        if len(sample) >= len(problem.rows):
            limits = (
                np.where(start > 0, np.maximum(low, 0), low),
                np.where(start < 0, np.minimum(high, 0), high),
            )
            points.append(
                plan.run(limits, problem.loss.working_rows(sample), points[0], LOCAL).point
            )
        optima = []
        for point in points:
            with suppress(FitError):
                optima.append(self.polished(self.objective, point))
        return optima

    def honours_start(self, point: Vector) -> bool:
        """Whether a point has the signs of a start that is meant, and stays among the data."""
        start, (lows, highs) = conventions.meant_start(self.problem), self.sample.bounds
        if np.isnan(start).all():
            return True
        has_left = alternatives.has_left_data(self.plan, point, lows, highs)
        if alternatives.has_left_data(self.plan, start, lows, highs):
            has_left = False
        return not (has_left or (point * start < 0)[conventions.signed(self.plan)].any())

    def with_restraint(self, solution: Solution) -> Solution:
        """With the best fit that has no like terms of mixed sign and no centre outside the data."""
        problem, plan, sample, point = self.problem, self.plan, self.sample, solution.curve.params
        if not alternatives.is_odd(plan, point, *sample.bounds):
            return solution
        if (held := alternatives.restrained(problem, plan, sample, point)) is None:
            return solution
        run = self._replace(problem=held)
        try:
            best = run.cheapest(run.found())
        except FitError:
            return solution
        other = self.finished(best)
        if other.cost < solution.cost * (1 - SAME_COST):  # so the first search missed this valley
            solution = self.finished(self.polished(self.objective, best.point))
            point = solution.curve.params
            if not alternatives.is_odd(plan, point, *sample.bounds):
                return solution
        is_pinned = ((best.point == held.limits()) & (best.point != problem.limits())).any()
        if not is_pinned and other.converged:
            is_cheaper = other.cost <= solution.cost * (1 + SAME_COST)
            if is_cheaper:
                return other
            if not solution.converged and alternatives.is_comparable(other, solution):
                # The cheaper one is no optimum, but a point on the way to infinity.
                return replace(
                    other, alternatives=(alternative(problem, point, solution.cost, CHEAPER),)
                )
        if (is_pinned and not plan.structure.families) or not alternatives.is_comparable(
            other, solution
        ):
            return solution
        offered = alternative(problem, other.curve.params, other.cost, RESTRAINED)
        return replace(solution, alternatives=(offered,))

    def with_twins(self, solution: Solution) -> Solution:
        problem, point = self.problem, solution.curve.params
        if not symmetries_of(self.plan).twins:
            return solution
        first, *others = alternatives.twins_in_order(problem, self.plan, self.sample, point)
        if first is not point:
            twin = self.finished(self.polished(self.objective, first))
            if twin.cost > solution.cost * (1 + ELSEWHERE):
                return solution
            overruled = tuple(note for note in solution.notes if note == START_OVERRULED)
            solution = replace(
                twin, notes=twin.notes + overruled, alternatives=solution.alternatives
            )
        if solution.unidentified or not solution.converged:
            return solution  # it has others without number
        twins = tuple(alternative(problem, each, solution.cost, TWIN) for each in others)
        return replace(solution, alternatives=solution.alternatives + twins)


def _is_sound(solution: Solution) -> bool:
    return solution.converged and not any(note.casts_doubt for note in solution.notes)


def _is_worse_elsewhere(one: Optimum, best: Optimum) -> bool:
    rounding = EXACT_FIT * best.evaluation.spreads[1]
    is_elsewhere = not np.allclose(one.point, best.point, rtol=ELSEWHERE, atol=0)
    return is_elsewhere and one.misfit > (1 + ELSEWHERE) * best.misfit + rounding
