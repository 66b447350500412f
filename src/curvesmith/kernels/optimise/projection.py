"""Least squares on a few rows, with the linear parameters solved exactly at every step.

This is Golub and Pereyra's variable projection with Kaufman's Jacobian: only the nonlinear
parameters are walked, along derivatives made orthogonal to the linear parameters' columns.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program, load_columns, run
from curvesmith.kernels.linalg.householder import absorb
from curvesmith.kernels.optimise.bounded import (
    HIGH,
    LOW,
    VALUE,
    Reduced,
    new_reduced,
    orthogonalise,
    solve_within,
)
from curvesmith.kernels.optimise.marquardt import (
    COST,
    GAIN,
    NOISE,
    STUCK,
    WALKING,
    Marquardt,
    give_up,
    judge,
    propose,
    restart,
    rounding_noise,
)
from curvesmith.kernels.runtime import allocating, helper, inline
from curvesmith.kernels.simd.elementary import exp, finite_or_zero
from curvesmith.kernels.simd.lanes import (
    Lanes,
    dot,
    fill,
    largest_magnitude,
    new_tile,
    padded,
    read,
    read_weights,
    sqrt,
    strips,
    total,
)

# The program's segments. STEADY has the columns that no walked parameter changes.
DATA_ONLY, STEADY, COLUMNS, DERIVATIVES = range(4)
TARGET, ROOT_WEIGHT = -2, -1
# The rows of `Workspace.scales`, which has a column for each parameter that is fitted.
UNIT, LOWEST, HIGHEST, SOLVED = range(4)
# A column with less than this share of its squared length left is a repeat of the earlier ones.
REPEATED = 1e-21
IMPROVEMENT = 1e-6  # the share of its cost by which a point must be better, to count as another
# A walk gives up a race if it is this many times further behind than it can expect to gain.
HOPELESS, STEPS_WATCHED = 20.0, 4
MOST_E_FOLDS, MOST_GROWTH = 1.5, 5.0  # in one step
# In the tail of a curve, moving a midpoint or a dose only rescales it, and one unchecked step goes
# so far that no slope leads back. So alone, it may change the curve by this many spreads of y.
REACH = 4.0
NEARLY_THERE = 1e-3  # with this share of the cost left to gain, a walk can tell where it will end


class Subproblem(NamedTuple):
    """Some of a formula's parameters. The others keep their values."""

    # Its outputs are the derivative by each of `places`, and then the *offset*: the part of the
    # curve that no linear parameter multiplies.
    program: Program
    places: Indices  # among all parameters: those walked, then steady columns, then moving ones
    nonlinear: int
    first_moving: int
    offset_moves: bool
    by_ratio: Indices  # the rows of walked parameters that the formula divides by
    rates: Indices  # and of those that a step should not multiply many times over
    is_matched: Indices  # for each walked one, whether it is set against the data, as a midpoint is


class Workspace(NamedTuple):
    """The rows of one problem, laid out for many evaluations."""

    registers: Matrix
    work: Matrix  # a row per parameter, then the residual, the TARGET and the ROOT_WEIGHT
    overlaps: Matrix
    scales: Matrix
    values: Vector  # of all parameters
    reduced: Reduced
    is_held: Indices  # whether a bound held some linear parameter at the last projection
    width: int
    y_length: float
    y_spread: float  # the length of y less its mean


@inline
def _load_derivative(sub: Subproblem, workspace: Workspace, row: int) -> tuple[float, float]:
    """Weigh, scale and orthogonalise a derivative. Returns its squared length before and after."""
    work, width, register = workspace.work, workspace.width, sub.program.outputs[row]
    for at in strips(width):
        derivative = workspace.registers[register, at]
        if row < sub.nonlinear:
            derivative = finite_or_zero(derivative)
        work[row, at] = derivative * work[len(work) + ROOT_WEIGHT, at]
    whole, unit = dot(work, row, row, width), 1.0
    if not 1e-150 < whole < 1e150:  # exp(rate * year) is finite long after its square is not
        peak = largest_magnitude(work, row, width)
        unit = 1 / peak if peak > 1e-305 else 0.0
        for at in strips(width):
            work[row, at] = work[row, at] * unit
        whole = dot(work, row, row, width)
    workspace.scales[UNIT, row] = unit
    stop = len(sub.places) if row < sub.nonlinear else row
    orthogonalise(work, workspace.overlaps, row, sub.nonlinear, stop, width)
    left = dot(work, row, row, width) if stop > sub.nonlinear else whole
    if left <= REPEATED * whole:
        fill(work, row, 0.0, width)
        left = 0.0
    return whole, left


@inline
def _load_columns(sub: Subproblem, workspace: Workspace, first: int, stop: int) -> None:
    for column in range(first, stop):
        _, left = _load_derivative(sub, workspace, column)
        workspace.overlaps[column, column] = 1 / left if left else 0.0


@inline
def _load_misses(sub: Subproblem, workspace: Workspace, row: int) -> None:
    work, offset = workspace.work, sub.program.outputs[len(sub.places)]
    for at in strips(workspace.width):
        miss = work[len(work) + TARGET, at] - workspace.registers[offset, at]
        work[row, at] = miss * work[len(work) + ROOT_WEIGHT, at]


@allocating
def new_workspace(
    sub: Subproblem,
    values: Vector,
    low: Vector,
    high: Vector,
    x: Columns,
    y: Column,
    weight: Column,
) -> Workspace:
    """If the offset is steady, the TARGET is what it and the steady columns leave of y."""
    program, size, width = sub.program, len(sub.places), padded(len(y))
    registers, work = new_tile(program.registers, width), new_tile(size + 3, width)
    scales, overlaps = np.ones((SOLVED + 1, size)), np.zeros((size, size + 1))
    for row, place in enumerate(sub.places):
        scales[LOWEST, row], scales[HIGHEST, row] = low[place], high[place]
    load_columns(x, 0, registers, width)
    run(program, DATA_ONLY, values, registers, width)
    run(program, STEADY, values, registers, width)
    zero: Lanes = 0.0
    squares = mass = moment = spread = zero
    for at in strips(width):
        observed, root = read(y, 0, at), sqrt(read_weights(weight, len(y), 0, at))
        work[len(work) + TARGET, at], work[len(work) + ROOT_WEIGHT, at] = observed, root
        squares = squares + (observed * root) * (observed * root)
        mass, moment = mass + root * root, moment + root * root * observed
    mean = total(moment) / total(mass)
    for at in strips(width):
        deviation = (work[len(work) + TARGET, at] - mean) * work[len(work) + ROOT_WEIGHT, at]
        spread = spread + deviation * deviation
    reduced, is_held = new_reduced(size, size - sub.nonlinear), np.zeros(1, np.int64)
    length, y_spread = sqrt(total(squares)), sqrt(total(spread))
    workspace = Workspace(
        registers, work, overlaps, scales, values, reduced, is_held, width, length, y_spread
    )
    _load_columns(sub, workspace, sub.nonlinear, sub.first_moving)
    if not sub.offset_moves:
        _load_misses(sub, workspace, size)
        orthogonalise(work, overlaps, size, sub.nonlinear, sub.first_moving, width)
        for at in strips(width):
            work[len(work) + TARGET, at] = work[size, at]
    return workspace


@inline
def _reduce(workspace: Workspace, first: int, row: int, tile: Matrix) -> None:
    """Store a row's coordinates along the orthogonal columns."""
    size = len(workspace.overlaps)
    for column in range(first, size):
        inverse = workspace.overlaps[column, column]
        overlap = 1.0 if column == row else workspace.overlaps[column, row]
        is_part = inverse > 0 and not first <= row < column
        tile[row, column - first] = overlap / sqrt(inverse) if is_part else 0.0


@helper
def _hold_within_bounds(sub: Subproblem, workspace: Workspace) -> float:
    scales, state, size = workspace.scales, workspace.reduced.state, len(sub.places)
    for row in range(sub.nonlinear, size + 1):
        _reduce(workspace, sub.nonlinear, row, workspace.reduced.given)
    for row in range(sub.nonlinear, size):
        unit = scales[UNIT, row] or 1.0
        state[LOW, row], state[HIGH, row] = scales[LOWEST, row] / unit, scales[HIGHEST, row] / unit
        state[VALUE, row] = scales[SOLVED, row]
    added = solve_within(workspace.reduced, sub.nonlinear)
    for row in range(sub.nonlinear, size):
        value = max(state[VALUE, row] * scales[UNIT, row], scales[LOWEST, row])
        workspace.values[sub.places[row]] = min(value, scales[HIGHEST, row])
    return added


@helper
def project(sub: Subproblem, workspace: Workspace) -> float:
    """Solve for the linear values at the nonlinear ones, and return half the sum of squares."""
    work, overlaps, scales = workspace.work, workspace.overlaps, workspace.scales
    size, width = len(sub.places), workspace.width
    run(sub.program, COLUMNS, workspace.values, workspace.registers, width)
    _load_columns(sub, workspace, sub.first_moving, size)
    if sub.offset_moves:
        _load_misses(sub, workspace, size)
    else:
        for at in strips(width):
            work[size, at] = work[len(work) + TARGET, at]
    first = sub.nonlinear if sub.offset_moves else sub.first_moving
    orthogonalise(work, overlaps, size, first, size, width)
    is_outside = False
    for column in range(size - 1, sub.nonlinear - 1, -1):
        solved = overlaps[column, size]
        for later in range(column + 1, size):
            solved -= overlaps[column, later] * scales[SOLVED, later]
        scales[SOLVED, column] = solved
        value = workspace.values[sub.places[column]] = solved * scales[UNIT, column]
        if not abs(value) < np.inf:
            return np.inf
        is_outside |= not scales[LOWEST, column] <= value <= scales[HIGHEST, column]
    workspace.is_held[0] = is_outside
    squares = dot(work, size, size, width)
    squares += _hold_within_bounds(sub, workspace) if is_outside else 0.0
    return squares / 2 if squares < np.inf else np.inf


@inline
def _linearise(sub: Subproblem, workspace: Workspace, walk: Marquardt, cost: float) -> None:
    work, size, magnitude = workspace.work, len(sub.places), workspace.y_length
    run(sub.program, DERIVATIVES, workspace.values, workspace.registers, workspace.width)
    for row in range(sub.nonlinear):
        whole, _ = _load_derivative(sub, workspace, row)
        unit = walk.units[row] = workspace.scales[UNIT, row]
        walk.gradient[row] = -dot(work, row, size, workspace.width)
        reach = REACH * workspace.y_spread / sqrt(whole) if sub.is_matched[row] else np.inf
        walk.reach[row] = reach if reach > 0 else np.inf
        magnitude += abs(walk.point[row]) * sqrt(whole) / unit if whole else 0.0
    walk.state[NOISE] = rounding_noise(cost, magnitude)
    walk.r_factor.fill(0.0)
    absorb(walk.r_factor, work, workspace.width)
    if workspace.is_held[0]:  # a held column cannot take up its part of a derivative
        tile, overlaps = workspace.reduced.tile, workspace.reduced.overlaps
        for row in range(sub.nonlinear):
            _reduce(workspace, sub.nonlinear, row, tile)
            orthogonalise(tile, overlaps, row, sub.nonlinear, size, tile.shape[1])
            walk.gradient[row] -= dot(tile, row, size, tile.shape[1])
        absorb(walk.r_factor, tile, tile.shape[1])


@inline
def set_walked(sub: Subproblem, point: Vector, values: Vector) -> None:
    for row in range(sub.nonlinear):
        values[sub.places[row]] = point[row]


@inline
def _step_by_ratio(sub: Subproblem, walk: Marquardt) -> None:
    """Unchecked, a divisor would jump across zero, and a rate off to where nothing changes."""
    for row in sub.by_ratio:
        share = walk.step[row] * walk.units[row] / walk.point[row]
        if abs(share) < np.inf:
            value = walk.point[row] * exp(min(max(share, -MOST_E_FOLDS), MOST_E_FOLDS))
            walk.trial[row] = min(max(value, walk.low[row]), walk.high[row])
    for row in sub.rates:
        most = abs(walk.point[row]) * MOST_GROWTH or np.inf
        walk.trial[row] = min(max(walk.trial[row], -most), most)


@helper
def descend(
    sub: Subproblem,
    workspace: Workspace,
    walk: Marquardt,
    steps: int,
    tolerance: float,
    rival: float,
) -> int:
    """Walk downhill from `walk.trial`, for at most `steps`. Returns how the walk ended.

    It ends early once it is plain that it will not get below the `rival` cost.
    """
    restart(walk)
    watched, moves = np.inf, 0
    for step in range(steps + 1):
        set_walked(sub, walk.trial, workspace.values)
        cost = project(sub, workspace)
        moved = judge(walk, cost)
        if moved:
            _linearise(sub, workspace, walk, cost)
        elif step == 0:
            return STUCK
        status = propose(walk, moved, tolerance)
        if status != WALKING:
            return status
        _step_by_ratio(sub, walk)
        behind, gain = walk.state[COST] - rival * (1 - IMPROVEMENT), walk.state[GAIN]
        if moved and step and behind > 0:
            if gain * (1 if behind < NEARLY_THERE * cost else HOPELESS) < behind:
                return STUCK
            if moves % STEPS_WATCHED == 0:
                if HOPELESS * (watched - cost) < behind:
                    return STUCK
                watched = cost
            moves += 1
    return give_up(walk)
