"""Passes that shrink a pinball problem to a few rows (after Portnoy and Koenker).

A row's *norm* is the length of its whitened terms: when the curve moves by one whitened unit,
the row's fitted value moves by at most that. A *metric* redefines both lengths, for data whose
curve is far surer in some directions than in others.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, DoubleDoubleMatrix, Indices, Matrix, Vector
from curvesmith.kernels.linalg.terms import combine_terms, load_terms, with_residual
from curvesmith.kernels.optimise.simplex import tie_broken
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.lanes import (
    Lanes,
    dot,
    larger,
    nearest_whole,
    new_tile,
    padded,
    positions,
    read,
    read_weights,
    smaller,
    sqrt,
    strips,
    tile_width,
    where,
)


class Space(NamedTuple):
    """The whitened terms, in which every part of the problem is posed, and the loss's slopes."""

    degrees: Indices
    frame: Matrix
    whitening: DoubleDoubleMatrix
    above: float
    below: float
    mass: float  # the total weight
    typical_y: float
    widest_tie: float


@inline
def scatter(index: Lanes) -> Lanes:
    """A number between -0.5 and 0.5 that looks random in `index`."""
    turn = index * 0.6180339887498949
    turn = turn - nearest_whole(turn)
    turn = (turn * 1013.7 + 1531.3) * (turn * 997.3 + 811.9)
    return turn - nearest_whole(turn)


@inline
def slack(space: Space, y: Lanes) -> Lanes:
    """How near a row must be to the curve to count as on it: about y's own rounding."""
    return smaller(4.4e-16 * (abs(y) + space.typical_y), space.widest_tie)


@allocating
def _new_tiles(
    combination: DoubleDoubleMatrix, count: int
) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """The terms' high and low parts, then the combination's, with three spare rows in the high."""
    height, terms = combination.shape
    step = tile_width(2 * (terms + height), count)
    return (
        new_tile(terms, step),
        new_tile(terms, step),
        new_tile(height + 3, step),
        new_tile(height, step),
    )


@inline
def _squared_norm(combined: Matrix, size: int, at: slice) -> Lanes:
    square: Lanes = 0.0
    for term in range(size):
        square = square + combined[term, at] * combined[term, at]
    return square


@inline
def _squared_norm_under(metric: Matrix, combined: Matrix, at: slice) -> Lanes:
    square: Lanes = 0.0
    for axis in range(len(metric)):
        along: Lanes = 0.0
        for term in range(len(metric)):
            along = along + metric[axis, term] * combined[term, at]
        square = square + along * along
    return square


@helper
def _collect(
    marks: Vector,
    values: Vector,
    start: int,
    taken: int,
    kept: Indices,
    numbers: Vector,
    found: int,
) -> int:
    """Append the rows marked 1. Each is written and only some are kept, which needs no branch."""
    for row in range(taken):
        kept[found], numbers[found] = start + row, values[row]
        found += int(marks[row])
    return found


@kernel
def draw_sample(
    x: Columns,
    y: Column,
    weight: Column,
    space: Space,
    seed: float,
    least: float,
    per_leverage: float,
) -> tuple[Indices, Vector]:
    """Some rows, and the chance that each had: the `least`, or more for a row of high leverage."""
    degrees, frame, whitening = space.degrees, space.frame, space.whitening
    count, size, found = len(y), len(whitening), 0
    high, low, out, out_low = _new_tiles(whitening, count)
    kept, chances = np.empty(count + 1, np.int64), np.empty(count + 1)
    for start in range(0, count, out.shape[1]):
        taken = min(out.shape[1], count - start)
        load_terms(x, y, degrees, frame, start, padded(taken), high, low, True)
        combine_terms(whitening, high, low, padded(taken), out, out_low)
        for at in strips(padded(taken)):
            leverage = read_weights(weight, count, start, at) * _squared_norm(out, size, at)
            chance = smaller(larger(per_leverage * leverage, least), 1.0)
            luck = scatter(positions(at) + (seed + start)) + 0.5
            out[size, at], out[size + 1, at] = where(luck <= chance, 1.0, 0.0), chance
        found = _collect(out[size], out[size + 1], start, taken, kept, chances, found)
    return kept[:found].copy(), chances[:found].copy()


@kernel
def screen(
    x: Columns,
    y: Column,
    weight: Column,
    space: Space,
    curve: DoubleDoubleMatrix,
    seed: float,
    jitter_curve: Vector,
    radius: float,
    metric: Matrix,
) -> tuple[Indices, Vector, Vector, float]:
    """The rows that a move of `radius` could put on the other side, and their jitters; and the
    score and the cost of all the others. An empty `metric` is the plain one."""
    degrees, frame, combination = space.degrees, space.frame, with_residual(space.whitening, curve)
    above, below = space.above, space.below
    count, size, found = len(y), len(combination) - 1, 0
    high, low, out, out_low = _new_tiles(combination, count)
    is_near, own_jitter, side = size + 1, size + 2, size + 3
    kept, jitters = np.empty(count + 1, np.int64), np.empty(count + 1)
    score, cost = np.zeros(size), 0.0
    for start in range(0, count, out.shape[1]):
        taken = min(out.shape[1], count - start)
        width = padded(taken)
        load_terms(x, y, degrees, frame, start, width, high, low, True)
        combine_terms(combination, high, low, width, out, out_low)
        for at in strips(width):
            jitter = scatter(positions(at) + (seed + start))
            out[own_jitter, at] = jitter
            for term in range(size):
                jitter = jitter - jitter_curve[term] * out[term, at]
            key = tie_broken(out[size, at], jitter, slack(space, read(y, start, at)))
            square = (
                _squared_norm_under(metric, out, at)
                if len(metric)
                else _squared_norm(out, size, at)
            )
            near = abs(key) <= radius * sqrt(square)
            slope = read_weights(weight, count, start, at) * where(key > 0.0, -above, below)
            out[is_near, at], out[side, at] = where(near, 1.0, 0.0), where(near, 0.0, slope)
        for term in range(size):
            score[term] += dot(out, side, term, width)
        cost -= dot(out, side, size, width)
        found = _collect(out[is_near], out[own_jitter], start, taken, kept, jitters, found)
    return kept[:found].copy(), jitters[:found].copy(), score, cost
