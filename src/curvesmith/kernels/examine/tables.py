"""Small tables that every row reads or adds to."""

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.runtime import kernel


@kernel
def interpolate(along: Column, knots: Vector, tables: Matrix, values: Matrix) -> None:
    """As `np.interp` for each table. Counting the knots beats its search on unsorted rows."""
    last = len(knots) - 1
    for row in range(len(along)):
        at, below = along[row], 0
        for knot in range(1, last):
            below += knots[knot] <= at
        above = min(below + 1, last)
        gap = knots[above] - knots[below]
        share = min(max((at - knots[below]) / gap, 0.0), 1.0) if gap else 1.0 * (at >= knots[last])
        for table in range(len(tables)):
            value = (1 - share) * tables[table, below] + share * tables[table, above]
            values[table, row] = np.nan if np.isnan(at) else value


@kernel
def add_by_key(columns: Columns, factors: Column, places: Indices, sums: Matrix) -> None:
    """Add each row, times its factor, to the row of `sums` that is its place."""
    for row in range(len(factors)):
        place, factor = places[row], factors[row]
        for column in range(len(columns)):
            sums[place, column] += columns[column, row] * factor
