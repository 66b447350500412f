"""Whether a point is plainly a least-squares optimum, with nothing to polish or to remark on."""

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, MatrixStack, Vector
from curvesmith.kernels.evaluate.loss import CURVATURE, CompiledLoss
from curvesmith.kernels.evaluate.machine import Program
from curvesmith.kernels.evaluate.objective import (
    SQUARES,
    SUMS,
    WEIGHT,
    Y_SQUARES,
    Y_SUM,
    accumulate,
    new_tiles,
)
from curvesmith.kernels.linalg.householder import column_length, invert
from curvesmith.kernels.runtime import helper, kernel
from curvesmith.kernels.simd.lanes import sqrt
from curvesmith.tolerances import EXACT_FIT, MOST_CANCELLATION, NEAR_ZERO, SAFE_SIZE

# If Newton's step is below this share of each parameter, polishing would change nothing.
SETTLED_STEP = 1e-9


@helper
def _is_plain(
    point: Vector, amplitudes: Indices, sums: Vector, r_factor: Matrix, y_length: float
) -> bool:
    """Whether no parameter is extreme, as good as zero, or cancelled by another.

    Any other point gets the longer look of `solvers/nonlinear/verdict.py`.
    """
    for at, value in enumerate(point):
        effect = abs(value) * column_length(r_factor, at)
        if not (1 / SAFE_SIZE < abs(value) < SAFE_SIZE and effect**2 > NEAR_ZERO * sums[SQUARES]):
            return False
        for amplitude in amplitudes:
            if amplitude == at and effect > MOST_CANCELLATION * y_length:
                return False
    return True


@helper
def _stays(point: Vector, gradient: Vector, directions: Matrix) -> bool:
    for at, value in enumerate(point):
        step = 0.0
        for direction in directions:
            slope = 0.0
            for other in range(len(point)):
                slope += direction[other] * gradient[other]
            step += slope * direction[at]
        if not abs(step) <= SETTLED_STEP * abs(value):
            return False
    return True


@kernel
def examine(
    program: Program,
    points: Matrix,
    amplitudes: Indices,
    squared: CompiledLoss,
    x: Columns,
    y: Column,
    weight: Column,
    ends: Indices,
) -> tuple[Indices, MatrixStack, Matrix]:
    """For each group of rows between consecutive `ends`: the verdict, directions and spreads."""
    groups, size = points.shape
    is_settled, directions = np.zeros(groups, np.int64), np.zeros((groups, size, size))
    spreads, units, tiles = (
        np.empty((groups, 3)),
        np.ones(size),
        new_tiles(program, squared, len(y)),
    )
    for group in range(groups):
        rows, point = slice(ends[group], ends[group + 1]), points[group]
        sums, r_factor = np.zeros(SUMS + size), np.zeros((size, size))
        accumulate(
            program, point, units, squared, CURVATURE, y[ends[group]],
            x[:, rows], y[rows], weight[rows], tiles, sums, r_factor,
        )  # fmt: skip
        # The loss's slope and curvature are twice those of the textbook's half sum of squares.
        for at in range(size):
            sums[SUMS + at] /= 2
            for column in range(size):
                r_factor[at, column] /= sqrt(2.0)
        spread = sums[Y_SQUARES] - sums[Y_SUM] * (sums[Y_SUM] / sums[WEIGHT])
        spreads[group, 0], spreads[group, 1], spreads[group, 2] = (
            sums[SQUARES],
            spread,
            sums[WEIGHT],
        )
        largest_y = 0.0
        for value in y[rows]:
            largest_y = max(largest_y, abs(value))
        is_settled[group] = (
            sums[SQUARES] > EXACT_FIT * spread > 0
            and _is_plain(point, amplitudes, sums, r_factor, largest_y * sqrt(sums[WEIGHT]))
            and invert(r_factor, directions[group])
            and _stays(point, sums[SUMS:], directions[group])
        )
    return is_settled, directions, spreads
