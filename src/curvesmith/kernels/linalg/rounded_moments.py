"""The moments in plain float64, at one instruction for each product instead of four."""

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, DoubleDoubleMatrix, Indices, Matrix
from curvesmith.kernels.linalg.gram import add_products, is_well_conditioned, room_for
from curvesmith.kernels.linalg.terms import choose_frame
from curvesmith.kernels.runtime import kernel
from curvesmith.kernels.simd.lanes import new_tile, padded, read, read_weights, sqrt, strips

WIDTH = 248  # so that a tile of hundreds of terms stays in the second cache


@kernel
def rounded_moments(
    x: Columns, y: Column, weight: Column, degrees: Indices, may_shift: bool, bounds: Matrix
) -> tuple[DoubleDoubleMatrix, bool]:
    """As `moments`, for columns that are all of the first degree; and whether it will do."""
    frame, count, size = choose_frame(bounds, degrees, may_shift), len(y), len(x) + 2
    height = room_for(size)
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
        add_products(tile, width, size, sums)
    gram = np.empty((size, size), np.complex128)
    for a in range(size):
        for b in range(a + 1):
            gram[a, b] = gram[b, a] = sums[a, b]
    return gram, is_well_conditioned(sums, size)
