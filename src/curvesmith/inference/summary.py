"""A fit and the questions put to it, worked out into plain records for any kind of report."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, TypedDict

import numpy as np

from curvesmith.data.inputs import encode_inputs, encode_questions
from curvesmith.data.unknowns import Sample
from curvesmith.errors import InputError, Note
from curvesmith.inference import hypotheses
from curvesmith.inference.calibration import Calibration
from curvesmith.inference.covariance.uncertainty import check_level
from curvesmith.inference.diagnostics import SKIPPED
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.hypotheses import Test
from curvesmith.inference.intervals import inverse
from curvesmith.inference.intervals.bands import band, band_kinds, extrapolation_note
from curvesmith.inference.intervals.inverse import Crossing, ends_of
from curvesmith.inference.intervals.parameters import derive, interval, interval_method
from curvesmith.inference.measures import Measure, measures
from curvesmith.inference.scoring import Score, score
from curvesmith.kernels.arrays import Columns

DAYS_PER_YEAR = 365.25
MOST_FORECASTS = 100_000
PER_DAY = "per day"
LARGEST_EXPONENT = 709  # of e, in float64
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


class Questions(TypedDict, total=False):
    """What a summary, a report or a plot may be asked besides."""

    predict: Any  # values of x
    invert: Any  # values of y
    level: float
    forecast: int | None  # so many steps past the last x
    derive: Mapping[str, str] | Sequence[str] | str | None  # as in {"half_life": "log(2)/rate"}
    anova: bool
    test: Any  # a table of other rows, to score the fit on
    unknowns: Sequence[Sample]  # to read off the curve


@dataclass(frozen=True)
class Summary:
    """What every front end shows of a fit: the terminal, JSON, pages and plots."""

    estimate: Estimate
    level: float
    predictions: tuple[Prediction, ...]
    inversions: tuple[Inversion, ...]
    notes: tuple[Note, ...]  # the fit's own, and those about the questions
    forecast: tuple[Prediction, ...] = ()
    derived: tuple[Quantity, ...] = ()
    terms: Mapping[str, Test] | None = None
    score: Score | None = None
    calibration: Calibration | None = None

    @cached_property
    def parameters(self) -> list[Quantity]:
        estimate, errors = self.estimate, self.estimate.stderr
        quantities = []
        for name, value in estimate.params.items():
            ends = None if errors[name] is None else interval(estimate, name, self.level)
            quantities.append(Quantity(name, value, errors[name], ends, _remark(estimate, name)))
        return quantities

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return measures(self.estimate)

    @property
    def overall_test(self) -> Test | None:
        return hypotheses.overall_test(self.estimate)

    @property
    def interval_method(self) -> str:
        return interval_method(self.estimate)

    @property
    def yearly(self) -> list[Quantity]:
        """The slopes along dates, for each year."""
        return [
            Quantity(
                name,
                DAYS_PER_YEAR * value,
                error and DAYS_PER_YEAR * error,
                ends and (DAYS_PER_YEAR * ends[0], DAYS_PER_YEAR * ends[1]),
                "per year",
            )
            for name, value, error, ends, remark in self.parameters
            if remark == PER_DAY
        ]

    @property
    def ratios(self) -> list[Quantity]:
        """Each slope's exponential, where the link gives that a meaning, as an odds ratio."""
        estimate, kind = self.estimate, self.estimate.loss.ratio_name
        return [
            Quantity(name, _exp(value), None, ends and (_exp(ends[0]), _exp(ends[1])), kind)
            for name, value, _, ends, _ in self.parameters
            if kind and name in estimate.model.slopes and name not in estimate.solution.unidentified
        ]

    @cached_property
    def landmarks(self) -> list[Quantity]:
        """Where the curve crosses a height that the loss finds notable, as a probability of 50%."""
        estimate, height = self.estimate, self.estimate.loss.landmark
        if height is None or not estimate.schema.has_one_axis:
            return []
        name, kind = estimate.model.predictors[0], f"{height:.0%} point"
        return [
            Quantity(name, crossing.x, None, ends_of(crossing), kind)
            for crossing in inverse.invert(estimate, height, self.level, None)
        ]


def _remark(estimate: Estimate, parameter: str) -> str:
    model = estimate.model
    if parameter not in model.free:
        return "fixed"
    if parameter in estimate.solution.unidentified:
        return "not determined"
    columns = zip(model.predictors, estimate.schema.encoded_variables, strict=True)
    dated = [name for name, variable in columns if variable.kind == "date"]
    return PER_DAY if dated and model.slopes.get(parameter) in dated else ""


def _exp(value: float) -> float:
    return math.exp(value) if value < LARGEST_EXPONENT else math.inf


def summarise(
    estimate: Estimate,
    predict: Any = None,
    invert: Any = None,
    level: float = 0.95,
    forecast: int | None = None,
    derive: Mapping[str, str] | Sequence[str] | str | None = None,
    anova: bool = False,
    test: Any = None,
    unknowns: Sequence[Sample] = (),
) -> Summary:
    """With the answers to the `Questions`."""
    check_level(level)
    x, measured = encode_questions(estimate.schema, predict, invert)
    if x is not None:
        estimate.model.require_values_at(x)
    inversions = tuple(Inversion(y, inverse.invert(estimate, y, level, 1)) for y in measured)
    asked = [] if x is None else [x]
    asked += [
        np.array([[crossing.x]]) for inversion in inversions for crossing in inversion.crossings
    ]
    notes = extrapolation_note(estimate, np.concatenate(asked, axis=1)) if asked else ()
    are_unknowns = estimate.census.skipped == sum(len(each.signals) for each in unknowns)
    return Summary(
        estimate,
        level,
        () if x is None else predictions(estimate, x, level),
        inversions,
        tuple(note for note in estimate.notes if not (are_unknowns and note.code == SKIPPED))
        + notes,
        () if forecast is None else predictions(estimate, next_rows(estimate, forecast), level),
        tuple(derived_quantities(estimate, derive, level)),
        hypotheses.anova(estimate) if anova else None,
        None if test is None else score(estimate, test),
        Calibration.of(estimate, unknowns, level) if unknowns else None,
    )


def next_rows(estimate: Estimate, count: int) -> Columns:
    """The encoded x of a forecast."""
    if not isinstance(count, Integral) or not 0 < count <= MOST_FORECASTS:
        raise InputError(f"A forecast takes 1 to {MOST_FORECASTS:,} steps, not {count!r}.")
    if estimate.spacing is None:
        raise InputError(
            "A forecast goes on at the spacing of a single x, and this fit knows of none. Use "
            "predict with the values that you want."
        )
    try:
        later = estimate.spacing.after(
            estimate.schema.predictors[0], estimate.census.bounds[1, 0], count
        )
    except (OverflowError, ValueError):
        raise InputError("The forecast would pass the year 9999. Ask for fewer steps.") from None
    return encode_inputs(estimate.schema, later)[0]


def named_expressions(asked: Mapping[str, str] | Sequence[str] | str | None) -> dict[str, str]:
    """From `name=expression` texts, or plain expressions, which name themselves."""
    if isinstance(asked, Mapping):
        return dict(asked)
    texts = [asked] if isinstance(asked, str) else asked or ()
    parts = (
        re.fullmatch(r"(?:\s*([\w ]+?)\s*=(?!=))?(.*)", str(text), re.DOTALL) for text in texts
    )
    return {match[1] or match[2].strip(): match[2].strip() for match in parts if match}


def derived_quantities(estimate: Estimate, asked: Any, level: float) -> Iterator[Quantity]:
    for name, text in named_expressions(asked).items():
        value, error, low, high = derive(estimate, text, level)
        yield Quantity(name, value, error, (low, high), f"= {text}" if text != name else "derived")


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
