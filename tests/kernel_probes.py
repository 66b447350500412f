"""Small kernels that expose the vocabulary and the calling convention to the tests."""

import math
from typing import Any, NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.runtime import kernel
from curvesmith.kernels.simd import elementary
from curvesmith.kernels.simd.lanes import fma, nearest_whole, new_tile, padded, read, strips

EXP, LOG, SIN, COS, NEAREST_WHOLE, FMA, SCALAR_FMA = range(7)


@kernel
def vocabulary(a: Column, b: Column, c: Column) -> Matrix:
    tile = new_tile(SCALAR_FMA + 1, padded(len(a)))
    for at in strips(padded(len(a))):
        x = read(a, 0, at)
        tile[EXP, at], tile[LOG, at] = elementary.exp(x), elementary.log(x)
        tile[SIN, at], tile[COS, at] = elementary.sine(x, 0.0), elementary.sine(x, 0.5)
        tile[NEAREST_WHOLE, at] = nearest_whole(x)
        tile[FMA, at] = fma(x, read(b, 0, at), read(c, 0, at))
    for row in range(min(len(b), len(c))):
        tile[SCALAR_FMA, row] = fma(a[row], b[row], c[row])
    return tile[:, : len(a)]


@kernel
def c_library(x: float, y: float) -> Any:
    """Each function of `math` that the C library computes."""
    return (
        (math.exp(x), math.expm1(x), math.exp2(x), math.pow(x, y), x**y, math.hypot(x, y)),
        (math.log(x), math.log1p(x), math.log2(x), math.log10(x), math.sqrt(x), x % y, x // y),
        (math.sin(x), math.cos(x), math.tan(x), math.asin(x), math.acos(x), math.atan(x)),
        (math.sinh(x), math.cosh(x), math.tanh(x), math.asinh(x), math.acosh(1 + x), math.atanh(x)),
        (math.erf(x), math.erfc(x), math.gamma(y), math.lgamma(y), math.atan2(x, y)),
        (math.floor(y), math.ceil(y), math.trunc(y), math.copysign(x, y), *math.frexp(y)),
        (math.ldexp(x, math.floor(y)), math.nextafter(x, y) - x),
    )


class Inner(NamedTuple):
    counts: Indices
    flag: bool


class Outer(NamedTuple):
    inner: Inner
    pair: tuple[float, int]
    table: Matrix


@kernel
def echo(outer: Outer, x: Columns, y: Column) -> tuple[Outer, Columns, Column, None]:
    return outer, x, y, None


@kernel
def count_up(counts: Indices) -> None:
    for index in range(len(counts)):
        counts[index] += 1


@kernel
def halves(size: int, extra: int) -> tuple[Vector, Vector, float]:
    """Two views of one new array. The `extra` is allocated while that is alive, and dropped."""
    whole = np.arange(float(size))
    scratch = np.empty(extra)
    scratch[:1] = 1.0
    if size % 2:
        raise ValueError("an odd size")
    return whole[: size // 2], whole[size // 2 :], scratch[:1].sum()


@kernel
def wait_for_answer(flags: Indices) -> bool:
    """Raise the first flag, and wait for some seconds at most for the second."""
    for _ in range(10**9):
        np.ones(1)  # a call that the optimiser cannot see through, so the flags are read afresh
        flags[0] = 1
        if flags[1]:
            return True
    return False
