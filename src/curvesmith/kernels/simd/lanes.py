"""The vocabulary of vector code.

Kernels copy rows into a *tile*, a small matrix that stays in cache, and work on it in *strips*:

    for at in strips(width):
        tile[2, at] = tile[0, at] * tile[1, at]

A strip is eight lanes on every processor, in one vector register or in several. Sums are added
lane by lane and then across in a fixed order, so every instruction set gives the same bits.

The unmarked words here get their meaning from `compiler.native_lanes`. Those that work number by
number also have a NumPy body, so that Python can call a helper that uses only them.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from curvesmith.kernels.arrays import Column, Matrix
from curvesmith.kernels.runtime import allocating, helper, inline

LANES = 8
# A strip's worth of numbers, or one number that stands for all of them.
Lanes: TypeAlias = Any

CACHED_CELLS = 4096
WIDEST_TILE = 504  # not a power of two, so that a tile's rows do not collide in the cache
NARROWEST_TILE = 184

ONLY_IN_KERNELS = "Python can run this only through a kernel."


def strips(width: int) -> Iterable[slice]:
    """The strips that cover a width, which is a multiple of LANES."""
    raise NotImplementedError(ONLY_IN_KERNELS)


def read(column: Column, start: int, at: slice) -> Lanes:
    """A strip of `column[start:]`. Past its end the last value repeats, or NaN if it is empty."""
    raise NotImplementedError(ONLY_IN_KERNELS)


def positions(at: slice) -> Lanes:
    """Each lane's place in the tile's row."""
    raise NotImplementedError(ONLY_IN_KERNELS)


def total(running: Lanes) -> Lanes:
    """The sum of lanes a to h, as ((a + e) + (c + g)) + ((b + f) + (d + h))."""
    raise NotImplementedError(ONLY_IN_KERNELS)


def largest(running: Lanes) -> Lanes:
    """The largest of all lanes, none of which is NaN."""
    raise NotImplementedError(ONLY_IN_KERNELS)


def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """a*b + c with one rounding."""
    raise NotImplementedError(ONLY_IN_KERNELS)


def where(condition: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    chosen: Lanes = np.where(condition, then, otherwise)
    return chosen[()]


def sqrt(value: Lanes) -> Lanes:
    return np.sqrt(value)


def nearest_whole(value: Lanes) -> Lanes:
    return np.rint(value)


def power_of_two(exponent: Lanes) -> Lanes:
    """2^exponent, for a whole exponent from -1022 to 1023."""
    return np.ldexp(1.0, np.asarray(exponent).astype(np.int32))


def binary_exponent(value: Lanes) -> Lanes:
    """floor(log2|value|) as the exponent's bits give it: -1023 for zero, 1024 for infinity."""
    return ((np.asarray(value).view(np.int64) >> 52) & 0x7FF) - 1023.0


@inline
def two_sum(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum, and exactly what the rounding lost."""
    rounded = a + b
    part_of_b = rounded - a
    return rounded, (a - (rounded - part_of_b)) + (b - part_of_b)


@inline
def larger(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@inline
def smaller(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)


@inline
def padded(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@inline
def tile_width(height: int, count: int) -> int:
    """How many of `count` rows of data to take at once into a tile of this height."""
    return padded(min(count, WIDEST_TILE, max(CACHED_CELLS // height, NARROWEST_TILE)))


@allocating
def new_tile(height: int, width: int) -> Matrix:
    """A tile of zeros whose strips start on cache lines."""
    cells = np.zeros(height * width + LANES)
    skip = (LANES - np.int64(cells.ctypes.data) // 8 % LANES) % LANES
    return cells[skip : skip + height * width].reshape(height, width)


@inline
def read_weights(weight: Column, count: int, start: int, at: slice) -> Lanes:
    """A strip of weights: one where there are none, and zero past the last of `count` rows."""
    present = where(positions(at) < count - start, 1.0, 0.0)
    return present * read(weight, start, at) if len(weight) else present


@inline
def dot(tile: Matrix, a: int, b: int, width: int) -> Lanes:
    running: Lanes = 0.0
    for at in strips(width):
        running = running + tile[a, at] * tile[b, at]
    return total(running)


@inline
def add_multiple(tile: Matrix, target: int, factor: float, source: int, width: int) -> None:
    for at in strips(width):
        tile[target, at] = tile[target, at] + factor * tile[source, at]


@inline
def fill(tile: Matrix, row: int, value: float, width: int) -> None:
    for at in strips(width):
        tile[row, at] = value


@helper
def largest_magnitude(tile: Matrix, row: int, width: int) -> Lanes:
    """The largest absolute value in a row, passing over NaN."""
    running = 0.0
    for at in strips(width):
        running = larger(abs(tile[row, at]), running)
    return largest(running)


@inline
def copy_cells(source: Any, target: Any) -> None:
    """`target[:] = source`, without the shape checks that take Numba seconds to compile."""
    for cell in range(source.size):
        target.flat[cell] = source.flat[cell]
