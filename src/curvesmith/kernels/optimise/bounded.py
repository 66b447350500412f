"""Linear least squares within bounds, on the few coordinates that a projection leaves.

With its k columns made orthogonal, a problem of any number of rows has shrunk to k rows. An active
set solves that one, so bounded amplitudes need never be walked like nonlinear parameters.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Matrix
from curvesmith.kernels.runtime import allocating, helper, inline
from curvesmith.kernels.simd.lanes import add_multiple, copy_cells, dot, new_tile, padded

# The rows of `Reduced.state`. HELD is 1 for a coefficient that stays at a bound.
VALUE, LOW, HIGH, HELD, WANTED = range(5)
# A bound is let go only if that would gain more than this share of the target's squared length.
WORTH_RELEASING = 1e-20


class Reduced(NamedTuple):
    """Rows are those of a workspace: one for each parameter, and then the target."""

    given: Matrix
    tile: Matrix  # the same, orthogonal to the free columns before it
    overlaps: Matrix
    state: Matrix


@allocating
def new_reduced(size: int, columns: int) -> Reduced:
    width = padded(columns)
    return Reduced(
        new_tile(size + 1, width),
        new_tile(size + 1, width),
        np.zeros((size, size + 1)),
        np.zeros((WANTED + 1, size)),
    )


@inline
def orthogonalise(
    tile: Matrix, overlaps: Matrix, row: int, first: int, stop: int, width: int
) -> None:
    """Remove from a row its parts along orthogonal rows, whose 1/length^2 is on the diagonal."""
    for column in range(first, stop):
        overlap = dot(tile, column, row, width) * overlaps[column, column]
        overlaps[column, row] = overlap
        add_multiple(tile, row, -overlap, column, width)


@inline
def _solve_free(reduced: Reduced, first: int) -> None:
    tile, overlaps, state = reduced.tile, reduced.overlaps, reduced.state
    size, width = len(overlaps), tile.shape[1]
    copy_cells(reduced.given, tile)
    for column in range(first, size):
        overlaps[column, column] = 0.0
        if state[HELD, column]:
            add_multiple(tile, size, -state[VALUE, column], column, width)
        else:
            orthogonalise(tile, overlaps, column, first, column, width)
            left = dot(tile, column, column, width)
            overlaps[column, column] = 1 / left if left else 0.0
    orthogonalise(tile, overlaps, size, first, size, width)
    for column in range(size - 1, first - 1, -1):
        wanted = overlaps[column, size]
        for later in range(column + 1, size):
            if not state[HELD, later]:
                wanted -= overlaps[column, later] * state[WANTED, later]
        state[WANTED, column] = state[VALUE, column] if state[HELD, column] else wanted


@inline
def _advance(state: Matrix, first: int) -> bool:
    """Move towards the wanted values until one meets a bound, and say whether one did."""
    share, blocker = 1.0, -1
    for column in range(first, state.shape[1]):
        value, wanted = state[VALUE, column], state[WANTED, column]
        allowed = min(max(wanted, state[LOW, column]), state[HIGH, column])
        if allowed != wanted and (allowed - value) / (wanted - value) <= share:
            share, blocker = (allowed - value) / (wanted - value), column
    for column in range(first, state.shape[1]):
        value, wanted = state[VALUE, column], state[WANTED, column]
        if blocker >= 0 and column != blocker:
            wanted = value + share * (wanted - value)
        state[VALUE, column] = min(max(wanted, state[LOW, column]), state[HIGH, column])
    if blocker >= 0:
        state[HELD, blocker] = 1.0
    return blocker >= 0


@helper
def solve_within(reduced: Reduced, first: int) -> float:
    """Bring the unbounded values within bounds, and return the squares that this adds."""
    tile, state = reduced.tile, reduced.state
    size, width = len(reduced.overlaps), tile.shape[1]
    for column in range(first, size):
        value = state[VALUE, column]
        state[VALUE, column] = min(max(value, state[LOW, column]), state[HIGH, column])
        state[HELD, column] = state[VALUE, column] != value
    for _ in range(5 * (size - first)):
        _solve_free(reduced, first)
        if _advance(state, first):
            continue
        most, released = WORTH_RELEASING * dot(reduced.given, size, size, width), -1
        for column in range(first, size):
            pull = dot(tile, column, size, width) if state[HELD, column] else 0.0
            if pull and state[VALUE, column] != state[HIGH if pull > 0 else LOW, column]:
                gain = pull * pull / dot(tile, column, column, width)
                if gain > most:
                    most, released = gain, column
        if released < 0:
            return float(dot(tile, size, size, width))
        state[HELD, released] = 0.0
    return np.inf
