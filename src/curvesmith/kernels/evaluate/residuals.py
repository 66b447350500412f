"""What the residuals of each group of rows say about its fit.

A tile holds one group, sorted along x: orthonormal rows that span what the fit could change, and
the scores with that part taken out. Slow waves along x then join the basis, to test lack of fit.
"""

import math

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.tails import f_tail
from curvesmith.kernels.runtime import allocating, helper, kernel
from curvesmith.kernels.simd.elementary import sine
from curvesmith.kernels.simd.lanes import (
    add_multiple,
    dot,
    largest_magnitude,
    new_tile,
    padded,
    strips,
)

# What is found for each group. A row is given by its place among all the rows.
PATTERN_CHANCE, PATTERN_SHARE, CORRELATION, CORRELATION_LEFT, PAIRS = range(5)
LEVERAGE, LEVERAGE_ROW, COOKS_DISTANCE, COOKS_ROW, COOKS_CHANCE, FINDINGS = range(5, 11)
# The rows of the tile.
SCORE, ROOT, COSINE, WAVE, LAST_WAVE, HAS_NEIGHBOUR, HAT, BASIS = range(8)

FEWEST_DF = 3
MOST_WAVES = 5  # beyond those that the fit itself may have used up
MANY_PARAMETERS = 12  # with more, they are columns and not bends along x
# Squared shares of its length that a row must keep to join the basis.
NEW_DIRECTION, NEW_WAVE = 1e-20, 0.25
LEAST_RATIO = 2.0  # no F below this is significant, so its tail is not worked out
LEAST_DISTANCE = 0.3  # Cook's, for a row to matter


@helper
def _joins(tile: Matrix, row: int, width: int, least: float) -> bool:
    """Make a row orthonormal to the basis above it, if enough of it is left."""
    before = dot(tile, row, row, width)
    for earlier in range(BASIS, row):
        add_multiple(tile, row, -dot(tile, row, earlier, width), earlier, width)
    after = dot(tile, row, row, width)
    if not after > least * before:
        return False
    scale = 1 / math.sqrt(after)
    for at in strips(width):
        tile[row, at] = tile[row, at] * scale
    return True


@helper
def _correlation(tile: Matrix, count: int, pairs: float, squares: float) -> float:
    products = 0.0
    for row in range(count - 1):
        products += tile[HAS_NEIGHBOUR, row] * tile[SCORE, row] * tile[SCORE, row + 1]
    return min(products / (pairs + 1) / (squares / count), 1.0) if squares else 0.0


@helper
def _rank(tile: Matrix, along: Column, order: Indices) -> int:
    """Place each distinct value evenly along half a turn. Returns how many there are."""
    count, distinct = len(order), 0
    for row in range(count):
        distinct += row == 0 or along[order[row]] != along[order[row - 1]]
        tile[COSINE, row] = distinct - 0.5
    for row in range(count - 1):  # tied rows have no order, so they are nobody's neighbour
        steps = tile[COSINE, min(row + 2, count - 1)] - tile[COSINE, max(row - 1, 0)]
        tile[HAS_NEIGHBOUR, row] = steps == min(row + 2, count - 1) - max(row - 1, 0)
    for at in strips(padded(count)):
        tile[COSINE, at] = sine(tile[COSINE, at] * (math.pi / distinct), 0.5)
    return distinct


@helper
def _influence(tile: Matrix, count: int, size: int, squares: float, found: Vector) -> None:
    """The row of most leverage, and of those that pull the curve the least likely by chance."""
    df, most_surprise = count - size, 0.0
    for row in range(count):
        leverage = tile[HAT, row]
        if leverage > found[LEVERAGE]:
            found[LEVERAGE], found[LEVERAGE_ROW] = leverage, row
        slack, square = max(1 - leverage, 1e-12), tile[SCORE, row] ** 2
        if square * leverage * df > LEAST_DISTANCE * squares * size * slack * slack:
            removed = square / slack
            surprise = removed * (df - 1) / max(squares - removed, 1e-16 * squares)
            if surprise > most_surprise:
                most_surprise, found[COOKS_ROW] = surprise, row
                found[COOKS_DISTANCE] = removed / (squares / df) * leverage / slack / size
    if most_surprise > LEAST_RATIO:  # by Bonferroni's bound, since any row could be the odd one
        found[COOKS_CHANCE] = count * f_tail(most_surprise, 1.0, df - 1.0) / 2


@helper
def _pattern(tile: Matrix, count: int, size: int, distinct: int, found: Vector) -> None:
    """Test whether a few slow waves along x explain the scores, which lose what they explain."""
    width, df = padded(count), count - size
    used_up = size if size < MANY_PARAMETERS else 2
    for at in strips(width):
        tile[WAVE, at], tile[LAST_WAVE, at] = tile[ROOT, at], tile[ROOT, at] * tile[COSINE, at]
    waves, explained = 0, 0.0
    for _ in range(min(used_up + min(max(df // 4, 1), MOST_WAVES), distinct)):
        row = BASIS + size + waves
        for at in strips(width):
            tile[row, at] = tile[WAVE, at]
            tile[WAVE, at] = 2 * tile[COSINE, at] * tile[row, at] - tile[LAST_WAVE, at]
            tile[LAST_WAVE, at] = tile[row, at]
        if waves < df - 2 and _joins(tile, row, width, NEW_WAVE):
            overlap = dot(tile, SCORE, row, width)
            add_multiple(tile, SCORE, -overlap, row, width)
            waves, explained = waves + 1, explained + overlap * overlap
    left = max(dot(tile, SCORE, SCORE, width), 1e-300)
    found[PATTERN_SHARE] = explained / (explained + left)
    found[CORRELATION_LEFT] = _correlation(tile, count, found[PAIRS], left)
    # Correlated noise makes slow waves by itself, so they must stand out from that.
    shared = max(found[CORRELATION_LEFT], 0.0)
    ratio = explained / max(waves, 1) / (left / (df - waves)) * max(1 - shared, 0.1) / (1 + shared)
    if ratio > LEAST_RATIO:
        found[PATTERN_CHANCE] = f_tail(ratio, float(waves), float(df - waves))


@helper
def _gather(tile: Matrix, row: int, values: Column, order: Indices) -> None:
    for place in range(padded(len(order))):
        tile[row, place] = values[order[place]] if place < len(order) else 0.0


@helper
def _examine(
    tile: Matrix,
    order: Indices,
    scores: Column,
    roots: Column,
    sensitivities: Columns,
    along: Column,
    found: Vector,
) -> None:
    count, width, size = len(order), padded(len(order)), 0
    _gather(tile, SCORE, scores, order)
    _gather(tile, ROOT, roots, order)
    scale = largest_magnitude(tile, SCORE, width)
    if not 0 < scale < math.inf:
        return
    for at in strips(width):
        tile[SCORE, at], tile[HAT, at] = tile[SCORE, at] / scale, 0.0 * tile[ROOT, at]
    for direction in range(len(sensitivities)):
        row = BASIS + size
        _gather(tile, row, sensitivities[direction], order)
        for at in strips(width):
            tile[row, at] = tile[row, at] * tile[ROOT, at]
        if _joins(tile, row, width, NEW_DIRECTION):
            add_multiple(tile, SCORE, -dot(tile, SCORE, row, width), row, width)
            for at in strips(width):
                tile[HAT, at] = tile[HAT, at] + tile[row, at] * tile[row, at]
            size += 1
    squares, distinct = dot(tile, SCORE, SCORE, width), _rank(tile, along, order)
    for row in range(count - 1):
        found[PAIRS] += tile[HAS_NEIGHBOUR, row]
    found[CORRELATION] = _correlation(tile, count, found[PAIRS], squares)
    if size:
        _influence(tile, count, size, squares, found)
    found[LEVERAGE_ROW] = order[int(found[LEVERAGE_ROW])]
    found[COOKS_ROW] = order[int(found[COOKS_ROW])]
    _pattern(tile, count, size, distinct, found)


@allocating
def _new_findings(groups: int) -> Matrix:
    found = np.zeros((groups, FINDINGS))
    for group in range(groups):
        found[group, PATTERN_CHANCE] = found[group, COOKS_CHANCE] = 1.0
    return found


@kernel
def examine(
    scores: Column,
    roots: Column,
    sensitivities: Columns,
    along: Column,
    order: Indices,
    ends: Indices,
) -> Matrix:
    """The findings for each group. `order` sorts the rows between consecutive `ends`."""
    found, size, longest = _new_findings(len(ends) - 1), len(sensitivities), 0
    for group in range(len(found)):
        longest = max(longest, ends[group + 1] - ends[group])
    tile = new_tile(BASIS + size + MANY_PARAMETERS + MOST_WAVES, padded(longest))
    for group in range(len(found)):
        own = order[ends[group] : ends[group + 1]]
        if len(own) - size >= FEWEST_DF:
            _examine(tile, own, scores, roots, sensitivities, along, found[group])
    return found


@kernel
def order_within(values: Column, ends: Indices) -> Indices:
    """The order that sorts each group, by Shell's method, which is quick on few or sorted rows."""
    order = np.arange(len(values))
    for group in range(len(ends) - 1):
        first, stop = ends[group], ends[group + 1]
        gap = stop - first
        while gap > 1:
            gap = 1 if gap < 40 else gap // 3 | 1
            for row in range(first + gap, stop):
                moving, place = order[row], row
                value = values[moving]
                while place >= first + gap and values[order[place - gap]] > value:
                    order[place] = order[place - gap]
                    place -= gap
                order[place] = moving
    return order
