"""The least squares with a step or a break in every gap between sorted rows, by running sums.

A *switch* at k makes some columns one thing to its left and another to its right. Either may also
change with k, as x - k does, so each column is given as a value and a slope in k. The sums of their
products over the rows on each side then give the normal equations for any k.
"""

import numpy as np

from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.runtime import helper, inline, kernel

# Normal equations hold no digits of a column with less than this share of its squares left.
LOST_IN_ROUNDING = 1e-13


@inline
def _add_row(side: Matrix, basis: Matrix, row: int, sums: Matrix) -> None:
    size = len(side)
    for a in range(size):
        value = side[a, row]
        if value != 0:
            for b in range(size):
                sums[a, b] += value * side[b, row]
            for b in range(len(basis)):
                sums[a, size + b] += value * basis[b, row]


@helper
def _least_squares(left: Matrix, right: Matrix, shift: float, normal: Matrix) -> float:
    """Eliminate the basis and then the columns, which leaves the target's squares."""
    count, steady = len(normal), left.shape[1] - len(left)
    for a in range(count):
        for b in range(steady):
            at = 2 * count + b
            slope = left[count + a, at] + right[count + a, at]
            normal[a, count + b] = left[a, at] + right[a, at] + shift * slope
        for b in range(a + 1):
            c, d = count + a, count + b
            mixed = left[c, b] + right[c, b] + left[a, d] + right[a, d]
            entry = left[a, b] + right[a, b] + shift * (mixed + shift * (left[c, d] + right[c, d]))
            whole = entry
            for k in range(count, count + steady):
                entry -= normal[a, k] * normal[b, k]
            for k in range(b):
                entry -= normal[a, k] * normal[b, k]
            if b < a:
                normal[a, b] = entry * normal[b, b]
            elif a == count - 1:
                return float(entry)
            else:
                normal[a, a] = 1 / np.sqrt(entry) if entry > LOST_IN_ROUNDING * whole else 0.0
    return np.inf


@kernel
def costs_by_gap(left: Matrix, right: Matrix, basis: Matrix, shifts: Vector) -> Vector:
    """The sum of squares with the switch after each row but the last, and k moved by `shifts`.

    Each side has the weighted columns, then the target, then the slopes of all those. The `basis`
    is orthonormal, and spans the columns that the switch does not touch.
    """
    size, rows = left.shape
    after, before = np.zeros((rows, size, size + len(basis))), np.zeros((size, size + len(basis)))
    for row in range(rows - 1, 0, -1):
        for a in range(size):
            for b in range(size + len(basis)):
                after[row - 1, a, b] = after[row, a, b]
        _add_row(right, basis, row, after[row - 1])
    costs, normal = np.empty(rows - 1), np.zeros((size // 2, size // 2 + len(basis)))
    for row in range(rows - 1):
        _add_row(left, basis, row, before)
        costs[row] = _least_squares(before, after[row], shifts[row], normal)
    return costs
