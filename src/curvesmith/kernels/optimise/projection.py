"""Least squares on a few rows, with the linear parameters solved exactly at every step.

This is Golub and Pereyra's variable projection with Kaufman's Jacobian: only the nonlinear
parameters are walked, along derivatives made orthogonal to the linear parameters' columns.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program, load_columns, run
from curvesmith.kernels.linalg.householder import absorb
from curvesmith.kernels.optimise.marquardt import (
    NOISE,
    STUCK,
    WALKING,
    Marquardt,
    give_up,
    judge,
    propose,
    restart,
    rounding_noise,
)
from curvesmith.kernels.runtime import allocating, helper, inline
from curvesmith.kernels.simd.elementary import finite_or_zero
from curvesmith.kernels.simd.lanes import (
    Lanes,
    add_multiple,
    copy_cells,
    dot,
    fill,
    largest_magnitude,
    new_tile,
    padded,
    read,
    read_weights,
    sqrt,
    strips,
    total,
)

# The program's segments. Its parameters are the nonlinear ones and then the linear ones; its
# outputs are the derivative by each, and last the part of the curve that no linear one multiplies.
DATA_ONLY, COLUMNS, DERIVATIVES = range(3)
TARGET, ROOT_WEIGHT = -2, -1
# A column with less than this share of its squared length left is a repeat of the earlier ones.
REPEATED = 1e-21


class Workspace(NamedTuple):
    """The rows of one problem, laid out for many evaluations."""

    registers: Matrix
    work: Matrix  # a row per parameter, then the residual, the TARGET and the ROOT_WEIGHT
    overlaps: Matrix
    units: Vector
    values: Vector
    nonlinear: int
    width: int


@allocating
def new_workspace(
    program: Program, nonlinear: int, x: Columns, y: Column, weight: Column
) -> Workspace:
    size, width = len(program.outputs) - 1, padded(len(y))
    registers, work = new_tile(program.registers, width), new_tile(size + 3, width)
    values = np.zeros(size)
    load_columns(x, 0, registers, width)
    run(program, DATA_ONLY, values, registers, width)
    for at in strips(width):
        work[len(work) + TARGET, at] = read(y, 0, at)
        work[len(work) + ROOT_WEIGHT, at] = sqrt(read_weights(weight, len(y), 0, at))
    return Workspace(
        registers, work, np.zeros((size, size + 1)), np.ones(size), values, nonlinear, width
    )


@inline
def _orthogonalise(workspace: Workspace, row: int, stop: int) -> None:
    """Remove from a row its parts along the linear columns before `stop`."""
    for column in range(workspace.nonlinear, stop):
        overlap = (
            dot(workspace.work, column, row, workspace.width) * workspace.overlaps[column, column]
        )
        workspace.overlaps[column, row] = overlap
        add_multiple(workspace.work, row, -overlap, column, workspace.width)


@inline
def _load_derivative(
    workspace: Workspace, register: int, row: int, stop: int
) -> tuple[float, float]:
    """Weigh, scale and orthogonalise a derivative. Returns its squared length before and after."""
    work, width = workspace.work, workspace.width
    for at in strips(width):
        derivative = workspace.registers[register, at]
        if row < workspace.nonlinear:
            derivative = finite_or_zero(derivative)
        work[row, at] = derivative * work[len(work) + ROOT_WEIGHT, at]
    whole = dot(work, row, row, width)
    workspace.units[row] = 1.0
    if not 1e-150 < whole < 1e150:  # exp(rate * year) is finite long after its square is not
        peak = largest_magnitude(work, row, width)
        workspace.units[row] = 1 / peak if peak > 1e-305 else 0.0
        for at in strips(width):
            work[row, at] = work[row, at] * workspace.units[row]
        whole = dot(work, row, row, width)
    _orthogonalise(workspace, row, stop)
    left = dot(work, row, row, width) if stop > workspace.nonlinear else whole
    if left <= REPEATED * whole:
        fill(work, row, 0.0, width)
        left = 0.0
    return whole, left


@helper
def project(program: Program, workspace: Workspace) -> float:
    """Solve for the linear values at the nonlinear ones, and return half the sum of squares."""
    work = workspace.work
    values = workspace.values
    overlaps = workspace.overlaps
    size = len(workspace.values)
    run(program, COLUMNS, values, workspace.registers, workspace.width)
    for column in range(workspace.nonlinear, size):
        _, left = _load_derivative(workspace, program.outputs[column], column, column)
        overlaps[column, column] = 1 / left if left else 0.0
    for at in strips(workspace.width):
        miss = work[len(work) + TARGET, at] - workspace.registers[program.outputs[size], at]
        work[size, at] = miss * work[len(work) + ROOT_WEIGHT, at]
    _orthogonalise(workspace, size, size)
    for column in range(size - 1, workspace.nonlinear - 1, -1):
        for later in range(column + 1, size):
            overlaps[column, size] -= overlaps[column, later] * overlaps[later, size]
        values[column] = overlaps[column, size] * workspace.units[column]
        if not abs(values[column]) < np.inf:
            return np.inf
    cost = dot(work, size, size, workspace.width) / 2
    return cost if cost < np.inf else np.inf


@inline
def _linearise(program: Program, workspace: Workspace, walk: Marquardt, cost: float) -> None:
    work, size = workspace.work, len(workspace.values)
    run(program, DERIVATIVES, workspace.values, workspace.registers, workspace.width)
    running: Lanes = 0.0
    for at in strips(workspace.width):
        weighed = work[len(work) + TARGET, at] * work[len(work) + ROOT_WEIGHT, at]
        running = running + weighed * weighed
    magnitude = sqrt(total(running))
    for row in range(workspace.nonlinear):
        whole, _ = _load_derivative(workspace, program.outputs[row], row, size)
        walk.units[row] = workspace.units[row]
        walk.gradient[row] = -dot(work, row, size, workspace.width)
        magnitude += (
            abs(workspace.values[row]) * sqrt(whole) / workspace.units[row] if whole else 0.0
        )
    walk.state[NOISE] = rounding_noise(cost, magnitude)
    walk.r_factor.fill(0.0)
    absorb(walk.r_factor, work, workspace.width)


@helper
def descend(
    program: Program, workspace: Workspace, walk: Marquardt, steps: int, tolerance: float
) -> int:
    """Walk downhill from `walk.trial`, for at most `steps`. Returns how the walk ended."""
    restart(walk)
    for step in range(steps + 1):
        copy_cells(walk.trial, workspace.values)
        cost = project(program, workspace)
        moved = judge(walk, cost)
        if moved:
            _linearise(program, workspace, walk, cost)
        elif step == 0:
            return STUCK
        status = propose(walk, moved, tolerance)
        if status != WALKING:
            return status
    return give_up(walk)
