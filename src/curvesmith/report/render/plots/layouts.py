"""Scenes arranged on a figure, with a heading above and a legend below."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from curvesmith.report.render.plots.axes import GREY, LABEL_SIZE, TICK_SIZE
from curvesmith.report.render.plots.drawing import (
    COLOURS,
    VERMILION,
    Key,
    draw,
    draw_residuals,
    limit_y,
)
from curvesmith.report.render.plots.picture import literal, new_picture, wrapped
from curvesmith.report.scenes.scene import shared_y_axis
from curvesmith.report.scenes.views import Heading, View
from curvesmith.report.spelling import columns_taken

TITLE_SIZE = 11
LINE = 0.19  # inches that a line of the heading or the legend takes
MARGIN = 1.0  # inches that an axis's ticks and label take, about
EFFECT_WIDTH, EFFECT_HEIGHT = 1.7, 2.0  # inches for a panel, with its labels


def on_axes(ax: Axes, view: View) -> Figure:
    """Everything within the user's axes and their title."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    width, height = ax.bbox.width / figure.dpi, ax.bbox.height / figure.dpi
    key, heading = draw(ax, view.scenes[0], (width, height)), view.heading
    lines = [wrapped(text, width, TICK_SIZE) for text in (heading.title, _caption(heading)) if text]
    if lines:
        ax.set_title("\n".join(lines), **literal(TICK_SIZE, *lines))
    if len(key) > 1:
        blanks = [""] * len(key)
        _label(ax.legend(list(key.values()), blanks, loc="best", fontsize=8), key, 0.6 * width, 8)
    return figure


def top_legend(ax: Axes, key: Key, width: float) -> None:
    """For curves that may run anywhere, so that no place among them is free."""
    if len(key) > 1:
        across = max(int(width / (0.6 + 0.06 * max(map(len, key)))), 1)
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        blanks = [""] * len(key)
        legend = ax.legend(
            list(key.values()),
            blanks,
            ncols=across,
            fontsize=8,
            frameon=False,
            columnspacing=1,
            **place,
        )
        _label(legend, key, width, 8)


def _caption(heading: Heading) -> str:
    return " · ".join(filter(None, (heading.warning, heading.caption)))


def stacked(view: View, width: float) -> Figure:
    """One scene, over its residuals, its solver's loss and its effects if it has them."""
    (scene,), inner = view.scenes, width - MARGIN
    has_residuals = any(len(each.residuals.x) for each in scene.series)
    tall = np.clip(width / 7, 0.62, 2)
    heights = [tall * each for each in ([3.3, 1.1] if has_residuals else [3.6])]
    heights += [1.7] * (view.loss is not None)
    down = math.ceil(len(view.effects) / max(int(width / EFFECT_WIDTH), 1))
    upper, lower = sum(heights) + 0.6 + 0.5 * (view.loss is not None), down * EFFECT_HEIGHT
    figure = new_picture(width, upper + lower)
    parts = figure.add_gridspec(2, height_ratios=[upper, lower]) if down else figure.add_gridspec()
    stack = parts[0].subgridspec(len(heights), 1, height_ratios=heights)
    axes = [figure.add_subplot(stack[place]) for place in range(len(heights))]
    if has_residuals:
        axes[1].sharex(axes[0])
    key = draw(axes[0], scene, (inner, heights[0] - 0.3))
    if has_residuals:
        draw_residuals(axes[1], scene, (inner, heights[1]))
        axes[0].set_xlabel("")
        axes[0].tick_params(which="both", labelbottom=False)
        axes[0].xaxis.get_offset_text().set_visible(False)
    if view.loss:
        top_legend(axes[-1], draw(axes[-1], view.loss, (inner, heights[-1])), inner)
    figure.align_ylabels(axes)
    if down:
        across = math.ceil(len(view.effects) / down)
        grid, size = parts[1].subgridspec(down, across), (inner / across, EFFECT_HEIGHT - 0.6)
        for place, effect in enumerate(view.effects):
            ax = figure.add_subplot(grid[place])
            key |= draw(ax, effect, size)
            limit_y(ax, view.effects)
            if place % across:
                ax.set_ylabel("")
                ax.tick_params(which="both", labelleft=False)
    return framed(figure, view.heading, key)


def in_panels(view: View, width: float) -> Figure:
    """Small plots with one y axis. With `titles` they are groups, and share x too."""
    scenes, heading, titles = view.scenes, view.heading, view.titles
    across = min(len(scenes), max(int(width / (1.7 if titles else 2.2)), 1))
    down = math.ceil(len(scenes) / across)
    size = (width - 0.6) / across - 0.25, 1.25 if titles else 1.7
    answers = min(max(len(scene.marks) for scene in scenes), 2)
    figure = new_picture(width, down * (size[1] + (0.3 + 0.15 * answers if titles else 0.7)) + 0.5)
    grid = figure.subplots(down, across, sharex=bool(titles), sharey=True, squeeze=False)
    axes = list(grid.flat)
    key: Key = {}
    # Axes that are shared have one scale, which must suit every scene.
    y_axis = shared_y_axis(scenes)
    scenes = [replace(scene, y_axis=y_axis) for scene in scenes]
    for place, (ax, scene) in enumerate(zip(axes, scenes, strict=False)):
        key |= draw(ax, scene, size)
        ax.set_ylabel("")
        if titles:
            lines = [titles[place], *(mark.label for mark in scene.marks[:2])]
            title = "\n".join(wrapped(line, size[0], 8, 1) for line in lines)
            ax.set_title(title, **literal(8, title))
            ax.set_xlabel("")
            ax.tick_params(which="both", labelbottom=place + across >= len(scenes))
    for ax in axes[len(scenes) :]:
        ax.remove()
    for ax in axes[: len(scenes)]:
        limit_y(ax, scenes)
    x_name, y_name = (axis.variable.name for axis in (scenes[0].x_axis, scenes[0].y_axis))
    figure.supylabel(wrapped(y_name, down * size[1], LABEL_SIZE), **literal(LABEL_SIZE, y_name))
    return framed(figure, heading, {} if titles else key, x_name if titles else "")


def framed(figure: Figure, heading: Heading, key: Key, x_name: str = "") -> Figure:
    """Make the figure taller by a heading and a legend, so that neither covers or squeezes it."""
    width, height = figure.get_size_inches()
    caption_colour = VERMILION if heading.warning else GREY
    texts = [
        (wrapped(heading.title, width - 0.4, TITLE_SIZE, 4), TITLE_SIZE, "black"),
        (wrapped(_caption(heading), width - 0.3, TICK_SIZE, 3), TICK_SIZE, caption_colour),
        *(
            (wrapped(line, width - 0.3, 8), 8, ink)
            for line, ink in zip(heading.lines, COLOURS, strict=False)
        ),
    ]
    texts = [each for each in texts if each[0]]
    tops = np.cumsum(
        [0.08, *(LINE * (text.count("\n") + 1) * size / 10 + 0.02 for text, size, _ in texts)]
    )
    x_label = wrapped(x_name, width - MARGIN, LABEL_SIZE, 1)
    labels = [wrapped(label, width - MARGIN, TICK_SIZE, 1) for label in key] * (len(key) > 1)
    across = max(1, int(width / (0.65 + 0.075 * max(map(columns_taken, labels), default=0))))
    across = math.ceil(len(labels) / math.ceil(len(labels) / across)) if labels else 1
    above = tops[-1] if texts else 0
    below = LINE * (math.ceil(len(labels) / across) + bool(x_label)) + 0.1
    total = height + above + below
    figure.set_size_inches(width, total)
    figure.set_layout_engine("constrained", rect=(0.005, below / total, 0.985, height / total))
    for (text, size, colour), top in zip(texts, tops, strict=False):
        figure.text(
            0.5, 1 - top / total, text, ha="center", va="top", c=colour, **literal(size, text)
        )
    if x_label:
        figure.text(0.54, 0.1 / total, x_label, ha="center", **literal(LABEL_SIZE, x_label))
    if labels:
        legend = figure.legend(
            list(key.values()),
            [""] * len(key),
            loc="lower center",
            ncols=across,
            frameon=False,
            fontsize=TICK_SIZE,
            borderaxespad=0.1,
            columnspacing=1.5,
        )
        _label(legend, key, width - MARGIN, TICK_SIZE)
    return figure


def _label(legend: Legend, key: Key, inches: float, size: float) -> None:
    """Set afterwards, since a legend would read $ as mathematics and drop a label like _a."""
    for text, label in zip(legend.get_texts(), key, strict=True):
        text.set(text=wrapped(label, inches, size, 1), **literal(size, label))
    for line in legend.findobj(Line2D):  # the dots of a crowd are too faint to stand alone
        line.set(alpha=1, markersize=np.clip(line.get_markersize(), 4.5, 8))
