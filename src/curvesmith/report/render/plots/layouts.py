"""Scenes arranged on a figure, with a heading above and a legend below."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from curvesmith.errors import InputError
from curvesmith.report.render.plots.axes import GREY, LABEL_SIZE, TICK_SIZE
from curvesmith.report.render.plots.drawing import VERMILION, Key, draw, draw_residuals, limit_y
from curvesmith.report.render.plots.picture import fitted, literal, new_picture
from curvesmith.report.scenes.scene import Scene, shared_y_axis

TITLE_SIZE = 11
LINE = 0.19  # inches that a line of the heading or the legend takes
MARGIN = 1.0  # inches that an axis's ticks and label take, about


class Heading(NamedTuple):
    title: str
    caption: str
    is_warning: bool = False


def on_axes(ax: Axes, scene: Scene, heading: Heading) -> Figure:
    """Everything within the user's axes and their title."""
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    figure = ax.get_figure(root=True)
    assert figure is not None
    width, height = ax.bbox.width / figure.dpi, ax.bbox.height / figure.dpi
    key = draw(ax, scene, (width, height))
    lines = (fitted(heading.title, width, TICK_SIZE), fitted(heading.caption, width, TICK_SIZE))
    ax.set_title("\n".join(lines), **literal(TICK_SIZE))
    if len(key) > 1:
        blanks = [""] * len(key)
        _label(ax.legend(list(key.values()), blanks, loc="best", fontsize=8), key, 0.6 * width, 8)
    return figure


def with_residuals(scene: Scene, heading: Heading, width: float) -> Figure:
    """One scene, over its residuals if it has any."""
    heights = [3.3, 1.1] if any(len(each.residuals.x) for each in scene.series) else [3.6]
    figure = new_picture(width, sum(heights) + 0.6)
    axes = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    key = draw(axes[0], scene, (width - MARGIN, heights[0] - 0.3))
    for ax in axes[1:]:
        draw_residuals(ax, scene, (width - MARGIN, heights[1]))
        axes[0].set_xlabel("")
        axes[0].xaxis.get_offset_text().set_visible(False)
    figure.align_ylabels()
    return framed(figure, heading, key)


def in_panels(
    scenes: Sequence[Scene], heading: Heading, width: float, titles: Sequence[str] = ()
) -> Figure:
    """Small plots with one y axis. With `titles` they are groups, and share x too."""
    across = min(len(scenes), int(width / (1.7 if titles else 2.2)))
    down = math.ceil(len(scenes) / across)
    size = (width - 0.6) / across - 0.25, 1.25 if titles else 1.7
    figure = new_picture(width, down * (size[1] + (0.3 if titles else 0.7)) + 0.5)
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
            ax.set_title(fitted(titles[place], size[0], TICK_SIZE, 1), **literal(TICK_SIZE))
            ax.set_xlabel("")
            ax.tick_params(labelbottom=place + across >= len(scenes))
    for ax in axes[len(scenes) :]:
        ax.remove()
    limit_y(axes[0], scenes)
    x_name, y_name = (axis.variable.name for axis in (scenes[0].x_axis, scenes[0].y_axis))
    figure.supylabel(fitted(y_name, down * size[1], LABEL_SIZE), **literal(LABEL_SIZE))
    return framed(figure, heading, {} if titles else key, x_name if titles else "")


def framed(figure: Figure, heading: Heading, key: Key, x_name: str = "") -> Figure:
    """Make the figure taller by a heading and a legend, so that neither covers or squeezes it."""
    width, height = figure.get_size_inches()
    title = fitted(heading.title, width - 0.4, TITLE_SIZE, 4)
    caption = fitted(heading.caption, width - 0.3, TICK_SIZE)
    x_label = fitted(x_name, width - MARGIN, LABEL_SIZE, 1)
    labels = [fitted(label, width - MARGIN, TICK_SIZE, 1) for label in key] * (len(key) > 1)
    across = max(1, int(width / (0.65 + 0.075 * max(map(len, labels), default=0))))
    title_height = LINE * (title.count("\n") + 1) + 0.12
    above = title_height + LINE * (caption.count("\n") + 1)
    below = LINE * (math.ceil(len(labels) / across) + bool(x_label)) + 0.1
    total = height + above + below
    figure.set_size_inches(width, total)
    figure.set_layout_engine("constrained", rect=(0.005, below / total, 0.985, height / total))
    figure.text(0.5, 1 - 0.08 / total, title, ha="center", va="top", **literal(TITLE_SIZE))
    colour = VERMILION if heading.is_warning else GREY
    caption_top = 1 - title_height / total
    figure.text(0.5, caption_top, caption, ha="center", va="top", c=colour, **literal(TICK_SIZE))
    if x_label:
        figure.text(0.54, 0.1 / total, x_label, ha="center", **literal(LABEL_SIZE))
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
        text.set(text=fitted(label, inches, size, 1), **literal(size))
    for line in legend.findobj(Line2D):  # the dots of a crowd are too faint to stand alone
        line.set(alpha=1, markersize=np.clip(line.get_markersize(), 4.5, 8))
