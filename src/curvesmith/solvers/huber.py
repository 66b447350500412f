"""Huber's loss, with its scale estimated from the residuals' median size, as R's `rlm` does."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import Note
from curvesmith.kernels.loss import HUBER_OF_SIGMAS
from curvesmith.kernels.runtime import Vector
from curvesmith.losses import ABSOLUTE, Loss
from curvesmith.solvers import pinball
from curvesmith.solvers.framed import Framed
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.smooth import Reading, Surface

BEND_IN_SCALES = 1.345  # 95% as efficient as least squares on normal noise
MEDIAN_OF_NORMAL_SIZE = 0.6744897501960817
SAMPLE_ROWS = 20_000
MOST_ROUNDS = 60

NO_SCALE = Note(
    "no-scale",
    "At least half of the rows lie exactly on one curve, so Huber's scale is zero and this is the "
    "absolute fit. Ask for the absolute loss to see its cost.",
)


def solve(problem: Problem) -> Solution:
    absolute = pinball.solve(replace(problem, loss=ABSOLUTE))
    framed = Framed(problem, absolute)
    reading, bend, converged = minimise(framed.surface, problem.loss, framed.point())
    if not bend:
        return replace(absolute, cost=0.0, notes=absolute.notes + (NO_SCALE,) * bool(absolute.cost))
    return replace(
        absolute,
        curve=framed.curve(reading.point),
        method="reweighted least squares",
        cost=reading.cost,
        squares=reading.spreads[0],
        converged=converged,
        bend=bend,
        notes=tuple(note for note in absolute.notes if note != pinball.NOT_UNIQUE),
    )


def minimise(surface: Surface, loss: Loss, point: Vector) -> tuple[Reading, float, bool]:
    """The fit whose own residuals give its bend; that bend, or zero; and whether it converged."""
    sample = surface.rows.sample(SAMPLE_ROWS)
    rounding = 1e-14 * float(np.median(np.abs(sample.y) * _divisors(loss, sample)))

    def bend_at(point: Vector) -> float:
        size = _median_size(surface, loss, point, sample)
        return BEND_IN_SCALES * size / MEDIAN_OF_NORMAL_SIZE if size > rounding else 0.0

    bend, previous = bend_at(point), None
    for _ in range(MOST_ROUNDS):
        if not bend:
            return surface.read(loss.bent(0), point), 0.0, True
        reading, converged = surface.minimise(loss.bent(bend), point)
        point, gap = reading.point, bend_at(reading.point) - bend
        if abs(gap) <= 1e-11 * bend + rounding:
            return reading, bend, converged
        # The secant method, where it agrees with plain repetition about the direction.
        speed = (previous[0] - bend) / (gap - previous[1]) if previous and gap != previous[1] else 1
        previous, bend = (
            (bend, gap),
            max(bend + gap * (speed if 0.2 < speed < 50 else 1), (bend + gap) / 10)
            * (bend + gap > 0),
        )
    return reading, previous[0] if previous else bend, False


def _divisors(loss: Loss, block: Block) -> Vector | float:
    return np.sqrt(block.weight) if loss.rule.kind == HUBER_OF_SIGMAS else 1.0


def _median_size(surface: Surface, loss: Loss, point: Vector, sample: Block) -> float:
    """The exact weighted median of |residual|. A sample brackets it, so that few rows travel."""
    sizes, weights = _sizes(surface, loss, point, sample)
    margin = 3 / math.sqrt(len(sample)) if len(sample) < len(surface.rows) else 0.0
    while margin:
        low, high = _quantile(sizes, weights, 0.5 - margin), _quantile(sizes, weights, 0.5 + margin)
        parts = list(
            surface.rows.map(partial(_between, surface.detached(), loss, point, low, high))
        )
        below, whole = (math.fsum(part[index] for part in parts) for index in (0, 1))
        inside, shares = (np.concatenate([part[index] for part in parts]) for index in (2, 3))
        if below < whole / 2 < below + shares.sum():
            return _quantile(inside, shares, (whole / 2 - below) / shares.sum())
        margin *= 3
    return _quantile(sizes, weights, 0.5)


def _sizes(surface: Surface, loss: Loss, point: Vector, block: Block) -> tuple[Vector, Vector]:
    sizes = np.abs(surface.residuals(point, block)) * _divisors(loss, block)
    return sizes, np.ones(len(block)) if loss.rule.kind == HUBER_OF_SIGMAS else block.weights


def _between(
    surface: Surface, loss: Loss, point: Vector, low: float, high: float, block: Block
) -> tuple[float, float, Vector, Vector]:
    sizes, weights = _sizes(surface, loss, point, block)
    is_below = sizes < low
    inside = np.flatnonzero(~is_below & (sizes <= high))
    # Rounded data can put millions of rows on one value, which then travels once.
    distinct, which = np.unique(sizes[inside], return_inverse=True)
    below = float(np.einsum("i,i", weights, is_below))
    return below, float(weights.sum()), distinct, np.bincount(which, weights[inside], len(distinct))


def _quantile(values: Vector, weights: Vector, share: float) -> float:
    """Where the weights reach a share of their total; halfway on if they do so exactly."""
    if not 0 < share < 1:
        return math.copysign(math.inf, share - 0.5)
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    ends = np.searchsorted(reached, share * reached[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[np.minimum(ends, len(order) - 1)]].mean())
