"""Levenberg-Marquardt with bounds, as two moves that any caller can alternate.

`judge` takes the cost at the trial point and accepts or refuses it. After an acceptance the caller
stores the R factor and gradient there. `propose` then sets the next trial point, or ends the walk.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.kernels.linalg.householder import absorb, column_length, solve_normal
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.lanes import copy_cells, fill, larger, new_tile, padded, smaller, sqrt

WALKING, CONVERGED, STUCK = range(3)
# A walk's state. NOISE is the rounding error of the cost; GAIN is what an undamped step promised.
COST, NOISE, DAMPING, PROMISE, GAIN = range(5)

FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1e-4, 1e-22, 1e12
FROZEN = 1e30
ROUGH_TOLERANCE, FINE_TOLERANCE = 1e-8, 1e-21
# A walk that cannot go on still counts as converged if it could gain no more than this share.
NEGLIGIBLE_GAIN = 1e-10


class Marquardt(NamedTuple):
    point: Vector
    trial: Vector
    low: Vector
    high: Vector
    units: Vector  # what one unit of each column of the R factor and gradient stands for
    reach: Vector  # how far one step may take each parameter, in those units
    gradient: Vector
    r_factor: Matrix
    state: Vector
    step: Vector
    damped: Matrix
    tile: Matrix
    is_held: Indices


@allocating
def new_walk(low: Vector, high: Vector) -> Marquardt:
    size = len(low)
    vectors, squares = np.zeros((6, size)), np.zeros((2, size, size))
    point, trial, units = vectors[0], vectors[1], vectors[2]
    reach, gradient, step = vectors[3], vectors[4], vectors[5]
    reach.fill(np.inf)
    state, tile = np.zeros(5), new_tile(size, padded(size))
    return Marquardt(
        point, trial, low, high, units, reach, gradient, squares[0], state, step, squares[1], tile,
        np.zeros(size, np.int64),
    )  # fmt: skip


@inline
def restart(walk: Marquardt) -> None:
    walk.state[COST], walk.state[NOISE], walk.state[GAIN] = np.inf, 0.0, np.inf
    walk.state[DAMPING], walk.state[PROMISE] = FIRST_DAMPING, 0.0


@kernel
def begin(start: Vector, low: Vector, high: Vector) -> Marquardt:
    """A walk whose first trial is the start, or as near to it as the bounds allow."""
    walk = new_walk(low, high)
    restart(walk)
    for column, value in enumerate(start):
        walk.trial[column] = smaller(high[column], larger(low[column], value))
    return walk


@inline
def judge(walk: Marquardt, cost: float) -> bool:
    """Move to the trial point unless it is worse, and adapt the damping to how it went."""
    state = walk.state
    if not (cost < np.inf and cost <= state[COST] + state[NOISE]):
        state[DAMPING] = max(8 * state[DAMPING], 1e4 * LEAST_DAMPING)
        return False
    kept_promise = state[COST] - cost + state[NOISE] > 0.25 * state[PROMISE]
    state[DAMPING] = max(state[DAMPING] * (0.1 if kept_promise else 4.0), LEAST_DAMPING)
    state[COST] = cost
    copy_cells(walk.trial, walk.point)
    return True


@inline
def _is_blocked(walk: Marquardt, column: int, way: float) -> bool:
    value = walk.point[column]
    return bool(value <= walk.low[column] if way < 0 else value >= walk.high[column])


@helper
def _damped_step(walk: Marquardt, damping: float, keeps_within_reach: bool) -> float:
    """Store the step, and return the least that it promises to gain.

    A parameter on a bound is held there if its slope presses outward, or if its step would.
    """
    size, is_held = len(walk.point), walk.is_held
    for column in range(size):
        is_held[column] = _is_blocked(walk, column, -walk.gradient[column])
    while True:
        copy_cells(walk.r_factor, walk.damped)
        for column in range(size):
            length, slope = column_length(walk.r_factor, column), walk.gradient[column]
            held = is_held[column] or length == 0
            # The second term vanishes at an optimum, so it does not slow the last steps.
            stiffness = damping * length**2 + keeps_within_reach * abs(slope) / walk.reach[column]
            fill(walk.tile, column, 0.0, padded(size))
            walk.tile[column, column] = FROZEN * (length + 1) if held else sqrt(stiffness)
            walk.step[column] = 0.0 if held else -slope
        absorb(walk.damped, walk.tile, padded(size))
        promise, is_free = solve_normal(walk.damped, walk.step) / 2, True
        for column in range(size):
            if not is_held[column] and _is_blocked(walk, column, walk.step[column]):
                is_held[column], is_free = True, False
        if is_free:
            return promise


@inline
def propose(walk: Marquardt, moved: bool, tolerance: float) -> int:
    """Set the next trial point. Converged means that under `tolerance` of the cost is left."""
    state = walk.state
    if moved:
        gain = _damped_step(walk, LEAST_DAMPING, False)
        # Costs cannot tell steps apart below their noise, but shrinking gains still can.
        if gain <= tolerance * state[COST] or state[NOISE] >= gain >= 0.9 * state[GAIN]:
            return CONVERGED
        state[GAIN] = gain
    if not (state[DAMPING] < MOST_DAMPING and state[GAIN] < np.inf):
        return give_up(walk)
    state[PROMISE] = _damped_step(walk, state[DAMPING], True)
    for column in range(len(walk.point)):
        step = min(max(walk.step[column], -walk.reach[column]), walk.reach[column])
        value = walk.point[column] + step * walk.units[column]
        walk.trial[column] = min(max(value, walk.low[column]), walk.high[column])
    return WALKING


@inline
def give_up(walk: Marquardt) -> int:
    negligible = NEGLIGIBLE_GAIN * walk.state[COST] + 100 * walk.state[NOISE]
    return CONVERGED if walk.state[GAIN] <= negligible < np.inf else STUCK


@inline
def rounding_noise(cost: float, size: float) -> float:
    """The rounding error of a sum of squares whose terms came from values of this total size."""
    error = 2.2e-16 * size
    return error * (2 * float(sqrt(abs(cost))) + error) + 1e-15 * abs(cost)


@kernel
def advance(
    walk: Marquardt,
    cost: float,
    units: Vector,
    gradient: Vector,
    r_factor: Matrix,
    offset: float,
    tolerance: float,
) -> tuple[bool, int]:
    """Both moves, given the trial point's evaluation: whether it was taken, and the status.

    `offset` is the length of any part of the fitted values that no parameter accounts for.
    """
    moved = judge(walk, cost)
    if moved:
        copy_cells(units, walk.units)
        copy_cells(gradient, walk.gradient)
        copy_cells(r_factor, walk.r_factor)
        size = offset
        for column in range(len(units)):
            size += abs(walk.point[column] / units[column]) * column_length(r_factor, column)
        walk.state[NOISE] = rounding_noise(cost, size)
    return moved, propose(walk, moved, tolerance)
