"""The curve as a tree of numbers, each with just the digits that the curve needs.

A number's *sensitivity* is the most that a unit change in it moves the curve anywhere over the
data, as a share of the error allowed there. Rounding errors times sensitivities must sum to less
than one, and digits go, one at a time, to whichever number adds most to that sum.

Only what a saved model keeps is used, so a loaded model prints the same equation.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.formula.tree import Node, number, parameter, replace
from curvesmith.inference.estimate import Estimate
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.models.curves import LinearCurve
from curvesmith.report.equations.shifting import shifted
from curvesmith.report.spelling import rounded, significant_digits

# Shares of y's range. The promise is 1e-5; the rest is for what happens between the probes.
TOLERANCE = 4e-6
DUST = 1e-9
MATTERS = 1e-5  # a term's share of all the terms at one row

FEWEST_DIGITS = 4
MOST_DIGITS_IN_RAW_POWERS = 11
PROBES = 512


def rounded_curve(estimate: Estimate, written: Node) -> Node:
    """`written`, a way to write the model's right side, with numbers for its parameters."""
    model, curve, probes = estimate.model, estimate.curve, _probes(estimate)
    with np.errstate(all="ignore"):
        fitted = curve.values(probes)
        probes, fitted = probes[:, np.isfinite(fitted)], fitted[np.isfinite(fitted)]
        allowed = _allowed_errors(estimate, fitted)
        slopes = model.jacobian(curve.params, probes)
        sensitivities = _sensitivities(slopes, allowed)
        is_dust = _dust(estimate, slopes, sensitivities)
        if isinstance(curve, LinearCurve):
            values = _shortest(curve.params, sensitivities, is_dust)
            if _is_unwieldy(values, sensitivities):
                polynomial = shifted(curve, probes)
                sensitivities = _sensitivities(polynomial.terms_at_probes, allowed)
                return polynomial.tree(_shortest(polynomial.coefficients, sensitivities))
        else:
            values = next(
                (
                    trial
                    for trial in _ever_longer(curve.params, sensitivities, is_dust)
                    if (abs(model.values(trial, probes) - fitted) <= allowed).all()
                ),
                curve.params,
            )
    named = (*zip(model.free, values, strict=True), *model.fixed)
    return replace(written, {parameter(name): number(value) for name, value in named})


def _probes(estimate: Estimate) -> Matrix:
    """Rows spread over the data's range, and crowded wherever the curve may change quickly."""
    low, high = estimate.census.bounds[:, :-1]
    if len(low) > 1:
        # Multiples of unrelated irrationals fill the box; clipping puts many on its faces.
        shares = np.outer(np.log(np.arange(len(low)) + np.pi) % 1, np.arange(PROBES)) % 1
        shares = np.clip(2 * shares - 0.5, 0, 1)
        return low[:, np.newaxis] * (1 - shares) + high[:, np.newaxis] * shares  # type: ignore[no-any-return]
    x = np.linspace(low[0], high[0], PROBES)
    if estimate.model.linear is not None:  # a low power may matter only near zero
        x = np.append(
            x, np.clip(np.outer(np.geomspace(1e-12, 1e-2, 21), [low[0], high[0]]), low, high)
        )
    else:
        landmarks = [each for each in (low[0], *estimate.params.values()) if low <= each <= high]
        steps = (high[0] - low[0]) * np.geomspace(1e-12, 1e-2, 40)
        x = np.append(x, np.clip(np.add.outer(landmarks, [0, *steps, *-steps]), low, high))
    return x[np.newaxis]


def _allowed_errors(estimate: Estimate, fitted: Vector) -> Vector:
    """At each probe, on the scale that was fitted."""
    model = estimate.model
    response = model.to_response(fitted)
    span = np.ptp(estimate.census.bounds[:, -1]) or np.abs(response).max(initial=0) or 1.0
    if response is fitted:
        return np.full(len(fitted), TOLERANCE * span)
    # Under a transform, both sides of the equation as it is printed must agree too.
    step = TOLERANCE * ((len(fitted) and np.ptp(fitted)) or np.abs(fitted).max(initial=0) or 1.0)
    moved = np.abs(model.to_response(fitted + step) - response)
    return step * np.fmin(1, TOLERANCE * span / moved)


def _sensitivities(slopes: Matrix, allowed: Vector) -> Vector:
    return np.nan_to_num(np.abs(slopes) / allowed).max(axis=1, initial=0)  # type: ignore[no-any-return]


def _dust(estimate: Estimate, slopes: Matrix, sensitivities: Vector) -> NDArray[np.bool_]:
    """Parameters too small to show, unless they are real and their terms matter at some row."""
    values = estimate.curve.params
    shares, terms = np.abs(values) * sensitivities * TOLERANCE, np.abs(slopes.T * values)
    matters = (terms > MATTERS * terms.sum(axis=1, keepdims=True)).any(axis=0)
    if not (matters & (shares < DUST)).any():  # the errors may take far longer than the fit
        return shares < DUST
    errors = estimate.stderr
    is_real = np.abs(values) > [3 * (errors[name] or np.inf) for name in estimate.model.free]
    return (shares < DUST) & ~(matters & is_real)  # type: ignore[no-any-return]


def _shortest(values: Vector, sensitivities: Vector, is_dust: Any = None) -> Vector:
    is_dust = np.abs(values) * sensitivities < DUST / TOLERANCE if is_dust is None else is_dust
    digits = [FEWEST_DIGITS] * len(values)
    short = np.where(is_dust, 0.0, [rounded(value, FEWEST_DIGITS) for value in values])
    while (errors := np.abs(short - values) * sensitivities).sum() > 1:
        worst = int(errors.argmax())
        digits[worst] += 1
        short[worst] = rounded(values[worst], digits[worst])
    return short


def _ever_longer(values: Vector, sensitivities: Vector, is_dust: Any) -> Iterator[Vector]:
    """Roundings to check in turn: slopes mislead at the edge of a root, and miss a step."""
    yield _shortest(values, sensitivities, is_dust)
    for caution in (1, 1e2, 1e5):
        yield np.where(
            sensitivities > 0,
            _shortest(values, sensitivities * caution, is_dust & (caution == 1)),
            values,
        )


def _is_unwieldy(values: Vector, sensitivities: Vector) -> bool:
    """Whether terms cancel so far that they take too many digits, or more than float64 has."""
    roundoff = 8 * math.ulp(1) * (np.abs(values) @ sensitivities)
    return not roundoff < 1 or max(map(significant_digits, values)) > MOST_DIGITS_IN_RAW_POWERS
