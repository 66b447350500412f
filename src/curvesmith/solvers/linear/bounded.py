"""Linear least squares within bounds, from the answer without them."""

from dataclasses import replace

import numpy as np

from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.linalg.double_double import matmul
from curvesmith.models.curves import LinearCurve
from curvesmith.solvers.problem import Problem, Solution


def nearest(problem: Problem, free: Solution | None) -> Solution | None:
    """A move along the whitened directions costs its squared length, so find the shortest."""
    if free is None or free.unidentified:
        return None
    curve = free.curve
    assert isinstance(curve, LinearCurve)
    if (found := _shortest_move(curve.directions, curve.params, *problem.limits())) is None:
        return None
    move, held = found
    stepped = matmul(np.append(move, 1).astype(np.complex128)[np.newaxis], curve.combination)
    combination = np.vstack([curve.combination[:-1], stepped])
    moved = LinearCurve.of(curve.model, curve.form, curve.frame, combination)
    moved.raw[-1] = np.where(np.isnan(held), moved.params, held)
    cost = free.cost + float(move @ move)
    return replace(free, curve=moved, cost=cost, squares=cost)


def _shortest_move(
    directions: Matrix, params: Vector, low: Vector, high: Vector
) -> tuple[Vector, Vector] | None:
    """By an active set: the move, and the bound at which each parameter is held, or NaN."""
    errors = np.hypot.reduce(directions)
    normals, held = directions / errors, np.full(len(params), np.nan)
    for _ in range(20 * len(params)):
        active = np.flatnonzero(held == held)
        move = np.linalg.lstsq(normals[:, active].T, ((held - params) / errors)[active])[0]
        pushes = np.linalg.lstsq(normals[:, active], move)[0] * np.where(held == low, 1, -1)[active]
        reached = np.where(held == held, held, params + move @ directions)
        excess = np.abs(reached - np.clip(reached, low, high)) / errors
        if pushes.min(initial=0) < 0:  # this bound is holding its parameter back from the inside
            held[active[pushes.argmin()]] = np.nan
        elif excess.any():
            held[excess.argmax()] = np.clip(reached, low, high)[excess.argmax()]
        else:
            return move, held
    return None
