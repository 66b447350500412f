"""A scene as the plot options ask for it."""

from dataclasses import replace

import numpy as np

from curvesmith.report.scenes.axis import Axis
from curvesmith.report.scenes.options import PlotOptions
from curvesmith.report.scenes.scene import NO_PLACES, Dots, Scene, Series

POINT_LABELS = {"mean-sd": "mean ± SD", "mean-sem": "mean ± SEM"}


def styled(scene: Scene, options: PlotOptions) -> Scene:
    """The scale of x is not set here, since it decides where a curve is worked out."""
    heights = [each.points.y if len(each.points.y) else each.curve.y for each in scene.series]
    y_axis = scene.y_axis.on_scale(options.yscale, np.concatenate(heights), shows_zero=False)
    series = [_with_points(each, options.points) for each in scene.series]
    return replace(
        scene,
        x_axis=_labelled(scene.x_axis, options.xlabel),
        y_axis=_labelled(y_axis, options.ylabel),
        series=series if options.residuals else [s._replace(residuals=Dots()) for s in series],
        bands={
            label: ends
            for label, ends in scene.bands.items()
            if options.bands == "both" or label.endswith(options.bands)
        },
        point_label=POINT_LABELS.get(options.points, scene.point_label),
    )


def _labelled(axis: Axis, label: str | None) -> Axis:
    return axis if label is None else axis._replace(variable=axis.variable._replace(name=label))


def _with_points(series: Series, kind: str) -> Series:
    if kind == "all" or not len(series.points.x):
        return series
    if kind == "none":
        return series._replace(points=Dots(), sigma=None, places=NO_PLACES)
    x, at, counts = np.unique(series.points.x, return_inverse=True, return_counts=True)
    means = np.bincount(at, series.points.y) / counts
    # A lone row has no spread, and so no bar.
    variances = np.bincount(at, (series.points.y - means[at]) ** 2) / np.maximum(counts - 1, 1)
    bars = np.sqrt(variances / counts if kind == "mean-sem" else variances)
    return series._replace(points=Dots(x, means), sigma=bars, places=NO_PLACES)


def rows_off_scale(scene: Scene) -> int:
    """How many points a log axis has no place for."""
    return sum(
        int((~(scene.x_axis.shows(each.points.x) & scene.y_axis.shows(each.points.y))).sum())
        for each in scene.series
    )
