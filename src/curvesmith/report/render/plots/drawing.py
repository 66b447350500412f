"""A scene on a pair of axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from curvesmith.report.render.plots.axes import GREY, set_up_axes, shown
from curvesmith.report.scenes.axis import Axis
from curvesmith.report.scenes.scene import Dots, Mark, Scene, Series

# Okabe and Ito's colours, without the yellow. Markers and dashes repeat what they say.
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, "#e69f00", "#56b4e9", "#000000")
MARKERS = "os^Dv<P"
DASHES = ("-", "--", "-.", ":")

MOST_VECTOR_POINTS = 2000  # more are drawn as an image, to keep SVG and PDF files small
MOST_ERROR_BARS = 500
MOST_LISTED_MARKS = 4
MARGIN = 0.05

# What a legend lists: each label's artist, or several drawn over one another.
Key = dict[str, Any]


def draw(ax: Axes, scene: Scene, size: tuple[float, float]) -> Key:
    earlier = tuple(ax.dataLim.intervaly) if ax.has_data() else ()
    set_up_axes(ax, scene.x_axis, scene.y_axis, size)
    key: Key = {}
    for place, series in enumerate(scene.series):
        points = _points(ax, scene, series, place)
        curve = _curve(ax, scene, series, place)
        entries = (
            {series.label: points + curve}
            if series.label
            else {scene.point_label: points, scene.curve_label: curve}
        )
        key |= {label: tuple(artists) for label, artists in entries.items() if artists}
        if len(series.excluded.x):
            key["excluded"] = _hollow(ax, scene, series, place)
    for x, y in scene.components:
        (key["peaks"],) = ax.plot(shown(scene.x_axis, x), y, "--", color=PURPLE, linewidth=1)
    key |= _bands(ax, scene)
    if len(scene.shares.x):
        x, y = shown(scene.x_axis, scene.shares.x), scene.shares.y
        (key["observed share"],) = ax.plot(x, y, "s", color=PURPLE, markersize=5, zorder=4)
    if scene.reference:
        label, height = scene.reference
        key[label] = ax.axhline(height, color=GREY, linewidth=0.9, linestyle=(0, (4, 3)))
    key |= _marks(ax, scene)
    limit_y(ax, [scene], earlier)
    return key


def draw_residuals(ax: Axes, scene: Scene, size: tuple[float, float]) -> None:
    set_up_axes(ax, scene.x_axis, Axis.named(scene.residual_label), size)
    ax.axhline(0, color=GREY, linewidth=0.8)
    for place, series in enumerate(scene.series):
        _dots(ax, scene, series.residuals, place)
    reach = max(np.abs(series.residuals.y).max(initial=0) for series in scene.series)
    ax.set_ylim(-1.2 * (reach or 1), 1.2 * (reach or 1))


def _dots(ax: Axes, scene: Scene, dots: Dots, place: int) -> list[Any]:
    """The more there are, the smaller and fainter."""
    if not (count := len(dots.x)):
        return []
    crowding = np.log10(max(count / 30, 1))
    is_labelled = bool(scene.series[place].label)
    return ax.plot(
        shown(scene.x_axis, dots.x),
        dots.y,
        linestyle="none",
        marker=MARKERS[place if is_labelled else 0],
        color=COLOURS[place] if is_labelled else _ink(ax),
        markersize=max(5 - 1.3 * crowding, 2),
        markeredgewidth=0,
        alpha=max(0.9 - 0.25 * crowding, 0.3),
        rasterized=count > MOST_VECTOR_POINTS,
        zorder=2.5 if count < MOST_ERROR_BARS else 1.5,
    )


def _ink(ax: Axes) -> str:
    """The user's own axes may be dark."""
    return "#222222" if np.mean(to_rgb(ax.get_facecolor())) > 0.5 else "#eeeeee"


def _points(ax: Axes, scene: Scene, series: Series, place: int) -> list[Any]:
    if series.sigma is not None:
        some = slice(None, None, -(-len(series.sigma) // MOST_ERROR_BARS))
        x, y = shown(scene.x_axis, series.points.x[some]), series.points.y[some]
        colour = COLOURS[place] if series.label else GREY
        cap = 2.5 if scene.point_label.startswith("mean") else 0
        ax.errorbar(
            x,
            y,
            series.sigma[some],
            fmt="none",
            ecolor=colour,
            elinewidth=0.9,
            capsize=cap,
            zorder=2.4 if cap else 1.4,
        )
    return _dots(ax, scene, series.points, place)


def _hollow(ax: Axes, scene: Scene, series: Series, place: int) -> Any:
    (line,) = _dots(ax, scene, series.excluded, place)
    line.set(markerfacecolor="none", markeredgewidth=0.9, markersize=line.get_markersize() + 1)
    return line


def _curve(ax: Axes, scene: Scene, series: Series, place: int) -> list[Any]:
    if not len(series.curve.x):
        return []
    x, y, colour = series.curve.x, scene.unbroken(series.curve.y), COLOURS[place]
    if scene.x_axis.variable.levels:
        return ax.plot(x, y, "_", color=colour, markersize=22, markeredgewidth=2, zorder=3)
    first, last = series.measured or scene.measured
    is_inside = (first <= x) & (x <= last)
    if not is_inside.all():
        ax.plot(shown(scene.x_axis, x), y, ":", color=colour, linewidth=1.8)
    # Curves without points of their own can be told apart only by their lines.
    dashes = "-" if len(series.points.x) else DASHES[place % len(DASHES)]
    inside = shown(scene.x_axis, x[is_inside]), y[is_inside]
    return ax.plot(*inside, linestyle=dashes, color=colour, linewidth=1.8)


def _bands(ax: Axes, scene: Scene) -> Key:
    key: Key = {}
    for (label, ends), alpha in zip(scene.bands.items(), (0.25, 0.1), strict=False):
        x = shown(scene.x_axis, scene.series[0].curve.x)
        below, above = scene.band_within_reach(ends)
        style: dict[str, Any] = {"color": BLUE, "alpha": alpha, "linewidth": 0, "zorder": 1}
        if scene.x_axis.variable.levels:
            key[label] = ax.bar(x, above - below, 0.3, below, **style)[0]
        else:
            key[label] = ax.fill_between(x, below, above, **style)
    return key


def limit_y(ax: Axes, scenes: Sequence[Scene], earlier: tuple[float, ...] = ()) -> None:
    """To show all of the scenes, and whatever the axes showed earlier.

    These become the extent of the data, not fixed limits, so that a later `set_yscale` still works.
    """
    ends = [*earlier, *(end for scene in scenes for end in scene.y_range())]
    heights = np.concatenate([ends, *(each.points.y for s in scenes for each in s.series)])
    ax.dataLim.update_from_data_y(heights[(min(ends) <= heights) & (heights <= max(ends))], True)
    ax.use_sticky_edges = False
    ax.set_ymargin(MARGIN)
    ax.autoscale(axis="y")


def _marks(ax: Axes, scene: Scene) -> Key:
    """Their values go in the legend, where they cannot cover the data or each other."""
    key: Key = {}
    is_listed = len(scene.marks) <= MOST_LISTED_MARKS
    for mark in scene.marks:
        label = mark.label if is_listed else "inversions" if mark.is_inversion else "predictions"
        colour = GREEN if mark.is_inversion else VERMILION
        key[label] = _mark(ax, scene, mark, colour, scene.series[0])
    for colour, series in zip(COLOURS, scene.series, strict=False):
        for mark in series.marks:
            artist = _mark(ax, scene, mark, colour, series)
            if len(scene.all_marks) <= 2 * len(COLOURS):
                key[f"{series.label}: {mark.label}"] = artist
    return key


def _mark(ax: Axes, scene: Scene, mark: Mark, colour: str, series: Series) -> Any:
    x, y = scene.span(mark, series)
    ax.plot(shown(scene.x_axis, x), y, color=colour, linewidth=1.6, zorder=5)
    marker = "s" if mark.is_inversion and not series.label else "D"
    style: dict[str, Any] = {"color": colour, "mec": "white", "ms": 7, "zorder": 6}
    return ax.plot(shown(scene.x_axis, [mark.x]), [mark.y], marker, **style)[0]
