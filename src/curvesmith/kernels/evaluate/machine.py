"""A register machine that evaluates any formula, so that none needs compiling.

Each register is a row of a tile and each instruction sweeps a whole row, which makes the cost of
decoding it negligible. The first registers hold the columns of data.
"""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Columns, IndexTable, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.special import digamma, erfcx, voigt
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.elementary import atan, exp, expm1, log, log1p, sign, sine, tanh
from curvesmith.kernels.simd.lanes import (
    LANES,
    copy_cells,
    fill,
    new_tile,
    padded,
    read,
    sqrt,
    strips,
    tile_width,
    where,
)

OPERATIONS = (
    *("number", "parameter", "+", "-", "*", "/", "max", "min", "<", "if", "neg", "abs", "sign"),
    *("sqrt", "exp", "log", "sin", "cos"),
    *("erfcx", "voigt", "voigt by x", "voigt by sigma", "voigt by gamma"),
    *("expm1", "log1p", "tanh", "atan", "asinh", "erf", "erfc", "lgamma", "gamma", "digamma"),
)
NUMBER, PARAMETER, ADD, SUBTRACT, MULTIPLY, DIVIDE, MAX, MIN, LESS, IF = range(10)
NEGATE, ABS, SIGN, SQRT, EXP, LOG, SIN, COS = range(10, 18)
ERFCX, VOIGT = 18, 19  # followed by its three derivatives
EXPM1, LOG1P, TANH, ATAN, ASINH, ERF, ERFC, LGAMMA, GAMMA, DIGAMMA = range(23, len(OPERATIONS))
# No formula has these, which spare a linear model's program most of its registers. With v the
# parameters' values, they are (first - v[second])*v[third], and first + second*v[third].
SHIFT_AND_SCALE, ADD_MULTIPLE = len(OPERATIONS), len(OPERATIONS) + 1
# The fields of an instruction. UNIFORM says that all rows get the same result.
OPERATION, TARGET, FIRST, SECOND, THIRD, UNIFORM = range(6)


class Program(NamedTuple):
    """Instructions in segments, each of which may use the results of those before it."""

    code: IndexTable  # a row for each instruction
    numbers: Vector
    cuts: Indices  # segment i is code[cuts[i]:cuts[i + 1]]
    outputs: Indices  # the registers that hold the requested expressions
    registers: int


@inline
def _rare_function(operation: int, value: float) -> float:
    if operation == ASINH:
        return math.asinh(value)
    if operation == ERF:
        return math.erf(value)
    if operation == ERFC:
        return math.erfc(value)
    if operation == LGAMMA:
        return math.lgamma(value)
    if operation == GAMMA:
        return math.gamma(value)
    return digamma(value)


@helper
def _apply_special(
    operation: int, tile: Matrix, out: int, a: int, b: int, c: int, width: int
) -> None:
    if operation == ERFCX:
        for at in strips(width):
            tile[out, at] = erfcx(tile[a, at])
    elif operation == EXPM1:
        for at in strips(width):
            tile[out, at] = expm1(tile[a, at])
    elif operation == LOG1P:
        for at in strips(width):
            tile[out, at] = log1p(tile[a, at])
    elif operation == TANH:
        for at in strips(width):
            tile[out, at] = tanh(tile[a, at])
    elif operation == ATAN:
        for at in strips(width):
            tile[out, at] = atan(tile[a, at])
    elif operation < EXPM1:
        for at in strips(width):
            tile[out, at] = voigt(operation - VOIGT, tile[a, at], tile[b, at], tile[c, at])
    else:
        for cell in range(width):
            tile[out, cell] = _rare_function(operation, tile[a, cell])


@inline
def _apply(operation: int, tile: Matrix, out: int, a: int, b: int, c: int, width: int) -> None:
    if operation == MULTIPLY:
        for at in strips(width):
            tile[out, at] = tile[a, at] * tile[b, at]
    elif operation == ADD:
        for at in strips(width):
            tile[out, at] = tile[a, at] + tile[b, at]
    elif operation == SUBTRACT:
        for at in strips(width):
            tile[out, at] = tile[a, at] - tile[b, at]
    elif operation == DIVIDE:
        for at in strips(width):
            tile[out, at] = tile[a, at] / tile[b, at]
    elif operation == MAX:
        for at in strips(width):
            left, right = tile[a, at], tile[b, at]
            tile[out, at] = where(left > right, left, where(left <= right, right, np.nan))
    elif operation == MIN:
        for at in strips(width):
            left, right = tile[a, at], tile[b, at]
            tile[out, at] = where(left < right, left, where(left >= right, right, np.nan))
    elif operation == LESS:
        for at in strips(width):
            left, right = tile[a, at], tile[b, at]
            tile[out, at] = where(left < right, 1.0, where(left >= right, 0.0, np.nan))
    elif operation == IF:
        for at in strips(width):
            test = tile[a, at]
            tile[out, at] = where(test == 0.0, tile[c, at], where(test == test, tile[b, at], test))
    elif operation == NEGATE:
        for at in strips(width):
            tile[out, at] = -tile[a, at]
    elif operation == ABS:
        for at in strips(width):
            tile[out, at] = abs(tile[a, at])
    elif operation == SIGN:
        for at in strips(width):
            tile[out, at] = sign(tile[a, at])
    elif operation == SQRT:
        for at in strips(width):
            tile[out, at] = sqrt(tile[a, at])
    elif operation == EXP:
        for at in strips(width):
            tile[out, at] = exp(tile[a, at])
    elif operation == LOG:
        for at in strips(width):
            tile[out, at] = log(tile[a, at])
    elif operation <= COS:
        for at in strips(width):
            tile[out, at] = sine(tile[a, at], 0.5 if operation == COS else 0.0)
    else:
        _apply_special(operation, tile, out, a, b, c, width)


@helper
def _execute(
    code: IndexTable,
    numbers: Vector,
    first: int,
    stop: int,
    values: Vector,
    tile: Matrix,
    width: int,
) -> None:
    for line in range(first, stop):
        operation, out = code[line, OPERATION], code[line, TARGET]
        a, b, c = code[line, FIRST], code[line, SECOND], code[line, THIRD]
        uniform = code[line, UNIFORM]
        if operation <= PARAMETER:
            fill(tile, out, numbers[a] if operation == NUMBER else values[a], width)
        elif operation == SHIFT_AND_SCALE:
            shift, scale = values[b], values[c]
            for at in strips(width):
                tile[out, at] = (tile[a, at] - shift) * scale
        elif operation == ADD_MULTIPLE:
            factor = values[c]
            for at in strips(width):
                tile[out, at] = tile[a, at] + tile[b, at] * factor
        else:
            _apply(operation, tile, out, a, b, c, LANES if uniform else width)
            if uniform:
                fill(tile, out, tile[out, 0], width)


@inline
def run(program: Program, segment: int, values: Vector, tile: Matrix, width: int) -> None:
    first, stop = program.cuts[segment], program.cuts[segment + 1]
    _execute(program.code, program.numbers, first, stop, values, tile, width)


@helper
def load_columns(x: Columns, start: int, tile: Matrix, width: int) -> None:
    for column in range(len(x)):
        values = x[column]
        for at in strips(width):
            tile[column, at] = read(values, start, at)


@allocating
def _evaluate_groups(program: Program, values: Matrix, ends: Indices, x: Columns) -> Matrix:
    """Each output at each row, with a row of `values` for each group between consecutive `ends`."""
    result = np.empty((len(program.outputs), x.shape[1]))
    step = tile_width(program.registers, max(x.shape[1], 1))
    tile = new_tile(program.registers, step)
    for group in range(len(values)):
        first, stop = ends[group], ends[group + 1]
        run(program, 0, values[group], tile, min(step, padded(stop - first)))
        for start in range(first, stop, step):
            taken = min(step, stop - start)
            load_columns(x, start, tile, padded(taken))
            for segment in range(1, len(program.cuts) - 1):
                run(program, segment, values[group], tile, padded(taken))
            for row, register in enumerate(program.outputs):
                copy_cells(tile[register, :taken], result[row, start:])
    return result


evaluate_groups = kernel(_evaluate_groups)


@kernel
def evaluate(program: Program, values: Vector, x: Columns) -> Matrix:
    """Each of a program's outputs at each row of data. Its first segment must use no data."""
    return _evaluate_groups(program, values[np.newaxis], np.arange(2) * x.shape[1], x)
