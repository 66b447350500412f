"""Small tables that every row reads or adds to."""

import math

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Matrix, Vector
from curvesmith.kernels.runtime import inline, kernel
from curvesmith.kernels.simd.lanes import new_tile, read, strips, tile_width, where

FIBONACCI = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which spreads keys evenly


@kernel
def interpolate(along: Column, knots: Vector, tables: Matrix, values: Matrix) -> None:
    """As `np.interp` for each table. Counting the knots beats its search on unsorted rows."""
    last, step = len(knots) - 1, tile_width(1, max(len(along), 1))
    passed = new_tile(1, step)
    for first in range(0, len(along), step):
        for at in strips(step):
            own, count = read(along, first, at), 0.0
            for knot in range(1, last):
                count = count + where(knots[knot] <= own, 1.0, 0.0)
            passed[0, at] = count
        for row in range(first, min(first + step, len(along))):
            _between(along[row], knots, int(passed[0, row - first]), tables, values, row)


@inline
def _between(
    at: float, knots: Vector, below: int, tables: Matrix, values: Matrix, row: int
) -> None:
    above = min(below + 1, len(knots) - 1)
    gap = knots[above] - knots[below]
    share = min(max((at - knots[below]) / gap, 0.0), 1.0) if gap else 1.0 * (at >= knots[above])
    for table in range(len(tables)):
        value = (1 - share) * tables[table, below] + share * tables[table, above]
        values[table, row] = np.nan if np.isnan(at) else value


@kernel
def sums_by_key(keys: Column, columns: Columns, factors: Column) -> tuple[Vector, Matrix]:
    """The different keys, as they are met, and for each the sum of its rows times their factors."""
    distinct, places = np.empty(len(keys)), np.empty(len(keys), np.uint32)
    bits, count = int(math.log2(len(keys) + 1)) + 2, 0
    slots = np.zeros(1 << bits, np.uint32)  # a hash table of one more than each key's place
    for row in range(len(keys)):
        key = np.float64(keys[row] + 0.0)  # which makes one key of the two zeros
        pattern = key.view(np.uint64)
        slot = ((pattern ^ (pattern >> np.uint64(32))) * FIBONACCI) >> np.uint64(64 - bits)
        while slots[slot] and distinct[slots[slot] - 1] != key:
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
        if not slots[slot]:
            distinct[count] = key
            slots[slot] = count = count + 1
        places[row] = slots[slot] - 1
    sums = np.zeros((len(columns), count))
    for column in range(len(columns)):
        for row in range(len(keys)):
            sums[column, places[row]] += columns[column, row] * factors[row]
    return distinct[:count].copy(), sums
