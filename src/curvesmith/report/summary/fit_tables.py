"""The tables that describe one fit."""

import math
from collections.abc import Sequence

from curvesmith.data.schema import Schema
from curvesmith.inference.answers import Answers, Quantity
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.inverse import Crossing
from curvesmith.inference.intervals.parameters import interval_method, uses_profile
from curvesmith.inference.measures import measures
from curvesmith.models.model import RESPONSE
from curvesmith.report.render.as_dict import decoded
from curvesmith.report.spelling import figure, interval, percent, position
from curvesmith.report.summary.facts import fit_facts, response_label
from curvesmith.report.summary.tables import TextTable

NOT_CONVERGED = "NOT CONVERGED: these values are not the best fit. See the notes."


def fit_tables(answers: Answers) -> list[TextTable]:
    """Every table that has something to say, in reading order."""
    estimate = answers.estimate
    tables = [
        TextTable("Fit", (), fit_facts(estimate)),
        _parameters(answers),
        _odds_ratios(answers),
        _half_way(answers),
        _measures(estimate),
        _gap(estimate),
        predictions_table(answers),
        inversions_table(answers),
    ]
    return [table for table in tables if table.rows]


def _parameters(answers: Answers) -> TextTable:
    estimate, uncertainty = answers.estimate, answers.estimate.uncertainty
    yearly = {each.name: each for each in answers.derived if each.remark == "per year"}
    quantities = [
        quantity for each in answers.parameters for quantity in (each, yearly.get(each.name))
    ]
    rows = [
        (name, figure(value, 6, error), figure(error, 4), interval(ends), remark)
        for name, value, error, ends, remark in filter(None, quantities)
    ]
    method = interval_method(estimate)
    if uses_profile(estimate) and not uses_profile(estimate, answers.level):
        method = "from the covariance, as a saved model has profiles only at 95%"
    remark = (
        f"No standard errors or intervals. {uncertainty.method}"
        if uncertainty.mixing is None
        else f"Standard errors: {uncertainty.method}. Intervals: {method}."
    )
    header = ("Parameter", "Value", "Std. error", _interval_heading(answers), "")
    return TextTable("Parameters", header, rows, "<>>><", [remark]).without_empty_columns()


def _interval_heading(answers: Answers) -> str:
    return f"{percent(answers.level)} interval"


def _derived(answers: Answers, kind: str) -> list[Quantity]:
    is_possible = answers.estimate.model.is_logit
    return [each for each in answers.derived if each.remark == kind] if is_possible else []


def _odds_ratios(answers: Answers) -> TextTable:
    rows = [
        (each.name, figure(each.value, 5, abs(each.value - 1)), interval(each.interval))
        for each in _derived(answers, "odds ratio")
    ]
    return TextTable(
        "Odds ratios", ("Predictor", "Odds ratio", _interval_heading(answers)), rows, "<>>"
    )


def _half_way(answers: Answers) -> TextTable:
    variable = answers.estimate.schema.predictors[0]
    rows = [
        (name, position(variable, x, ends and ends[1] - ends[0]), interval(ends, variable))
        for name, x, _, ends, _ in _derived(answers, "50% point")
    ]
    return TextTable(
        "50% point", ("Predictor", "50% point", _interval_heading(answers)), rows, "<>>"
    )


def _measures(estimate: Estimate) -> TextTable:
    measured, loss = measures(estimate), estimate.task.loss
    # A measure is missed only where a fit of this kind would usually have it.
    expected = {"aic"} if estimate.model.is_logit else {"aic", "r_squared"}
    rows = [
        (label, _measure(name, value) if value is not None else f"none: {reason}")
        for name, (label, value, reason) in measured.items()
        if value is not None or name in expected
    ]
    weighted = "weighted " if estimate.task.weighting else ""
    rows.append((f"cost ({weighted}{loss.summed})", figure(estimate.solution.cost)))
    is_transformed = estimate.model.left != RESPONSE
    remarks = ["These are on the scale of the equation's left side."] * is_transformed
    return TextTable("Measures", (), rows, remarks=remarks)


def _measure(name: str, value: float) -> str:
    return share_explained(value) if name.endswith("r_squared") else figure(value)


def share_explained(r_squared: float | None) -> str:
    """With the digits that tell 0.99998 from 1."""
    return "" if r_squared is None else figure(r_squared, 4, abs(1 - r_squared))


def _gap(estimate: Estimate) -> TextTable:
    solution, exact, rows = estimate.solution, estimate.solution.exact, []
    if exact is not None:
        found = (*solution.curve.params, solution.cost)
        best = (*exact.curve.params, exact.cost)
        rows = [
            (name, figure(ours), figure(theirs), figure(ours - theirs, 3))
            for name, ours, theirs in zip((*estimate.model.free, "cost"), found, best, strict=True)
        ]
    return TextTable(
        "Against the exact optimum", ("", "Found", "Exact optimum", "Gap"), rows, "<>>>"
    )


def given_x(schema: Schema, encoded: Sequence[float]) -> list[str]:
    """Each predictor's value in a row that the user asked about."""
    values = decoded(schema, encoded)
    return [
        figure(value, 15)
        if isinstance(value, float)
        else "missing"
        if value is None
        else value
        if isinstance(value, str)
        else str(value).removesuffix(" 00:00:00")
        for value in (values.values() if isinstance(values, dict) else [values])
    ]


def predictions_table(answers: Answers) -> TextTable:
    schema, level = answers.estimate.schema, percent(answers.level)
    rows = [
        (
            *given_x(schema, x),
            figure(y, 6, confidence and confidence[1] - confidence[0]),
            interval(confidence),
            interval(prediction),
        )
        for x, y, confidence, prediction in answers.predictions
    ]
    names = [each.name for each in schema.predictors]
    header = (
        *names,
        response_label(answers.estimate),
        f"{level} confidence",
        f"{level} prediction",
    )
    return TextTable(
        "Predictions", header, rows, ">" * len(header), is_titled=True
    ).without_empty_columns()


def crossing_ends(crossing: Crossing) -> tuple[float, float]:
    _, low, high = crossing
    return -math.inf if low is None else low, math.inf if high is None else high


def inversions_table(answers: Answers) -> TextTable:
    estimate, rows = answers.estimate, []
    variable = estimate.schema.predictors[0]
    has_intervals = estimate.uncertainty.mixing is not None
    for y, crossings in answers.inversions:
        if not crossings:
            rows.append((figure(y, 15), "none", "", "the curve never gets there"))
        for crossing in crossings:
            low, high = crossing_ends(crossing)
            ends = interval((low, high), variable) if has_intervals else ""
            rows.append((figure(y, 15), position(variable, crossing.x, high - low), ends, ""))
    header = (response_label(estimate), variable.name, _interval_heading(answers), "")
    table = TextTable("Inverse predictions", header, rows, ">>><", is_titled=True)
    return table.without_empty_columns()
