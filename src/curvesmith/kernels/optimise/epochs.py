"""Textbook gradient descent: parameters -= rate * gradient of the mean loss."""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.loss import GRADIENT, CompiledLoss
from curvesmith.kernels.evaluate.machine import Program
from curvesmith.kernels.evaluate.objective import COST, SUMS, accumulate, new_tiles
from curvesmith.kernels.runtime import helper, kernel
from curvesmith.kernels.simd.lanes import copy_cells

RUNNING, FINISHED, DIVERGED = range(3)
EPOCH, RECORDED = range(2)
BLOW_UP = 1e12


class Descent(NamedTuple):
    point: Vector
    low: Vector
    high: Vector
    rate: float
    total_weight: float
    marks: Indices  # the epochs to record; the last is where to stop
    records: Matrix  # for each mark: the mean loss, the point and the gradient
    counters: Indices  # the EPOCH that the point has reached, and the marks RECORDED


@helper
def finish_epoch(descent: Descent, sums: Vector) -> int:
    """Given the sums of a pass at the current point, record it if it is marked, and step."""
    point = descent.point
    records = descent.records
    counters = descent.counters
    size = len(descent.point)
    row, mean_loss = records[counters[RECORDED]], sums[COST] / descent.total_weight
    row[0] = mean_loss
    if not (mean_loss < np.inf and mean_loss <= BLOW_UP * max(records[0, 0], 1e-280)):
        return DIVERGED
    is_last, moved = counters[EPOCH] == descent.marks[-1], False
    for index in range(size):
        before, slope = point[index], sums[SUMS + index] / descent.total_weight
        row[1 + index], row[1 + size + index] = before, slope
        if not is_last:
            point[index] = min(
                max(before - descent.rate * slope, descent.low[index]), descent.high[index]
            )
        moved |= point[index] != before
    if not moved:  # then every later epoch would be the same
        for later in range(counters[RECORDED] + 1, len(records)):
            copy_cells(row, records[later])
        return FINISHED
    counters[RECORDED] += counters[EPOCH] == descent.marks[counters[RECORDED]]
    counters[EPOCH] += 1
    return RUNNING


step = kernel(finish_epoch)


@kernel
def run_epochs(
    descent: Descent,
    epochs: int,
    program: Program,
    loss: CompiledLoss,
    x: Columns,
    y: Column,
    weight: Column,
) -> int:
    """Up to this many epochs on one block of rows."""
    size = len(descent.point)
    tiles = new_tiles(program, loss, len(y))
    sums = np.empty(SUMS + size)
    units = np.ones(size)
    no_r_factor = np.empty((0, 0))
    for _ in range(epochs):
        sums.fill(0.0)
        accumulate(
            program,
            descent.point,
            units,
            loss,
            GRADIENT,
            0.0,
            x,
            y,
            weight,
            tiles,
            sums,
            no_r_factor,
        )
        status = finish_epoch(descent, sums)
        if status != RUNNING:
            return status
    return RUNNING
