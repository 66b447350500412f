"""The tables for groups, a comparison, bare points and the catalogue of models."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from curvesmith.inference.measures import KINDS, r_squared
from curvesmith.inference.ranking import Standing
from curvesmith.models.catalogue import CURVES, FLEXIBLE, POLYNOMIAL, REGRESSIONS
from curvesmith.models.peaks import PEAKS
from curvesmith.report.equations.equation import equation
from curvesmith.report.spelling import counted, figure, position
from curvesmith.report.summary.facts import data_facts, loss_facts, model_facts
from curvesmith.report.summary.fit_tables import share_explained
from curvesmith.report.summary.records import GroupTable, Points
from curvesmith.report.summary.tables import Row, TextTable

# The tidy table ends with these. Their names there may differ, to keep clear of a parameter's.
_CLOSING_COLUMNS = ("R²", "Cost", "Rows", "Skipped", "Converged", "Notes", "Error")


def group_label(key: Any) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(group_label, key))
    if isinstance(key, datetime):
        return str(key).removesuffix(" 00:00:00")
    return "(blank)" if key is None else figure(key, 15) if isinstance(key, float) else str(key)


def group_tables(record: GroupTable, most_rows: int | None = None) -> list[TextTable]:
    names, columns = list(record.columns), list(record.columns.values())
    if (width := len(record.estimates.rows.by)) > 1:  # shown as one
        names[:width], columns[:width] = [""], [list(zip(*columns[:width], strict=True))]
    count, errors = len(columns[0]), columns[-1]
    failed = sum(error is not None for error in errors)
    by, plan, schema = record.estimates.by, record.estimates.plan, record.estimates.schema
    facts = data_facts(record.estimates.source, schema)
    for label, text in model_facts(plan.model.name, plan.loss, schema):
        facts.append(
            (label, "each group's dates count in days from its own" if label == "Origin" else text)
        )
    facts += loss_facts(plan.loss, plan.weighting, schema)
    facts.append(("Groups", f"{count - failed:,} fitted" + f", {failed:,} failed" * bool(failed)))
    if excluded := record.estimates.rows.excluded.sum():
        facts.append(("Rows", f"{excluded:,} excluded"))
    estimated = names[1 : -len(_CLOSING_COLUMNS)]
    is_error = [
        name.endswith("_stderr") and name not in plan.model.parameters for name in estimated
    ]
    headings = ["±" if error else name for name, error in zip(estimated, is_error, strict=True)]
    shown = list(zip(*(column[:most_rows] for column in columns), strict=True))
    remarks = ["± is the standard error."]
    if len(shown) < count:
        remarks.append(f"Showing {len(shown):,} of {count:,} groups; table() has them all.")
    header = (
        by,
        *headings,
        KINDS[plan.loss.headline_measure].heading,
        *_CLOSING_COLUMNS[1:4],
        "Notes",
    )
    rows = [_group_row(row, is_error) for row in shown]
    alignment = f"<{'>' * (len(header) - 2)}<"
    failures = [(group_label(row[0]), row[-1]) for row in shown if row[-1] is not None]
    tables = [
        TextTable("Fits", (), facts),
        TextTable("Groups", header, rows, alignment, remarks).without_empty_columns(),
        TextTable("Failures", (by, "Why it has no fit"), failures),
    ]
    return [table for table in tables if table.rows]


def _group_row(row: Sequence[Any], is_error: Sequence[bool]) -> Row:
    key, *values, explained, cost, used, skipped, converged, notes, failure = row
    numbers = [
        group_label(value)
        if isinstance(value, str | datetime)
        else figure(value, 3)
        if is_error[at]
        else figure(value, 5, values[at + 1] if any(is_error[at + 1 : at + 2]) else None)
        for at, value in enumerate(values)
    ]
    verdict = "failed" if failure else notes or ("" if converged else "not-converged")
    counts = (f"{used:,}", f"{skipped:,}" if skipped else "")
    return (
        group_label(key),
        *numbers,
        share_explained(explained),
        figure(cost, 4),
        *counts,
        verdict,
    )


def comparison_tables(standings: Sequence[Standing]) -> list[TextTable]:
    fitted = [(each, each.estimate) for each in standings if each.estimate is not None]
    facts: list[Row] = []
    if fitted:
        best = fitted[0][1]
        facts = data_facts(best.source, best.schema, best.census) + loss_facts(
            best.loss, best.plan.weighting, best.schema
        )
    ranking = [
        (
            "" if each.aicc is None else str(place),
            each.model,
            *("" if value is None else f"{value:.2f}" for value in (each.aicc, each.difference)),
            figure(each.cross_validated_error, 4),
            figure(each.forecast_error, 4),
            share_explained(r_squared(estimate)),
        )
        for place, (each, estimate) in enumerate(fitted, 1)
    ]
    header = ("Rank", "Model", "AICc", "Difference", "CV error", "Forecast error", "R²")
    remark = (
        "Lower AICc is better, and a difference under 2 is no real preference. "
        "CV error is the root mean square error on rows held out."
    )
    if any(each.forecast_error for each in standings):
        remark = (
            "The rank is by forecast error: the mean miss when the model is fitted to the earlier "
            "rows and forecasts the later ones. CV error is that on rows held out at random."
        )
    equations = [(each.model, equation(estimate, "text")) for each, estimate in fitted]
    reasons = [(each.model, each.reason) for each in standings if each.reason]
    tables = [
        TextTable("Comparison", (), facts),
        TextTable("Ranking", header, ranking, "><>>>>>", [remark]).without_empty_columns(),
        TextTable("Equations", ("Model", "Equation"), equations, "<="),
        TextTable("Not ranked", ("Model", "Why it is not ranked"), reasons),
    ]
    return [table for table in tables if table.rows]


def points_tables(points: Points) -> list[TextTable]:
    schema, ranges = points.schema, []
    ends = iter(points.census.bounds.T.tolist())
    for variable in (*schema.predictors, schema.response):
        own = [next(ends) for _ in variable.encoded_names]
        if variable.levels:
            ranges.append((variable.name, counted(len(variable.levels), "label")))
        else:
            low, high = own[0]
            within = None if variable.kind == "date" else high - low
            extremes = (position(variable, end, within) for end in (low, high))
            ranges.append((variable.name, " to ".join(extremes)))
    facts = data_facts(points.source, schema, points.census)
    return [TextTable("Points", (), facts), TextTable("Ranges", ("Column", "Range"), ranges)]


def models_table() -> TextTable:
    rows = [
        row
        for name, curve in {**CURVES, **POLYNOMIAL, **PEAKS, **FLEXIBLE, **REGRESSIONS}.items()
        for row in ((name, curve.formula), ("", f"  {curve.purpose}"))
    ]
    remark = 'Or type any formula, such as "a*exp(b*x) + c" or "y ~ a*b". None needs a start.'
    return TextTable("Models", (), rows, remarks=[remark])
