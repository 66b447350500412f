"""What a triangular factor says about each parameter. All of these take one or a stack."""

import numpy as np
from numpy.typing import NDArray

from curvesmith.kernels.arrays import Matrix
from curvesmith.kernels.linalg.householder import inverse
from curvesmith.tolerances import SAFE_SIZE

# Singular values below this share of the largest are rounding, once the columns have unit length.
RANK_TOLERANCE = 1e-11
LEAST_INVOLVEMENT = 1e-6  # of a parameter in a flat direction of unit length


def effects_of(points: Matrix, units: Matrix, r_factors: Matrix) -> Matrix:
    """How much each parameter's whole value moves the curve, in the root of the cost."""
    effects: Matrix = np.abs(points / units) * np.sqrt((r_factors * r_factors).sum(axis=-2))
    return effects


def units_for(points: Matrix) -> Matrix:
    """1 for each parameter, unless it is so extreme that its derivative's square would overflow."""
    if points.ndim == 1 and all(1 / SAFE_SIZE < abs(each) < SAFE_SIZE for each in points.tolist()):
        return points / points  # as nearly always, and several times quicker
    sizes = np.abs(points)
    return np.where((sizes > SAFE_SIZE) | ((sizes < 1 / SAFE_SIZE) & (sizes > 0)), sizes, 1.0)


def uncorrelated(r_factors: Matrix, units: Matrix) -> tuple[Matrix, NDArray[np.bool_]]:
    """Directions D with D'D the inverse of R'R, and which parameters R leaves undetermined.

    A direction in which the cost does not change is a row of zeros.
    """
    if r_factors.ndim == 2:
        directions, is_regular = inverse(np.ascontiguousarray(r_factors), units)
        if is_regular:  # as nearly always, and ten times quicker
            return directions, np.zeros(len(units), bool)
    r_factors = np.where(np.isfinite(r_factors), r_factors, 0.0)
    lengths = np.sqrt((r_factors * r_factors).sum(axis=-2, keepdims=True))
    lengths[lengths == 0] = 1
    _, strengths, axes = np.linalg.svd(r_factors / lengths, full_matrices=False)
    is_flat = (strengths <= RANK_TOLERANCE * strengths[..., :1])[..., np.newaxis]
    directions = axes / np.where(is_flat, np.inf, strengths[..., np.newaxis])
    with np.errstate(over="ignore", invalid="ignore"):
        directions = directions * (units[..., np.newaxis, :] / lengths)
    is_lost = ~np.isfinite(directions)
    if not (is_flat.any() or is_lost.any()):
        return directions, np.zeros(units.shape, bool)
    return np.where(is_lost, 0.0, directions), (
        is_lost | is_flat & (np.abs(axes) > LEAST_INVOLVEMENT)
    ).any(axis=-2)
