"""Least squares from the Gram matrix, by Gram-Schmidt in extended precision.

Making the model's terms orthonormal, one after another, gives a *whitening* W with W'W equal to
the inverse Gram matrix. Doing the same to y, as the last term, leaves the residual. Where that
cancels too many digits, the result is still a fine preconditioner: the Gram matrix of its rows is
nearly the identity, and a second round restores full accuracy.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, DoubleDoubleMatrix, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.survey import column_bounds
from curvesmith.kernels.linalg.double_double import (
    add,
    add_row,
    inverse_root,
    matrix_product,
    multiply,
    span_of,
)
from curvesmith.kernels.linalg.moments import moments_in_own_frame
from curvesmith.kernels.linalg.terms import choose_frame, count_terms, reframing
from curvesmith.kernels.runtime import allocating, inline, kernel
from curvesmith.kernels.simd.lanes import copy_cells, sqrt

DOUBLE_DOUBLE_NOISE = 1e-27  # of a Gram entry or a combination, with a margin
DATA_NOISE = 1e-15  # of a float64 input that went through a few operations
TRUSTED_CANCELLATION = 1e13  # leaves 16 of the Gram matrix's 29 digits
DUST = 1e-24
SMALLEST_Y = 1e-140

# The measures of a solution.
RESIDUAL_SQUARES, TOTAL_SQUARES, TOTAL_WEIGHT, RANK, IN_DOUBT = range(5)


class Shape(NamedTuple):
    """Which terms a linear model has."""

    degrees: Indices
    selected: Indices  # the term of each parameter
    may_shift: bool  # whether moving a column's zero leaves the set of curves the same


@inline
def _blur(combination: DoubleDoubleMatrix | Matrix, row: int, sizes: Vector) -> float:
    """The size that a combination's row would have if nothing in it cancelled."""
    size = 0.0
    for term in range(len(sizes)):
        size += abs(combination[row, term].real) * sizes[term]
    return size


@allocating
def _term_noise(gram: DoubleDoubleMatrix, frame: Matrix, degrees: Indices) -> Vector:
    """How large each term's rounding errors may be. Within that, columns count as collinear."""
    noise = np.empty(len(gram))
    for term in range(len(gram)):
        noise[term] = DOUBLE_DOUBLE_NOISE * sqrt(gram[term, term].real)
    first = 1
    for column in range(len(degrees) if len(degrees) > 1 else 0):
        offset = abs(frame[0, column] * frame[1, column]) * sqrt(gram[0, 0].real)
        noise[first] = DATA_NOISE * (sqrt(gram[first, first].real) + offset)
        first += degrees[column]
    return noise


@allocating
def _orthonormalise(
    gram: DoubleDoubleMatrix, rows: DoubleDoubleMatrix, noise: Vector
) -> tuple[DoubleDoubleMatrix, Vector, bool]:
    """Gram-Schmidt on the combination `rows`, whose Gram matrix is given.

    Returns the new rows, the squared length that each had left, and whether too much cancelled.
    A row with nothing left, and the last row, are not normalised.
    """
    size = len(gram)
    lower = np.zeros((size, size), np.complex128)
    mixing = np.zeros((size, size))  # how each new row is made of the old, to judge cancellation
    result, remaining = rows.copy(), gram.copy()
    lengths, squares = np.empty(size), np.zeros(size)
    in_doubt = False
    for row in range(size):
        lengths[row] = sqrt(gram[row, row].real)
        mixing[row, row] = 1.0
    for row in range(size):
        square = remaining[row, row].real
        uncancelled = _blur(mixing, row, lengths) ** 2
        floor = _blur(result, row, noise) ** 2 if row < size - 1 else (noise[-1]) ** 2
        in_doubt = in_doubt or uncancelled > TRUSTED_CANCELLATION * max(square, floor)
        if not square > max(floor, DOUBLE_DOUBLE_NOISE * uncancelled):
            continue
        squares[row] = square
        if row == size - 1:
            break
        scale = inverse_root(remaining[row, row])
        for column in range(result.shape[1]):
            result[row, column] = multiply(result[row, column], scale)
        for column in range(row + 1):
            mixing[row, column] *= scale.real
        for later in range(row + 1, size):
            lower[row, later] = multiply(remaining[row, later], scale)
        span = span_of(result, row)
        for later in range(row + 1, size):
            overlap = -lower[row, later]
            add_row(remaining, later, overlap, lower, row, (later, size))  # it is symmetric
            add_row(result, later, overlap, result, row, span)
            for column in range(row + 1):
                mixing[later, column] += overlap.real * mixing[row, column]
    return result, squares, in_doubt


@allocating
def in_raw_terms(
    combination: DoubleDoubleMatrix, frame: Matrix, shape: Shape, size: float
) -> Matrix:
    """A whitening and, in the last row, a curve of the given size, in the user's parameters."""
    unframed = np.zeros_like(frame)
    unframed[1] = 1.0
    wide = matrix_product(combination, reframing(unframed, frame, shape.degrees))
    raw = np.empty((len(wide), len(shape.selected)))
    for parameter, term in enumerate(shape.selected):
        magnitude = 0.0
        for row in range(len(wide) - 1):
            raw[row, parameter] = wide[row, term].real
            magnitude = max(magnitude, abs(wide[row, term].real))
        value = wide[-1, term].real
        raw[-1, parameter] = 0.0 if abs(value) <= DUST * magnitude * size else value
        if magnitude < 1e-305 and combination[:-1, term].real.any():
            raw[-1, parameter] = np.nan  # too small for float64, which is not the same as zero
    return raw


express = kernel(in_raw_terms)


@allocating
def solve_moments(
    gram: DoubleDoubleMatrix,
    bounds: Matrix,
    shape: Shape,
    earlier: DoubleDoubleMatrix,
    earlier_gram: DoubleDoubleMatrix,
) -> tuple[DoubleDoubleMatrix, Matrix, Matrix, Vector]:
    """Solve least squares, or refine an `earlier` whitening and residual from their Gram matrix.

    Returns the whitening with the curve as a last row, its frame (in which y is left as it is),
    the same in raw terms, and the measures followed by each term's remaining squared length.
    """
    frame = choose_frame(bounds, shape.degrees, shape.may_shift)
    noise = _term_noise(gram, frame, shape.degrees)
    last, size = len(gram) - 1, len(shape.selected) + 1
    y_shift, y_unit = frame[0, -1], 1 / frame[1, -1]
    frame[0, -1], frame[1, -1] = 0.0, 1.0
    residual_unit = y_unit
    if len(earlier):
        noise[-1] *= y_unit
        y_shift, residual_unit = 0.0, 1.0
    else:
        terms = np.full(size, last)
        earlier = np.zeros((size, last + 1), np.complex128)
        earlier_gram = np.empty((size, size), np.complex128)
        for a in range(size):
            terms[a] = shape.selected[a] if a < size - 1 else last
            earlier[a, terms[a]] = 1.0
            for b in range(a + 1):
                earlier_gram[a, b] = earlier_gram[b, a] = gram[terms[a], terms[b]]
    result, squares, in_doubt = _orthonormalise(earlier_gram, earlier, noise)

    for term in range(last):
        result[-1, term] = multiply(result[-1, term], complex(-residual_unit))
    result[-1, 0], result[-1, last] = add(result[-1, 0], complex(y_shift)), 0.0

    spread = gram[last, last]
    measures = np.zeros(IN_DOUBT + size)
    for parameter, term in enumerate(shape.selected):
        measures[IN_DOUBT + 1 + parameter] = squares[parameter]
        measures[RANK] += squares[parameter] > 0
        if term == 0:
            mean_part = multiply(gram[0, last], inverse_root(gram[0, 0]))
            spread = add(spread, -multiply(mean_part, mean_part))
    is_flat = spread.real <= DOUBLE_DOUBLE_NOISE * gram[last, last].real
    measures[RESIDUAL_SQUARES] = squares[-1] * residual_unit * residual_unit
    measures[TOTAL_SQUARES] = 0.0 if is_flat else spread.real * y_unit * y_unit
    if y_unit < SMALLEST_Y:  # its squares would vanish, and the fit look exact
        measures[TOTAL_SQUARES] = np.inf
    measures[TOTAL_WEIGHT], measures[IN_DOUBT] = gram[0, 0].real, in_doubt
    raw = in_raw_terms(result, frame, shape, sqrt(gram[last, last].real) * y_unit)
    return result, frame, raw, measures


solve = kernel(solve_moments)


@kernel
def solve_groups(
    x: Columns, y: Column, weight: Column, ends: Indices, shape: Shape
) -> tuple[DoubleDoubleMatrix, Matrix, Matrix, Matrix]:
    """What `solve` returns, stacked, for the groups of rows between consecutive `ends`."""
    groups, size = len(ends) - 1, len(shape.selected) + 1
    results = np.empty((groups, size, count_terms(shape.degrees)), np.complex128)
    frames = np.empty((groups, 2, len(x) + 1))
    raws = np.empty((groups, size, size - 1))
    measures = np.empty((groups, IN_DOUBT + size))
    nothing = np.empty((0, 0), np.complex128)
    for group in range(groups):
        rows = slice(ends[group], ends[group + 1])
        bounds = column_bounds(x[:, rows], y[rows])
        gram = moments_in_own_frame(
            x[:, rows], y[rows], weight[rows], shape.degrees, shape.may_shift, bounds
        )
        result, frame, raw, measured = solve_moments(gram, bounds, shape, nothing, nothing)
        copy_cells(result, results[group])
        copy_cells(frame, frames[group])
        copy_cells(raw, raws[group])
        copy_cells(measured, measures[group])
    return results, frames, raws, measures
