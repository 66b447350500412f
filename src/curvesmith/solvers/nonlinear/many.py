"""The least-squares search for many small groups, in one kernel call."""

import numpy as np

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.kernels.evaluate.loss import CURVATURE
from curvesmith.kernels.evaluate.machine import evaluate_groups
from curvesmith.kernels.evaluate.objective import SUMS, summarise
from curvesmith.models.curves import FormulaCurve
from curvesmith.solvers.batch import Batch
from curvesmith.solvers.directions import effects_of, uncorrelated, units_for
from curvesmith.solvers.nonlinear import recentre
from curvesmith.solvers.nonlinear.alternatives import is_odd
from curvesmith.solvers.nonlinear.conventions import conventional
from curvesmith.solvers.nonlinear.global_search import METHOD
from curvesmith.solvers.nonlinear.multistart import plan_search
from curvesmith.solvers.nonlinear.search import is_single_run, may_hide_more
from curvesmith.solvers.nonlinear.symmetries import symmetries_of
from curvesmith.solvers.nonlinear.verdict import is_finite_optimum
from curvesmith.solvers.objective import spreads_of
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.tolerances import EXACT_FIT

# If Newton's step is below this share of each parameter, polishing would change nothing.
SETTLED_STEP = 1e-8


@np.errstate(all="ignore")  # a group whose search failed holds NaN
def solve_groups(problem: Problem, ends: Indices) -> Batch | None:
    model, loss, plan = problem.model, problem.loss, plan_search(problem.model)
    if not is_single_run(plan) or symmetries_of(plan).twins or problem.start:
        return None
    block, firsts = problem.rows.whole(), ends[:-1]
    starts = np.full((len(firsts), len(model.free)), np.nan)
    effort = plan.effort(is_constrained=bool(model.fixed))
    points = conventional(
        problem, plan.run_groups(problem.limits(), block, ends, starts, effort)[0]
    )
    units, ranges = units_for(points), np.column_stack([firsts, ends[1:]])
    sums, r_factors = summarise(
        model.slope_program, points, units, loss.compiled, CURVATURE, block.y[firsts], ranges,
        block.x, block.y, block.weight,
    )  # fmt: skip
    directions, is_flat = uncorrelated(r_factors / np.sqrt(2 * loss.unit_cost), units)
    squares, total_squares, weights = spreads_of(sums.T)
    gradients = sums[:, SUMS:] / units / (2 * loss.unit_cost)
    steps = np.einsum("gij,gi->gj", directions, np.einsum("gij,gj->gi", directions, gradients))
    low, high = (reduce.reduceat(block.x, firsts, axis=1) for reduce in (np.minimum, np.maximum))
    y_lengths = np.maximum.reduceat(np.abs(block.y), firsts) * np.sqrt(weights)
    is_accepted = (
        (np.abs(steps) <= SETTLED_STEP * np.abs(points)).all(axis=1)
        & is_finite_optimum(plan, points, effects_of(points, units, r_factors), y_lengths)
        & ~may_hide_more(plan, np.diff(ends), squares, total_squares)
        & ~is_odd(plan, points, low, high)
        & ~is_flat.any(axis=1)
        & ~recentre.is_far(low, high).any(axis=0)
        & (model.traits.allows_negative_x | (low[0] >= 0))
        & (np.diff(ends) <= plan.sample_rows)
        & (squares > EXACT_FIT * total_squares)
        & (total_squares > 0)
    )
    spreads = np.column_stack([squares, total_squares, weights])

    def solution(group: int) -> Solution:
        curve = FormulaCurve(model, points[group], directions[group])
        return Solution(curve, loss, METHOD, float(squares[group]), *spreads[group].tolist())

    def linearise(rows: Block) -> tuple[Vector, Matrix]:
        evaluated = evaluate_groups(model.slope_program, points, ends, rows.x)
        slopes = np.where(np.isfinite(evaluated[1:]), evaluated[1:], 0.0)
        own = np.repeat(directions.transpose(1, 2, 0), np.diff(ends), axis=2)
        return evaluated[0], np.einsum("ijr,jr->ir", own, slopes)

    return Batch(is_accepted, points, directions, spreads, solution, linearise)
