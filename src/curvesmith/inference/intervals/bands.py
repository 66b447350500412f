"""Confidence and prediction bands, by the delta method on the scale that was fitted."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError, Note
from curvesmith.inference.backtest import DF as BACKTEST_DF
from curvesmith.inference.covariance.uncertainty import critical_value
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


@np.errstate(invalid="ignore")  # an unbounded band has no value where the curve has no error
def limits(
    estimate: Estimate, x: Columns, fitted: Vector, level: float, replicates: float | None
) -> tuple[Vector, Vector]:
    """The band for the mean of some new rows, or for the curve, on the scale that was fitted."""
    errors, df = estimate.uncertainty.errors(estimate.curve.sensitivities(x))
    if replicates is None:
        half_width = critical_value(level, df) * errors
        ends = fitted - half_width, fitted + half_width
    else:
        ends = _for_new_rows(estimate, x, fitted, errors, df, level, replicates)
    beyond = np.flatnonzero(_is_outside(estimate, x).any(axis=0))
    if not (len(beyond) and (backtest := estimate.backtest)):
        return ends
    missed = backtest.at(x[:, beyond], *estimate.census.bounds[:, :-1])
    # The noise of the rows that were forecast is no part of the curve's own error.
    noise = estimate.scatter.noise * row_scale(estimate, x[:, beyond], fitted[beyond])[0]
    excess = missed**2 - noise**2 * (1 - 1 / (replicates or np.inf))
    beyond, excess = beyond[excess > 0], excess[excess > 0]
    reach = critical_value(level, BACKTEST_DF) * np.sqrt(excess)
    mean = estimate.model.to_mean(fitted[beyond])
    for end, side, further in zip(ends, (-1, 1), (np.minimum, np.maximum), strict=True):
        reached = estimate.loss.ideal(np.clip(mean + side * reach, *estimate.loss.support))
        end[beyond] = further(end[beyond], reached)
    return ends


@np.errstate(all="ignore")
def _for_new_rows(
    estimate: Estimate,
    x: Columns,
    fitted: Vector,
    errors: Vector,
    df: Any,
    level: float,
    replicates: float,
) -> tuple[Vector, Vector]:
    scatter, (scale, scatter_df) = estimate.scatter, row_scale(estimate, x, fitted)
    noise = np.full(len(errors), scatter.noise * scale / replicates**0.5)
    if not (isinstance(df, float) and isinstance(scatter_df, float) and df == scatter_df):
        share = 1 / (1 + (noise / errors) ** 2)  # the harmonic mean, by shares of the variance
        df = np.fmin(1 / (share / df + (1 - share) / scatter_df), np.inf)
    reach = critical_value(level, df)
    centre = fitted + scatter.centre * scale if scatter.centre else fitted
    if not scatter.skew:
        return estimate.loss.prediction_band(centre, errors, noise, reach)
    below, above = scatter.reach(critical_value(level, math.inf), replicates)
    low = estimate.loss.prediction_band(centre, errors, noise * below, reach)[0]
    return low, estimate.loss.prediction_band(centre, errors, noise * above, reach)[1]


@np.errstate(all="ignore")
def row_scale(estimate: Estimate, x: Columns, fitted: Vector) -> tuple[Any, Any]:
    """A new row's scatter over that of a row of unit weight, and its degrees of freedom."""
    weighting, scatter = estimate.plan.weighting, estimate.scatter
    factor, df = scatter.relative(x, fitted)
    if weighting is not None and weighting.is_formula:
        weights = weighting.at(x, estimate.model.to_response(fitted))
        # Where the formula fails, nothing is known.
        return factor * np.where(weights > 0, weights, 0.0) ** (-1 / estimate.loss.degree), df
    if scatter.weights is not None:
        return factor * scatter.weights.at(x, fitted)[0] ** (2 / estimate.loss.degree), df
    return factor, df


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


def _is_outside(estimate: Estimate, x: Columns) -> NDArray[np.bool_]:
    low, high = estimate.census.bounds[:, :-1, np.newaxis]
    is_outside: NDArray[np.bool_] = (x < low) | (x > high)
    return is_outside


def extrapolation_note(estimate: Estimate, x: Columns) -> tuple[Note, ...]:
    """A note if any of the rows lies outside the range of the data."""
    outside, (low, high) = _is_outside(estimate, x), estimate.census.bounds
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
    allowance = (
        "the intervals allow only for misses like those in its backtests"
        if band_kinds(estimate) and estimate.backtest
        else "no interval allows for that"
    )
    message = (
        f"{name} = {value} is outside the data, which run from {first} to {last}. The answer "
        f"there holds only if the model does, and {allowance}. Measure there if it matters."
    )
    return (Note("extrapolation", message),)
