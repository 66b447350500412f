"""The simplex method's tableau, filled from residuals that are right to the last digit."""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, DoubleDoubleMatrix, Indices, Matrix, Vector
from curvesmith.kernels.linalg.double_double import add_row
from curvesmith.kernels.linalg.terms import combine_rows, with_residual
from curvesmith.kernels.optimise.screen import Space, scatter, slack
from curvesmith.kernels.optimise.simplex import JITTER, KEY, NORM, TARGET, TERMS, WEIGHT
from curvesmith.kernels.runtime import allocating, helper, kernel
from curvesmith.kernels.simd.lanes import new_tile, padded, sqrt, two_sum


class Position(NamedTuple):
    curve: DoubleDoubleMatrix
    moved: Vector  # from the least-squares curve, in whitened units
    jitter_curve: Vector


@helper
def _set_targets(space: Space, y: Column, residuals: Vector, tableau: Matrix) -> None:
    """The residuals, with zero for those that are only y's own rounding."""
    for row, residual in enumerate(residuals):
        target = residual if abs(residual) > slack(space, y[row]) else 0.0
        tableau[TARGET, row] = tableau[KEY, row] = target


@kernel
def lay_out(
    space: Space, start: Position, x: Columns, y: Column, weight: Column, jitters: Vector
) -> tuple[Matrix, Vector]:
    """The tableau of some rows, and their residuals. If no `jitters` are given, it makes them."""
    size, combination = len(space.whitening), with_residual(space.whitening, start.curve)
    evaluated = combine_rows(x, y, space.degrees, space.frame, combination)
    tableau = new_tile(TERMS + size, padded(max(len(y), 1)))
    for row in range(len(y)):
        jitter, square = jitters[row] if len(jitters) else scatter(float(row)), 0.0
        for term in range(size):
            value = tableau[TERMS + term, row] = evaluated[term, row]
            jitter, square = jitter - start.jitter_curve[term] * value, square + value * value
        tableau[JITTER, row], tableau[NORM, row] = jitter, sqrt(square)
        tableau[WEIGHT, row] = weight[row] if len(weight) else 1.0
    residuals = evaluated[size].copy()
    _set_targets(space, y, residuals, tableau)
    return tableau, residuals


@allocating
def _residuals(space: Space, curve: DoubleDoubleMatrix, x: Columns, y: Column) -> Vector:
    combination = with_residual(space.whitening[:0], curve)
    return combine_rows(x, y, space.degrees, space.frame, combination).reshape(len(y))


@kernel
def pass_through(
    space: Space,
    start: DoubleDoubleMatrix,
    step: Vector,
    basis: Indices,
    edges: Matrix,
    x: Columns,
    y: Column,
    tableau: Matrix,
) -> tuple[DoubleDoubleMatrix, Vector]:
    """Take a step, then meet the basis rows to all digits, so that their ties show as ties.

    Returns the curve and its residuals, which become the tableau's targets.
    """
    curve, step = start.copy(), step.copy()
    for corrections_left in range(2, -1, -1):
        for term, length in enumerate(step):
            add_row(curve, 0, complex(length), space.whitening, term, (0, curve.size))
        step.fill(0.0)
        for place, row in enumerate(basis if corrections_left else basis[:0]):
            miss = _residuals(space, curve, x[:, row : row + 1], y[row : row + 1])[0]
            for term in range(len(step)):
                step[term] += miss * edges[place, term]
    residuals = _residuals(space, curve, x, y)
    for row in basis:
        residuals[row] = 0.0
    _set_targets(space, y, residuals, tableau)
    return curve, residuals


@kernel
def pinball_sum(space: Space, tableau: Matrix, residuals: Vector) -> float:
    """The rows' loss, rounded once."""
    running, lost = 0.0, 0.0
    for row, residual in enumerate(residuals):
        loss = tableau[WEIGHT, row] * max(space.above * residual, -space.below * residual)
        running, error = two_sum(running, loss)
        lost += error
    return running + lost if running < np.inf else running
