"""Inverse prediction: each x at which the curve reaches a measured y, and how sure that is.

The interval is Fieller's: all nearby x whose prediction band holds the measurement.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from curvesmith.errors import InputError
from curvesmith.formula.tree import has, walk
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.bands import limits
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.models.formula_model import FormulaModel

SECTIONS = 128
ZOOMS, ZOOMS_FOR_ENDS = 4, 2  # with a last straight line, a root has 15 digits and an end 10
FRACTIONS = np.linspace(0, 1, SECTIONS + 1)
OUTWARD = np.geomspace(1e-3, 1e15, 300)  # in spans of the data
INWARD = np.geomspace(1e-15, 1, 300)
# As shares of the curve's size: a miss that counts as a touch, and a jump that counts as a pole.
TOUCH, POLE = 1e-13, 1e-4
NOT_FOLLOWED = ("sin", "cos", "function")  # an integrator would never reach the far end
NEARBY = 1.0  # in spans of the data
FIRST_DATE = np.datetime64("0001-01-02", "us")
LAST_DATE = np.datetime64("9999-12-30", "us")


class Crossing(NamedTuple):
    """An x at which the curve reaches a y. An end of its interval is None if it is unbounded."""

    x: Any
    low: Any
    high: Any


def ends_of(crossing: Crossing) -> tuple[float, float]:
    _, low, high = crossing
    return -np.inf if low is None else low, np.inf if high is None else high


def invert(estimate: Estimate, y: float, level: float, replicates: float | None) -> list[Crossing]:
    """In ascending order, with x as the curve sees it: days, for dates."""
    if not estimate.schema.has_one_axis:
        raise InputError(
            "Inverse prediction needs a single numeric predictor. Fit one, or use predict over a "
            "range."
        )
    if replicates is not None and (not isinstance(replicates, Real) or replicates < 1):
        raise InputError(
            f"replicates must be 1 or more, or None for an exact y, not {replicates!r}."
        )
    estimate.model.require_values_at(np.array([[np.nan]]))  # a crossing may lie at any x
    if not np.isfinite(y):
        raise InputError(f"Cannot invert {y}. Give a finite value of the response.")
    with np.errstate(all="ignore"):
        target = estimate.model.to_fitted_scale(np.array([y], float))[0]
        replicates = replicates if estimate.loss.has_prediction_band else None
        return _crossings(estimate, target, level, replicates) if np.isfinite(target) else []


def _crossings(
    estimate: Estimate, target: float, level: float, replicates: float | None
) -> list[Crossing]:
    def miss(x: Vector) -> Vector:
        return estimate.curve.values(x[np.newaxis]) - target

    def beyond_band(x: Vector) -> Vector:
        below, above = limits(estimate, x[np.newaxis], miss(x) + target, level, replicates)
        return np.maximum(below - target, target - above)

    low, high = estimate.census.bounds[:, 0]
    size = abs(target) + np.fmax.reduce(np.abs(miss(low + (high - low) * FRACTIONS)), initial=0)
    roots, grid = _roots(miss, _grid(estimate), low, high, size)
    if not roots and not is_followed(estimate.model):
        nearby = np.linspace(
            low - NEARBY * (high - low), high + NEARBY * (high - low), len(grid) + 2
        )
        roots, grid = _roots(miss, nearby, low, high, size)
    if estimate.uncertainty.mixing is None or not roots:
        return [Crossing(root, None, None) for root in roots]
    # Beyond the data a band may need backtests, so look there only for an end that is not within.
    for stretch in (grid[(low <= grid) & (grid <= high)], grid):
        inner, outer = _brackets(beyond_band, np.array(roots), stretch)
        if not np.isnan(outer).any():
            break
    edges = _zero_between(beyond_band, inner, outer, ZOOMS_FOR_ENDS)
    ends = [None if math.isnan(edge) else edge for edge in edges.tolist()]
    return list(map(Crossing, roots, ends[::2], ends[1::2]))


def _brackets(
    beyond_band: Callable[[Vector], Vector], roots: Vector, grid: Vector
) -> tuple[Vector, Vector]:
    """Below and above each root, the last point within the band and the next, or NaN for none."""
    points = np.sort(np.concatenate([grid, roots]))
    places, beyond = np.searchsorted(points, roots).repeat(2), beyond_band(points)
    excluded, sides = np.flatnonzero(beyond > 0), np.array([-1, 1] * len(roots))
    first_out = np.concatenate([[-1], excluded, [-1]])[
        np.searchsorted(excluded, places) + (sides > 0)
    ]
    # A quantile's band need not hold its curve, and an exact fit's has no width.
    is_held = beyond[places] < 0
    inner = points[np.where(is_held & (first_out >= 0), first_out - sides, places)]
    return inner, np.where(first_out < 0, np.nan, np.where(is_held, points[first_out], inner))


def is_followed(model: FormulaModel) -> bool:
    """Whether crossings are sought at any distance, and not only in or near the data."""
    return not any(node.op in NOT_FOLLOWED and has(node, "data") for node in walk(model.curve))


def _grid(estimate: Estimate) -> Vector:
    """Fine across the data and ever coarser away from it, except that some are not followed."""
    low, high = estimate.census.bounds[:, 0]
    if not is_followed(estimate.model):
        return np.linspace(low, high, int(np.clip(10 * estimate.census.used, 2001, 10**6)))
    grid = _far_and_near(float(low), float(high))
    if (origin := estimate.schema.predictors[0].origin) is not None:
        first, last = ((date - origin) / np.timedelta64(1, "D") for date in (FIRST_DATE, LAST_DATE))
        grid = grid[(first < grid) & (grid < last)]
    return grid


@lru_cache(maxsize=8)
def _far_and_near(low: float, high: float) -> Vector:
    span = high - low or abs(low) or 1.0
    parts = [np.linspace(low, high, 801), low - span * OUTWARD, high + span * OUTWARD]
    if low >= 0:
        parts += [INWARD * high, INWARD[::10] * low]
    return np.unique(np.concatenate(parts))


def _roots(
    miss: Callable[[Vector], Vector], grid: Vector, low: float, high: float, size: float
) -> tuple[list[float], Vector]:
    """The zeros, and the grid, on the unbroken stretch of the curve that the data lie on.

    `size` is that of the curve's values, against which a miss counts as none.
    """
    values = miss(grid)
    slopes = np.diff(values)
    turns = np.flatnonzero(
        (slopes[:-1] * slopes[1:] < 0)
        & (np.abs(values[1:-1]) < 10 * (np.abs(slopes[:-1]) + np.abs(slopes[1:])))
    )
    if len(turns):  # two crossings, or a touch, can hide between the points around a turn
        signs = -np.sign(slopes[turns])[:, np.newaxis]
        extremes = _zoom(
            miss, grid[turns], grid[turns + 2], lambda tried: _around_least(signs * tried)
        )[0]
        grid = np.union1d(grid, extremes)
        values = miss(grid)
        values[np.isin(grid, extremes) & (np.abs(values) <= TOUCH * size)] = 0

    changes = np.flatnonzero(np.sign(values[:-1]) * np.sign(values[1:]) < 0)
    found = _zero_between(miss, grid[changes], grid[changes + 1])
    is_pole = ~(np.abs(miss(found)) <= POLE * size)
    breaks = np.concatenate([found[is_pole], grid[np.isnan(values)]])
    first = breaks[breaks < low].max(initial=-np.inf)
    last = breaks[breaks > high].min(initial=np.inf)
    # A run of zeros is a plateau that rounding has reached, not the curve.
    is_zero = np.concatenate([[False], values == 0, [False]])
    roots = np.sort(
        np.concatenate([found[~is_pole], grid[is_zero[1:-1] & ~is_zero[:-2] & ~is_zero[2:]]])
    )
    return roots[(first < roots) & (roots < last)].tolist(), grid[(first < grid) & (grid < last)]


def _zero_between(
    function: Callable[[Vector], Vector], start: Vector, end: Vector, zooms: int = ZOOMS
) -> Vector:
    start, end, at_start, at_end = _zoom(function, start, end, _around_change, zooms)
    share = at_start / (at_start - at_end)
    return start + (end - start) * np.where((share >= 0) & (share <= 1), share, 0.5)


def _zoom(
    function: Callable[[Vector], Vector],
    start: Vector,
    end: Vector,
    choose: Callable[[Matrix], tuple[Any, Any]],
    zooms: int = ZOOMS,
) -> tuple[Vector, Vector, Vector, Vector]:
    """Narrow many brackets at once to the sections that `choose` picks: their ends and values."""
    rows = np.arange(len(start))
    for _ in range(zooms):
        points = start[:, np.newaxis] + (end - start)[:, np.newaxis] * FRACTIONS
        points[:, -1] = end
        values = function(points.ravel()).reshape(points.shape)
        first, last = choose(values)
        start, end = points[rows, first], points[rows, last]
    return start, end, values[rows, first], values[rows, last]


def _around_change(values: Matrix) -> tuple[Any, Any]:
    changed = np.maximum((np.sign(values) != np.sign(values[:, :1])).argmax(axis=1), 1)
    return changed - 1, changed


def _around_least(values: Matrix) -> tuple[Any, Any]:
    least = np.clip(np.nan_to_num(values, nan=np.inf).argmin(axis=1), 1, SECTIONS - 1)
    return least - 1, least + 1
