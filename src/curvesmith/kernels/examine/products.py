"""Products of thin matrices, for which BLAS would start threads within our own."""

import numpy as np

from curvesmith.kernels.arrays import Columns, Indices, Matrix, MatrixStack, Vector
from curvesmith.kernels.runtime import kernel
from curvesmith.kernels.simd.lanes import (
    copy_cells,
    dot,
    larger,
    new_tile,
    padded,
    positions,
    read,
    smaller,
    sqrt,
    strips,
    tile_width,
    where,
)


@kernel
def grams(left: Columns, right: Columns, ends: Indices) -> MatrixStack:
    """For the rows between consecutive `ends`, left times right's transpose, which is symmetric."""
    size, count = left.shape
    step = tile_width(2 * size + 1, max(count, 1))
    tile, result = new_tile(2 * size, step), np.zeros((len(ends) - 1, size, size))
    for group in range(len(result)):
        for first in range(ends[group], ends[group + 1], step):
            taken = min(step, ends[group + 1] - first)
            for one in range(size):
                for at in strips(padded(taken)):
                    is_present = positions(at) < taken
                    tile[one, at] = where(is_present, read(left[one], first, at), 0.0)
                    tile[size + one, at] = where(is_present, read(right[one], first, at), 0.0)
                for other in range(one + 1):
                    result[group, one, other] += dot(tile, one, size + other, padded(taken))
                    result[group, other, one] = result[group, one, other]
    return result


@kernel
def mixed_errors(mixing: Matrix, doubts: Vector, directions: Columns) -> Matrix:
    """Each mixed column's length, and the rows' mean doubt by their shares of its square."""
    size, count = directions.shape
    step = tile_width(2 * size + 2, max(count, 1))
    given, mixed, out = new_tile(size, step), new_tile(len(mixing), step), new_tile(2, step)
    result = np.empty((2, count))
    for first in range(0, count, step):
        taken = min(step, count - first)
        for at in strips(padded(taken)):
            for column in range(size):
                given[column, at] = read(directions[column], first, at)
            most = 0.0
            for row in range(len(mixing)):
                running = 0.0
                for column in range(size):
                    running = running + mixing[row, column] * given[column, at]
                mixed[row, at], most = running, larger(abs(running), most)
            squares = doubt = 0.0
            unit = 1 / smaller(larger(most, 1e-300), 1e300)  # keeps the squares in range
            for row in range(len(mixing)):
                square = (mixed[row, at] * unit) * (mixed[row, at] * unit)
                squares, doubt = squares + square, doubt + doubts[row] * square
            out[0, at], out[1, at] = sqrt(squares) / unit, doubt / squares
        for row in range(2):
            copy_cells(out[row, :taken], result[row, first:])
    return result
