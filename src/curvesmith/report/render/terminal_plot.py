"""A small plot made of characters."""

import re

import numpy as np

from curvesmith.inference.summary import Summary
from curvesmith.kernels.arrays import Vector
from curvesmith.report.scenes.axis import Axis
from curvesmith.report.scenes.fit_scenes import fitted_scene, plain_scenes
from curvesmith.report.scenes.scene import Scene, points_scenes, rows_shown
from curvesmith.report.spelling import figure, position, shortened
from curvesmith.report.summary.records import Points

NARROWEST, WIDEST, HEIGHT = 40, 80, 16
# The curve is drawn in Braille dots, so it differs from the points without colour too.
_CURVE = re.compile("[\u2801-\u28ff]+")
_IN_CYAN = "\x1b[36m\\g<0>\x1b[0m"


def fit_sketch(summary: Summary, width: int, colour: bool) -> str:
    """The points and the curve, or "" if there is no room or nothing to show."""
    estimate = summary.estimate
    if width < NARROWEST:
        return ""
    if estimate.schema.has_one_axis:
        scene = plain_scenes([estimate])[0]
    elif len(estimate.kept):
        scene = fitted_scene(estimate)
    else:
        return ""
    is_sample = 0 < len(estimate.kept) < estimate.census.used
    return _sketch(
        scene, width, colour, is_sample * rows_shown(estimate.kept, estimate.census.used)
    )


def points_sketch(points: Points, width: int, colour: bool) -> str:
    """The points alone, or "" if there is no room or there is not just one x."""
    if width < NARROWEST or not points.schema.has_one_axis:
        return ""
    sample = (len(points.kept) < points.census.used) * rows_shown(points.kept, points.census.used)
    return _sketch(points_scenes(points)[0], width, colour, sample)


def _sketch(scene: Scene, width: int, colour: bool, remark: str) -> str:
    import plotext  # type: ignore[import-untyped]

    width, (series,) = min(width, WIDEST), scene.series
    x = np.concatenate([series.points.x, series.curve.x, series.excluded.x])
    if x.min() == x.max():
        return ""
    low, high = scene.y_range()
    axes, ranges = (scene.x_axis, scene.y_axis), ((x.min(), x.max()), (low, high))

    # plotext.figure is shared with whoever else uses the library, so this draws on its own.
    canvas = type(plotext.figure)(parent=type(plotext.terminal)().limit(False, False))
    canvas.plot_size(width, HEIGHT)
    layers = [(series.excluded, "○"), (series.curve, "braille"), (series.points, "•")]
    # A crowd of points would bury the curve, so then it goes on top.
    for dots, marker in reversed(layers) if len(series.points.x) > 2 * width else layers:
        inside = np.array(dots)[:, (low <= dots.y) & (dots.y <= high)]
        shares = [_shares(*each) for each in zip(axes, ranges, inside, strict=True)]
        # Rows that fall in one place need drawing only once.
        distinct = np.unique(np.round(shares, 3), axis=1)
        if distinct.size:
            canvas.draw(canvas.signal(*distinct.tolist(), marker=marker))
    for name, axis, ends in zip("xy", axes, ranges, strict=True):
        ticks = axis.spaced(*ends, 3)
        labels = [_tick(axis, tick, ends[1] - ends[0]) for tick in ticks]
        canvas.ruler(name).lim(0, 1).ticks([0, 0.5, 1], labels)

    picture = canvas.build().string(colorless=True)
    lines = [
        shortened(_name(scene.y_axis), width),
        *(line.rstrip() for line in picture.splitlines()),
        *(
            shortened(text, width).center(width).rstrip()
            for text in (_name(axes[0]), remark)
            if text
        ),
    ]
    return _CURVE.sub(_IN_CYAN, "\n".join(lines)) if colour else "\n".join(lines)


def _shares(axis: Axis, ends: tuple[float, float], values: Vector) -> Vector:
    low, high = axis.scaled(np.array(ends))
    return (axis.scaled(values) - low) / (high - low)  # type: ignore[no-any-return]


def _tick(axis: Axis, value: float, span: float) -> str:
    if axis.variable.kind == "date":
        return position(axis.variable, value, span)
    return figure(0 if not axis.is_log and abs(value) < 1e-4 * span else value, 3, span)


def _name(axis: Axis) -> str:
    return axis.variable.name + " (log scale)" * axis.is_log
