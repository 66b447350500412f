"""Whether the curve misses part of the data's shape, and whether one row moves it."""

import math

from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.examine.tails import f_tail
from curvesmith.kernels.examine.tile import (
    BASIS,
    COOKS_CHANCE,
    COOKS_DISTANCE,
    COOKS_ROW,
    FOLLOWS,
    HAT,
    LAST_WAVE,
    LEAST_SLACK,
    PATTERN_CHANCE,
    PATTERN_SHARE,
    PRESENT,
    RANK,
    ROOT,
    SCORE,
    SIZE,
    WAVE,
    joins,
    lagged,
)
from curvesmith.kernels.runtime import helper
from curvesmith.kernels.simd.elementary import sine
from curvesmith.kernels.simd.lanes import add_multiple, dot, padded, strips

MOST_WAVES = 5  # beyond those that the fit itself may have used up
MANY_PARAMETERS = 12  # with more, they are columns and not bends along x
NEW_WAVE = 0.25  # the squared share of its length that a wave must keep to be worth testing
MOST_SHARED = 0.95  # what is left of a smooth miss is smooth too, and must not hide it
DRIFTING = 0.4
LEAST_RATIO = 2.0  # no F below this is significant, so its tail is not worked out
LEAST_DISTANCE = 0.3  # Cook's, for a row to matter


@helper
def test_rows(tile: Matrix, count: int, size: int, found: Vector) -> float:
    """Of the rows that pull the curve, test the oddest. Returns the gain in deviance without it."""
    df, squares, most_surprise = count - size, dot(tile, SCORE, SCORE, padded(count)), 0.0
    found[COOKS_CHANCE] = 1.0
    for row in range(count):
        leverage = tile[HAT, row]
        slack, square = max(1 - leverage, LEAST_SLACK), tile[SCORE, row] ** 2
        if square * leverage * df > LEAST_DISTANCE * squares * size * slack * slack:
            removed = square / slack
            surprise = removed * (df - 1) / max(squares - removed, 1e-16 * squares)
            if surprise > most_surprise:
                most_surprise, found[COOKS_ROW] = surprise, row
                found[COOKS_DISTANCE] = removed / (squares / df) * leverage / slack / size
    if most_surprise > LEAST_RATIO:  # by Bonferroni's bound, since any row could be the odd one
        found[COOKS_CHANCE] = count * f_tail(most_surprise, 1.0, df - 1.0) / 2
    return df * math.log1p(most_surprise / (df - 1)) - math.log1p(most_surprise)


@helper
def test_pattern(tile: Matrix, count: int, size: int, distinct: int, found: Vector) -> None:
    """Test whether a few slow waves along x explain the scores, which lose what they explain."""
    width, df, cosine = padded(count), count - size, SIZE
    used_up = size if size < MANY_PARAMETERS else 2
    for at in strips(width):
        tile[cosine, at] = sine(tile[RANK, at] * (math.pi / distinct), 0.5)
        tile[WAVE, at], tile[LAST_WAVE, at] = tile[ROOT, at], tile[ROOT, at] * tile[cosine, at]
    waves, explained = 0, 0.0
    for _ in range(min(used_up + min(max(df // 4, 1), MOST_WAVES), distinct)):
        row = BASIS + size + waves
        for at in strips(width):
            tile[row, at] = tile[WAVE, at]
            tile[WAVE, at] = 2 * tile[cosine, at] * tile[row, at] - tile[LAST_WAVE, at]
            tile[LAST_WAVE, at] = tile[row, at]
        if waves < df - 2 and joins(tile, row, width, NEW_WAVE):
            overlap = dot(tile, SCORE, row, width)
            add_multiple(tile, SCORE, -overlap, row, width)
            waves, explained = waves + 1, explained + overlap * overlap
    left = max(dot(tile, SCORE, SCORE, width), 1e-300)
    found[PATTERN_SHARE] = explained / (explained + left)
    # Correlated noise makes slow waves by itself, so they must stand out from that.
    pairs = dot(tile, FOLLOWS, PRESENT, width)
    shared = lagged(tile, SCORE, count) / (pairs + 1) / (left / count)
    shared += (1 + shared) * (size + waves) * pairs / count**2  # what fitting the waves took away
    shared = min(max(shared, 0.0), MOST_SHARED)
    ratio = explained / max(waves, 1) / (left / (df - waves)) * (1 - shared) / (1 + shared)
    if ratio > LEAST_RATIO:
        found[PATTERN_CHANCE] = f_tail(ratio, float(waves), float(df - waves))
        if shared > DRIFTING:  # the allowance is then only rough
            found[PATTERN_CHANCE] **= 0.4
