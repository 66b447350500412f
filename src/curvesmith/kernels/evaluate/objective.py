"""One pass of any loss over any formula: the cost, its gradient and its curvature.

With J the formula's derivatives by parameter, and l' and l'' the loss's by fitted value, the
gradient is J'l' and the Gauss-Newton Hessian is J' diag(l'') J. So every smooth loss becomes one
reweighted least-squares step, and the Hessian is kept as the triangular factor of sqrt(l'') J.
The formula's program has the value as its first output, and then the derivatives.
"""

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, IndexTable, Matrix, Vector
from curvesmith.kernels.evaluate.loss import (
    CONSTANTS,
    CURVATURE,
    FITTED,
    GRADIENT,
    OBSERVED,
    RESIDUAL,
    ROW_COST,
    ROW_CURVATURE,
    ROW_WEIGHT,
    SLOPE,
    VALUE,
    CompiledLoss,
)
from curvesmith.kernels.evaluate.machine import Program, load_columns, run
from curvesmith.kernels.linalg.gram import add_products, cholesky, is_well_conditioned, room_for
from curvesmith.kernels.linalg.householder import absorb
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.elementary import finite_or_zero
from curvesmith.kernels.simd.lanes import (
    Lanes,
    new_tile,
    padded,
    read,
    read_weights,
    sqrt,
    strips,
    tile_width,
    total,
)

# The sums of a pass, followed by the gradient. Y_SUM and Y_SQUARES are taken about `centre`.
COST, SQUARES, WEIGHT, Y_SUM, Y_SQUARES, SUMS = range(6)
# One depth more: the Hessian as plain sums of products, which is tried first from this size on.
PRODUCTS = CURVATURE + 1
MANY_PARAMETERS, MANY_ROWS = 8, 4096


@allocating
def new_tiles(program: Program, loss: CompiledLoss, count: int) -> tuple[Matrix, Matrix, Matrix]:
    """The formula's registers, the loss's, and room for sqrt(l'') J followed by sqrt(l'')."""
    heights = program.registers, loss.program.registers, room_for(len(program.outputs))
    step = tile_width(heights[0] + heights[1] + heights[2], count)
    return new_tile(heights[0], step), new_tile(heights[1], step), new_tile(heights[2], step)


@inline
def _add_costs(loss: CompiledLoss, parts: Matrix, centre: float, width: int, sums: Vector) -> None:
    run(loss.program, VALUE, loss.settings, parts, width)
    cost, residual = loss.program.outputs[ROW_COST], loss.program.outputs[RESIDUAL]
    zero: Lanes = 0.0
    costs = squares = weights = y_sum = y_squares = zero
    for at in strips(width):
        weight, miss, y = parts[ROW_WEIGHT, at], parts[residual, at], parts[OBSERVED, at] - centre
        costs, weights = costs + parts[cost, at], weights + weight
        squares = squares + weight * miss * miss
        y_sum, y_squares = y_sum + weight * y, y_squares + weight * y * y
    sums[COST] += total(costs)
    sums[SQUARES] += total(squares)
    sums[WEIGHT] += total(weights)
    sums[Y_SUM] += total(y_sum)
    sums[Y_SQUARES] += total(y_squares)


@helper
def accumulate(
    program: Program,
    values: Vector,
    units: Vector,
    loss: CompiledLoss,
    depth: int,
    centre: float,
    x: Columns,
    y: Column,
    weight: Column,
    tiles: tuple[Matrix, Matrix, Matrix],
    sums: Vector,
    r_factor: Matrix,
) -> None:
    """Add the rows to `sums` and `r_factor`, with each parameter measured in its `units`."""
    (registers, parts, work), count, size = tiles, len(y), len(units)
    step, fitted = registers.shape[1], program.outputs[0]
    slope, curvature = loss.program.outputs[SLOPE], loss.program.outputs[ROW_CURVATURE]
    run(program, CONSTANTS, values, registers, min(step, padded(count)))
    run(loss.program, CONSTANTS, loss.settings, parts, min(step, padded(count)))
    for start in range(0, count, step):
        width = padded(min(step, count - start))
        load_columns(x, start, registers, width)
        run(program, VALUE, values, registers, width)
        for at in strips(width):
            parts[FITTED, at], parts[OBSERVED, at] = registers[fitted, at], read(y, start, at)
            parts[ROW_WEIGHT, at] = read_weights(weight, count, start, at)
        _add_costs(loss, parts, centre, width, sums)
        if depth < GRADIENT:
            continue
        run(program, GRADIENT, values, registers, width)
        run(loss.program, GRADIENT, loss.settings, parts, width)
        for at in strips(width if depth >= CURVATURE else 0):
            work[size, at] = sqrt(parts[curvature, at])
        for parameter in range(size):
            register, unit, gradient = program.outputs[parameter + 1], units[parameter], 0.0
            for at in strips(width):
                # Where a curve has flattened out, its derivative may come as inf/inf or 0*inf.
                derivative = finite_or_zero(registers[register, at] * unit)
                gradient = gradient + derivative * parts[slope, at]
                work[parameter, at] = derivative * work[size, at]
            sums[SUMS + parameter] += total(gradient)
        if depth == CURVATURE:
            absorb(r_factor, work, width)
        elif depth == PRODUCTS:
            add_products(work, width, size, r_factor)


@kernel
def summarise(
    program: Program,
    values: Matrix,
    units: Matrix,
    loss: CompiledLoss,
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
    tiles = new_tiles(program, loss, len(y))
    for point in range(points):
        rows = slice(ranges[point, 0], ranges[point, 1])
        if depth == CURVATURE and size >= MANY_PARAMETERS and len(y[rows]) >= MANY_ROWS:
            products = np.zeros((room_for(size), room_for(size)))
            accumulate(
                program, values[point], units[point], loss, PRODUCTS, centres[point],
                x[:, rows], y[rows], weight[rows], tiles, sums[point], products,
            )  # fmt: skip
            if is_well_conditioned(products, size):
                cholesky(products, 0.0, r_factors[point])
                continue
            sums[point].fill(0.0)
        accumulate(
            program, values[point], units[point], loss, depth, centres[point],
            x[:, rows], y[rows], weight[rows], tiles, sums[point], r_factors[point],
        )  # fmt: skip
    return sums, r_factors
