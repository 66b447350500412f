"""Read unknowns off a standard curve, and say how far down the curve can be trusted."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from curvesmith.data.unknowns import Sample
from curvesmith.errors import FitError, InputError
from curvesmith.inference.covariance.uncertainty import check_level
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.groups import GroupEstimates
from curvesmith.inference.intervals.bands import row_scale
from curvesmith.inference.intervals.inverse import Crossing, ends_of, invert
from curvesmith.kernels.arrays import Vector
from curvesmith.models.formula_model import RESPONSE

DETECTED, QUANTIFIED = 3.3, 10.0  # standard deviations from the blank, as ICH Q2 has them
METHOD = (
    "ICH Q2: where the curve is 3.3 and 10 standard deviations from its value at zero, with the "
    "residuals' standard deviation at the lowest standard"
)
LOG_OF_ZERO = -300.0
MOST_STANDARDS = 200


class Limits(NamedTuple):
    """In x's units. A limit that the curve never reaches is infinite."""

    detection: float
    quantification: float
    method: str = METHOD


class Unknown(NamedTuple):
    """`x` and its interval are those of the sample before it was diluted."""

    sample: Any
    n: int
    mean: float
    cv: float | None  # of the signals, in percent
    x: float | None
    low: float | None
    high: float | None
    flag: str | None
    dilution: float


class Standard(NamedTuple):
    """The standards at one x, read off the curve as if they were unknown."""

    x: float
    n: int
    mean: float
    cv: float | None
    found: float | None
    recovery: float | None  # in percent


class Calibration(NamedTuple):
    unknowns: list[Unknown]
    standards: list[Standard]
    limits: Limits | None

    @classmethod
    def of(cls, estimate: Estimate, samples: Sequence[Sample], level: float) -> "Calibration":
        standards: list[Standard] = []
        with suppress(InputError):
            standards = recovery(estimate)
        return cls(unknowns(estimate, samples, level), standards, _limits_if_any(estimate))


def limits(estimate: Estimate) -> Limits:
    _require_standard_curve(estimate)
    if estimate.uncertainty.mixing is None:
        raise FitError(f"This fit has no limits. {estimate.uncertainty.method}")
    zero = LOG_OF_ZERO if estimate.model.traits.is_log_dose else 0.0
    low, high = estimate.census.bounds[:, 0]
    x = np.array([[zero, low, high]])
    fitted = estimate.curve.values(x)
    if low < zero or not np.isfinite(fitted).all() or not estimate.loss.has_prediction_band:
        raise InputError(
            "The limits are measured from a blank, so they need standards of zero or more, a "
            "measured y, and a curve that has a value at zero, such as line or 4pl."
        )
    # A count's scatter follows from its mean.
    roots = estimate.loss.scores(estimate.model.to_mean(fitted), fitted, np.ones(3))[1]
    noise = (estimate.scatter.noise * row_scale(estimate, x, fitted)[0] / roots)[1]
    steps = np.copysign(noise * np.array([DETECTED, QUANTIFIED]), fitted[2] - fitted[0])
    found = [
        next((each.x for each in invert(estimate, y, 0.95, None) if each.x >= zero), math.inf)
        if math.isfinite(y)
        else math.inf
        for y in estimate.model.to_response(fitted[0] + steps).tolist()
    ]
    return Limits(found[0], found[1])


def unknowns(estimate: Estimate, samples: Sequence[Sample], level: float) -> list[Unknown]:
    check_level(level)
    _require_standard_curve(estimate)
    least, rows = _limits_if_any(estimate), []
    for name, signals, dilution, _ in samples:
        crossing, flag = _read(estimate, signals, level)
        cells: list[Any] = [None] * 3
        if crossing is not None:
            has_interval = estimate.uncertainty.mixing is not None
            cells = [crossing.x, *(ends_of(crossing) if has_interval else cells[1:])]
            if least and not flag and crossing.x < least.quantification:
                flag = "below-detection" if crossing.x < least.detection else "below-quantification"
        cells = [None if x is None else _undiluted(estimate, x, dilution) for x in cells]
        rows.append(
            Unknown(name, *_described(signals), cells[0], cells[1], cells[2], flag, dilution)
        )
    return rows


def unknowns_by_group(
    estimates: GroupEstimates, samples: Sequence[Sample], level: float
) -> dict[Any, list[Unknown]]:
    """Each off its own group's curve."""
    gathered: dict[Any, list[Sample]] = {}
    for sample in samples:
        gathered.setdefault(sample.group, []).append(sample)
    return {
        key: [
            Unknown(name, *_described(signals), None, None, None, "no-curve", dilution)
            for name, signals, dilution, _ in own
        ]
        if (group := estimates.find(key)) is None
        else unknowns(estimates[group], own, level)
        for key, own in gathered.items()
    }


def recovery(estimate: Estimate) -> list[Standard]:
    _require_standard_curve(estimate)
    kept, rows = estimate.kept, []
    if not estimate.keeps_all_rows or len(levels := np.unique(kept.x[0])) > MOST_STANDARDS:
        raise InputError(
            f"Recovery needs the rows of at most {MOST_STANDARDS} standards, which a saved model "
            "or a very large fit does not have. Fit the standards again, or use unknowns on them."
        )
    for x in levels.tolist():
        signals = kept.y[kept.x[0] == x]
        crossings = invert(estimate, _mean(estimate, signals), 0.95, None)
        found = min((each.x for each in crossings), key=lambda at: abs(at - x), default=None)
        if found is not None and estimate.model.traits.is_log_dose:
            share = 10 ** min(found - x, -LOG_OF_ZERO)
        else:
            share = found / x if found is not None and x else None
        rows.append(
            Standard(x, *_described(signals), found, None if share is None else 100 * share)
        )
    return rows


def _require_standard_curve(estimate: Estimate) -> None:
    if not estimate.schema.has_one_axis or estimate.schema.is_dated:
        raise InputError("A standard curve has one x, which is a number. Fit y to that alone.")


def _limits_if_any(estimate: Estimate) -> Limits | None:
    with suppress(InputError, FitError):
        return limits(estimate)
    return None


def _described(signals: Vector) -> tuple[int, float, float | None]:
    mean, count = float(signals.mean()), len(signals)
    return count, mean, 100 * float(signals.std(ddof=1)) / abs(mean) if count > 1 and mean else None


@np.errstate(all="ignore")
def _mean(estimate: Estimate, signals: Vector) -> float:
    """On the scale of the left side, where replicates scatter evenly."""
    model = estimate.model
    if model.left == RESPONSE:
        return float(signals.mean())
    mean = float(model.to_response(model.to_fitted_scale(signals).mean(keepdims=True))[0])
    return mean if math.isfinite(mean) else float(signals.min())


def _read(estimate: Estimate, signals: Vector, level: float) -> tuple[Crossing | None, str | None]:
    """The crossing among the standards or else the nearest, and a flag if it is not the former."""
    y, (low, high) = _mean(estimate, signals), estimate.census.bounds[:, 0]
    crossings = invert(estimate, y, level, len(signals))
    if inside := [each for each in crossings if low <= each.x <= high]:
        return (inside[0], None) if len(inside) == 1 else (None, "ambiguous")
    at_low, at_high = estimate.predict(np.array([[low, high]]))
    is_above = abs(y - at_high) < abs(y - at_low)
    beyond = [each for each in crossings if (each.x > high) == is_above]
    nearest = beyond[0 if is_above else -1] if beyond else None
    return nearest, "above-range" if is_above else "below-range"


def _undiluted(estimate: Estimate, x: float, dilution: float) -> float:
    return x + math.log10(dilution) if estimate.model.traits.is_log_dose else x * dilution
