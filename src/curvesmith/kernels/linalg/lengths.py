"""Euclidean lengths, quickly and without overflow."""

import numpy as np

from curvesmith.kernels.arrays import Matrix, Vector

SAFE_TO_SQUARE = 1e140


def lengths(columns: Matrix) -> Vector:
    """Each column's length. Squares are quicker than `hypot`, but may leave float64's range."""
    result: Vector = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    if not (result.min(initial=1) > 1 / SAFE_TO_SQUARE and result.max(initial=1) < SAFE_TO_SQUARE):
        extreme = ~((result > 1 / SAFE_TO_SQUARE) & (result < SAFE_TO_SQUARE))
        result[extreme] = np.hypot.reduce(columns[:, extreme], initial=0)
    return result
