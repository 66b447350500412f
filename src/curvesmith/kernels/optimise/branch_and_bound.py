"""Branch and bound over a grid of parameters, for a convex loss and a linear model.

A box is a range of grid indices for each parameter: a row of lows followed by highs. Two bounds
say how low its cost can be: each residual's own interval, and the tangent plane at its centre.
"""

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, IndexTable, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.loss import (
    CONSTANTS,
    FITTED,
    GRADIENT,
    OBSERVED,
    ROW_COST,
    ROW_WEIGHT,
    SLOPE,
    VALUE,
    CompiledLoss,
)
from curvesmith.kernels.evaluate.machine import run
from curvesmith.kernels.runtime import inline, kernel
from curvesmith.kernels.simd.lanes import (
    LANES,
    copy_cells,
    larger,
    new_tile,
    padded,
    smaller,
    strips,
    tile_width,
)

# The rows of a table of axes: point i lies at (FIRST + i*STRIDE) / DIVISOR, whole numbers all.
FIRST, STRIDE, DIVISOR = range(3)
# The rows of an assessment, which are followed by the gradient at each centre.
CENTRE_COST, FLOOR, SLOPES = range(3)
TIE = 1e-12


@inline
def _centre(boxes: IndexTable, box: int, axis: int) -> int:
    return int(boxes[box, axis] + boxes[box, boxes.shape[1] // 2 + axis]) // 2


@inline
def _width(boxes: IndexTable, box: int, axis: int) -> int:
    return int(boxes[box, boxes.shape[1] // 2 + axis] - boxes[box, axis])


@kernel
def assess(
    boxes: IndexTable, axes: Matrix, loss: CompiledLoss, x: Columns, y: Column, weight: Column
) -> Matrix:
    """Sums over the rows for each box.

    `x` holds each parameter's term, the offset, and the fitted value that would cost least.
    """
    size, width = axes.shape[1], padded(len(boxes))
    centres = new_tile(size, width)
    radii = new_tile(size, width)
    sums = np.zeros((SLOPES + size, width))
    for box in range(len(boxes)):
        for axis in range(size):
            whole = axes[FIRST, axis] + _centre(boxes, box, axis) * axes[STRIDE, axis]
            centres[axis, box] = whole / axes[DIVISOR, axis]
            radii[axis, box] = (
                (_width(boxes, box, axis) + 1) // 2 * axes[STRIDE, axis] / axes[DIVISOR, axis]
            )
    step = tile_width(loss.program.registers + 1, len(boxes))
    parts, nearest = new_tile(loss.program.registers, step), new_tile(1, step)
    cost, slope = loss.program.outputs[ROW_COST], loss.program.outputs[SLOPE]
    run(loss.program, CONSTANTS, loss.settings, parts, step)
    for first in range(0, width, step):
        taken = min(step, width - first)
        for row in range(len(y)):
            for at in strips(taken):
                fitted, radius = x[size, row], 0.0
                for axis in range(size):
                    fitted = fitted + centres[axis, first:][at] * x[axis, row]
                    radius = radius + radii[axis, first:][at] * abs(x[axis, row])
                nearest[0, at] = larger(smaller(fitted + radius, x[size + 1, row]), fitted - radius)
                parts[FITTED, at], parts[OBSERVED, at] = fitted, y[row]
                parts[ROW_WEIGHT, at] = weight[row] if len(weight) else 1.0
            run(loss.program, VALUE, loss.settings, parts, taken)
            run(loss.program, GRADIENT, loss.settings, parts, taken)
            _add_to(sums[CENTRE_COST, first:], 1.0, parts[cost], taken)
            for axis in range(size):
                _add_to(sums[SLOPES + axis, first:], x[axis, row], parts[slope], taken)
            for at in strips(taken):
                parts[FITTED, at] = nearest[0, at]
            run(loss.program, VALUE, loss.settings, parts, taken)
            _add_to(sums[FLOOR, first:], 1.0, parts[cost], taken)
    return sums


@inline
def _add_to(target: Vector, factor: float, source: Vector, width: int) -> None:
    for at in strips(width):
        target[at] = target[at] + factor * source[at]


@inline
def _comes_before(
    boxes: IndexTable, box: int, centre: bool, point: Indices, order: Indices
) -> bool:
    """Whether a box's centre, or else its first corner, precedes `point` in grid order."""
    for axis in order:
        index = _centre(boxes, box, axis) if centre else boxes[box, axis]
        if index != point[axis]:
            return bool(index < point[axis])
    return False


@kernel
def branch(
    boxes: IndexTable,
    sums: Matrix,
    axes: Matrix,
    influence: Vector,
    order: Indices,
    noise: float,
    best: Indices,
    best_cost: float,
) -> tuple[IndexTable, float]:
    """Update the `best` point, and cut up the boxes that could still beat it or tie earlier."""
    size = len(best)
    for box in range(len(boxes)):
        cost = sums[CENTRE_COST, box]
        tie = TIE * cost + noise
        if cost < best_cost - tie or (
            cost <= best_cost + tie and _comes_before(boxes, box, True, best, order)
        ):
            best_cost = min(cost, best_cost)
            for axis in range(size):
                best[axis] = _centre(boxes, box, axis)

    pieces = np.empty((LANES * len(boxes), 2 * size), np.int64)
    count = 0
    tie = TIE * best_cost + noise if best_cost < np.inf else 0.0
    for box in range(len(boxes)):
        tangent, extent = sums[CENTRE_COST, box] * (1 - TIE / 100), 0
        for axis in range(size):
            slope = sums[SLOPES + axis, box] * axes[STRIDE, axis] / axes[DIVISOR, axis]
            width = _width(boxes, box, axis)
            tangent -= slope * (width // 2) if slope > 0 else -slope * ((width + 1) // 2)
            extent += width
        floor = tangent if sums[FLOOR, box] < tangent < np.inf else sums[FLOOR, box]
        could_tie = floor <= best_cost + tie and _comes_before(boxes, box, False, best, order)
        if extent and (floor < best_cost - tie or could_tie):
            copy_cells(boxes[box], pieces[count])
            count = _cut(pieces, count, influence)
    return pieces[:count], best_cost


@inline
def _cut(pieces: IndexTable, first: int, influence: Vector) -> int:
    """Halve the last piece thrice, along the axes that move the curve most. Returns the end."""
    size, end = len(influence), first + 1
    for _ in range(3):
        for piece in range(first, end):
            widest, most = -1, 0.0
            for axis in range(size):
                if _width(pieces, piece, axis) * influence[axis] > most:
                    widest = axis
                    most = _width(pieces, piece, axis) * influence[axis]
            if widest >= 0:
                copy_cells(pieces[piece], pieces[end])
                middle = _centre(pieces, piece, widest)
                pieces[piece, size + widest], pieces[end, widest] = middle, middle + 1
                end += 1
    return end
