"""A Gram matrix in plain float64, which is far the quickest where the columns are well apart."""

import numpy as np

from curvesmith.kernels.arrays import Matrix
from curvesmith.kernels.runtime import allocating, helper, inline
from curvesmith.kernels.simd.lanes import Lanes, fma, sqrt, strips, total

# Of the columns' correlations. Above it, float64's rounding costs an answer under four digits.
LEAST_EIGENVALUE = 1e-4
PANEL = 12  # rows of a tile that stay in the first cache while all the others pass by


@inline
def room_for(size: int) -> int:
    """The height of a tile, and of its sums, for so many columns of data."""
    return (size + 5) // 6 * 6


@helper
def add_products(tile: Matrix, width: int, size: int, sums: Matrix) -> None:
    """The lower triangle, two rows by three at a time, which AVX2's registers can just hold."""
    for panel in range(0, size, PANEL):
        for a in range(panel, size, 2):
            for b in range(panel, min(panel + PANEL, a + 2), 3):
                zero: Lanes = 0.0
                p = q = r = s = t = u = zero
                for at in strips(width):
                    upper, lower = tile[a, at], tile[a + 1, at]
                    p, s = fma(upper, tile[b, at], p), fma(lower, tile[b, at], s)
                    q, t = fma(upper, tile[b + 1, at], q), fma(lower, tile[b + 1, at], t)
                    r, u = fma(upper, tile[b + 2, at], r), fma(lower, tile[b + 2, at], u)
                sums[a, b] += total(p)
                sums[a, b + 1] += total(q)
                sums[a, b + 2] += total(r)
                sums[a + 1, b] += total(s)
                sums[a + 1, b + 1] += total(t)
                sums[a + 1, b + 2] += total(u)


@helper
def cholesky(sums: Matrix, shrinkage: float, r_factor: Matrix) -> bool:
    """Store the R factor of the sums with their diagonal shrunk by a share, if there is one."""
    size = len(r_factor)
    for row in range(size):
        for column in range(row, size):
            r_factor[row, column] = sums[column, row]
        r_factor[row, row] *= 1 - shrinkage
    for row in range(size):
        if sums[row, row] == 0:  # a column of zeros is exact
            continue
        if not 0 < r_factor[row, row] < np.inf:
            return False
        scale = 1 / sqrt(r_factor[row, row])
        for column in range(row, size):
            r_factor[row, column] *= scale
        for later in range(row + 1, size):
            overlap, source, target = (
                r_factor[row, later],
                r_factor[row, later:],
                r_factor[later, later:],
            )
            for column in range(len(target)):
                target[column] -= overlap * source[column]
    return True


@allocating
def is_well_conditioned(sums: Matrix, size: int) -> bool:
    return cholesky(sums, LEAST_EIGENVALUE, np.empty((size, size)))
