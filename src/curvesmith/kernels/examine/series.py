"""Put a group's rows in a series: find its time, and merge the readings that share one."""

import math

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.examine.tails import f_tail
from curvesmith.kernels.examine.tile import (
    AMONG_TIMES,
    BASIS,
    FOLLOWS,
    NEW_DIRECTION,
    PRESENT,
    RANK,
    ROOT,
    SCORE,
    TIMES_SHARE,
    WITHIN_TIMES,
    joins,
    multiply,
    project_out,
)
from curvesmith.kernels.runtime import helper
from curvesmith.kernels.simd.lanes import dot, padded

# Beyond the parameters. Fewer values of x, each read several times, are standards and no series.
FEWEST_TIMES = 10
WORTH_A_LOOK = 1.0  # standard errors of a correlation, which fitting has lowered
LEAST_EXCESS = 1.2  # of the variance among the times, over that of the rows


@helper
def look_alike(scores: Column, first: int, stop: int) -> bool:
    """Whether rows may resemble the next, in the order that they came in."""
    products = squares = 0.0
    for row in range(first + 1, stop):
        products += scores[row] * scores[row - 1]
        squares += scores[row] * scores[row]
    return products * math.sqrt(stop - first) > WORTH_A_LOOK * squares


@helper
def time_column(x: Columns, first: int, stop: int) -> int:
    """Of the columns that only rise or only fall down the rows, the one of most steps; or -1."""
    best, most = -1, FEWEST_TIMES
    for column in range(len(x)):
        rises = falls = 0
        for row in range(first + 1, stop):
            rises += x[column, row] > x[column, row - 1]
            falls += x[column, row] < x[column, row - 1]
            if rises and falls:
                break
        if not (rises and falls) and rises + falls > most:
            best, most = column, rises + falls
    return best


@helper
def merge_times(tile: Matrix, size: int, places: Column, order: Indices) -> tuple[int, int]:
    """Leave one row for each time, which is its rows' weighted mean in units of its own error.

    Returns how many there are, and the size of their basis.
    """
    count, times, first, last_place, last_count = len(order), 0, 0, 0.0, 0
    for stop in range(1, count + 1):
        if stop < count and tile[RANK, stop] == tile[RANK, first]:
            continue
        weight = place = 0.0
        for at in range(first, stop):
            weight += tile[ROOT, at] ** 2
            place += places[order[at]] / (stop - first) if len(places) else 0.0
        root = max(math.sqrt(weight), 1e-300)
        for each in range(size + 1):
            row, total = BASIS + each if each < size else SCORE, 0.0
            for at in range(first, stop):
                total += tile[row, at] * tile[ROOT, at]
            tile[row, times] = total / root
        is_next = abs(place - last_place) < (stop - first + last_count + 1) / 2
        tile[FOLLOWS, times] = tile[FOLLOWS, first] if is_next else 0.0
        tile[ROOT, times], tile[RANK, times] = root, times + 0.5
        times, first, last_place, last_count = times + 1, stop, place, stop - first
    width, kept = padded(times), 0
    for row in range(BASIS + size):
        for at in range(times, width):
            tile[row, at] = 0.0
    for row in range(BASIS, BASIS + size):  # a direction may lie wholly within the times
        multiply(tile, BASIS + kept, row, PRESENT, width)
        is_left = project_out(tile, BASIS + kept, BASIS, BASIS + kept, width) > NEW_DIRECTION
        kept += is_left and joins(tile, BASIS + kept, width, 0.0)
    return times, kept


@helper
def test_sharing(
    tile: Matrix, times: int, size: int, squares: float, df: int, found: Vector
) -> float:
    """The chance of merged rows that vary so much, by the analysis of variance.

    `squares` and `df` are those of the rows before they were merged.
    """
    width, times_df = padded(times), times - size
    within, within_df = max(squares - dot(tile, SCORE, SCORE, width), 0.0), df - times_df
    among = project_out(tile, SCORE, BASIS, BASIS + size, width) / times_df
    found[TIMES_SHARE], found[AMONG_TIMES] = times_df / df, among * df / squares
    if within_df < 1:
        return 1.0
    found[WITHIN_TIMES] = within / within_df * df / squares
    if found[AMONG_TIMES] < LEAST_EXCESS:
        return 1.0
    ratio = found[AMONG_TIMES] / max(found[WITHIN_TIMES], 1e-16)
    return f_tail(ratio, float(times_df), float(within_df))
