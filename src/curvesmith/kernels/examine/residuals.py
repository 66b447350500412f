"""Run every test on each group of rows."""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.examine.noise import test_neighbours, test_scatter
from curvesmith.kernels.examine.shape import MANY_PARAMETERS, MOST_WAVES, test_pattern, test_rows
from curvesmith.kernels.examine.tile import (
    BASIS,
    COOKS_CHANCE,
    COOKS_ROW,
    CORRELATION,
    FINDINGS,
    FOLLOWS,
    HAS_SCATTER,
    HAT,
    IS_SERIAL,
    IS_UNEQUAL,
    LEAST_SLACK,
    LEVERAGE,
    LEVERAGE_ROW,
    LOG_VARIANCE_RATIO,
    MISS,
    NEW_DIRECTION,
    PATTERN_CHANCE,
    PRESENT,
    RANK,
    ROOT,
    SCORE,
    SERIAL_CHANCE,
    SPREAD,
    UNEQUAL_CHANCE,
    WAVE,
    gather,
    joins,
    multiply,
    project_out,
    rescale,
    set_leverages,
)
from curvesmith.kernels.runtime import allocating, helper, kernel
from curvesmith.kernels.simd.elementary import exp
from curvesmith.kernels.simd.lanes import (
    dot,
    larger,
    largest_magnitude,
    new_tile,
    padded,
    read,
    strips,
    where,
)
from curvesmith.tolerances import EXACT_FIT

# Of each test that changes the errors. Together they leave 98 clean fits in 100 alone.
FALSE_SWITCHES = 0.009
LEAST_LOG_RATIO = 0.4  # of the variances at the two ends, so a fifth in the scatter
LEAST_CORRELATION = 0.05
FEWEST_DF = 3
TRUSTING_ROWS = 80


class Residuals(NamedTuple):
    scores: Column
    misses: Column  # what shows the scatter, or empty if the scores do
    roots: Column  # of each row's information
    sensitivities: Columns
    fitted: Column
    x: Columns
    along: Column  # what the rows are sorted by
    is_series: bool  # whether that order makes neighbours of them
    places: Column  # in the whole data, if these rows are only runs of it; else empty
    shows_noise: Column  # 0 for a row whose y is next to certain; empty if there is none


@helper
def model_share(count: int) -> float:
    """How far a row's variance is taken from the fitted course, and not from its own residual."""
    return 1 / (1 + (count / TRUSTING_ROWS) ** 2)


@helper
def _load(tile: Matrix, rows: Residuals, order: Indices) -> tuple[int, int, float]:
    """Returns the size of the basis, how many places along x differ, and the scores' unit."""
    count, width, size, distinct = len(order), padded(len(order)), 0, 0
    for place in range(width):
        is_present = place < count
        if is_present:
            distinct += place == 0 or rows.along[order[place]] != rows.along[order[place - 1]]
        tile[RANK, place], tile[PRESENT, place] = distinct - 0.5, is_present
        tile[FOLLOWS, place] = is_present and place > 0 and rows.is_series
    for place in range(1, count if len(rows.places) else 0):
        tile[FOLLOWS, place] *= abs(rows.places[order[place]] - rows.places[order[place - 1]]) == 1
    for place in range(count if len(rows.shows_noise) else 0):
        tile[FOLLOWS, place] *= rows.shows_noise[order[place]]
    for place in range(count - 1):  # tied rows have no order, so they are nobody's neighbour
        if tile[RANK, place] == tile[RANK, place + 1]:
            for tied in range(place, min(place + 3, count)):
                tile[FOLLOWS, tied] = 0.0
    gather(tile, ROOT, rows.roots, order)
    for direction in range(len(rows.sensitivities)):
        gather(tile, BASIS + size, rows.sensitivities[direction], order)
        multiply(tile, BASIS + size, BASIS + size, ROOT, width)
        size += joins(tile, BASIS + size, width, NEW_DIRECTION)
    set_leverages(tile, size, width)
    unit = _load_residuals(tile, SCORE, rows.scores, order, size)
    if not len(rows.misses):
        multiply(tile, MISS, SCORE, PRESENT, width)
    elif not _load_residuals(tile, MISS, rows.misses, order, size):
        unit = 0.0
    return size, distinct, unit


@helper
def _load_residuals(tile: Matrix, row: int, values: Column, order: Indices, size: int) -> float:
    """Scale them to 1, and take the basis out. Returns their unit, or 0 if nothing is left."""
    width = padded(len(order))
    gather(tile, row, values, order)
    unit = largest_magnitude(tile, row, width)
    if not 0 < unit < math.inf:
        return 0.0
    rescale(tile, row, 1 / unit, width)
    return (
        float(unit) if project_out(tile, row, BASIS, BASIS + size, width) > NEW_DIRECTION else 0.0
    )


@helper
def _level(tile: Matrix, size: int, width: int, log_ratio: float) -> None:
    """Weight the rows to an equal scatter, which the other tests take for granted."""
    for at in strips(width):
        tile[WAVE, at] = exp(-log_ratio / 2 * tile[SPREAD, at])
    for row in range(BASIS, BASIS + size):
        multiply(tile, row, row, WAVE, width)
        joins(tile, row, width, 0.0)
    multiply(tile, ROOT, ROOT, WAVE, width)
    multiply(tile, SCORE, SCORE, WAVE, width)
    project_out(tile, SCORE, BASIS, BASIS + size, width)
    set_leverages(tile, size, width)


@helper
def _store_levelled(tile: Matrix, size: int, unit: float, order: Indices, sizes: Vector) -> None:
    count = len(order)
    trust = model_share(count)
    pooled = dot(tile, SCORE, SCORE, padded(count)) / (count - size)
    for place in range(count):
        own = tile[SCORE, place] ** 2 / max(1 - tile[HAT, place], LEAST_SLACK)
        sizes[order[place]] = (
            unit * math.sqrt(trust * pooled + (1 - trust) * own) / tile[WAVE, place]
        )


@helper
def _examine(
    tile: Matrix,
    rows: Residuals,
    order: Indices,
    serial_below: float,
    found: Vector,
    levelled: Vector,
) -> None:
    count, (size, distinct, unit) = len(order), _load(tile, rows, order)
    if not unit:
        return
    for place in range(count):
        if tile[HAT, place] > found[LEVERAGE]:
            found[LEVERAGE], found[LEVERAGE_ROW] = tile[HAT, place], order[place]
    outlier_gain = test_rows(tile, count, size, found) if size else 0.0
    gain = test_scatter(tile, size, rows.fitted, rows.x, order, found)
    if not len(rows.misses):
        # An outlier is one of `count` possible explanations, and pays for that.
        if found[COOKS_CHANCE] < FALSE_SWITCHES and outlier_gain - math.log(count) > gain:
            found[UNEQUAL_CHANCE] = 1.0
        elif found[UNEQUAL_CHANCE] < FALSE_SWITCHES:
            _level(tile, size, padded(count), found[LOG_VARIANCE_RATIO])
            _store_levelled(tile, size, unit, order, levelled)
            if found[COOKS_CHANCE] < 1:
                test_rows(tile, count, size, found)
    found[COOKS_ROW] = order[int(found[COOKS_ROW])]
    test_neighbours(tile, count, size, serial_below, found)
    test_pattern(tile, count, size, distinct, found)


@helper
def _give_verdicts(found: Vector, squares: float, total_squares: float) -> int:
    """Returns how many of the textbook's assumptions fail."""
    has_scatter = squares > EXACT_FIT * total_squares
    is_unequal = (
        found[UNEQUAL_CHANCE] < FALSE_SWITCHES and abs(found[LOG_VARIANCE_RATIO]) > LEAST_LOG_RATIO
    )
    is_serial = found[SERIAL_CHANCE] < FALSE_SWITCHES and found[CORRELATION] > LEAST_CORRELATION
    found[HAS_SCATTER] = has_scatter
    found[IS_UNEQUAL], found[IS_SERIAL] = has_scatter and is_unequal, has_scatter and is_serial
    return int(found[IS_UNEQUAL] + found[IS_SERIAL])


@kernel
def examine(
    rows: Residuals, order: Indices, ends: Indices, spreads: Matrix, is_serial: bool
) -> tuple[Matrix, Vector, int]:
    """Each group's findings; each score's likely size, where the scatter is unequal; and how many
    assumptions fail in all.

    `order` sorts the rows between consecutive `ends`, and may be empty if the groups are small.
    With `is_serial`, the correlation is measured however unlikely it is.
    """
    found, size = np.zeros((len(ends) - 1, FINDINGS)), len(rows.sensitivities)
    levelled, failures = np.zeros(len(rows.scores)), 0
    order = order if len(order) else _order_within(rows.along, ends)
    tile = new_tile(BASIS + size + max(size + 1, MANY_PARAMETERS + MOST_WAVES), _widest(ends))
    serial_below = math.inf if is_serial else FALSE_SWITCHES
    for group in range(len(found)):
        for chance in (PATTERN_CHANCE, UNEQUAL_CHANCE, SERIAL_CHANCE, COOKS_CHANCE):
            found[group, chance] = 1.0
        first, stop = ends[group], ends[group + 1]
        if stop - first - size >= FEWEST_DF:
            _examine(tile, rows, order[first:stop], serial_below, found[group], levelled)
        failures += _give_verdicts(found[group], spreads[group, 0], spreads[group, 1])
    return found, levelled, failures


@helper
def _widest(ends: Indices) -> int:
    longest = 0
    for group in range(len(ends) - 1):
        longest = max(longest, ends[group + 1] - ends[group])
    return padded(longest)


@kernel
def coloured(columns: Matrix, ends: Indices, correlations: Vector) -> None:
    """Change each group's columns C to CL, where LL' is its AR(1) correlation matrix."""
    for group in range(len(correlations)):
        correlation = correlations[group]
        innovation = math.sqrt(1 - correlation**2)
        for row in range(len(columns)):
            later = 0.0
            for place in range(ends[group + 1] - 1, ends[group] - 1, -1):
                later = columns[row, place] + correlation * later
                columns[row, place] = later * (innovation if place > ends[group] else 1.0)


@allocating
def _order_within(values: Column, ends: Indices) -> Indices:
    """The order that sorts each small group. Counting the smaller rows needs no branch."""
    order, tile = np.full(len(values), -1), new_tile(1, _widest(ends))
    for group in range(len(ends) - 1):
        first, count = ends[group], ends[group + 1] - ends[group]
        for at in strips(padded(count)):
            own, smaller = larger(read(values, first, at), -math.inf), 0.0
            for row in range(first, first + count):
                smaller = smaller + where(larger(values[row], -math.inf) < own, 1.0, 0.0)
            tile[0, at] = smaller
        for row in range(count):
            place = first + int(tile[0, row])
            while order[place] >= 0:  # ties keep their order
                place += 1
            order[place] = first + row
    return order


order_within = kernel(_order_within)
