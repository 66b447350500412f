"""The triangular factor R of a tall matrix, which holds all that least squares needs of it."""

from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.runtime import helper
from curvesmith.kernels.simd.lanes import add_multiple, dot, sqrt


@helper
def absorb(triangle: Matrix, tile: Matrix, width: int) -> None:
    """Add a tile's data rows to R by Householder reflections. The tile is used up."""
    size = len(triangle)
    for pivot in range(size):
        square = dot(tile, pivot, pivot, width)
        if square == 0:
            continue
        old = triangle[pivot, pivot]
        new = sqrt(old * old + square)
        triangle[pivot, pivot] = new
        for later in range(pivot + 1, size):
            overlap, entry = dot(tile, pivot, later, width), triangle[pivot, later]
            triangle[pivot, later] = (old * entry + overlap) / new
            add_multiple(tile, later, -(entry + overlap / (old + new)) / new, pivot, width)


@helper
def solve_normal(triangle: Matrix, vector: Vector) -> float:
    """Replace `vector` v by the solution of R'R s = v, and return v's."""
    size = len(triangle)
    product = 0.0
    for row in range(size):
        for earlier in range(row):
            vector[row] -= triangle[earlier, row] * vector[earlier]
        vector[row] /= triangle[row, row]
        product += vector[row] * vector[row]
    for row in range(size - 1, -1, -1):
        for later in range(row + 1, size):
            vector[row] -= triangle[row, later] * vector[later]
        vector[row] /= triangle[row, row]
    return product
