"""Huber's loss, with its scale estimated from the residuals' median size, as R's `rlm` does."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import FitError, Note
from curvesmith.kernels.arrays import Vector
from curvesmith.losses import ABSOLUTE, Huber
from curvesmith.models.model import Model
from curvesmith.solvers.iterate import Optimum, minimise
from curvesmith.solvers.linear.framed import FramedModel
from curvesmith.solvers.measure import UNDEFINED
from curvesmith.solvers.medians import median
from curvesmith.solvers.objective import Objective, residuals
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.quantile import screening
from curvesmith.tolerances import ROUNDING

SAMPLE_ROWS = 20_000
MOST_ROUNDS = 60
MOST_UNSETTLED = 3  # walks that do not end, after which the optimum is taken to be at infinity
SETTLED = 1e-11  # the relative change in delta at which it stays
EXACT_HALF = 1e-12  # how near a sum of weights must be to half of them to count as equal

NO_SCALE = Note(
    "no-scale",
    "At least half of the rows lie exactly on one curve, so Huber's scale is zero and this is the "
    "absolute fit. Ask for the absolute loss to see its cost.",
)


def solve(problem: Problem) -> Solution:
    absolute = screening.solve(replace(problem, loss=ABSOLUTE))
    framed = FramedModel(absolute)
    evaluation, converged, delta, _ = polish(framed.objective(problem), framed.point())
    if not delta:
        notes = (*absolute.notes, NO_SCALE) if absolute.cost else absolute.notes
        return replace(absolute, loss=evaluation.loss, cost=0.0, notes=notes)
    return replace(
        absolute,
        curve=framed.curve(evaluation.point),
        loss=evaluation.loss,
        method="reweighted least squares",
        cost=evaluation.cost,
        squares=evaluation.spreads[0],
        converged=converged,
        notes=tuple(note for note in absolute.notes if note != screening.NOT_UNIQUE),
    )


def polish(objective: Objective, point: Vector, sample: Block | None = None) -> Optimum:
    """The fit whose own residuals give its delta. Costs depend on it, so it is the misfit."""
    loss = objective.loss
    assert isinstance(loss, Huber)
    scale = _Scale(objective, loss, len(point))
    delta, previous, unsettled = scale.delta(point), None, 0
    for _ in range(MOST_ROUNDS):
        if not delta:
            return Optimum(
                objective.under(loss.with_delta(0)).evaluate(point), True, 0, (NO_SCALE,)
            )
        optimum = minimise(objective.under(loss.with_delta(delta)), point)._replace(scale=delta)
        point = optimum.point
        gap = scale.delta(point) - delta
        unsettled += not optimum.converged
        if unsettled >= MOST_UNSETTLED:
            break
        if abs(gap) <= SETTLED * delta + scale.rounding:
            return optimum
        delta, previous = _next_delta(delta, gap, previous), (delta, gap)
    return optimum._replace(converged=False)


def _next_delta(delta: float, gap: float, previous: tuple[float, float] | None) -> float:
    """The delta that the residuals ask for, or a secant step if that goes the same way."""
    asked = delta + gap
    if previous is None or gap == previous[1] or not asked:
        return asked
    speed = (previous[0] - delta) / (gap - previous[1])
    return max(delta + speed * gap, asked / 10) if 0.2 < speed < 50 else asked


class _Scale:
    """The exact median size of the residuals. A sample brackets it, so that few rows travel."""

    def __init__(self, objective: Objective, loss: Huber, parameters: int) -> None:
        self.rows, self.sample = objective.rows, objective.rows.sample(SAMPLE_ROWS)
        weights = self.sample.weights
        # If a few rows hold most of the weight, the curve runs through them and they say nothing.
        is_spread = 1 / ((weights / weights.sum()) ** 2).sum() >= 2.5 * parameters
        self.sizes = partial(_sizes, objective.model, loss, is_spread and not loss.has_sigma)
        self.rounding = ROUNDING * median(loss.sizes(self.sample.y, weights))

    def delta(self, point: Vector) -> float:
        size = self._median(point)
        return Huber.delta_for(size) if size > self.rounding else 0.0

    def _median(self, point: Vector) -> float:
        sizes, weights = self.sizes(point, self.sample)
        if len(self.sample) >= len(self.rows):
            return _quantile(sizes, weights, 0.5)
        margin = 3 / math.sqrt(len(self.sample))
        while True:  # at the widest, the bracket holds every row
            low, high = (_quantile(sizes, weights, 0.5 + side * margin) for side in (-1, 1))
            parts = self.rows.map(partial(_between, partial(self.sizes, point), low, high))
            belows, wholes, values, shares = zip(*parts, strict=True)
            wanted = math.fsum(wholes) / 2 - math.fsum(belows)
            inside = np.concatenate(shares)
            if 0 < wanted < inside.sum():
                return _quantile(np.concatenate(values), inside, wanted / inside.sum())
            margin *= 3


def _sizes(
    model: Model, loss: Huber, is_weighted: bool, point: Vector, block: Block
) -> tuple[Vector, Vector]:
    """Each residual's size, and how much it counts towards the median."""
    sizes = loss.sizes(residuals(model, point, block), block.weight)
    if not sizes.max() < np.inf:
        raise FitError(UNDEFINED)
    counts = block.weights if is_weighted else np.ones(len(block))
    return sizes, counts


def _between(
    measure: Callable[[Block], tuple[Vector, Vector]], low: float, high: float, block: Block
) -> tuple[float, float, Vector, Vector]:
    """The weight below the bracket and in all, and the values within it and their weights."""
    sizes, weights = measure(block)
    is_below = sizes < low
    inside = np.flatnonzero(~is_below & (sizes <= high))
    # Rounded data can put millions of rows on one value, which then travels once.
    distinct, which = np.unique(sizes[inside], return_inverse=True)
    below = float(np.einsum("i,i", weights, is_below))
    shares = np.asarray(np.bincount(which, weights[inside], len(distinct)), np.float64)
    return below, float(weights.sum()), distinct, shares


def _quantile(values: Vector, weights: Vector, share: float) -> float:
    """Where the weights reach a share of their total; halfway on if they do so exactly."""
    if not 0 < share < 1:
        return math.copysign(math.inf, share - 0.5)
    if share == 0.5 and weights.min() == weights.max():
        return median(values)
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    ends = np.searchsorted(
        reached, share * reached[-1] * np.array([1 - EXACT_HALF, 1 + EXACT_HALF])
    )
    return float(values[order[np.minimum(ends, len(order) - 1)]].mean())
