"""The tables that describe one fit."""

from collections.abc import Sequence

import numpy as np

from curvesmith.data.schema import Schema
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.inverse import ends_of, is_followed
from curvesmith.inference.summary import Prediction, Summary
from curvesmith.models.formula_model import RESPONSE
from curvesmith.report.render.as_dict import decoded
from curvesmith.report.spelling import figure, interval, p_value, percent, position
from curvesmith.report.summary.evidence_tables import score_tables, spelled_test, terms_table
from curvesmith.report.summary.facts import fit_facts, response_label
from curvesmith.report.summary.lab_tables import calibration_tables, peaks_table
from curvesmith.report.summary.tables import TextTable
from curvesmith.tolerances import ROUNDING

NOT_CONVERGED = "NOT CONVERGED: these values are not the best fit. See the notes."


def fit_tables(summary: Summary) -> list[TextTable]:
    """Every table that has something to say, in reading order."""
    estimate = summary.estimate
    tables = [
        TextTable("Fit", (), fit_facts(estimate)),
        *([_parameters(summary)] if estimate.model.traits.has_plain_parameters else []),
        peaks_table(estimate),
        derived_table(summary),
        _ratios(summary),
        _landmarks(summary),
        terms_table(summary),
        _measures(summary),
        *score_tables(summary),
        _gap(estimate),
        *calibration_tables(summary),
        predictions_table(summary),
        forecast_table(summary),
        inversions_table(summary),
    ]
    return [table for table in tables if table.rows]


def _parameters(summary: Summary) -> TextTable:
    uncertainty = summary.estimate.uncertainty
    yearly = {each.name: each for each in summary.yearly}
    quantities = [
        quantity for each in summary.parameters for quantity in (each, yearly.get(each.name))
    ]
    # Whether a curve's parameter is zero is seldom the question; for a term of a sum it is.
    has_tests = summary.estimate.model.linear and summary.estimate.solution.cost
    p_values = summary.estimate.p_values if has_tests else {}
    rows = [
        (
            name,
            figure(value, 6, error),
            figure(error, 4),
            interval(ends),
            p_value(p_values.pop(name, None)),
            remark,
        )
        for name, value, error, ends, remark in filter(None, quantities)
    ]
    method = summary.interval_method
    remark = (
        f"No standard errors or intervals. {uncertainty.method}"
        if uncertainty.mixing is None
        else f"Standard errors: {uncertainty.method}. Intervals: {method}."
    )
    header = ("Parameter", "Value", "Std. error", _interval_heading(summary), "p", "")
    return TextTable("Parameters", header, rows, "<>>>><", [remark]).without_empty_columns()


def derived_table(summary: Summary) -> TextTable:
    rows = [
        (
            name,
            figure(value, 6, error),
            figure(error, 4),
            interval(ends),
            remark * remark.startswith("="),
        )
        for name, value, error, ends, remark in summary.derived
    ]
    header = ("Derived", "Value", "Std. error", _interval_heading(summary), "")
    return TextTable("Derived", header, rows, "<>>><").without_empty_columns()


def _interval_heading(summary: Summary) -> str:
    return f"{percent(summary.level)} interval"


def _ratios(summary: Summary) -> TextTable:
    name = summary.estimate.loss.ratio_name.capitalize()
    rows = [
        (each.name, figure(each.value, 5, abs(each.value - 1)), interval(each.interval))
        for each in summary.ratios
    ]
    return TextTable(f"{name}s", ("Predictor", name, _interval_heading(summary)), rows, "<>>")


def _landmarks(summary: Summary) -> TextTable:
    variable = summary.estimate.schema.predictors[0]
    rows = [
        (name, position(variable, x, ends and ends[1] - ends[0]), interval(ends, variable))
        for name, x, _, ends, _ in summary.landmarks
    ]
    kind = summary.landmarks[0].remark if rows else ""
    return TextTable(kind, ("Predictor", kind, _interval_heading(summary)), rows, "<>>")


def _measures(summary: Summary) -> TextTable:
    estimate, loss = summary.estimate, summary.estimate.loss
    measured = dict(summary.measures)
    if measured["deviance"].value == estimate.solution.cost:
        del measured["deviance"]
    # A measure is missed only where a fit of this kind would usually have it.
    rows = [
        (label, _measure(name, value) if value is not None else f"none: {reason}")
        for name, (label, value, reason) in measured.items()
        if value is not None or name in ("aic", loss.headline_measure)
    ]
    weighted = "weighted " if estimate.plan.weighting else ""
    rows.append((f"cost ({weighted}{loss.total_name})", figure(estimate.solution.cost)))
    if test := summary.overall_test:
        rows.append(("against the mean alone", spelled_test(test)))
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
        # A change in a parameter is rounding if it moves the curve by no more than that.
        lengths = np.hypot.reduce(exact.curve.directions, initial=0) * exact.total_squares**0.5
        rounding = (*100 * ROUNDING * lengths, ROUNDING * exact.total_squares)
        best = (*exact.curve.params, exact.cost)
        rows = [
            (
                name,
                figure(ours),
                figure(theirs),
                figure((ours - theirs) * (abs(ours - theirs) > least), 3),
            )
            for name, ours, theirs, least in zip(
                (*estimate.model.free, "cost"), found, best, rounding, strict=True
            )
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


def predictions_table(summary: Summary) -> TextTable:
    return _predicted("Predictions", summary, summary.predictions)


def forecast_table(summary: Summary) -> TextTable:
    table = _predicted("Forecast", summary, summary.forecast)
    if table.rows and summary.estimate.backtest:
        return table._replace(remarks=["The bands allow for the model's own errors in backtests."])
    return table


def _predicted(title: str, summary: Summary, predictions: Sequence[Prediction]) -> TextTable:
    schema, level = summary.estimate.schema, percent(summary.level)
    rows = [
        (
            *given_x(schema, x),
            figure(y, 6, confidence and confidence[1] - confidence[0]),
            interval(confidence),
            interval(prediction),
        )
        for x, y, confidence, prediction in predictions
    ]
    names = [each.name for each in schema.predictors]
    header = (
        *names,
        response_label(summary.estimate),
        f"{level} confidence",
        f"{level} prediction",
    )
    return TextTable(title, header, rows, ">" * len(header), is_titled=True).without_empty_columns()


def inversions_table(summary: Summary) -> TextTable:
    estimate, rows = summary.estimate, []
    variable = estimate.schema.predictors[0]
    has_intervals = estimate.uncertainty.mixing is not None
    for y, crossings in summary.inversions:
        if not crossings:
            where = "" if is_followed(estimate.model) else " near the data"
            rows.append((figure(y, 15), "none", "", f"the curve never gets there{where}"))
        for crossing in crossings:
            low, high = ends_of(crossing)
            ends = interval((low, high), variable) if has_intervals else ""
            rows.append((figure(y, 15), position(variable, crossing.x, high - low), ends, ""))
    header = (response_label(estimate), variable.name, _interval_heading(summary), "")
    table = TextTable("Inverse predictions", header, rows, ">>><", is_titled=True)
    return table.without_empty_columns()
