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


@helper
def add_row(
    into: DoubleDoubleMatrix, row: int, factor: complex, of: DoubleDoubleMatrix, source: int
) -> None:
    """into[row] += factor * of[source]. Zeros at the ends of the source are skipped."""
    if factor.real == 0:
        return
    first, stop = 0, into.shape[1]
    while first < stop and of[source, first].real == 0:
        first += 1
    while first < stop and of[source, stop - 1].real == 0:
        stop -= 1
    # With no branch and no index that could be negative, this loop becomes vector code.
    targets, sources = into[row, first:stop], of[source, first:stop]
    for column in range(stop - first):
        targets[column] = add(targets[column], multiply(factor, sources[column]))


@allocating
def matrix_product(left: DoubleDoubleMatrix, right: DoubleDoubleMatrix) -> DoubleDoubleMatrix:
    product = np.zeros((left.shape[0], right.shape[1]), np.complex128)
    for row in range(left.shape[0]):
        for inner in range(left.shape[1]):
            add_row(product, row, left[row, inner], right, inner)
    return product


matmul = kernel(matrix_product)


@allocating
def add_matrices(a: DoubleDoubleMatrix, b: DoubleDoubleMatrix) -> DoubleDoubleMatrix:
    result = a.copy()
    for row in range(len(b)):
        add_row(result, row, 1.0 + 0j, b, row)
    return result


matrix_sum = kernel(add_matrices)
