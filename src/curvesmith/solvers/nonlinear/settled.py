"""Least squares that the search has already settled, for one fit or for many small groups."""

import numpy as np

from curvesmith.data.block import SIGMA_X, Block
from curvesmith.kernels.arrays import Indices, Matrix, MatrixStack, Vector
from curvesmith.kernels.evaluate.machine import evaluate_groups
from curvesmith.kernels.optimise.settled import examine
from curvesmith.models.curves import FormulaCurve
from curvesmith.solvers.anchoring import is_far
from curvesmith.solvers.batch import Batch
from curvesmith.solvers.nonlinear.alternatives import is_odd
from curvesmith.solvers.nonlinear.conventions import conventional, unaliased
from curvesmith.solvers.nonlinear.global_search import METHOD
from curvesmith.solvers.nonlinear.multistart import SearchPlan, plan_search
from curvesmith.solvers.nonlinear.search import is_single_run, may_hide_more
from curvesmith.solvers.nonlinear.symmetries import symmetries_of
from curvesmith.solvers.problem import Problem, Solution


def as_found(problem: Problem, plan: SearchPlan, block: Block, point: Vector) -> Solution | None:
    """The search's point for all the rows, if it needs no further step and no note."""
    if plan.switches or SIGMA_X in block.roles:
        return None
    point = conventional(problem, unaliased(problem, block, point))
    ends = np.array([0, len(block.y)])
    is_settled, directions, spreads = _examine(problem, plan, block, ends, point[np.newaxis])
    return _solution(problem, point, directions[0], spreads[0]) if is_settled[0] else None


@np.errstate(all="ignore")  # a group whose search failed holds NaN
def solve_groups(problem: Problem, ends: Indices) -> Batch | None:
    model, plan = problem.model, plan_search(problem.model)
    if not is_single_run(plan) or symmetries_of(plan).twins or problem.start:
        return None
    block, firsts = problem.rows.whole(), ends[:-1]
    starts = np.full((len(firsts), len(model.free)), np.nan)
    effort = plan.effort(is_constrained=bool(model.fixed or problem.bounds))
    points = conventional(
        problem, plan.run_groups(problem.limits(), block, ends, starts, effort)[0]
    )
    is_settled, directions, spreads = _examine(problem, plan, block, ends, points)
    low, high = (reduce.reduceat(block.x, firsts, axis=1) for reduce in (np.minimum, np.maximum))
    is_accepted = (
        (is_settled > 0)
        & ~may_hide_more(plan, np.diff(ends), *spreads.T[:2])
        & ~is_odd(plan, points, low, high)
        & ~is_far(low, high).any(axis=0)
        & (model.traits.allows_negative_x | (low[0] >= 0))
        & (np.diff(ends) <= plan.sample_rows)
    )

    def solution(group: int) -> Solution:
        return _solution(problem, points[group], directions[group], spreads[group])

    def linearise(rows: Block) -> tuple[Vector, Matrix]:
        evaluated = evaluate_groups(model.slope_program, points, ends, rows.x)
        slopes = np.where(np.isfinite(evaluated[1:]), evaluated[1:], 0.0)
        own = np.repeat(directions.transpose(1, 2, 0), np.diff(ends), axis=2)
        return evaluated[0], np.einsum("ijr,jr->ir", own, slopes)

    return Batch(is_accepted, points, directions, spreads, solution, linearise)


def _examine(
    problem: Problem, plan: SearchPlan, block: Block, ends: Indices, points: Matrix
) -> tuple[Indices, MatrixStack, Matrix]:
    program, loss = problem.model.slope_program, problem.loss.compiled
    return examine(program, points, plan.amplitudes, loss, block.x, block.y, block.weight, ends)


def _solution(problem: Problem, point: Vector, directions: Matrix, spreads: Vector) -> Solution:
    squares, total_squares, total_weight = spreads.tolist()
    curve = FormulaCurve(problem.model, point, directions)
    return Solution(curve, problem.loss, METHOD, squares, squares, total_squares, total_weight)
