"""The triangular factor R of a tall matrix, which holds all that least squares needs of it."""

import numpy as np

from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.runtime import helper, inline, kernel
from curvesmith.kernels.simd.lanes import Lanes, add_multiple, dot, sqrt, strips, total

# How many times a parameter's error may grow for its being entangled with the others.
MOST_ENTANGLED = 1e8


@inline
def _reflect(r_factor: Matrix, pivot: int, later: int, old: float, overlap: float) -> float:
    """Update one entry of R, and return the multiple of the pivot that its column must add."""
    entry, new = r_factor[pivot, later], r_factor[pivot, pivot]
    r_factor[pivot, later] = (old * entry + overlap) / new
    return float(-(entry + overlap / (old + new)) / new)


@helper
def absorb(r_factor: Matrix, tile: Matrix, width: int) -> None:
    """Add a tile's data rows to R by Householder reflections. The tile is used up."""
    size = len(r_factor)
    for pivot in range(size):
        square = dot(tile, pivot, pivot, width)
        if square == 0:
            continue
        old = r_factor[pivot, pivot]
        r_factor[pivot, pivot] = sqrt(old * old + square)
        # Three columns at a time share the pivot's loads, and their sums need not wait in turn.
        threes = size - (size - pivot - 1) % 3
        for later in range(pivot + 1, threes, 3):
            zero: Lanes = 0.0
            a = b = c = zero
            for at in strips(width):
                value = tile[pivot, at]
                a = a + value * tile[later, at]
                b = b + value * tile[later + 1, at]
                c = c + value * tile[later + 2, at]
            first = _reflect(r_factor, pivot, later, old, total(a))
            second = _reflect(r_factor, pivot, later + 1, old, total(b))
            third = _reflect(r_factor, pivot, later + 2, old, total(c))
            for at in strips(width):
                value = tile[pivot, at]
                tile[later, at] = tile[later, at] + first * value
                tile[later + 1, at] = tile[later + 1, at] + second * value
                tile[later + 2, at] = tile[later + 2, at] + third * value
        for later in range(threes, size):
            multiple = _reflect(r_factor, pivot, later, old, dot(tile, pivot, later, width))
            add_multiple(tile, later, multiple, pivot, width)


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


@inline
def column_length(r_factor: Matrix, column: int) -> float:
    square = 0.0
    for row in range(column + 1):
        square += r_factor[row, column] * r_factor[row, column]
    return float(sqrt(square))


@helper
def invert(r_factor: Matrix, directions: Matrix) -> bool:
    """Store the transposed inverse of R, unless R is so near singular that its rank is in doubt."""
    for row in range(len(r_factor)):
        for at in range(row, -1, -1):
            value = 1.0 if at == row else 0.0
            for later in range(at + 1, row + 1):
                value -= r_factor[at, later] * directions[row, later]
            directions[row, at] = value / r_factor[at, at]
            if not abs(directions[row, at]) * column_length(r_factor, at) < MOST_ENTANGLED:
                return False
    return True


@kernel
def inverse(r_factor: Matrix, units: Vector) -> tuple[Matrix, bool]:
    """As `invert`, for an R that is per `units` of each parameter. Only a triangle succeeds."""
    directions, size = np.zeros_like(r_factor), len(units)
    is_regular = len(r_factor) == size and invert(r_factor, directions)
    for row in range(size if is_regular else 0):
        for at in range(row + 1):
            directions[row, at] *= units[at]
            is_regular &= abs(directions[row, at]) < np.inf and (at == row or not r_factor[row, at])
    return directions, is_regular
