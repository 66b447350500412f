"""Random starting values that suit the data, in any units.

A *heuristic* isolates one parameter p in a part of the formula, which then reads `term * p^power`,
and says what size that part should have: enough to bend an exponential, to turn a wave a few
times, or to match a `target`, such as what it is added to. Solving that for p, at random rows,
gives a draw. The three expressions are a segment of a program that runs on one strip of rows.
"""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import IndexTable, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program, run
from curvesmith.kernels.runtime import helper, inline
from curvesmith.kernels.simd.lanes import LANES, Lanes

# A SHARE matches a target that holds no data, as w does in 1 - w.
ORDER_ONE, RATE, WAVE, MATCH, SHARE = range(5)
# The columns of a table of heuristics. LEADER is an earlier parameter that this one is drawn about.
# DIVIDES marks one that the formula divides by, as a width, and IS_PLACE one that is a value of x.
# A parameter may have several heuristics in a row, which RANK counts from zero.
PARAMETER, KIND, POSITIVE, LEADER, DIVIDES, IS_PLACE, RANK = range(7)
MODULUS = 2**31 - 1
# How often a feature that is sought in a window is drawn inside it, and dying away from it.
MOSTLY = 0.85
# People write formulas so that parameters come out positive. Among several, chance alone would
# seldom make them all so at once.
ALL_POSITIVE, SEVERAL = 0.4, 3


class Heuristics(NamedTuple):
    program: Program  # a segment per heuristic, whose outputs are its term, target and power
    table: IndexTable
    axis: int  # the column of data along which the curve has its features


@inline
def uniform(seed: Indices) -> float:
    """Lehmer's generator, whose state is one small integer."""
    seed[0] = seed[0] * 48271 % MODULUS
    return float(seed[0] / MODULUS)


@inline
def pick(seed: Indices, count: int) -> int:
    return int(uniform(seed) * count)


@inline
def _decades(seed: Indices, low: float, high: float) -> float:
    return math.exp(math.log(10) * (low + (high - low) * uniform(seed)))


@inline
def _either_sign(seed: Indices) -> float:
    return 1.0 if uniform(seed) < 0.5 else -1.0


@inline
def _spread(probe: Matrix, register: int) -> float:
    low, high = np.inf, -np.inf
    for lane in range(LANES):
        if abs(probe[register, lane]) < np.inf:
            low, high = min(low, probe[register, lane]), max(high, probe[register, lane])
    return high - low


@inline
def _matching(probe: Matrix, is_local: bool, term: int, target: int, seed: Indices) -> Lanes:
    """A factor with which the term meets the target: within the data, beside it, or in size."""
    lane, choice = 2 + pick(seed, LANES - 3), uniform(seed)
    if is_local and uniform(seed) < MOSTLY:
        choice = 0.0
    here = probe[target, lane] / probe[term, lane]
    if choice < 0.45:
        return here + 0.1 * uniform(seed) * (probe[target, lane + 1] / probe[term, lane + 1] - here)
    if choice < 0.65:
        end = pick(seed, 2)
        near = probe[target, end] / probe[term, end]
        far = probe[target, 1 - end] / probe[term, 1 - end]
        return near + (near - far) * (_decades(seed, -2, 1) if choice < 0.58 else -uniform(seed))
    return here * _either_sign(seed) * _decades(seed, -2, 1.5)


@inline
def _share(seed: Indices) -> float:
    choice = uniform(seed)
    if choice < 0.5:
        return uniform(seed)
    return -_decades(seed, -1.5, 1.5) if choice < 0.8 else _decades(seed, 0, 1.5)


@inline
def _cycles(cycles: Vector, seed: Indices) -> float:
    """How often a wave turns across the data. `cycles` has the most there can be, then hints."""
    choice, most = uniform(seed), float(cycles[0])
    if len(cycles) > 1 and choice < 0.5:
        return float(cycles[1 + pick(seed, len(cycles) - 1)]) + 0.5 * (uniform(seed) - 0.5)
    return uniform(seed) * most if choice < 0.7 else _decades(seed, -0.7, math.log10(most))


@helper
def _draw(
    kind: int,
    probe: Matrix,
    is_local: bool,
    term: int,
    target: int,
    power: float,
    cycles: Vector,
    seed: Indices,
) -> float:
    spread, here = _spread(probe, term), abs(probe[term, 2 + pick(seed, LANES - 2)])
    if kind == MATCH:
        factor = _matching(probe, is_local, term, target, seed)
    elif kind == SHARE:
        factor = probe[target, 0] / probe[term, 0] * _share(seed)
    elif kind == WAVE and spread > 0:
        factor = 2 * math.pi * _cycles(cycles, seed) / spread
    elif kind == WAVE:
        factor = 2 * math.pi * uniform(seed) / here
    elif kind == RATE and spread > 0 and uniform(seed) < 0.6:
        factor = _either_sign(seed) * _decades(seed, -0.5, 1.6 * min(abs(power), 2.0)) / spread
    elif kind == RATE:
        factor = _either_sign(seed) * _decades(seed, -1, 1) / here
    else:
        factor = _either_sign(seed) * _decades(seed, -0.5, 0.7) / here
    if kind == RATE and is_local and uniform(seed) < MOSTLY:
        factor = math.copysign(factor, -probe[term, 2])
    if not (0 < abs(factor) < np.inf and abs(power) > 0):
        return _either_sign(seed) * _decades(seed, -1, 1)
    return math.copysign(math.exp(min(math.log(abs(factor)) / power, 700.0)), factor)


@inline
def _within(value: float, low: float, high: float, seed: Indices) -> float:
    if low <= value <= high:
        return value
    if low <= -value <= high:
        return -value
    if high - low < np.inf:
        return low + (high - low) * (
            uniform(seed) if uniform(seed) < 0.6 else _decades(seed, -5, 0)
        )
    return low + abs(value) if value < low else high - abs(value)


@helper
def redraw(
    heuristics: Heuristics,
    chosen: Indices,
    probe: Matrix,
    is_local: bool,
    cycles: Vector,
    low: Vector,
    high: Vector,
    values: Vector,
    seed: Indices,
) -> None:
    """Draw the chosen `values` afresh. The probe holds the two end rows, then random ones."""
    table, outputs = heuristics.table, heuristics.program.outputs
    are_positive = len(table) >= SEVERAL and uniform(seed) < ALL_POSITIVE
    for index in range(len(table)):
        run(heuristics.program, index, values, probe, LANES)  # later segments may use its results
        parameter, kind, rank = table[index, PARAMETER], table[index, KIND], table[index, RANK]
        if chosen[parameter] and (rank == 0 or pick(seed, rank + 1) == 0):
            term, target = outputs[3 * index], outputs[3 * index + 1]
            power = probe[outputs[3 * index + 2], 0]
            value = _draw(kind, probe, is_local, term, target, power, cycles, seed)
            if table[index, POSITIVE] or (are_positive and not table[index, IS_PLACE]):
                value = abs(value)
            values[parameter] = _within(value, low[parameter], high[parameter], seed)
