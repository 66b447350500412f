"""Rows with errors in x, as the ordinary rows that have the same cost and slope at one curve.

A row's *foot* is the t that minimises (y - f(t))²/vy + (t - x)²/vx. Moved to its foot, and given
the effective variance vy + f'(t)² vx, the row has that cost as a squared residual. Since the cost
is least in t, its gradient by the parameters is the ordinary one too, and the Gauss-Newton Hessian
is that of orthogonal distance regression with the feet eliminated.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from curvesmith.data.block import SIGMA_X, Block
from curvesmith.formula.assemble import assemble
from curvesmith.formula.calculus import derivative
from curvesmith.formula.tree import data
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program, evaluate
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.function import FunctionModel
from curvesmith.models.model import Model

NEWTON_STEPS = 8
SETTLED = 1e-5  # in sigmas of x; the cost is off by the square of this
LEAST_CURVATURE = 0.1  # of Gauss-Newton's, where a row lies near the curve's centre of curvature
DIFFERENCE_STEP = 1e-3  # in sigmas of x
SECTIONS, ZOOMS = np.linspace(-1, 1, 17), 7
TILE_ROWS = 8192  # at a time, so that their dozen arrays stay in the cache


def at_feet(model: Model, point: Vector, block: Block) -> Block:
    """The block itself if its x is exact."""
    if SIGMA_X not in block.roles:
        return block
    assert isinstance(model, FormulaModel)
    rows = block.x[0], block.y, 1 / block.weights, block.roles[SIGMA_X] ** 2
    moved = np.empty((3, len(block)))
    for first in range(0, len(block), TILE_ROWS):
        part = slice(first, first + TILE_ROWS)
        moved[:, part] = _moved(model, point, *(each[part] for each in rows))
    return with_exact_x(block).having(x=moved[:1], y=moved[1], weight=moved[2])


def with_exact_x(block: Block) -> Block:
    roles = {name: values for name, values in block.roles.items() if name != SIGMA_X}
    return Block(block.x, block.y, block.weight, block.places, block.known_bounds, roles)


@np.errstate(all="ignore")
def _moved(
    model: FormulaModel, point: Vector, x: Vector, y: Vector, vy: Vector, vx: Vector
) -> tuple[Vector, Vector, Vector]:
    shape = partial(_shape, model, point, vx)
    shift, allowed = np.zeros(len(x)), SETTLED**2 * vx
    fitted, slope, bend = shape(x)
    at_x = (y - fitted) ** 2 / vy
    for _ in range(NEWTON_STEPS):
        misses, variance = y - fitted, vy + vx * slope * slope
        curvature = np.maximum(variance - vx * misses * bend, LEAST_CURVATURE * variance)
        step = (vx * slope * misses - vy * shift) / curvature
        if (is_settled := step * step <= allowed).all():
            break
        shift += step
        fitted, slope, bend = shape(x + shift)
    precision = np.where(vx > 0, 1 / vx, 0.0)
    costs = (y - fitted) ** 2 / vy + shift * shift * precision
    if len(lost := np.flatnonzero(~(is_settled & (costs <= at_x + SETTLED)))):
        rows = (each[lost] for each in (x, y, vy, precision, at_x))
        shift[lost] = _scanned(partial(model.values, point), *rows)
        fitted, slope, _ = shape(x + shift)
        costs = (y - fitted) ** 2 / vy + shift * shift * precision
    variance = vy + vx * slope * slope
    misses = np.copysign(np.sqrt(costs * variance), y - fitted + slope * shift)
    return x + shift, fitted + misses, 1 / variance


def _shape(model: FormulaModel, point: Vector, vx: Vector, x: Vector) -> Matrix:
    """The curve, and its first two derivatives by x, which are zero where they have no value."""
    if isinstance(model, FunctionModel):
        step = DIFFERENCE_STEP * np.sqrt(vx)
        around = model.values(point, np.concatenate([x - step, x, x + step])[np.newaxis])
        down, middle, up = around.reshape(3, -1)
        shape = np.array([middle, (up - down) / (2 * step), (up + down - 2 * middle) / step**2])
    else:
        shape = evaluate(_shape_program(model), point, x[np.newaxis])
    if not np.isfinite(shape[1:].sum()):
        shape[1:] = np.nan_to_num(shape[1:], posinf=0, neginf=0)
    return shape


@lru_cache(maxsize=64)
def _shape_program(model: FormulaModel) -> Program:
    slope = derivative(model.curve, data(0))
    return assemble([[model.curve, slope, derivative(slope, data(0))]], 1, model.free)


def _scanned(
    curve: Callable[[Matrix], Vector],
    x: Vector,
    y: Vector,
    vy: Vector,
    precision: Vector,
    at_x: Vector,
) -> Vector:
    """For rows that Newton's method lost. A foot is no further off than its cost at x allows."""
    reach = np.sqrt(np.nan_to_num(np.fmin(at_x, 1 / SETTLED) / precision, posinf=0))
    shift, rows = np.zeros(len(x)), np.arange(len(x))
    for _ in range(ZOOMS):
        tried = shift + np.outer(SECTIONS, reach)
        fitted = curve((x + tried).reshape(1, -1)).reshape(tried.shape)
        costs = np.nan_to_num((y - fitted) ** 2 / vy + tried**2 * precision, nan=np.inf)
        shift, reach = tried[costs.argmin(axis=0), rows], reach * (SECTIONS[1] - SECTIONS[0])
    return shift
