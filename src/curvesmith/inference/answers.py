"""A fit and the questions put to it, worked out into plain records for any kind of report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from curvesmith.errors import Note
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.bands import band, extrapolation_note
from curvesmith.inference.intervals.inverse import Crossing, invert
from curvesmith.inference.intervals.parameters import interval
from curvesmith.kernels.arrays import Columns

DAYS_PER_YEAR = 365.25
Interval = tuple[float, float]


class Quantity(NamedTuple):
    """A parameter, or something worked out from the parameters. An unbounded end is infinite."""

    name: str
    value: float
    stderr: float | None
    interval: Interval | None
    remark: str = ""  # a unit, or why there is no error


class Prediction(NamedTuple):
    x: tuple[float, ...]  # encoded: days for dates, 0/1 columns for categories
    y: float  # NaN where the curve has no value
    confidence: Interval | None
    prediction: Interval | None


class Inversion(NamedTuple):
    y: float
    crossings: list[Crossing]  # in days, for dates


@dataclass(frozen=True)
class Answers:
    estimate: Estimate
    level: float
    predictions: tuple[Prediction, ...]
    inversions: tuple[Inversion, ...]
    notes: tuple[Note, ...]  # the fit's own, and those about the questions

    @cached_property
    def parameters(self) -> list[Quantity]:
        estimate, errors = self.estimate, self.estimate.stderr
        quantities = []
        for name, value in estimate.params.items():
            ends = None if errors[name] is None else interval(estimate, name, self.level)
            quantities.append(Quantity(name, value, errors[name], ends, _remark(estimate, name)))
        return quantities

    @property
    def derived(self) -> list[Quantity]:
        """Slopes per year for dates; odds ratios and the 50% point for a logit."""
        estimate, found = self.estimate, []
        for name, value, error, ends, _ in self.parameters:
            if name in _slopes_by_date(estimate):
                yearly = ends and (DAYS_PER_YEAR * ends[0], DAYS_PER_YEAR * ends[1])
                found.append(
                    Quantity(
                        name,
                        DAYS_PER_YEAR * value,
                        error and DAYS_PER_YEAR * error,
                        yearly,
                        "per year",
                    )
                )
            elif (
                estimate.model.is_logit
                and name != "intercept"
                and name not in estimate.solution.unidentified
            ):
                found.append(
                    Quantity(
                        name,
                        _odds(value),
                        None,
                        ends and (_odds(ends[0]), _odds(ends[1])),
                        "odds ratio",
                    )
                )
        if (
            estimate.model.is_logit
            and len(estimate.model.predictors) == 1
            and estimate.schema.predictors[0].kind != "text"
        ):
            for x, low, high in invert(estimate, 0.5, self.level, None):
                ends = (-math.inf if low is None else low, math.inf if high is None else high)
                found.append(Quantity(estimate.model.predictors[0], x, None, ends, "50% point"))
        return found


def _remark(estimate: Estimate, parameter: str) -> str:
    if parameter not in estimate.model.free:
        return "fixed"
    if parameter in estimate.solution.unidentified:
        return "not determined"
    return "per day" if parameter in _slopes_by_date(estimate) else ""


def _odds(log_odds: float) -> float:
    return math.exp(log_odds) if log_odds < 709 else math.inf


def _slopes_by_date(estimate: Estimate) -> list[str]:
    dated = [each.name for each in estimate.schema.predictors if each.kind == "date"]
    if estimate.model.name == "linear":
        return dated
    return ["slope"] if dated and estimate.model.name == "line" else []


def answer(
    estimate: Estimate,
    x: Columns | None = None,
    measured: Sequence[float] = (),
    level: float = 0.95,
) -> Answers:
    """Predict at encoded `x`, and invert each `measured` y."""
    estimate.uncertainty.critical_value(level)  # refuses a bad level before any work
    inversions = tuple(Inversion(y, invert(estimate, y, level, 1)) for y in measured)
    asked = [] if x is None else [x]
    asked += [
        np.array([[crossing.x]]) for inversion in inversions for crossing in inversion.crossings
    ]
    notes = extrapolation_note(estimate, np.concatenate(asked, axis=1)) if asked else ()
    return Answers(
        estimate,
        level,
        () if x is None else predictions(estimate, x, level),
        inversions,
        estimate.notes + notes,
    )


def band_kinds(estimate: Estimate) -> tuple[str, ...]:
    """The bands that this fit has."""
    if estimate.uncertainty.mixing is None:
        return ()
    return ("confidence",) if estimate.model.is_logit else ("confidence", "prediction")


def predictions(estimate: Estimate, x: Columns, level: float) -> tuple[Prediction, ...]:
    bands = {
        kind: np.transpose(band(estimate, x, kind, level)).tolist() for kind in band_kinds(estimate)
    }

    def ends(kind: str, row: int) -> Interval | None:
        return (
            tuple(bands[kind][row])
            if kind in bands and not np.isnan(bands[kind][row]).any()
            else None
        )

    return tuple(
        Prediction(tuple(x[:, row].tolist()), y, ends("confidence", row), ends("prediction", row))
        for row, y in enumerate(estimate.predict(x).tolist())
    )
