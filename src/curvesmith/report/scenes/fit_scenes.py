"""The view that suits a fit: its curve if it has one x, and else observed against fitted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from curvesmith.data.recode import positions
from curvesmith.data.rows import MemoryRows
from curvesmith.data.schema import Schema
from curvesmith.fitting.single import is_yes_or_no
from curvesmith.formula.links import IDENTITY, LINKS
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.bands import band_kinds
from curvesmith.inference.intervals.inverse import ends_of
from curvesmith.inference.peaks import components
from curvesmith.inference.summary import Prediction, Summary
from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.models.formula_model import RESPONSE
from curvesmith.report.scenes.axis import WIDE_RATIO, Axis, encoded
from curvesmith.report.scenes.effects import bands, effect_scenes
from curvesmith.report.scenes.scene import (
    CURVE_POINTS,
    MOST_SERIES,
    Dots,
    Mark,
    Scene,
    Series,
    excluded_shown,
)
from curvesmith.report.spelling import figure, position
from curvesmith.report.summary.facts import response_label
from curvesmith.report.summary.fit_tables import given_x

MOST_CURVE_POINTS = 4000
ROWS_A_LEVEL = 4  # with fewer, a number's values are measurements and not settings
# An answer more than this many data ranges away would shrink the data to nothing.
FARTHEST_MARK = 20


def fit_scenes(summary: Summary, xscale: str = "auto") -> list[Scene]:
    """One scene or, for a saved model of several predictors, one for each of them."""
    estimate, predictors = summary.estimate, summary.estimate.schema.predictors
    if len(predictors) == 1:
        return [_with_answers(summary, xscale)]
    if not len(estimate.kept):
        return effect_scenes(summary)
    factor = _predictor_with_levels(estimate)
    scene = (
        fitted_scene(estimate, xscale) if factor is None else _by_level(estimate, factor, xscale)
    )
    for prediction in summary.predictions:
        x = np.array(prediction.x)[:, np.newaxis]
        if factor is None:
            at = float(_fitted_positions(estimate, x)[0])
        else:
            at = float(positions(estimate.schema, x)[1 - factor][0])
        label = f"predicted {figure(prediction.y, 4)}"
        mark = Mark(label, at, prediction.y, prediction.prediction or prediction.confidence)
        scene.marks = [*scene.marks, mark] if np.isfinite([at, mark.y]).all() else scene.marks
    return [scene]


def partial_effects(summary: Summary) -> list[Scene]:
    """The partial effects, where the main scene shows no predictor by itself."""
    estimate = summary.estimate
    is_needed = len(estimate.schema.predictors) > 1 and len(estimate.kept)
    return effect_scenes(summary) if is_needed and _predictor_with_levels(estimate) is None else []


def plain_scenes(estimates: Sequence[Estimate], xscale: str = "auto") -> list[Scene]:
    """Points and a curve for each of several fits of the same columns, on axes that suit all."""
    if not estimates[0].schema.has_one_axis:
        return [fitted_scene(each, xscale) for each in estimates]
    axis = _shared_axis(estimates, xscale)
    return [_curve_scene(each, axis, *each.census.bounds[:, 0]) for each in estimates]


def group_scenes(summaries: Sequence[Summary], xscale: str = "auto") -> list[Scene]:
    """The same, each with its answers."""
    estimates = [each.estimate for each in summaries]
    if not estimates[0].schema.has_one_axis:
        return plain_scenes(estimates, xscale)
    axis = _shared_axis(estimates, xscale)
    return [_reaching(each.estimate, axis, _near_marks(each)) for each in summaries]


def _shared_axis(estimates: Sequence[Estimate], xscale: str) -> Axis:
    return _x_axis(estimates[0], np.concatenate([each.kept.x[0] for each in estimates]), xscale)


def fitted_scene(estimate: Estimate, xscale: str = "auto") -> Scene:
    """Observed against fitted, which lines up along one curve whatever the predictors are."""
    along, link = partial(_fitted_positions, estimate), estimate.model.link
    x = along(estimate.kept.x)
    name = estimate.schema.response.name if link == IDENTITY else LINKS[link].scale
    axis = Axis.named(f"fitted {name}").on_scale(xscale, x)
    grid = axis.spaced(x.min(), x.max(), CURVE_POINTS)
    if link == IDENTITY:
        return replace(
            _scene(estimate, axis, along, Dots(grid, grid)), curve_label="observed = fitted"
        )
    return _scene(estimate, axis, along, Dots(grid, estimate.model.to_response(grid)))


def _fitted_positions(estimate: Estimate, x: Columns) -> Vector:
    return estimate.predict(x) if estimate.model.link == IDENTITY else estimate.curve.values(x)


def _x_axis(estimate: Estimate, x: Vector, xscale: str) -> Axis:
    variable, half_dose = estimate.schema.predictors[0], estimate.model.traits.half_dose
    if half_dose and not len(x):  # a saved model knows only the ends, and where the curve rises
        low, high = estimate.census.bounds[:, 0]
        x = np.append(np.geomspace(low or min(estimate.params[half_dose], high) / 100, high), low)
    known = x if len(x) else estimate.census.bounds[:, 0]
    return Axis.suiting(variable, x, bool(half_dose)).on_scale(xscale, known)


def _with_answers(summary: Summary, xscale: str) -> Scene:
    estimate, schema, marks = summary.estimate, summary.estimate.schema, _near_marks(summary)
    axis = _x_axis(estimate, positions(schema, estimate.kept.x)[0], xscale)
    if xscale == "auto" and not axis.shows(np.array([mark.x for mark in marks])).all():
        axis = Axis(axis.variable)
    scene = _reaching(estimate, axis, marks, [each.x[0] for each in summary.forecast])
    x = encoded(schema, [grid := scene.series[0].curve.x])
    scene.components = [Dots(grid, y) for y in components(estimate, x)]
    last = [_predicted(schema, each) for each in summary.forecast[-1:]]
    return replace(scene, bands=bands(summary, x), marks=[*scene.marks, *filter(_is_finite, last)])


def _near_marks(summary: Summary) -> list[Mark]:
    low, high = summary.estimate.census.bounds[:, 0]
    reach = FARTHEST_MARK * (high - low) if summary.estimate.schema.has_one_axis else np.inf
    return [mark for mark in _marks(summary) if low - reach <= mark.x <= high + reach]


def _reaching(
    estimate: Estimate, axis: Axis, marks: Sequence[Mark], further: Sequence[float] = ()
) -> Scene:
    """With a curve that goes as far as the marks do, and to any further x."""
    low, high = estimate.census.bounds[:, 0]
    marks = [mark for mark in marks if axis.shows(np.array(mark.x))]
    asked = [low, high, *further, *(mark.x for mark in marks)]
    scene = _curve_scene(estimate, axis, min(asked), max(asked))
    shift = estimate.schema.predictors[0].days_after(axis.variable)
    moved = [mark.shifted(shift) for mark in marks]
    return replace(scene, marks=moved, measured=(low + shift, high + shift))


def _curve_scene(estimate: Estimate, axis: Axis, low: float, high: float) -> Scene:
    rows = estimate.kept
    # A wave or a narrow peak can be as fine as the rows are.
    fine = 0 if estimate.model.linear else min(4 * estimate.census.used, MOST_CURVE_POINTS)
    grid = axis.spaced(low, high, max(CURVE_POINTS, fine))
    shift = estimate.schema.predictors[0].days_after(axis.variable)  # groups share one axis
    curve = Dots(grid + shift, estimate.predict(encoded(estimate.schema, [grid])))
    scene = _scene(estimate, axis, lambda x: positions(estimate.schema, x)[0] + shift, curve)
    # On a log x axis alone, a line or a power law would look like an exponential.
    is_scaling = axis.is_log and estimate.model.traits.is_scaling_law
    if (
        is_scaling
        and len(rows)
        and (curve.y > 0).all()
        and rows.y.max() >= WIDE_RATIO * rows.y.min() > 0
    ):
        scene.y_axis = scene.y_axis._replace(is_log=True)
    return scene


def _scene(
    estimate: Estimate, axis: Axis, along: Callable[[Columns], Vector], curve: Dots
) -> Scene:
    """The kept rows, at the positions that `along` gives, with their residuals."""
    rows, weighting = estimate.kept, estimate.plan.weighting
    series = Series.of(rows, estimate.census, along)._replace(curve=curve)
    x = series.points.x
    scene = Scene(axis, Axis.named(response_label(estimate)), [series])
    if not len(rows):
        return scene
    (block, fitted, *_), loss = estimate.evidence, estimate.loss
    if loss.takes_labels and is_yes_or_no(MemoryRows([rows])):
        errors = rows.y - estimate.model.to_response(fitted)
        scene.shares = _binned(x, rows.y, block.weights)
        scene.series = [series._replace(residuals=_binned(x, errors, block.weights))]
        return replace(scene, residual_label="binned\nresidual")
    is_sigma = bool(weighting and weighting.is_sigma)
    is_plain = estimate.model.left == RESPONSE
    sigma = block.weights ** (-1 / loss.degree) if is_sigma and is_plain else None
    residuals = Dots(x, loss.standardised(block.y, fitted, block.weights))
    scene.series = [series._replace(residuals=residuals, sigma=sigma)]
    scene.point_label += " ± σ" * (sigma is not None)
    label = "residual / σ" if is_sigma else "weighted\nresidual" if weighting else "residual"
    label = loss.residual_name or label
    return replace(scene, residual_label=label if is_plain else f"{label}\n(fitted scale)")


def _binned(x: Vector, values: Vector, weights: Vector) -> Dots:
    """Means over runs of neighbouring x. Single outcomes of 0 or 1 show little by themselves."""
    count = int(np.clip(len(x) ** 0.5, 2, 20))
    distinct = np.unique(x)
    edges = distinct if len(distinct) <= count else np.quantile(x, np.arange(count) / count)
    bins = np.unique(np.searchsorted(edges, x, side="right"), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    return Dots(*(np.bincount(bins, weights * each) / totals for each in (x, values)))


def _predicted(schema: Schema, row: Prediction) -> Mark:
    at = float(positions(schema, np.array(row.x)[:, np.newaxis])[0][0])
    label = f"predicted {figure(row.y, 4)} at {given_x(schema, row.x)[0]}"
    return Mark(label, at, row.y, row.prediction or row.confidence)


def _is_finite(mark: Mark) -> bool:
    return bool(np.isfinite([mark.x, mark.y]).all())


def _marks(summary: Summary) -> list[Mark]:
    schema = summary.estimate.schema
    marks = [_predicted(schema, each) for each in summary.predictions]
    for y, crossings in summary.inversions:
        for crossing in crossings:
            low, high = ends_of(crossing)
            label = (
                f"reaches {figure(y)} at {position(schema.predictors[0], crossing.x, high - low)}"
            )
            ends = (low, high) if band_kinds(summary.estimate) else None
            marks.append(Mark(label, crossing.x, y, ends, is_inversion=True))
    return list(filter(_is_finite, marks))


def _predictor_with_levels(estimate: Estimate) -> int | None:
    """Which of two predictors has few enough labels, or repeated values, for a curve at each."""
    predictors, rows = estimate.schema.predictors, estimate.kept
    if len(predictors) != 2:
        return None
    counts = [len(np.unique(each)) for each in positions(estimate.schema, rows.x)]
    place = min((1, 0), key=lambda each: (not predictors[each].levels, counts[each]))
    is_repeated = predictors[place].levels or ROWS_A_LEVEL * counts[place] <= len(rows)
    return place if is_repeated and counts[place] <= MOST_SERIES else None


def _by_level(estimate: Estimate, factor: int, xscale: str) -> Scene:
    """A curve along one predictor for each label or level of the other."""
    schema, variable = estimate.schema, estimate.schema.predictors[factor]
    along = positions(schema, estimate.kept.x)
    x, levels = along[1 - factor], along[factor]
    axis = Axis(schema.predictors[1 - factor]).on_scale(xscale, x)
    whole, series = _scene(estimate, axis, lambda x: positions(schema, x)[1 - factor], Dots()), []
    left_out = excluded_shown(estimate.census, estimate.kept)
    points, residuals = whole.series[0].points, whole.series[0].residuals
    grid = axis.spaced(x.min(), x.max(), CURVE_POINTS)
    for level in np.unique(levels).tolist():
        held: list[Vector | float] = [grid, level] if factor else [level, grid]
        own, others = levels == level, positions(schema, left_out.x)[factor] == level
        name = variable.levels[int(level)] if variable.levels else position(variable, level)
        series.append(
            Series(
                f"{variable.name}: {name}",
                Dots(x[own], points.y[own]),
                Dots(grid, estimate.predict(encoded(schema, held))),
                Dots() if len(whole.shares.x) else Dots(x[own], residuals.y[own]),
                places=whole.series[0].places[own],
                excluded=Dots(whole.series[0].excluded.x[others], left_out.y[others]),
                excluded_places=whole.series[0].excluded_places[others],
            )
        )
    return replace(whole, series=series, shares=Dots(), point_label="data")
