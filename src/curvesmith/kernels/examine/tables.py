"""Small tables that every row reads or adds to."""

import math

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Matrix, Vector
from curvesmith.kernels.runtime import kernel

FIBONACCI = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which spreads keys evenly


@kernel
def interpolate(along: Column, knots: Vector, tables: Matrix, values: Matrix) -> None:
    """As `np.interp` for each table. A search with no branch beats its own on unsorted rows."""
    last = len(knots) - 1
    for row in range(len(along)):
        at, below, choices = along[row], np.uint64(0), np.uint64(last)
        while choices > 1:
            half = choices >> np.uint64(1)
            below += half * np.uint64(knots[below + half] <= at)
            choices -= half
        above = min(below + np.uint64(1), np.uint64(last))
        gap = knots[above] - knots[below]
        share = min(max((at - knots[below]) / gap, 0.0), 1.0) if gap else 1.0 * (at >= knots[last])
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
