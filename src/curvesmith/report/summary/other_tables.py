"""The tables for a comparison, bare points and the catalogue of models."""

from collections.abc import Sequence

from curvesmith.inference.measures import r_squared
from curvesmith.inference.ranking import Standing
from curvesmith.models.catalogue import CURVES, FLEXIBLE, POLYNOMIAL, REGRESSIONS, NamedCurve
from curvesmith.models.peaks import PEAKS
from curvesmith.report.equations.equation import equation
from curvesmith.report.spelling import counted, figure, position
from curvesmith.report.summary.facts import data_facts, loss_facts
from curvesmith.report.summary.fit_tables import share_explained
from curvesmith.report.summary.records import Points
from curvesmith.report.summary.tables import Row, TextTable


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


def named_models() -> dict[str, NamedCurve]:
    return {**CURVES, **POLYNOMIAL, **PEAKS, **FLEXIBLE, **REGRESSIONS}


def models_table() -> TextTable:
    rows = [
        row
        for name, curve in named_models().items()
        for row in ((name, curve.formula), ("", f"  {curve.purpose}"))
    ]
    remark = 'Or type any formula, such as "a*exp(b*x) + c" or "y ~ a*b". None needs a start.'
    return TextTable("Models", (), rows, remarks=[remark])
