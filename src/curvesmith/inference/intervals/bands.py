"""Confidence and prediction bands, by the delta method on the scale that was fitted."""

from typing import Any

import numpy as np

from curvesmith.errors import InputError, Note
from curvesmith.inference.estimate import Estimate
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.models.formula_model import RESPONSE, FormulaModel
from curvesmith.threads import by_stretches


def band(estimate: Estimate, x: Columns, kind: str, level: float) -> tuple[Vector, Vector]:
    """Where the true curve, or a new row, lies with the given probability."""
    if kind not in ("confidence", "prediction"):
        raise InputError(f"The kind of band must be 'confidence' or 'prediction', not {kind!r}.")
    if kind == "prediction" and not estimate.loss.has_prediction_band:
        raise InputError(
            "A new outcome is either 0 or 1, so a probability has no prediction band. Use the "
            "confidence band."
        )

    def ends(part: Columns) -> Matrix:
        fitted = estimate.curve.values(part)
        low, high = limits(estimate, part, fitted, level, 1 if kind == "prediction" else None)
        undone = np.array(to_response(estimate.model, fitted, low, high))
        return undone.clip(*estimate.loss.support, out=undone)

    low, high = by_stretches(ends, x)
    return low, high


def band_kinds(estimate: Estimate) -> tuple[str, ...]:
    """The bands that this fit has."""
    if estimate.uncertainty.mixing is None:
        return ()
    return ("confidence", "prediction") if estimate.loss.has_prediction_band else ("confidence",)


def limits(
    estimate: Estimate, x: Columns, fitted: Vector, level: float, replicates: float | None
) -> tuple[Vector, Vector]:
    """The band for the mean of some new rows, or for the curve, on the scale that was fitted."""
    uncertainty = estimate.uncertainty
    errors = uncertainty.errors(estimate.curve.sensitivities(x))
    critical_value = uncertainty.critical_value(level)
    if replicates is None:
        return fitted - critical_value * errors, fitted + critical_value * errors
    with np.errstate(all="ignore"):
        scale = _weights_at(estimate, x, fitted) ** (-1 / estimate.loss.degree)
    scatter = np.full(len(errors), uncertainty.noise * scale / replicates**0.5)
    centre = fitted + uncertainty.noise_centre * scale if uncertainty.noise_centre else fitted
    return estimate.loss.prediction_band(centre, errors, scatter, critical_value)


def _weights_at(estimate: Estimate, x: Columns, fitted: Vector) -> Any:
    weighting = estimate.plan.weighting
    if weighting is not None and weighting.is_formula:
        weights = weighting.at(x, estimate.model.to_response(fitted))
        return np.where(weights > 0, weights, 0.0)  # where the formula fails, nothing is known
    return 1.0 if estimate.weight_profile is None else estimate.weight_profile.at(x[0])


@np.errstate(all="ignore")
def to_response(
    model: FormulaModel, fitted: Vector, low: Vector, high: Vector
) -> tuple[Vector, Vector]:
    """A band in the response's own units."""
    if model.undone_left == RESPONSE:
        return low, high
    middle, ends = model.to_response(fitted), []
    for end in (low, high):
        undone = model.to_response(end)
        if model.left != RESPONSE:
            # Past zero, sqrt(y) has no y at all, and 1/y has one that lies beyond infinity.
            towards = np.sign(model.to_response(fitted + 1e-6 * (end - fitted)) - middle)
            at_zero = model.to_response(np.zeros(1))[0]
            is_lost = (end * fitted < 0) & (
                np.isinf(at_zero) | ~(model.to_fitted_scale(undone) * end > 0)
            )
            undone = np.where(
                is_lost, at_zero if np.isfinite(at_zero) else np.copysign(np.inf, towards), undone
            )
        ends.append(undone)
    return np.minimum(*ends), np.maximum(*ends)


def extrapolation_note(estimate: Estimate, x: Columns) -> tuple[Note, ...]:
    """A note if any of the rows lies outside the range of the data."""
    low, high = estimate.census.bounds[:, :-1]
    outside = (x < low[:, np.newaxis]) | (x > high[:, np.newaxis])
    if not outside.any():
        return ()
    column, row = np.argwhere(outside)[0]
    name, variable = (
        estimate.schema.encoded_names[column],
        estimate.schema.encoded_variables[column],
    )
    value, first, last = (
        variable.spelled(number) for number in (x[column, row], low[column], high[column])
    )
    message = (
        f"{name} = {value} is outside the data, which run from {first} to {last}. The answer "
        "there holds only if the model does, and no interval allows for that. Measure there if "
        "it matters."
    )
    return (Note("extrapolation", message),)
