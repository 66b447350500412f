"""One pass of any loss over any formula: the cost, its gradient and its curvature.

With J the formula's derivatives by parameter, and l' and l'' the loss's by fitted value, the
gradient is J'l' and the Gauss-Newton Hessian is J' diag(l'') J. So every smooth loss becomes one
reweighted least-squares step, and the Hessian is kept as the triangular factor of sqrt(l'') J.
"""

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, IndexTable, Matrix, Vector
from curvesmith.kernels.evaluate.loss import Rule, loss_parts
from curvesmith.kernels.evaluate.machine import Program, load_columns, run
from curvesmith.kernels.linalg.householder import absorb
from curvesmith.kernels.runtime import allocating, helper, kernel
from curvesmith.kernels.simd.elementary import finite_or_zero
from curvesmith.kernels.simd.lanes import (
    new_tile,
    padded,
    read,
    read_weights,
    sqrt,
    strips,
    tile_width,
    total,
)

# A program's segments, and so how deep a pass goes. Its outputs are the value, then derivatives.
CONSTANTS, VALUE, GRADIENT, CURVATURE = range(4)
# The sums of a pass, followed by the gradient. Y_SUM and Y_SQUARES are taken about `centre`.
COST, SQUARES, WEIGHT, Y_SUM, Y_SQUARES, SUMS = range(6)


@allocating
def new_tiles(program: Program, count: int) -> tuple[Matrix, Matrix]:
    """Registers, and room for the derivatives followed by the loss's slope and curvature."""
    height = len(program.outputs) + 1
    step = tile_width(program.registers + height, count)
    return new_tile(program.registers, step), new_tile(height, step)


@helper
def accumulate(
    program: Program,
    values: Vector,
    units: Vector,
    rule: Rule,
    depth: int,
    centre: float,
    x: Columns,
    y: Column,
    weight: Column,
    tiles: tuple[Matrix, Matrix],
    sums: Vector,
    r_factor: Matrix,
) -> None:
    """Add the rows to `sums` and `r_factor`, with each parameter measured in its `units`."""
    (registers, work), count, size = tiles, len(y), len(units)
    step, fitted = registers.shape[1], program.outputs[0]
    run(program, CONSTANTS, values, registers, min(step, padded(count)))
    for start in range(0, count, step):
        width = padded(min(step, count - start))
        load_columns(x, start, registers, width)
        run(program, VALUE, values, registers, width)
        costs = squares = weights = y_sum = y_squares = 0.0
        for at in strips(width):
            target = read(y, start, at)
            share = read_weights(weight, count, start, at)
            cost, slope, curvature, miss = loss_parts(rule, target, registers[fitted, at], share)
            work[size, at], work[size + 1, at] = slope, sqrt(curvature)
            costs, squares, weights = costs + cost, squares + share * miss * miss, weights + share
            y_sum = y_sum + share * (target - centre)
            y_squares = y_squares + share * (target - centre) * (target - centre)
        for index, part in enumerate(
            (total(costs), total(squares), total(weights), total(y_sum), total(y_squares))
        ):
            sums[index] += part
        if depth < GRADIENT:
            continue
        run(program, GRADIENT, values, registers, width)
        for parameter in range(size):
            register = program.outputs[parameter + 1]
            unit = units[parameter]
            gradient = 0.0
            for at in strips(width):
                # Where a curve has flattened out, its derivative may come as inf/inf or 0*inf.
                derivative = finite_or_zero(registers[register, at] * unit)
                gradient = gradient + derivative * work[size, at]
                work[parameter, at] = derivative * work[size + 1, at]
            sums[SUMS + parameter] += total(gradient)
        if depth == CURVATURE:
            absorb(r_factor, work, width)


@kernel
def summarise(
    program: Program,
    values: Matrix,
    units: Matrix,
    rule: Rule,
    depth: int,
    centres: Vector,
    ranges: IndexTable,
    x: Columns,
    y: Column,
    weight: Column,
) -> tuple[Matrix, Matrix]:
    """The sums and the R factor for each row of `values`, over its own range of data rows."""
    points, size = units.shape
    sums = np.zeros((points, SUMS + size))
    r_factors = np.zeros((points, size, size) if depth == CURVATURE else (points, 0, 0))
    tiles = new_tiles(program, len(y))
    for point in range(points):
        rows = slice(ranges[point, 0], ranges[point, 1])
        accumulate(
            program, values[point], units[point], rule, depth, centres[point],
            x[:, rows], y[rows], weight[rows], tiles, sums[point], r_factors[point],
        )  # fmt: skip
    return sums, r_factors
