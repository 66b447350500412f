"""The pictures of a solver's progress: still backgrounds, and what moves over them at each step.

Positions are worked out here, in each picture's own points, so that the page's script needs to know
nothing of models, scales or dates.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from curvesmith.inference.estimate import Estimate
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.objective import COST, WEIGHT
from curvesmith.report.render.plots.axes import GREY, dress, shown
from curvesmith.report.render.plots.drawing import BLUE, draw
from curvesmith.report.render.plots.picture import POINTS_PER_INCH, new_picture
from curvesmith.report.scenes.axis import WIDE_RATIO, Axis
from curvesmith.report.scenes.fit_scenes import fitted_scene, plain_scenes
from curvesmith.report.scenes.scene import Dots
from curvesmith.report.spelling import shortened
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.teaching.trace import Trace

SIZE = (4.0, 3.1)  # inches
PLOT_SIZE = (3.1, 2.4)
MOVING_POINTS = 160
CONTOUR_GRID = 45


class Panel(NamedTuple):
    caption: str
    background: Figure
    box: tuple[float, ...]  # the left, top, width and height of the axes
    kind: str  # what moves: a "curve", "dots" or a "marker"
    paths: list[str]  # SVG path data, for each step


def panels(estimate: Estimate, trace: Trace, steps: Sequence[int]) -> list[Panel]:
    points = trace.points[list(steps)]
    with np.errstate(all="ignore"):
        return [
            _over_the_data(estimate, points),
            _loss_by_epoch(trace, list(steps)),
            _landscape(estimate, trace, list(steps)),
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
        # A line of no length shows as its round cap: a dot.
        return "".join(
            f"{'L' if joined else 'M'}{across:.1f} {down:.1f}{'' if joined else 'h0'}"
            for across, down, joined, drawn in zip(
                x, np.clip(height - y, -9999, 9999), is_joined, is_drawn, strict=True
            )
            if drawn
        )

    left, bottom, width, tall = (round(scale * each, 1) for each in ax.bbox.bounds)
    box = (left, round(height - bottom - tall, 1), width, tall)
    return Panel(caption, figure, box, kind, [path(dots) for dots in steps])


def _over_the_data(estimate: Estimate, points: Matrix) -> Panel:
    model, is_curve = estimate.model, estimate.schema.has_one_axis
    scene = plain_scenes([estimate])[0] if is_curve else fitted_scene(estimate)
    series = scene.series[0]
    along = series.curve.x if is_curve else series.points.x
    some = np.unique(np.linspace(0, len(along) - 1, MOVING_POINTS).astype(int))
    x = along[np.newaxis, some] if is_curve else estimate.kept.x[:, some]
    values = [model.to_response(model.values(each, x)) for each in points]

    ax = _new_axes()
    draw(ax, replace(scene, series=[series._replace(curve=Dots())], shares=Dots()), PLOT_SIZE)
    low, high = ax.get_ylim()
    if not scene.y_axis.is_log:  # room for the early steps, unless they are far off
        reach = np.clip(np.nan_to_num(values, nan=low), 2 * low - high, 2 * high - low)
        margin = 0.03 * (high - low)
        ax.set_ylim(min(low, reach.min() - margin), max(high, reach.max() + margin))
    moving = [Dots(shown(scene.x_axis, along[some]), each) for each in values]
    if is_curve:
        return _panel("The curve at this step, over the data.", ax, "curve", moving)
    caption = "Predictions at this step (orange) and the data, each against its final fitted value."
    return _panel(caption, ax, "dots", moving)


def _loss_by_epoch(trace: Trace, steps: list[int]) -> Panel:
    ax, epochs, losses = _new_axes(), trace.epochs.astype(np.float64), trace.losses
    x_axis = Axis.named("epoch" if trace.solver == "descent" else "improvement")
    x_axis = x_axis._replace(is_log=epochs[-1] >= WIDE_RATIO, linear_below=1.0)
    # An exact fit's loss ends in rounding error, or at zero, which no log axis can show.
    floored = np.maximum(losses, 1e-16 * losses.max())
    is_log = bool(floored.max() > WIDE_RATIO * floored.min())
    losses = floored if is_log else losses
    dress(ax, x_axis, Axis.named("mean loss")._replace(is_log=is_log), PLOT_SIZE)
    if not x_axis.is_log:
        ax.locator_params("x", integer=True)
    ax.plot(epochs, losses, color=BLUE, linewidth=1.6)
    moving = [Dots(epochs[[step]], losses[[step]]) for step in steps]
    return _panel("The mean loss as the solver goes on.", ax, "marker", moving)


def _landscape(estimate: Estimate, trace: Trace, steps: list[int]) -> Panel:
    """The loss over the one or two parameters whose travel moves the curve most."""
    ax, final = _new_axes(), estimate.curve.params
    slopes = estimate.model.jacobian(final, estimate.evidence.block.x)
    travel = np.ptp(trace.points, axis=0) * np.abs(slopes).mean(axis=1)
    chosen = sorted(np.argsort(-travel, kind="stable")[:2].tolist())
    best = (estimate.solution.exact or estimate.solution).curve.params
    ranges = [_around(np.append(trace.points[:, at], best[at])) for at in chosen]
    mesh = np.meshgrid(*ranges)
    tried = np.tile(final, (mesh[0].size, 1))
    tried[:, chosen] = np.column_stack([each.ravel() for each in mesh])
    losses = _mean_losses(estimate, tried).reshape(mesh[0].shape)
    names = [*(trace.names[at] for at in chosen), "mean loss"]
    dress(ax, Axis.named(names[0]), Axis.named(names[1]), PLOT_SIZE)

    x = trace.points[:, chosen[0]]
    if len(chosen) == 1:
        y, caption = trace.losses, "The mean loss at each value of the parameter."
        ax.plot(ranges[0], losses, color=BLUE, linewidth=1.6)
    else:
        y = trace.points[:, chosen[1]]
        caption = "Contours of the loss; + is the exact optimum."
        _contours(ax, ranges, losses)
        ax.plot(x, y, color=BLUE, linewidth=1.2)
        ax.plot(*best[chosen], "+", color="black", markersize=11)
    ax.plot(x[steps], y[steps], ".", color=BLUE, markersize=4)
    if len(final) > 2:
        pair = " and ".join(shortened(name, 30) for name in names[:2])
        caption += f" All parameters but {pair} are held at their final values."
    if not estimate.keeps_all_rows:
        caption += " Drawn from a sample of the rows."
    return _panel(caption, ax, "marker", [Dots(x[[step]], y[[step]]) for step in steps])


def _around(values: Vector) -> Vector:
    size = np.abs(values).max()
    margin = 0.3 * (np.ptp(values) if np.ptp(values) > 1e-9 * size else size or 1)
    return np.linspace(values.min() - margin, values.max() + margin, CONTOUR_GRID)


def _mean_losses(estimate: Estimate, points: Matrix) -> Vector:
    problem = estimate.problem
    sums = Objective.of(problem).sums_at(points)
    losses = sums[:, COST] / sums[:, WEIGHT]
    return np.where(np.isfinite(losses), losses, np.nan)


def _contours(ax: Axes, ranges: Sequence[Vector], losses: Matrix) -> None:
    """Each ring holds a set share of the picture, so that they crowd nowhere."""
    known = losses[np.isfinite(losses)]
    ax.grid(False)
    if len(known) and np.ptp(known):
        levels = np.unique(np.quantile(known, np.linspace(0.2, 0.97, 9) ** 2))
        ax.contour(*ranges, losses, levels=levels, colors=GREY, linewidths=0.6, alpha=0.6)
