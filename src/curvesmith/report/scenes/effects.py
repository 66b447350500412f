"""Partial effects: what each of several predictors does while the others are held still."""

import numpy as np

from curvesmith.data.recode import positions
from curvesmith.formula.links import IDENTITY
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.bands import band, band_kinds
from curvesmith.inference.summary import Summary
from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.models.formula_model import RESPONSE
from curvesmith.report.scenes.axis import Axis, encoded
from curvesmith.report.scenes.scene import CURVE_POINTS, MOST_PANELS, Dots, Scene, Series
from curvesmith.report.spelling import percent
from curvesmith.report.summary.facts import response_label


def effect_scenes(summary: Summary) -> list[Scene]:
    estimate, rows, model = summary.estimate, summary.estimate.kept, summary.estimate.model
    is_in_y_units = len(rows) and model.link == IDENTITY and model.left == RESPONSE
    held, residuals = _held(estimate), rows.y - estimate.predict(rows.x) if is_in_y_units else None
    count = min(len(estimate.schema.predictors), MOST_PANELS)
    return [_effect(summary, place, held, residuals) for place in range(count)]


def bands(summary: Summary, x: Columns) -> dict[str, tuple[Vector, Vector]]:
    return {
        f"{percent(summary.level)} {kind}": band(summary.estimate, x, kind, summary.level)
        for kind in band_kinds(summary.estimate)
    }


def _effect(summary: Summary, place: int, held: list[float], residuals: Vector | None) -> Scene:
    """The curve along one predictor, and about it the rows' residuals, if given."""
    estimate, schema, rows = summary.estimate, summary.estimate.schema, summary.estimate.kept
    axis = Axis(schema.predictors[place])

    def along(values: Vector) -> Columns:
        return encoded(schema, [*held[:place], values, *held[place + 1 :]])

    low, high = positions(schema, estimate.census.bounds[:, :-1].T)[place]
    grid = axis.spaced(low, high, CURVE_POINTS)
    series = Series(curve=Dots(grid, estimate.predict(along(grid))))
    if residuals is not None:
        x = positions(schema, rows.x)[place]
        series = series._replace(points=Dots(x, estimate.predict(along(x)) + residuals))
    middle = "median" if len(rows) else "mid-range"
    return Scene(
        axis,
        Axis.named(response_label(estimate)),
        [series],
        f"fit, others at {middle} or baseline",
        bands=bands(summary, along(grid)),
    )


def _held(estimate: Estimate) -> list[float]:
    """A typical value of each predictor. A saved model knows only the ends of each range."""
    schema, rows = estimate.schema, estimate.kept
    known = positions(schema, rows.x if len(rows) else estimate.census.bounds[:, :-1].T)
    return [
        0.0 if variable.levels else float(np.median(values))
        for variable, values in zip(schema.predictors, known, strict=True)
    ]
