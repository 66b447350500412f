"""From the best fit of a sample to the best of all the rows."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows
from curvesmith.errors import FitError
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.loss import VALUE
from curvesmith.losses import SQUARES
from curvesmith.solvers.directions import uncorrelated
from curvesmith.solvers.iterate import Optimum
from curvesmith.solvers.nonlinear.multistart import SearchPlan
from curvesmith.solvers.nonlinear.search import may_hide_more, search_rows
from curvesmith.solvers.nonlinear.subsample import missed
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Problem

SPARE_LOOKS = 3  # beyond one for each term
CLEARLY_THERE = 8.0  # standard errors from zero, for an amplitude that is the best of many tried


def best_of_all_rows(
    problem: Problem,
    plan: SearchPlan,
    sample: Block,
    point: Vector,
    polish: Callable[[Objective, Vector], Optimum],
) -> Optimum:
    """What fell between the sampled rows, or was too weak for them, shows in the residuals."""
    objective, rows = Objective.of(problem, sample.y[0], plan.linear), len(problem.rows)
    if not plan.nonlinear:
        return polish(objective, point)
    if _may_be_noise(problem, plan, sample, point):  # polishing that would take hundreds of passes
        rough = objective.under(problem.loss.stand_in)
        if (evaluation := rough.evaluate(point, VALUE)).cost < np.inf:
            point = min([point, *_candidates(problem, plan, sample, evaluation)], key=rough.cost)
    best = polish(objective, point)
    for _ in range(SPARE_LOOKS + len(plan.structure.terms)):
        before = best
        if may_hide_more(plan, rows, *best.evaluation.spreads[:2]):
            for candidate in _candidates(problem, plan, sample, best.evaluation):
                with suppress(FitError):
                    best = min(best, polish(objective, candidate), key=lambda each: each.misfit)
        if not best.misfit < before.misfit * (1 - 1 / rows):  # by one row's share of it
            break
    return best


def _may_be_noise(problem: Problem, plan: SearchPlan, sample: Block, point: Vector) -> bool:
    """Whether some term is no clearer in the sample than the best that noise would give."""
    working = replace(problem, loss=SQUARES, rows=MemoryRows([problem.loss.working_rows(sample)]))
    evaluation = Objective.of(working).evaluate(point)
    directions, is_flat = uncorrelated(evaluation.r_factor, evaluation.units)
    errors = np.hypot.reduce(directions) * np.sqrt(2 * evaluation.cost / len(sample))
    return bool((is_flat | (np.abs(point) < CLEARLY_THERE * errors))[plan.amplitudes].any())


def _candidates(
    problem: Problem, plan: SearchPlan, sample: Block, best: Evaluation
) -> list[Vector]:
    candidates = []
    for block, cycles, least_gain in missed(problem, plan, best, sample):
        found = search_rows(plan, problem.limits(), block, best.point, cycles, True)
        before = block.weights @ (block.y - plan.values(best.point, block.x)) ** 2
        candidates += [found.point] * bool(found.cost < before - least_gain)
    return candidates
