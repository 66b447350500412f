"""The triangular factor R of a tall matrix, which holds all that least squares needs of it."""

from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.runtime import helper
from curvesmith.kernels.simd.lanes import add_multiple, dot, sqrt


@helper
def absorb(r_factor: Matrix, tile: Matrix, width: int) -> None:
    """Add a tile's data rows to R by Householder reflections. The tile is used up."""
    size = len(r_factor)
    for pivot in range(size):
        square = dot(tile, pivot, pivot, width)
        if square == 0:
            continue
        old = r_factor[pivot, pivot]
        new = sqrt(old * old + square)
        r_factor[pivot, pivot] = new
        for later in range(pivot + 1, size):
            overlap, entry = dot(tile, pivot, later, width), r_factor[pivot, later]
            r_factor[pivot, later] = (old * entry + overlap) / new
            add_multiple(tile, later, -(entry + overlap / (old + new)) / new, pivot, width)


@helper
def solve_normal(r_factor: Matrix, vector: Vector) -> float:
    """Replace `vector` v by the solution of R'R s = v, and return v's."""
    size = len(r_factor)
    product = 0.0
    for row in range(size):
        for earlier in range(row):
            vector[row] -= r_factor[earlier, row] * vector[earlier]
        vector[row] /= r_factor[row, row]
        product += vector[row] * vector[row]
    for row in range(size - 1, -1, -1):
        for later in range(row + 1, size):
            vector[row] -= r_factor[row, later] * vector[later]
        vector[row] /= r_factor[row, row]
    return product
