"""Double-double arithmetic: about 32 digits, as the unevaluated sum of two float64.

Such a number travels in a complex128, NumPy's only pair of floats: `.real` is the value rounded
to float64 and `.imag` is the remainder. Negation works as usual; everything else is done here.
"""

import numpy as np

from curvesmith.kernels.arrays import DoubleDoubleMatrix
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.lanes import Lanes, fma, sqrt, two_sum


@inline
def _normalised(high: float, low: float) -> complex:
    rounded = high + low
    return complex(rounded, low - (rounded - high))


@inline
def product_parts(a: Lanes, a_low: Lanes, b: Lanes, b_low: Lanes) -> tuple[Lanes, Lanes]:
    product = a * b
    return product, fma(a, b, -product) + (a * b_low + a_low * b)


@inline
def add(a: complex, b: complex) -> complex:
    high, error = two_sum(a.real, b.real)
    return complex(*two_sum(high, error + (a.imag + b.imag)))


@inline
def multiply(a: complex, b: complex) -> complex:
    return _normalised(*product_parts(a.real, a.imag, b.real, b.imag))


@helper
def inverse_root(square: complex) -> complex:
    """1/sqrt(square), by one Newton step from the float64 value."""
    guess = complex(1.0 / sqrt(square.real))
    shortfall = add(1.0 + 0j, -multiply(multiply(square, guess), guess))
    return _normalised(guess.real, guess.real * shortfall.real / 2)


@inline
def span_of(matrix: DoubleDoubleMatrix, row: int) -> tuple[int, int]:
    """The columns of a row, less the zeros at its ends."""
    first, stop = 0, matrix.shape[1]
    while first < stop and matrix[row, first].real == 0:
        first += 1
    while first < stop and matrix[row, stop - 1].real == 0:
        stop -= 1
    return first, stop


@helper
def add_row(
    into: DoubleDoubleMatrix,
    row: int,
    factor: complex,
    of: DoubleDoubleMatrix,
    source: int,
    span: tuple[int, int],
) -> None:
    """into[row] += factor * of[source], over a span of columns."""
    first, stop = span
    # With no branch and no index that could be negative, this loop becomes vector code.
    targets, sources = into[row, first:stop], of[source, first:stop]
    for column in range(stop - first if factor.real != 0 else 0):
        targets[column] = add(targets[column], multiply(factor, sources[column]))


@allocating
def matrix_product(left: DoubleDoubleMatrix, right: DoubleDoubleMatrix) -> DoubleDoubleMatrix:
    product = np.zeros((left.shape[0], right.shape[1]), np.complex128)
    for inner in range(left.shape[1]):
        span = span_of(right, inner)
        for row in range(left.shape[0]):
            if left[row, inner].real != 0:
                add_row(product, row, left[row, inner], right, inner, span)
    return product


matmul = kernel(matrix_product)


@allocating
def add_matrices(a: DoubleDoubleMatrix, b: DoubleDoubleMatrix) -> DoubleDoubleMatrix:
    result = a.copy()
    for row in range(len(b)):
        add_row(result, row, 1.0 + 0j, b, row, (0, b.shape[1]))
    return result


matrix_sum = kernel(add_matrices)
