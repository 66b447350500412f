"""One group's rows in a tile, sorted along x, and the slots for what is found in them.

From BASIS on, the tile holds orthonormal rows that span what the fit could change. The scores and
the misses have that part taken out. The rows below the basis are room to work in.
"""

import math

from curvesmith.kernels.arrays import Column, Indices, Matrix
from curvesmith.kernels.runtime import helper, inline
from curvesmith.kernels.simd.lanes import (
    add_multiple,
    dot,
    padded,
    positions,
    read,
    strips,
    total,
    where,
)

# The rows of the tile. PRESENT is 1 for each row of data, and FOLLOWS for each with a neighbour
# before it. SPREAD is what the scatter may depend on, from 0 to 1.
SCORE, MISS, ROOT, PRESENT, RANK, FOLLOWS, HAT, SIZE, SPREAD, WAVE, LAST_WAVE, BASIS = range(12)

# What is found for each group. A row is given by its place among all the rows.
PATTERN_CHANCE, PATTERN_SHARE, UNEQUAL_CHANCE, LOG_VARIANCE_RATIO = range(4)
SERIAL_CHANCE, CORRELATION, SERIAL_VARIANCE = range(4, 7)
LEVERAGE, LEVERAGE_ROW, COOKS_CHANCE, COOKS_DISTANCE, COOKS_ROW = range(7, 12)
# The verdicts, each 1 or 0.
HAS_SCATTER, IS_UNEQUAL, IS_SERIAL, FINDINGS = range(12, 16)

LEAST_SLACK = 1e-12  # one less a row's leverage
NEW_DIRECTION = 1e-20  # the squared share of its length that a row must keep to join the basis


@helper
def gather(tile: Matrix, row: int, values: Column, order: Indices) -> None:
    for place in range(padded(len(order))):
        tile[row, place] = values[order[place]] if place < len(order) else 0.0


@inline
def multiply(tile: Matrix, target: int, a: int, b: int, width: int) -> None:
    for at in strips(width):
        tile[target, at] = tile[a, at] * tile[b, at]


@inline
def rescale(tile: Matrix, row: int, factor: float, width: int) -> None:
    for at in strips(width):
        tile[row, at] = tile[row, at] * factor


@helper
def project_out(tile: Matrix, row: int, first: int, stop: int, width: int) -> float:
    """Take some orthonormal rows out of a row, and return the squared length that is left."""
    for other in range(first, stop):
        add_multiple(tile, row, -dot(tile, row, other, width), other, width)
    return float(dot(tile, row, row, width))


@helper
def joins(tile: Matrix, row: int, width: int, least: float) -> bool:
    """Make a row orthonormal to the basis above it, if enough of it is left."""
    before = dot(tile, row, row, width)
    after = project_out(tile, row, BASIS, row, width)
    if not after > least * before:
        return False
    rescale(tile, row, 1 / math.sqrt(after), width)
    return True


@helper
def set_leverages(tile: Matrix, size: int, width: int) -> None:
    rescale(tile, HAT, 0.0, width)
    for row in range(BASIS, BASIS + size):
        for at in strips(width):
            tile[HAT, at] = tile[HAT, at] + tile[row, at] * tile[row, at]


@helper
def lagged(tile: Matrix, row: int, count: int) -> float:
    """The sum of the products of neighbours."""
    running = 0.0
    for at in strips(padded(count - 1)):
        product = read(tile[FOLLOWS], 1, at) * read(tile[row], 1, at) * tile[row, at]
        running = running + where(positions(at) < count - 1, product, 0.0)
    return float(total(running))
