"""The picture of a fit, of bare points, of groups and of a comparison."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from curvesmith.errors import FitError
from curvesmith.files import PathLike
from curvesmith.inference.ranking import Standing
from curvesmith.inference.summary import Summary
from curvesmith.losses import SQUARES
from curvesmith.report.equations.equation import equation
from curvesmith.report.render.plots.axes import TICK_SIZE, dress
from curvesmith.report.render.plots.drawing import COLOURS, draw
from curvesmith.report.render.plots.layouts import (
    MARGIN,
    Heading,
    framed,
    in_panels,
    on_axes,
    with_residuals,
)
from curvesmith.report.render.plots.picture import WIDTH, fitted, literal, new_picture, saved
from curvesmith.report.scenes.axis import Axis
from curvesmith.report.scenes.fit_scenes import MOST_PANELS, MOST_SERIES, fit_scenes, plain_scenes
from curvesmith.report.scenes.scene import Scene, Series, points_scenes, rows_shown, shared_y_axis
from curvesmith.report.summary.facts import columns_used, is_typed
from curvesmith.report.summary.fit_tables import share_explained
from curvesmith.report.summary.other_tables import group_label
from curvesmith.report.summary.records import GroupTable, Points

MOST_GROUP_PANELS = 24
MOST_COMPARED_CURVES = 4


def plot_fit(
    summary: Summary, path: PathLike | None = None, ax: Axes | None = None, width: float = WIDTH
) -> Figure:
    estimate, scenes = summary.estimate, fit_scenes(summary)
    model = estimate.model
    loss = estimate.loss
    converged = estimate.solution.converged
    title, _, remark = equation(estimate, "text").rpartition("  # ")
    explained = summary.measures[loss.headline_measure]
    facts = (
        "" if converged else "NOT CONVERGED",
        remark if title else "",
        "" if is_typed(model) else model.name,
        "" if loss.name == (model.traits.loss or SQUARES.name) else f"{loss.name} loss",
        rows_shown(estimate.kept, estimate.census.used),
        ""
        if explained.value is None
        else f"{explained.label} = {share_explained(explained.value)}",
    )
    heading = Heading(title or remark, " · ".join(filter(None, facts)), not converged)
    return saved(_laid_out(scenes, heading, ax, width), path)


def plot_points(points: Points, path: PathLike | None = None, ax: Axes | None = None) -> Figure:
    scenes = points_scenes(points)
    caption = rows_shown(points.kept, points.census.used)
    if (most := MOST_PANELS if ax is None else 1) < len(scenes):
        caption += f" · the first {most} of {len(scenes):,} predictors"
    heading = Heading(columns_used(points.schema), caption)
    return saved(_laid_out(scenes[:most], heading, ax, WIDTH), path)


def _laid_out(scenes: Sequence[Scene], heading: Heading, ax: Axes | None, width: float) -> Figure:
    if ax is not None:
        return on_axes(ax, scenes[0], heading)
    if len(scenes) == 1:
        return with_residuals(scenes[0], heading, width)
    return in_panels(scenes, heading, width)


def plot_groups(
    record: GroupTable, path: PathLike | None = None, ax: Axes | None = None, width: float = WIDTH
) -> Figure:
    """A few groups on the same axes, and more in a panel each."""
    estimates = record.estimates
    keys = [estimates.rows.keys[group] for group in estimates.order]
    every = ((key, estimates.in_row(row)) for row, key in enumerate(keys))
    most = MOST_GROUP_PANELS if ax is None else MOST_SERIES
    fits = list(islice(((key, each) for key, each in every if each is not None), most))
    if not fits:
        raise FitError("No group could be fitted, so there is nothing to plot. See the table.")
    labels = [f"{estimates.by} {group_label(key)}" for key, _ in fits]
    scenes = plain_scenes([estimate for _, estimate in fits])
    caption = f"{estimates.plan.model.name} for each {estimates.by}"
    if len(fits) < len(keys):
        caption += f" · showing {len(fits)} of {len(keys):,} groups"
    if not all(estimate.keeps_all_rows for _, estimate in fits):
        caption += " · a sample of the rows"
    heading = Heading(columns_used(estimates.schema), caption)
    labels = [
        label if estimate.solution.converged else f"not converged: {label}"
        for label, (_, estimate) in zip(labels, fits, strict=True)
    ]
    if len(fits) > MOST_SERIES:
        return saved(in_panels(scenes, heading, width, labels), path)
    series = [
        each.series[0]._replace(label=label) for each, label in zip(scenes, labels, strict=True)
    ]
    scene = Scene(
        scenes[0].x_axis, shared_y_axis(scenes), series, residual_label=scenes[0].residual_label
    )
    return saved(_laid_out([scene], heading, ax, width), path)


def plot_comparison(
    standings: Sequence[Standing], path: PathLike | None = None, ax: Axes | None = None
) -> Figure:
    """The best curves over the points and, below, how far behind the best each model is."""
    fits = [(each.model, each.estimate) for each in standings if each.estimate is not None]
    if not fits:
        raise FitError("No model converged, so there is nothing to plot. See the table.")
    best = fits[0][1]
    curves = fits[: MOST_COMPARED_CURVES if best.schema.has_one_axis else 1]
    scenes = plain_scenes([estimate for _, estimate in curves])
    series = [
        Series(name, curve=scene.series[0].curve)
        for (name, _), scene in zip(curves, scenes, strict=True)
    ]
    rows = scenes[0].series[0]
    scene = replace(scenes[0], series=[*series, Series(points=rows.points, excluded=rows.excluded)])
    ranked = [each for each in standings if each.difference is not None]
    order = f"best by AICc: {ranked[0].model}" if ranked else "too few rows to rank the models"
    heading = Heading(
        columns_used(best.schema), f"{order} · {rows_shown(best.kept, best.census.used)}"
    )
    if ax is not None or not ranked:
        return saved(_laid_out([scene], heading, ax, WIDTH), path)
    heights = [3.3, 0.2 * len(ranked) + 0.2]
    figure = new_picture(WIDTH, sum(heights) + 1.2)
    above, below = figure.subplots(2, height_ratios=heights)
    key = draw(above, scene, (WIDTH - 2 * MARGIN, heights[0] - 0.3))
    _draw_ranking(below, ranked, len(curves))
    return saved(framed(figure, heading, key), path)


def _draw_ranking(ax: Axes, ranked: Sequence[Standing], drawn: int) -> None:
    places, gaps = range(len(ranked)), [each.difference or 0.0 for each in ranked]
    dress(ax, Axis.named("AICc above the best"), Axis.named(""), (WIDTH - 2 * MARGIN, 1))
    bars = ax.barh(places, gaps, 0.7, color=[*COLOURS[:drawn], *["#bbbbbb"] * len(ranked)])
    ax.bar_label(bars, [f"{gap:,.1f}" for gap in gaps], padding=3, fontsize=8)
    names = [fitted(each.model, 1.5, TICK_SIZE, 1) for each in ranked]
    ax.set_yticks(places, names, **literal(TICK_SIZE))
    ax.set(xlim=(0, 1.15 * max(*gaps, 2)), ylim=(len(ranked) - 0.4, -0.6))
    ax.grid(False, axis="y")
