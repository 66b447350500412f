"""The terms of a linear model, in extended precision.

The terms are 1, then powers 1 to `degrees[j]` of each column j, and last y. Each column is first
moved into about [-1, 1] by its *frame*: u = (x - frame[0, j]) * frame[1, j]. A *combination* is a
double-double matrix with one weight per term; fitted values, residuals and whitened terms are all
rows of combinations.
"""

import numpy as np

from curvesmith.kernels.arrays import (
    Column,
    Columns,
    DoubleDoubleMatrix,
    DoubleDoubleStack,
    Indices,
    Matrix,
    MatrixStack,
)
from curvesmith.kernels.linalg.double_double import add, multiply, product_parts
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.lanes import (
    binary_exponent,
    copy_cells,
    new_tile,
    padded,
    power_of_two,
    read,
    strips,
    tile_width,
    two_sum,
)

# From this degree on, centring is worth the cost of carrying its rounding error.
ALWAYS_CENTRED = 4


@inline
def count_terms(degrees: Indices) -> int:
    count = 2
    for degree in degrees:
        count += degree
    return count


@inline
def degree_of(degrees: Indices, column: int) -> int:
    """The degree of a column of x, or 1 for y, which follows them."""
    return degrees[column] if column < len(degrees) else 1


@allocating
def choose_frame(bounds: Matrix, degrees: Indices, may_shift: bool) -> Matrix:
    frame = np.zeros((2, bounds.shape[1]))
    for column in range(bounds.shape[1]):
        low, high = bounds[0, column], bounds[1, column]
        subtracts_exactly = (0 < high <= 2 * low) or (2 * high <= low < 0)  # Sterbenz's lemma
        if may_shift and (subtracts_exactly or degree_of(degrees, column) >= ALWAYS_CENTRED):
            frame[0, column] = low + (high / 2 - low / 2)
        magnitude = max(abs(low - frame[0, column]), abs(high - frame[0, column]))
        exponent = min(max(binary_exponent(magnitude) + 1, -1000.0), 1000.0) if magnitude else 0.0
        frame[1, column] = power_of_two(-exponent)
    return frame


@allocating
def reframing(old: Matrix, new: Matrix, degrees: Indices) -> DoubleDoubleMatrix:
    """Each term of the new frame, as a combination of the terms of the old one."""
    size = count_terms(degrees)
    change = np.zeros((size, size), np.complex128)
    change[0, 0] = 1.0
    first = 1
    for column in range(len(degrees) + 1):
        stretch = complex(new[1, column] / old[1, column])
        gap, gap_error = two_sum(old[0, column], -new[0, column])
        offset = complex(gap * new[1, column], gap_error * new[1, column])
        change[first, 0], change[first, first] = offset, stretch
        degree = degree_of(degrees, column)
        for term in range(first + 1, first + degree):
            lower = 0
            change[term, 0] = multiply(offset, change[term - 1, 0])
            for power in range(first, term + 1):
                raised = multiply(stretch, change[term - 1, lower])
                change[term, power] = add(raised, multiply(offset, change[term - 1, power]))
                lower = power
        first += degree
    return change


reframe = kernel(reframing)


@helper
def load_terms(
    x: Columns,
    y: Column,
    degrees: Indices,
    frame: Matrix,
    start: int,
    width: int,
    high: Matrix,
    low: Matrix,
    is_plain: bool,
) -> None:
    """Fill two tiles with the high and low parts of the terms of the rows from `start` on.

    `is_plain` promises that the frame was chosen for these rows and that nothing else writes to
    the tiles. Most columns then have no low part, and the ones are still there.
    """
    for at in strips(0 if is_plain and start else width):
        high[0, at], low[0, at] = 1.0, 0.0
    first = 1
    for column in range(len(degrees) + 1):
        values = x[column] if column < len(degrees) else y
        shift, scale = frame[0, column], frame[1, column]
        if is_plain and degree_of(degrees, column) < ALWAYS_CENTRED:
            for at in strips(width):
                high[first, at] = (read(values, start, at) - shift) * scale
        else:
            for at in strips(width):
                moved, error = two_sum(read(values, start, at), -shift)
                high[first, at], low[first, at] = moved * scale, error * scale
        degree = degree_of(degrees, column)
        for term in range(first + 1, first + degree):
            for at in strips(width):
                high[term, at], low[term, at] = product_parts(
                    high[term - 1, at], low[term - 1, at], high[first, at], low[first, at]
                )
        first += degree


@helper
def combine_terms(
    combination: DoubleDoubleMatrix,
    high: Matrix,
    low: Matrix,
    width: int,
    out: Matrix,
    out_low: Matrix,
) -> None:
    """Apply a combination to tiles of terms, giving the high and low parts of each of its rows."""
    for row in range(combination.shape[0]):
        for at in strips(width):
            running, error = 0.0, 0.0
            for term in range(combination.shape[1]):
                factor = combination[row, term]
                if factor.real != 0:
                    part, lost = product_parts(
                        high[term, at], low[term, at], factor.real, factor.imag
                    )
                    running, rounding = two_sum(running, part)
                    error = error + (rounding + lost)
            out[row, at], out_low[row, at] = two_sum(running, error)


@allocating
def with_residual(whitening: DoubleDoubleMatrix, curve: DoubleDoubleMatrix) -> DoubleDoubleMatrix:
    """The whitening, with y minus the curve as a last row."""
    combination = np.empty((len(whitening) + 1, curve.size), np.complex128)
    copy_cells(whitening, combination)
    for term in range(curve.size):
        combination[-1, term] = -curve[0, term]
    combination[-1, -1] = 1
    return combination


@allocating
def _combine_groups(
    x: Columns,
    y: Column,
    ends: Indices,
    degrees: Indices,
    frames: MatrixStack,
    combinations: DoubleDoubleStack,
) -> Matrix:
    """For the rows between consecutive `ends`, each row of their own combination, rounded once."""
    count, (groups, height, size) = len(y), combinations.shape
    result = np.empty((height, count))
    step = tile_width(2 * (size + height), max(count, 1))
    high, low = new_tile(size, step), new_tile(size, step)
    out, out_low = new_tile(height, step), new_tile(height, step)
    for group in range(groups):
        for start in range(ends[group], ends[group + 1], step):
            taken = min(step, ends[group + 1] - start)
            load_terms(x, y, degrees, frames[group], start, padded(taken), high, low, False)
            combine_terms(combinations[group], high, low, padded(taken), out, out_low)
            for row in range(height):
                copy_cells(out[row, :taken], result[row, start:])
    return result


combine_groups = kernel(_combine_groups)


@allocating
def combine_rows(
    x: Columns, y: Column, degrees: Indices, frame: Matrix, combination: DoubleDoubleMatrix
) -> Matrix:
    """Each row of a combination at each row of data."""
    ends = np.arange(2) * len(y)
    return _combine_groups(x, y, ends, degrees, frame[np.newaxis], combination[np.newaxis])


combine = kernel(combine_rows)
