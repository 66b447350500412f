"""Textbook gradient descent: parameters -= rate * gradient of the mean loss."""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.loss import GRADIENT, CompiledLoss
from curvesmith.kernels.evaluate.machine import Program
from curvesmith.kernels.evaluate.objective import COST, SUMS, WEIGHT, accumulate, new_tiles
from curvesmith.kernels.runtime import helper, kernel
from curvesmith.kernels.simd.lanes import copy_cells

RUNNING, FINISHED, DIVERGED = range(3)
EPOCH, RECORDED = range(2)
# A record is the mean loss, and then each of these for every parameter.
POINT, SLOPE, FOLLOWED, REACHED, RECORD_PARTS = range(5)
BLOW_UP = 1e12


class Descent(NamedTuple):
    point: Vector
    low: Vector
    high: Vector
    rate: float
    total_weight: float
    marks: Indices  # the epochs to record; the last is where to stop
    records: Matrix  # one for each mark
    counters: Indices  # the EPOCH that the point has reached, and the marks RECORDED


@helper
def record(descent: Descent, sums: Vector) -> int:
    """Given the sums of all rows at the current point, fill the next record."""
    row, size = descent.records[descent.counters[RECORDED]], len(descent.point)
    row[0] = sums[COST] / descent.total_weight
    for index in range(size):
        row[1 + POINT * size + index] = row[1 + REACHED * size + index] = descent.point[index]
        row[1 + SLOPE * size + index] = sums[SUMS + index] / descent.total_weight
        row[1 + FOLLOWED * size + index] = 0.0
    if not (row[0] < np.inf and row[0] <= BLOW_UP * max(descent.records[0, 0], 1e-280)):
        return DIVERGED
    return FINISHED if descent.counters[EPOCH] == descent.marks[-1] else RUNNING


@helper
def move(descent: Descent, sums: Vector, weight: float) -> bool:
    """One step down the gradient of some rows' mean loss. Whether it changed anything."""
    point = descent.point
    row, size, moved = descent.records[descent.counters[RECORDED]], len(point), False
    for index in range(size):
        before, slope = point[index], sums[SUMS + index] / weight
        point[index] = min(
            max(before - descent.rate * slope, descent.low[index]), descent.high[index]
        )
        row[1 + FOLLOWED * size + index] += slope
        row[1 + REACHED * size + index] = point[index]
        moved |= point[index] != before
    return moved


@helper
def count_epoch(descent: Descent) -> None:
    """A record is kept only if its epoch is marked. Otherwise the next one overwrites it."""
    counters = descent.counters
    counters[RECORDED] += counters[EPOCH] == descent.marks[counters[RECORDED]]
    counters[EPOCH] += 1


@helper
def finish_epoch(descent: Descent, sums: Vector) -> int:
    """Given the sums of all rows at the current point, record it and step."""
    status = record(descent, sums)
    if status != RUNNING:
        return status
    if move(descent, sums, descent.total_weight):
        count_epoch(descent)
        return RUNNING
    records, last = descent.records, descent.counters[RECORDED]
    for later in range(last + 1, len(records)):  # every later epoch would be the same
        copy_cells(records[last], records[later])
    return FINISHED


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
    tiles, units = new_tiles(program, loss, len(y)), np.ones(len(descent.point))
    sums, no_r_factor = np.empty(SUMS + len(units)), np.empty((0, 0))
    for _ in range(epochs):
        sums.fill(0.0)
        accumulate(
            program, descent.point, units, loss, GRADIENT, 0.0,
            x, y, weight, tiles, sums, no_r_factor,
        )  # fmt: skip
        status = finish_epoch(descent, sums)
        if status != RUNNING:
            return status
    return RUNNING


@kernel
def run_batches(
    descent: Descent,
    batch: int,
    program: Program,
    loss: CompiledLoss,
    x: Columns,
    y: Column,
    weight: Column,
) -> int:
    """One epoch of shuffled rows: a pass over them all for the record, then a step a batch."""
    tiles, units = new_tiles(program, loss, len(y)), np.ones(len(descent.point))
    sums, no_r_factor = np.empty(SUMS + len(units)), np.empty((0, 0))
    sums.fill(0.0)
    accumulate(
        program, descent.point, units, loss, GRADIENT, 0.0, x, y, weight, tiles, sums, no_r_factor
    )
    status = record(descent, sums)
    if status != RUNNING:
        return status
    for first in range(0, len(y), batch):
        rows = slice(first, first + batch)
        sums.fill(0.0)
        accumulate(
            program, descent.point, units, loss, GRADIENT, 0.0,
            x[:, rows], y[rows], weight[rows], tiles, sums, no_r_factor,
        )  # fmt: skip
        move(descent, sums, sums[WEIGHT])
    count_epoch(descent)
    return RUNNING
