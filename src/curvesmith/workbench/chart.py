"""Scenes as plain data, for the page to draw."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from curvesmith.kernels.arrays import Indices, Vector
from curvesmith.report.scenes.axis import Axis
from curvesmith.report.scenes.progress import Landscape
from curvesmith.report.scenes.scene import Dots, Mark, Scene, Series
from curvesmith.report.spelling import printable

MILLISECONDS_PER_DAY = 86_400_000
MOST_POINTS = 2000  # in a picture: a browser takes too long to draw more at every keystroke
CELLS_ACROSS = 28  # of the grid in which every stray point is sure of a place
MARGIN = 0.05
FEWEST_CURVE_POINTS = 150  # a band, which is not checked, bends about as its curve does
FINEST_DETAIL = 1 / 2000  # of the picture's height: a fraction of a pixel


def positions(axis: Axis, given: Any) -> Vector:
    """As Plotly takes them. It has no log axis that shows zero, so such a one is scaled here."""
    values: Vector = np.where(axis.shows(np.asarray(given, np.float64)), given, np.nan)
    if (origin := axis.variable.origin) is None:
        return axis.scaled(values) if _is_scaled(axis) else values
    offset = axis.variable.decode(0).utcoffset() or timedelta()  # Plotly knows no zones
    first = float(origin.astype("datetime64[ms]").astype(np.int64))
    return values * MILLISECONDS_PER_DAY + (first + 1000 * offset.total_seconds())


def _is_scaled(axis: Axis) -> bool:
    return axis.is_log and bool(axis.linear_below)


def numbers(values: Any) -> Any:
    """For JSON, which has no NaN."""
    values = np.asarray(values, np.float64)
    is_finite = np.isfinite(values)
    return (values if is_finite.all() else np.where(is_finite, values, np.array(None))).tolist()


def placed(axis: Axis, values: Any) -> Any:
    """Dates go as text, since Plotly would read numbers on the browser's own clock."""
    along = positions(axis, values)
    return numbers(along) if axis.variable.origin is None else _dates(along)


def _dates(milliseconds: Vector) -> list[str]:
    moments = np.round(milliseconds).astype(np.int64).astype("datetime64[ms]")
    return [str(each).replace("T", " ") for each in moments]


def dots_data(x_axis: Axis, y_axis: Axis, dots: Dots) -> dict[str, Any]:
    return {"x": placed(x_axis, dots.x), "y": placed(y_axis, dots.y)}


def axis_data(axis: Axis, ends: Sequence[float], margin: float = MARGIN) -> dict[str, Any]:
    variable, ticks = axis.variable, []
    kind = "date" if variable.origin is not None else "log" if axis.is_log else "linear"
    low, high = positions(axis, ends).tolist()
    if variable.levels:
        ticks, low, high = list(enumerate(variable.levels)), low - 0.4, high + 0.4
    elif _is_scaled(axis):
        decades = range(0, math.floor(high) + 2, 1 + int(high // 7))
        ticks = [(-1, "0"), *((each, f"{axis.linear_below * 10.0**each:g}") for each in decades)]
        kind = "linear"
    elif axis.is_log:
        low, high = math.log10(low), math.log10(high)
    room = margin * ((high - low) or abs(high) or 1)
    label = printable(variable.name)
    return {
        "label": label,
        "type": kind,
        "ticks": ticks,
        "range": (_dates if kind == "date" else numbers)(np.array([low - room, high + room])),
    }


def scene_data(scene: Scene, most_points: int = MOST_POINTS) -> dict[str, Any]:
    scene = _coarser(scene)
    x_axis, (low, high) = scene.x_axis, scene.y_range()
    along = np.concatenate([d.x for s in scene.series for d in (s.points, s.curve, s.excluded)])
    along = along[x_axis.shows(along)]
    share = most_points / max(sum(len(each.points.x) for each in scene.series), 1)
    return {
        "x": axis_data(x_axis, (along.min(), along.max()) if len(along) else (1, 2), MARGIN / 2),
        "y": axis_data(scene.y_axis, (low, high)),
        "series": [_series_data(scene, each, share) for each in scene.series],
        "bands": [
            {
                "label": label,
                "ends": numbers(positions(scene.y_axis, scene.band_within_reach(ends))),
            }
            for label, ends in scene.bands.items()
        ],
        "marks": [_mark_data(scene, mark, scene.series[0]) for mark in scene.marks],
        "components": [dots_data(x_axis, scene.y_axis, each) for each in scene.components],
        "shares": dots_data(x_axis, scene.y_axis, scene.shares),
        "reference": scene.reference
        and [scene.reference[0], numbers(positions(scene.y_axis, scene.reference[1]))],
        "labels": {
            "points": scene.point_label,
            "curve": scene.curve_label,
            "residuals": scene.residual_label,
        },
        "isThinned": share < 1,
    }


def _coarser(scene: Scene) -> Scene:
    """With no more of each curve's points than it takes to draw the same line."""
    heights = scene.y_axis.scaled(np.array(scene.y_range()))
    picks = [_needed(scene, each.curve.y, FINEST_DETAIL * np.ptp(heights)) for each in scene.series]
    series = [
        each._replace(curve=Dots(each.curve.x[picked], each.curve.y[picked]))
        for each, picked in zip(scene.series, picks, strict=True)
    ]
    bands = {label: (low[picks[0]], high[picks[0]]) for label, (low, high) in scene.bands.items()}
    components = [Dots(x[picks[0]], y[picks[0]]) for x, y in scene.components]
    return replace(scene, series=series, bands=bands, components=components)


def _needed(scene: Scene, y: Vector, tolerance: float) -> Indices:
    every, heights = np.arange(len(y)), scene.y_axis.scaled(y)
    stride = 1 if scene.x_axis.is_count else len(y) // FEWEST_CURVE_POINTS
    while stride > 1:
        picked = np.append(every[:-1:stride], every[-1])
        if (np.abs(np.interp(every, picked, heights[picked]) - heights) <= tolerance).all():
            return picked
        stride //= 2
    return every


def _series_data(scene: Scene, series: Series, share: float) -> dict[str, Any]:
    def data(dots: Dots, y_axis: Axis = scene.y_axis) -> dict[str, Any]:
        return dots_data(scene.x_axis, y_axis, dots)

    def some(values: Any) -> Any:
        return values[kept] if len(values) == len(series.points.x) else values

    kept = _thinned(scene, series.points, share)
    points, (x, y) = Dots(*map(some, series.points)), series.curve
    first, last = series.measured or scene.measured
    y, is_inside = scene.unbroken(y), (first <= x) & (x <= last)
    return {
        "label": printable(series.label),
        "points": data(points) | _rows(scene, points, some(series.places)),
        "sigma": None if series.sigma is None else numbers(some(series.sigma)),
        "excluded": data(series.excluded) | _rows(scene, series.excluded, series.excluded_places),
        "residuals": data(Dots(*map(some, series.residuals)), Axis.named("")),
        "curve": data(Dots(x, y)),
        "measured": [int(is_inside.argmax()), len(x) - int(is_inside[::-1].argmax())]
        if len(x)
        else [0, 0],
        "marks": [_mark_data(scene, mark, series) for mark in series.marks],
    }


def _rows(scene: Scene, dots: Dots, places: Indices) -> dict[str, Any]:
    """Each point's row and, where its position is not its x, that x."""
    return {
        "places": places.tolist(),
        "values": numbers(dots.x) if _is_scaled(scene.x_axis) else None,
    }


def _thinned(scene: Scene, points: Dots, share: float) -> Indices | slice:
    """An even sample, and a point from each cell of a grid, so that no outlier goes missing."""
    if share >= 1 or not len(points.x):
        return slice(None)
    cells = np.zeros(len(points.x), np.int64)
    for axis, values in zip((scene.x_axis, scene.y_axis), points, strict=True):
        along = np.nan_to_num(axis.scaled(np.where(axis.shows(values), values, np.nan)))
        fractions = (along - along.min()) / (np.ptp(along) or 1)
        cells = cells * (CELLS_ACROSS + 1) + (CELLS_ACROSS * fractions).astype(np.int64)
    count = math.ceil(0.8 * share * len(cells))
    even = np.random.default_rng(0).choice(len(cells), count, replace=False)
    return np.union1d(even, np.unique(cells, return_index=True)[1])


def _mark_data(scene: Scene, mark: Mark, series: Series) -> dict[str, Any]:
    x_axis, y_axis = scene.x_axis, scene.y_axis
    return {
        "label": printable(mark.label),
        "isInversion": mark.is_inversion,
        "at": dots_data(x_axis, y_axis, Dots(np.array([mark.x]), np.array([mark.y]))),
        "span": dots_data(x_axis, y_axis, scene.span(mark, series)),
    }


def landscape_data(land: Landscape) -> dict[str, Any]:
    def data(dots: Dots) -> dict[str, Any]:
        return dots_data(land.x_axis, land.y_axis, dots)

    return {
        "x": axis_data(land.x_axis, land.x_limits, 0),
        "y": axis_data(land.y_axis, land.y_limits, 0),
        "rings": [data(each) for each in land.rings],
        "paths": [data(each) for each in land.paths],
        "optimum": data(land.optimum),
        "searched": data(land.searched),
        "caption": printable(land.caption),
    }
