"""Weighted sums of products of terms (the Gram matrix), to about 29 digits.

A sum that starts from a large power of two rounds each product to a coarse grid, on which sums are
exact. A fused multiply-add recovers what the rounding dropped, and those small remainders are
summed apart. That is four vector instructions per product.
"""

import numpy as np

from curvesmith.kernels.arrays import (
    Column,
    Columns,
    DoubleDoubleMatrix,
    IndexTable,
    Indices,
    Matrix,
    Vector,
)
from curvesmith.kernels.linalg.double_double import add, add_matrices, matrix_product, product_parts
from curvesmith.kernels.linalg.terms import (
    ALWAYS_CENTRED,
    choose_frame,
    combine_terms,
    count_terms,
    degree_of,
    load_terms,
    reframing,
)
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.lanes import (
    LANES,
    Lanes,
    binary_exponent,
    fma,
    largest_magnitude,
    new_tile,
    padded,
    power_of_two,
    read_weights,
    sqrt,
    strips,
    tile_width,
    two_sum,
)

# Times a bound on the products, this leaves room for a tile's worth of them in each lane.
ANCHOR = 1.5 * 2**7


@allocating
def _plan_products(degrees: Indices, size: int) -> tuple[IndexTable, IndexTable]:
    """The pairs of terms to multiply, and which pair gives each entry of the Gram matrix.

    Powers of one column repeat (u * u^3 is u^2 * u^2), so only the most even split is summed.
    """
    pairs = np.zeros((size * size + 1, 2), np.int64)
    pair_of = np.full((size, size), -1)
    count = 0
    first = 1
    for degree in degrees:
        for power in range(1, 2 * degree + 1):
            for a in range(max(0, power - degree), power // 2 + 1):
                left, right = (first + a - 1 if a else 0), first + power - a - 1
                pair_of[right, left] = count
                pairs[count, 0], pairs[count, 1] = right, left
            count += 1
        first += degree
    for a in range(size):
        for b in range(a + 1):
            if pair_of[a, b] < 0:
                pair_of[a, b] = count
                pairs[count, 0], pairs[count, 1] = a, b
                count += 1
    return pairs[: count + count % 2], pair_of


@helper
def _weigh(weight: Column, count: int, start: int, width: int, high: Matrix, low: Matrix) -> None:
    """Multiply each term by the root of its row's weight, which also blanks the padding."""
    if len(weight) == 0:
        for term in range(high.shape[0]):
            for spare in range(count - start, width):
                high[term, spare], low[term, spare] = 0.0, 0.0
        return
    for at in strips(width):
        root = sqrt(read_weights(weight, count, start, at))
        for term in range(high.shape[0]):
            high[term, at], low[term, at] = product_parts(high[term, at], low[term, at], root, 0.0)


@inline
def _add_product(
    high: Matrix, low: Matrix, a: int, b: int, at: slice, coarse: Lanes, fine: Lanes, has_low: bool
) -> tuple[Lanes, Lanes]:
    left, right = high[a, at], high[b, at]
    raised = fma(left, right, coarse)
    remainder = fma(left, right, coarse - raised)
    if has_low:
        remainder = fma(left, low[b, at], fma(low[a, at], right, remainder))
    return raised, fine + remainder


@inline
def _bank(sums: Matrix, pair: int, coarse: Lanes, fine: Lanes) -> None:
    for at in strips(LANES):
        running, error = two_sum(sums[2 * pair, at], coarse)
        sums[2 * pair, at], sums[2 * pair + 1, at] = two_sum(
            running, sums[2 * pair + 1, at] + (error + fine)
        )


@inline
def _add_pairs(
    high: Matrix,
    low: Matrix,
    pairs: IndexTable,
    first: int,
    magnitude: Vector,
    has_low: bool,
    width: int,
    sums: Matrix,
) -> None:
    """Two pairs at a time, since each addition must wait for the one before it in its own sum."""
    a, b = pairs[first, 0], pairs[first, 1]
    c, d = pairs[first + 1, 0], pairs[first + 1, 1]
    coarse = anchor = ANCHOR * magnitude[a] * magnitude[b]
    other = other_anchor = ANCHOR * magnitude[c] * magnitude[d]
    fine = other_fine = 0.0
    for at in strips(width):
        coarse, fine = _add_product(high, low, a, b, at, coarse, fine, has_low)
        other, other_fine = _add_product(high, low, c, d, at, other, other_fine, has_low)
    _bank(sums, first, coarse - anchor, fine)
    _bank(sums, first + 1, other - other_anchor, other_fine)


@helper
def _add_products(
    high: Matrix,
    low: Matrix,
    pairs: IndexTable,
    magnitude: Vector,
    has_low: Indices,
    width: int,
    sums: Matrix,
) -> None:
    for first in range(0, len(pairs), 2):
        low_parts = 0
        for pair in (first, first + 1):
            low_parts += has_low[pairs[pair, 0]] + has_low[pairs[pair, 1]]
        if low_parts:  # each case gets its own loop, whose sums then fit in AVX2's registers
            _add_pairs(high, low, pairs, first, magnitude, True, width, sums)
        else:
            _add_pairs(high, low, pairs, first, magnitude, False, width, sums)


@allocating
def gram_matrix(
    x: Columns,
    y: Column,
    weight: Column,
    degrees: Indices,
    frame: Matrix,
    combination: DoubleDoubleMatrix,
) -> DoubleDoubleMatrix:
    """The Gram matrix of a combination's rows or, if it has none, of the terms themselves."""
    count, terms, combined = len(y), count_terms(degrees), len(combination) > 0
    size = len(combination) if combined else terms
    pairs, pair_of = _plan_products(degrees[:0] if combined else degrees, size)
    step = tile_width(1, count)  # as wide as can be, for there is much to do per pair and tile
    term_high, term_low = new_tile(terms, step), new_tile(terms, step)
    high, low = (new_tile(size, step), new_tile(size, step)) if combined else (term_high, term_low)
    sums = new_tile(2 * len(pairs), LANES)
    magnitude = np.ones(size)
    has_low = np.ones(size, np.int64)
    # Plain terms are at most 1, and most first powers are exact: see `choose_frame`.
    are_plain, first = not (combined or len(weight)), 1
    for column in range(len(degrees) + 1 if are_plain else 0):
        has_low[0], has_low[first] = False, degree_of(degrees, column) >= ALWAYS_CENTRED
        first += degree_of(degrees, column)

    for start in range(0, count, step):
        width = padded(min(step, count - start))
        load_terms(x, y, degrees, frame, start, width, term_high, term_low, are_plain)
        if combined:
            combine_terms(combination, term_high, term_low, width, high, low)
        _weigh(weight, count, start, width, high, low)
        for term in range(0 if are_plain else size):
            magnitude[term] = power_of_two(
                binary_exponent(largest_magnitude(high, term, width)) + 1
            )
        _add_products(high, low, pairs, magnitude, has_low, width, sums)

    gram = np.empty((size, size), np.complex128)
    for a in range(size):
        for b in range(a + 1):
            entry, row = 0j, 2 * pair_of[a, b]
            for lane in range(LANES):
                entry = add(entry, complex(sums[row, lane], sums[row + 1, lane]))
            gram[a, b] = gram[b, a] = entry
    return gram


combined_moments = kernel(gram_matrix)


@allocating
def moments_in_own_frame(
    x: Columns, y: Column, weight: Column, degrees: Indices, may_shift: bool, bounds: Matrix
) -> DoubleDoubleMatrix:
    """The Gram matrix of the terms, in the frame that `bounds` implies."""
    frame = choose_frame(bounds, degrees, may_shift)
    return gram_matrix(x, y, weight, degrees, frame, np.empty((0, 0), np.complex128))


moments = kernel(moments_in_own_frame)


@kernel
def merge_moments(
    gram: DoubleDoubleMatrix,
    bounds: Matrix,
    other_gram: DoubleDoubleMatrix,
    other_bounds: Matrix,
    degrees: Indices,
    may_shift: bool,
) -> tuple[DoubleDoubleMatrix, Matrix]:
    """The moments and bounds of two sets of rows together.

    Each set moves to the wider frame of both, a direction in which no digits are lost.
    """
    joint_bounds = bounds.copy()
    for column in range(bounds.shape[1]):
        joint_bounds[0, column] = min(bounds[0, column], other_bounds[0, column])
        joint_bounds[1, column] = max(bounds[1, column], other_bounds[1, column])
    joint_frame = choose_frame(joint_bounds, degrees, may_shift)
    joint = np.zeros_like(gram)
    for part, part_bounds in ((gram, bounds), (other_gram, other_bounds)):
        frame, moved = choose_frame(part_bounds, degrees, may_shift), part
        if not (frame == joint_frame).all():
            change = reframing(frame, joint_frame, degrees)
            moved = matrix_product(change, matrix_product(change, part).T.copy())
        joint = add_matrices(joint, moved)
    return joint, joint_bounds
