"""The range of each column, which also tells whether every value is finite."""

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Matrix
from curvesmith.kernels.runtime import allocating, inline, kernel
from curvesmith.kernels.simd.lanes import larger, largest, padded, read, strips, tile_width, total


@inline
def _widen(bounds: Matrix, index: int, column: Column, start: int, width: int) -> None:
    highest, negated_lowest, poison = -np.inf, -np.inf, 0.0
    for at in strips(width):
        values = read(column, start, at)
        highest = larger(values, highest)
        negated_lowest = larger(-values, negated_lowest)
        poison = poison + values * 0.0
    bounds[0, index] = min(bounds[0, index], -largest(negated_lowest))
    bounds[1, index] = max(bounds[1, index], largest(highest))
    if total(poison) != 0:
        bounds[1, index] = np.inf


@allocating
def column_bounds(x: Columns, y: Column) -> Matrix:
    """Lows and highs of x's columns and then y. A high is infinite if any value is not finite."""
    columns, count = x.shape
    bounds = np.empty((2, columns + 1))
    bounds[0], bounds[1] = np.inf, -np.inf
    # Several columns may be interleaved in memory, and are then best read a tile at a time.
    step = tile_width(columns, count) if columns > 1 else count
    for start in range(0, count, max(step, 1)):
        width = padded(min(step, count - start))
        for column in range(columns):
            _widen(bounds, column, x[column], start, width)
        _widen(bounds, columns, y, start, width)
    return bounds


@kernel
def survey(x: Columns, y: Column) -> tuple[Matrix, bool]:
    """The bounds of the columns, and whether every value is finite."""
    bounds = column_bounds(x, y)
    finite = True
    for high in bounds[1]:
        finite = finite and high < np.inf
    return bounds, finite
