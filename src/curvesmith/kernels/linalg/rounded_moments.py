"""The Gram matrix in plain float64, at one instruction for each product instead of five."""

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix
from curvesmith.kernels.linalg.terms import choose_frame
from curvesmith.kernels.runtime import helper, kernel
from curvesmith.kernels.simd.lanes import (
    Lanes,
    fma,
    new_tile,
    padded,
    read,
    read_weights,
    sqrt,
    strips,
    total,
)

WIDTH = 248  # so that a tile of hundreds of terms stays in the second cache


@helper
def _add_products(tile: Matrix, width: int, gram: Matrix) -> None:
    """The lower triangle, two rows by three at a time, which AVX2's registers can just hold."""
    for a in range(0, len(gram), 2):
        for b in range(0, a + 2, 3):
            zero: Lanes = 0.0
            p = q = r = s = t = u = zero
            for at in strips(width):
                upper, lower = tile[a, at], tile[a + 1, at]
                p, s = fma(upper, tile[b, at], p), fma(lower, tile[b, at], s)
                q, t = fma(upper, tile[b + 1, at], q), fma(lower, tile[b + 1, at], t)
                r, u = fma(upper, tile[b + 2, at], r), fma(lower, tile[b + 2, at], u)
            gram[a, b] += total(p)
            gram[a, b + 1] += total(q)
            gram[a, b + 2] += total(r)
            gram[a + 1, b] += total(s)
            gram[a + 1, b + 1] += total(t)
            gram[a + 1, b + 2] += total(u)


@kernel
def rounded_moments(
    x: Columns, y: Column, weight: Column, degrees: Indices, may_shift: bool, bounds: Matrix
) -> Matrix:
    """As `moments`, for columns that are all of the first degree."""
    frame, count, size = choose_frame(bounds, degrees, may_shift), len(y), len(x) + 2
    height = (size + 5) // 6 * 6
    tile, sums = new_tile(height, WIDTH), np.zeros((height, height))
    for start in range(0, count, WIDTH):
        width = padded(min(WIDTH, count - start))
        for at in strips(width):
            tile[0, at] = sqrt(read_weights(weight, count, start, at))
        for column in range(size - 1):
            values = x[column] if column < len(x) else y
            shift, scale = frame[0, column], frame[1, column]
            for at in strips(width):
                tile[column + 1, at] = (read(values, start, at) - shift) * scale * tile[0, at]
        _add_products(tile, width, sums[: size + size % 2])
    gram = np.empty((size, size))
    for a in range(size):
        for b in range(a + 1):
            gram[a, b] = gram[b, a] = sums[a, b]
    return gram
