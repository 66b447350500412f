"""How a teaching solver got on: its curve at each step, its loss, and its path over the loss."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from curvesmith.inference.estimate import Estimate
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.objective import COST, WEIGHT
from curvesmith.report.scenes.axis import WIDE_RATIO, Axis
from curvesmith.report.scenes.fit_scenes import fitted_scene, plain_scenes
from curvesmith.report.scenes.scene import Dots, Scene, Series
from curvesmith.report.spelling import shortened
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.teaching.trace import Trace

MOVING_POINTS = 160
CONTOUR_GRID = 45
RUNAWAY_CURVES, RUNAWAY_ROOM = 4, 8  # the room is in the data's own range
# Beside rates that settle, one that diverges is followed only this far above where it began.
RUNAWAY_RATIO = 100
# Nearer than this share of the picture, the point found and the optimum are drawn as one.
SAME_PLACE = 0.01


class Motion(NamedTuple):
    """The data, and the curve or the predictions that move over them."""

    scene: Scene
    frames: list[Dots]
    is_curve: bool
    caption: str


class Landscape(NamedTuple):
    """The loss over two parameters or, if there is only one, over that."""

    x_axis: Axis
    y_axis: Axis
    x_limits: tuple[float, float]
    y_limits: tuple[float, float]
    rings: list[Dots]  # the contours or, over one parameter, the loss itself
    paths: list[Dots]  # of each rate that was compared, or of the only run
    path: Dots  # that of the run kept
    optimum: Dots
    searched: Dots  # the outline of a grid's ranges
    caption: str


def _trace_of(estimate: Estimate) -> Trace:
    assert estimate.solution.trace is not None
    return estimate.solution.trace


def motion(
    estimate: Estimate, steps: Sequence[int], xscale: str = "auto", run: Trace | None = None
) -> Motion:
    """At these steps of the run that was kept, or of another."""
    points = (run or _trace_of(estimate)).points
    model, is_curve = estimate.model, estimate.schema.has_one_axis
    scene = plain_scenes([estimate], xscale)[0] if is_curve else fitted_scene(estimate, xscale)
    series = scene.series[0]
    along = series.curve.x if is_curve else series.points.x
    some = np.unique(np.linspace(0, len(along) - 1, MOVING_POINTS).astype(int))
    x = along[np.newaxis, some] if is_curve else estimate.kept.x[:, some]
    with np.errstate(all="ignore"):
        values = [model.to_response(model.values(points[at], x)) for at in steps]
    scene = replace(scene, series=[series._replace(curve=Dots(), residuals=Dots())], shares=Dots())
    if not scene.y_axis.is_log:  # room for the early steps, unless they are far off
        low, high = scene.y_range()
        room = (high - low) * (RUNAWAY_ROOM if _trace_of(estimate).diverged else 1)
        reach = np.clip(np.nan_to_num(values, nan=low), low - room, high + room)
        scene.y_limits = min(low, reach.min()), max(high, reach.max())
    caption = (
        "The curve at this step, over the data."
        if is_curve
        else "Predictions at this step (orange) and the data, each against its final fitted value."
    )
    return Motion(scene, [Dots(along[some], each) for each in values], is_curve, caption)


def runaway_scene(estimate: Estimate, xscale: str = "auto") -> Scene:
    """The first curves of a descent that diverged, before they leave the picture."""
    trace = _trace_of(estimate)
    scene, frames, *_ = motion(estimate, range(min(len(trace), RUNAWAY_CURVES)), xscale)
    curves = [
        Series(f"epoch {epoch}", curve=Dots(*np.array(frame)[:, np.argsort(frame.x)]))
        for epoch, frame in zip(trace.epochs, frames, strict=False)
    ]
    return replace(scene, series=[*curves, *scene.series])


def loss_scene(estimate: Estimate) -> Scene:
    """Every loss is drawn where it is, down to rounding error or zero."""
    trace, exact = _trace_of(estimate), estimate.solution.exact
    runs = trace.runs or [trace]
    series = [
        Series(
            _rate_label(run) if trace.runs else "", curve=Dots(run.epochs.astype(float), run.losses)
        )
        for run in runs
    ]
    losses = np.concatenate([run.losses for run in runs])
    losses = losses[np.isfinite(losses)]
    if not trace.diverged and any(run.diverged for run in runs):
        losses = losses[losses <= RUNAWAY_RATIO * trace.losses.max()]
    x_axis = Axis.named("epoch" if trace.solver == "descent" else "improvement")._replace(
        is_log=max(run.epochs[-1] for run in runs) >= WIDE_RATIO, linear_below=1.0, is_count=True
    )
    scene = Scene(x_axis, Axis.named("mean loss"), series, "mean loss")
    if not len(losses):
        return scene
    if losses.max() > WIDE_RATIO * losses.min():
        scene.y_axis = scene.y_axis.on_scale("log", losses)
    least = exact.cost / exact.total_weight if exact else 0.0
    # An optimum far below the whole curve would flatten it, and on a log axis may have no place.
    if least > losses.min() / WIDE_RATIO:
        scene.reference, losses = ("exact optimum", least), np.append(losses, least)
    if np.ptp(losses):
        scene.y_limits = float(losses.min()), float(losses.max())
    return scene


def _rate_label(run: Trace) -> str:
    return f"rate {run.rate:g}" + " (diverges)" * run.diverged


@np.errstate(all="ignore")
def landscape(estimate: Estimate) -> Landscape:
    """Over the parameters on a grid's edge, and else those whose travel moves the curve most."""
    trace, block = _trace_of(estimate), estimate.evidence.block
    best = (estimate.solution.exact or estimate.solution).curve.params
    slopes = np.nan_to_num(estimate.model.jacobian(best, block.x) * np.sqrt(block.weights))
    shown = trace.points[: RUNAWAY_CURVES + 1] if trace.diverged else trace.points
    travel = np.ptp([*shown, best], axis=0) * np.abs(slopes).mean(axis=1)
    is_inside = [name not in trace.edges for name in trace.names]
    chosen = sorted(np.lexsort((-travel, is_inside))[:2].tolist())
    names = [trace.names[at] for at in chosen]
    ranges = [_around(np.append(shown[:, at], best[at])) for at in chosen]
    mesh = np.meshgrid(*ranges)
    spots = np.column_stack([each.ravel() for each in mesh])
    spans = np.ptp(ranges, axis=1)
    tried = _completed(spots, chosen, spans, slopes, best, best if trace.diverged else shown[-1])
    sums = Objective.of(estimate.problem).sums_at(tried)
    losses = (sums[:, COST] / sums[:, WEIGHT]).reshape(mesh[0].shape)
    losses[~np.isfinite(losses)] = np.nan

    def path(run: Trace) -> Dots:
        return Dots(*run.points[:, chosen].T) if chosen[1:] else Dots(run.points[:, 0], run.losses)

    exact = estimate.solution.exact or estimate.solution
    least = exact.cost / exact.total_weight
    heights = ranges[1] if chosen[1:] else _around(np.append(losses[losses >= 0], least), 0.05)
    return Landscape(
        x_axis=Axis.named(names[0]),
        y_axis=Axis.named((*names, "mean loss")[1]),
        x_limits=(ranges[0][0], ranges[0][-1]),
        y_limits=(heights[0], heights[-1]),
        rings=_rings(ranges, losses),
        paths=[
            _beginning(path(run)) if run.diverged else path(run) for run in trace.runs or [trace]
        ],
        path=path(trace),
        optimum=Dots(*np.append(best[chosen], least)[:2, np.newaxis]),
        searched=_outline(trace, names, heights),
        caption=_caption(estimate, names),
    )


def _beginning(path: Dots) -> Dots:
    """A run that diverges would go on to scribble over the whole picture."""
    return Dots(path.x[: 2 * RUNAWAY_CURVES], path.y[: 2 * RUNAWAY_CURVES])


def _around(values: Vector, room: float = 0.3) -> Vector:
    size = np.abs(values).max()
    margin = room * (np.ptp(values) if np.ptp(values) > 1e-9 * size else size or 1)
    return np.linspace(values.min() - margin, values.max() + margin, CONTOUR_GRID)


def _completed(
    spots: Matrix, chosen: list[int], spans: Vector, slopes: Matrix, best: Vector, found: Vector
) -> Matrix:
    """Whole points on a plane through both the optimum and the point found.

    Were the other parameters held at either one's values, the contours would favour that one.
    Across the line between the two, the others move so as to disturb the curve least.
    """
    others = np.setdiff1d(np.arange(len(best)), chosen)
    points, moved = np.tile(best, (len(spots), 1)), spots - best[chosen]
    points[:, chosen] = spots
    if len(others):
        sizes = np.hypot.reduce(slopes[others], axis=1) + np.finfo(float).tiny
        follows = -np.linalg.lstsq(slopes[others].T / sizes, slopes[chosen].T)[0].T / sizes
        points[:, others] += moved @ follows
        gap = (found - best)[chosen]
        if np.hypot.reduce(way := gap / spans) > SAME_PLACE:
            shares = moved / spans @ way / (way @ way)
            points[:, others] += np.outer(shares, (found - best)[others] - gap @ follows)
    return points


def _rings(ranges: Sequence[Vector], losses: Matrix) -> list[Dots]:
    """Each ring holds a set share of the picture, so that they crowd nowhere."""
    from contourpy import contour_generator

    if len(ranges) == 1:
        return [Dots(ranges[0], losses)]
    known = losses[np.isfinite(losses)]
    if not (len(known) and np.ptp(known)):
        return []
    contours: Any = contour_generator(
        ranges[0], ranges[1], np.ma.masked_invalid(losses), line_type="Separate"
    )
    levels = np.unique(np.quantile(known, np.linspace(0.15, 0.97, 9) ** 2))
    return [Dots(*np.transpose(line)) for level in levels for line in contours.lines(level)]


def _outline(trace: Trace, names: Sequence[str], heights: Vector) -> Dots:
    if not trace.ranges:
        return Dots()
    left, right = trace.ranges[names[0]]
    low, high = trace.ranges[names[1]] if names[1:] else heights[[0, -1]]
    return Dots(np.array([left, right, right, left, left]), np.array([low, low, high, high, low]))


def _caption(estimate: Estimate, names: Sequence[str]) -> str:
    trace = _trace_of(estimate)
    parts = ["Contours of the loss" if names[1:] else "The mean loss at each value"]
    parts[0] += "; + is the exact optimum."
    if trace.ranges:
        parts.append("The dashed box is the range searched.")
    for name in trace.edges[:2]:
        low, high = trace.ranges[name]
        parts.append(f"{shortened(name, 30)} is stopped by its range, {low:g} to {high:g}.")
    if len(trace.names) > 2:
        parts.append(
            "The other parameters follow these two, through the optimum and the last step."
        )
    if not estimate.keeps_all_rows:
        parts.append("Drawn from a sample of the rows.")
    return " ".join(parts)
