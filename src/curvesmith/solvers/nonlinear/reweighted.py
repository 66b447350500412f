"""A global search under any smooth loss, as least-squares searches that are weighted to suit it."""

from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.optimise.marquardt import ROUGH_TOLERANCE
from curvesmith.solvers.iterate import Optimum, minimise_in_stages
from curvesmith.solvers.nonlinear.multistart import Found, SearchPlan
from curvesmith.solvers.nonlinear.search import search as least_squares
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem

NEAR_TIE = 1e-6


def search(problem: Problem, plan: SearchPlan, sample: Block) -> Found:
    """The best, by the loss itself, of searches on its working rows, with and without weights."""
    loss = problem.loss
    objective = Objective.of(replace(problem, rows=MemoryRows([sample])), 0, plan.linear)
    if problem.is_warm:
        return Found(problem.starting_point(np.nan), 0.0)

    def candidate(block: Block) -> Found:
        found = least_squares(problem, plan, block)
        if not found.cost < np.inf:
            return found
        point = minimise_in_stages(objective, found.point, ROUGH_TOLERANCE).point
        return Found(point, objective.cost(point))

    working = loss.working_rows(sample)
    best = candidate(working.having(weight=sample.weight))
    if not np.isfinite(best.point).all():
        return best
    # Weights from the observed y favour rows that are low by chance; those from a curve do not.
    fitted = problem.model.to_response(problem.model.values(best.point, sample.x))
    smoothed = loss.working_rows(sample.having(y=np.clip(np.nan_to_num(fitted), *loss.support)))
    for block in (working, working.having(weight=smoothed.weight)):
        if (other := candidate(block)).cost < best.cost * (1 - NEAR_TIE):
            best = other
    return best


def polish(objective: Objective, point: Vector, sample: Block) -> Optimum:
    return minimise_in_stages(objective, point)
