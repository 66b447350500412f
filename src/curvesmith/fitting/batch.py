"""Least squares for many small groups in one kernel call, with the same steps as for one.

A group that turns out to need more care is left unsolved, for the general solvers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows
from curvesmith.fitting.plan import Task
from curvesmith.kernels.arrays import Indices, Matrix
from curvesmith.kernels.evaluate.objective import (
    CURVATURE,
    SQUARES,
    WEIGHT,
    Y_SQUARES,
    Y_SUM,
    summarise,
)
from curvesmith.kernels.linalg import normal_equations
from curvesmith.kernels.linalg.normal_equations import IN_DOUBT, RANK
from curvesmith.models.curves import FormulaCurve
from curvesmith.solvers.directions import effects_of, uncorrelated, units_for
from curvesmith.solvers.linear import least_squares
from curvesmith.solvers.linear.least_squares import Factored, regular_solution
from curvesmith.solvers.nonlinear import global_search, recentre
from curvesmith.solvers.nonlinear.conventions import conventional
from curvesmith.solvers.nonlinear.multistart import NO_CYCLES, plan_search
from curvesmith.solvers.problem import Problem, Solution


class Batch(NamedTuple):
    """A row for each group."""

    is_solved: NDArray[np.bool_]
    params: Matrix
    directions: Matrix
    spreads: Matrix  # the squares, total squares and total weight of a `Solution`
    solution: Callable[[int], Solution]


def can_batch(task: Task) -> bool:
    model, weighting = task.model, task.weighting
    if (
        not task.loss.is_squared
        or task.solver
        or task.bounds
        or not model.free
        or (weighting and weighting.uses_response)
    ):
        return False
    if model.linear:
        return not model.linear.has_offset
    plan = plan_search(model)
    return not (plan.has_waves or plan.sweeps or task.start)


def solve_batch(task: Task, block: Block, ends: Indices) -> Batch:
    """Fit the groups of rows between consecutive `ends`, none of which is empty."""
    problem = task.problem(MemoryRows([block]), None)
    return (_linear if task.model.linear else _nonlinear)(problem, ends)


def _linear(problem: Problem, ends: Indices) -> Batch:
    model, form = problem.model, problem.model.linear
    assert form is not None
    block = least_squares.term_rows(problem.rows, form).whole()
    stacks = normal_equations.solve_groups(block.x, block.y, block.weight, ends, form.shape)
    _, _, raws, measures = stacks
    is_solved = (
        (measures[:, RANK] == len(model.free))
        & (measures[:, IN_DOUBT] == 0)
        & np.isfinite(measures[:, :RANK]).all(axis=1)
        & np.isfinite(raws).all(axis=(1, 2))
    )

    def solution(group: int) -> Solution:
        return regular_solution(model, Factored(*(stack[group] for stack in stacks)))

    return Batch(is_solved, raws[:, -1], raws[:, :-1], measures[:, :RANK], solution)


@np.errstate(all="ignore")  # a group whose search failed holds NaN
def _nonlinear(problem: Problem, ends: Indices) -> Batch:
    model = problem.model
    plan = plan_search(problem.model)
    block = problem.rows.whole()
    starts = np.full((len(ends) - 1, len(model.free)), np.nan)
    points, _, converged = plan.run(problem, block, ends, starts, NO_CYCLES, plan.effort)
    points = conventional(problem, points)
    units, ranges = units_for(points), np.column_stack([ends[:-1], ends[1:]])
    sums, r_factors = summarise(
        model.slope_program,
        points,
        units,
        problem.loss.rule,
        CURVATURE,
        block.y[ends[:-1]],
        ranges,
        block.x,
        block.y,
        block.weight,
    )
    directions, is_flat = uncorrelated(r_factors / np.sqrt(2), units)
    total_squares = sums[:, Y_SQUARES] - sums[:, Y_SUM] * (sums[:, Y_SUM] / sums[:, WEIGHT])
    spreads = np.column_stack([sums[:, SQUARES], total_squares, sums[:, WEIGHT]])

    low, high = (reduce.reduceat(block.x, ends[:-1], axis=1) for reduce in (np.minimum, np.maximum))
    is_plain = (
        ~recentre.is_far(low, high).any(axis=0)
        & (np.diff(ends) <= plan.sample_rows)
        & (sums[:, SQUARES] > 1e-20 * total_squares)
    )
    y_lengths = np.maximum.reduceat(np.abs(block.y), ends[:-1]) * np.sqrt(sums[:, WEIGHT])
    converged &= ~plan.runs_off(effects_of(points, units, r_factors), y_lengths)
    converged &= ~recentre.is_extreme(points).any(axis=1)
    is_yes_or_no = np.logical_and.reduceat((block.y == 0) | (block.y == 1), ends[:-1])
    is_solved = converged & is_plain & ~is_yes_or_no & ~is_flat.any(axis=1) & (total_squares > 0)

    def solution(group: int) -> Solution:
        squares, total, weight = spreads[group].tolist()
        return Solution(
            FormulaCurve(model, points[group], directions[group]),
            global_search.METHOD,
            squares,
            squares,
            total,
            weight,
        )

    return Batch(is_solved, points, directions, spreads, solution)
