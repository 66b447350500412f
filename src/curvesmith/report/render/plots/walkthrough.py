"""The pictures of a solver's progress: still backgrounds, and what moves over them at each step.

Positions are worked out here, in each picture's own points, so that the page's script needs to know
nothing of models, scales or dates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from curvesmith.inference.estimate import Estimate
from curvesmith.report.render.plots.axes import GREY, set_up_axes, shown
from curvesmith.report.render.plots.drawing import COLOURS, PURPLE, draw
from curvesmith.report.render.plots.layouts import top_legend
from curvesmith.report.render.plots.picture import POINTS_PER_INCH, house_style, new_picture
from curvesmith.report.scenes.progress import Landscape, landscape, loss_scene, motion
from curvesmith.report.scenes.scene import Dots
from curvesmith.solvers.teaching.trace import Trace

SIZE = (4.0, 3.1)  # inches
PLOT_SIZE = (3.1, 2.4)
FAR_OFF = 9999  # points: beyond any picture, and still short to write


class Panel(NamedTuple):
    caption: str
    background: Figure
    box: tuple[float, ...]  # the left, top, width and height of the axes
    kind: str  # what moves: a "curve", "dots" or a "marker"
    paths: list[str]  # SVG path data, for each step


def panels(estimate: Estimate, trace: Trace, steps: Sequence[int]) -> list[Panel]:
    with np.errstate(all="ignore"), house_style():
        return [
            _over_the_data(estimate, steps),
            _loss_by_epoch(estimate, trace, steps),
            _over_the_loss(landscape(estimate), steps),
        ]


def _new_axes() -> Axes:
    return new_picture(*SIZE).subplots()


def _panel(caption: str, ax: Axes, kind: str, steps: Sequence[Dots]) -> Panel:
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # saving must not move the axes from under the paths
    scale, height = POINTS_PER_INCH / figure.dpi, SIZE[1] * POINTS_PER_INCH

    def path(dots: Dots) -> str:
        along = ax.convert_xunits(dots.x)  # type: ignore[no-untyped-call]
        x, y = scale * ax.transData.transform(np.column_stack([along, dots.y])).T
        is_drawn = np.isfinite(x) & np.isfinite(y)
        is_joined = np.append(False, is_drawn[:-1]) & (kind == "curve")
        x, y = np.clip([x, height - y], -FAR_OFF, FAR_OFF)
        # A line of no length shows as its round cap: a dot.
        return "".join(
            f"{'L' if joined else 'M'}{across:.1f} {down:.1f}{'' if joined else 'h0'}"
            for across, down, joined, drawn in zip(x, y, is_joined, is_drawn, strict=True)
            if drawn
        )

    left, bottom, width, tall = (round(scale * each, 1) for each in ax.bbox.bounds)
    box = (left, round(height - bottom - tall, 1), width, tall)
    return Panel(caption, figure, box, kind, [path(dots) for dots in steps])


def _marker(caption: str, ax: Axes, path: Dots, steps: Sequence[int]) -> Panel:
    return _panel(caption, ax, "marker", [Dots(path.x[[step]], path.y[[step]]) for step in steps])


def _over_the_data(estimate: Estimate, steps: Sequence[int]) -> Panel:
    ax, (scene, frames, is_curve, caption) = _new_axes(), motion(estimate, steps)
    draw(ax, scene, PLOT_SIZE)
    moving = [Dots(shown(scene.x_axis, x), y) for x, y in frames]
    return _panel(caption, ax, "curve" if is_curve else "dots", moving)


def _loss_by_epoch(estimate: Estimate, trace: Trace, steps: Sequence[int]) -> Panel:
    ax = _new_axes()
    top_legend(ax, draw(ax, loss_scene(estimate), PLOT_SIZE), SIZE[0])
    path = Dots(trace.epochs.astype(float), trace.losses)
    return _marker("The mean loss as the solver goes on.", ax, path, steps)


def _over_the_loss(land: Landscape, steps: Sequence[int]) -> Panel:
    ax = _new_axes()
    set_up_axes(ax, land.x_axis, land.y_axis, PLOT_SIZE)
    ax.grid(False)
    ax.set(xlim=land.x_limits, ylim=land.y_limits)
    for ring in land.rings:
        ax.plot(*ring, color=GREY, linewidth=0.7, alpha=0.6)
    ax.plot(*land.searched, "--", color=PURPLE, linewidth=1.4)
    for colour, path in zip(COLOURS, land.paths, strict=False):
        ax.plot(*path, ".-", color=colour, linewidth=1.1, markersize=4, markevery=_few(len(path.x)))
    ax.plot(*land.optimum, "+", color="black", markersize=11)
    return _marker(land.caption, ax, land.path, steps)


def _few(count: int) -> list[int]:
    return sorted({*range(min(count, 60)), count - 1})
