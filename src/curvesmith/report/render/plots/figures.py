"""The picture of a fit, of bare points, of groups and of a comparison."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from curvesmith.errors import FitError, InputError
from curvesmith.files import PathLike
from curvesmith.inference.ranking import Standing
from curvesmith.inference.summary import Summary
from curvesmith.report.render.plots.axes import TICK_SIZE, set_up_axes
from curvesmith.report.render.plots.drawing import COLOURS, draw
from curvesmith.report.render.plots.layouts import MARGIN, framed, in_panels, on_axes, stacked
from curvesmith.report.render.plots.picture import house_style, literal, new_picture, saved, wrapped
from curvesmith.report.scenes.axis import Axis
from curvesmith.report.scenes.fit_scenes import plain_scenes
from curvesmith.report.scenes.options import USUAL, PlotOptions
from curvesmith.report.scenes.scene import MOST_PANELS, MOST_SERIES, Series, rows_shown
from curvesmith.report.scenes.views import (
    MOST_GROUP_PANELS,
    Heading,
    View,
    fit_view,
    groups_view,
    points_view,
    styled_view,
    with_effects,
)
from curvesmith.report.summary.facts import columns_used
from curvesmith.report.summary.records import GroupTable, Points

MOST_COMPARED_CURVES = 4


def plot_fit(
    summary: Summary,
    path: PathLike | None = None,
    ax: Axes | None = None,
    options: PlotOptions = USUAL,
) -> Figure:
    view = fit_view(summary, _suiting(ax, options))
    if ax is None:
        view = with_effects(view, summary, options)
    return saved(_laid_out(view, ax, options), path)


def plot_points(
    points: Points,
    path: PathLike | None = None,
    ax: Axes | None = None,
    options: PlotOptions = USUAL,
) -> Figure:
    view = points_view(points, _suiting(ax, options), MOST_PANELS if ax is None else 1)
    return saved(_laid_out(view, ax, options), path)


def plot_groups(
    record: GroupTable,
    path: PathLike | None = None,
    ax: Axes | None = None,
    options: PlotOptions = USUAL,
) -> Figure:
    most = MOST_GROUP_PANELS if ax is None else MOST_SERIES
    return saved(_laid_out(groups_view(record, _suiting(ax, options), most), ax, options), path)


def _suiting(ax: Axes | None, options: PlotOptions) -> PlotOptions:
    """The user's own axes keep a log scale that they already have."""
    if ax is None:
        return options
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    if options.xscale == "auto" and ax.get_xscale() == "log":
        options = replace(options, xscale="log")
    if options.yscale == "auto" and ax.get_yscale() == "log":
        options = replace(options, yscale="log")
    return options


def _laid_out(view: View, ax: Axes | None, options: PlotOptions) -> Figure:
    if ax is not None:
        return on_axes(ax, view)
    with house_style():
        return (stacked if len(view.scenes) == 1 else in_panels)(view, options.width)


def plot_comparison(
    standings: Sequence[Standing],
    path: PathLike | None = None,
    ax: Axes | None = None,
    options: PlotOptions = USUAL,
) -> Figure:
    """The best curves over the points and, below, how far behind the best each model is."""
    fits = [(each.model, each.estimate) for each in standings if each.estimate is not None]
    if not fits:
        raise FitError("No model converged, so there is nothing to plot. See the table.")
    best, options = fits[0][1], _suiting(ax, options)
    curves = fits[: MOST_COMPARED_CURVES if best.schema.has_one_axis else 1]
    scenes = plain_scenes([estimate for _, estimate in curves], options.xscale)
    series = [
        Series(name, curve=scene.series[0].curve)
        for (name, _), scene in zip(curves, scenes, strict=True)
    ]
    rows = scenes[0].series[0]
    scene = replace(scenes[0], series=[*series, Series(points=rows.points, excluded=rows.excluded)])
    ranked = [each for each in standings if each.difference is not None]
    by = "forecast" if ranked and ranked[0].forecast_error is not None else "AICc"
    order = f"best by {by}: {ranked[0].model}" if ranked else "too few rows to rank the models"
    heading = Heading(
        columns_used(best.schema), f"{order} · {rows_shown(best.kept, best.census.used)}"
    )
    view = styled_view(View([scene], heading), options)
    if ax is not None or not ranked:
        return saved(_laid_out(view, ax, options), path)
    heights, inner = [3.3, 0.2 * len(ranked) + 0.2], max(options.width - 2 * MARGIN, 1)
    with house_style():
        figure = new_picture(options.width, sum(heights) + 1.2)
        above, below = figure.subplots(2, height_ratios=heights)
        key = draw(above, view.scenes[0], (inner, heights[0] - 0.3))
        _draw_ranking(below, ranked, len(curves), inner)
        framed(figure, view.heading, key)
    return saved(figure, path)


def _draw_ranking(ax: Axes, ranked: Sequence[Standing], drawn: int, width: float) -> None:
    places, gaps = range(len(ranked)), [each.difference or 0.0 for each in ranked]
    measure, labels, least = "AICc above the best", [f"{gap:,.1f}" for gap in gaps], 2.0
    if ranked[0].forecast_error is not None:
        gaps = [each.forecast_error or 0.0 for each in ranked]
        measure, labels, least = "mean miss in backtests", [f"{gap:.3g}" for gap in gaps], 0.0
    set_up_axes(ax, Axis.named(measure), Axis.named(""), (width, 1))
    bars = ax.barh(places, gaps, 0.7, color=[*COLOURS[:drawn], *["#bbbbbb"] * len(ranked)])
    ax.bar_label(bars, labels, padding=3, fontsize=8)
    names = [wrapped(each.model, 1.5, TICK_SIZE, 1) for each in ranked]
    ax.set_yticks(places, names, **literal(TICK_SIZE, *names))
    ax.set(xlim=(0, 1.15 * max(*gaps, least) or 1), ylim=(len(ranked) - 0.4, -0.6))
    ax.grid(False, axis="y")
