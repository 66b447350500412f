"""The tables that describe one fit."""

import math
from collections.abc import Sequence

import numpy as np

from curvesmith.data.census import Census
from curvesmith.data.schema import Schema
from curvesmith.formula.parse import quoted
from curvesmith.formula.tree import leaves
from curvesmith.inference.answers import Answers, Quantity
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals import interval_method, uses_profile
from curvesmith.inference.inverse import Crossing
from curvesmith.inference.measures import measures
from curvesmith.models.build import TAKES_CATEGORIES
from curvesmith.models.model import RESPONSE
from curvesmith.report.as_dict import decoded
from curvesmith.report.equation import modelled_label
from curvesmith.report.spelling import MOST_DIGITS_SHOWN, figure, interval, percent, position
from curvesmith.report.tables import Row, Table
from curvesmith.solvers.trace import Trace

NOT_CONVERGED = "NOT CONVERGED: these values are not the best fit. See the notes."


def fit_tables(answers: Answers) -> list[Table]:
    """Every table that has something to say, in reading order."""
    estimate = answers.estimate
    tables = [
        Table("Fit", (), _facts(estimate)),
        _parameters(answers),
        _odds_ratios(answers),
        _half_way(answers),
        _measures(estimate),
        _gap(estimate),
        predictions_table(answers),
        inversions_table(answers),
    ]
    return [table for table in tables if table.rows]


def data_facts(source: str, columns: str, census: Census | None = None) -> list[Row]:
    facts: list[Row] = [("Read", source)] if source else []
    facts.append(("Columns", columns))
    if census:
        skipped = f", {census.skipped:,} skipped" if census.skipped else ""
        facts.append(("Rows", f"{census.used:,} used{skipped}"))
    return facts


def columns_used(schema: Schema) -> str:
    return f"{schema.response.name} against {', '.join(each.name for each in schema.predictors)}"


def _facts(estimate: Estimate) -> list[Row]:
    model, schema, weighting = estimate.model, estimate.schema, estimate.task.weighting
    facts = data_facts(estimate.source, columns_used(schema), estimate.census)
    facts.append(("Model", f"{model.name}: {model.named.formula}" if model.named else model.name))
    if not (model.named or model.name in TAKES_CATEGORIES or model.name.startswith("poly:")):
        data = ", ".join(quoted(model.predictors[at]) for at in leaves(model.right, "data"))
        parameters = ", ".join(map(quoted, model.parameters))
        facts.append(("Names", f"data: {data or 'none'}; parameters: {parameters or 'none'}"))
    if model.is_logit:
        outcome = f"{schema.response.name} is {modelled_label(schema)}"
        facts.append(("Outcome", f"the probability that {outcome}"))
    for each in schema.predictors:
        if each.levels:
            facts.append(("Baseline", f"{each.name} is {each.levels[0]}"))
        elif each.origin is not None:
            facts.append(("Origin", f"{each.name} counts in days since {each.spelled(0)}"))
    if model.origin:
        facts.append(("Origin", f"x is measured from {figure(model.origin, MOST_DIGITS_SHOWN)}"))
    bend = estimate.solution.bend
    facts.append(("Loss", estimate.task.loss.name + f", straight beyond {bend:.4g}" * bool(bend)))
    if weighting:
        facts.append(("Sigma" if weighting.is_sigma else "Weights", weighting.text))
    return [*facts, ("Solver", estimate.solution.method)]


def _parameters(answers: Answers) -> Table:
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
    return Table("Parameters", header, rows, "<>>><", [remark]).without_empty_columns()


def _interval_heading(answers: Answers) -> str:
    return f"{percent(answers.level)} interval"


def _derived(answers: Answers, kind: str) -> list[Quantity]:
    is_possible = answers.estimate.model.is_logit
    return [each for each in answers.derived if each.remark == kind] if is_possible else []


def _odds_ratios(answers: Answers) -> Table:
    rows = [
        (each.name, figure(each.value, 5, abs(each.value - 1)), interval(each.interval))
        for each in _derived(answers, "odds ratio")
    ]
    return Table(
        "Odds ratios", ("Predictor", "Odds ratio", _interval_heading(answers)), rows, "<>>"
    )


def _half_way(answers: Answers) -> Table:
    variable = answers.estimate.schema.predictors[0]
    rows = [
        (name, position(variable, x, ends and ends[1] - ends[0]), interval(ends, variable))
        for name, x, _, ends, _ in _derived(answers, "50% point")
    ]
    return Table("50% point", ("Predictor", "50% point", _interval_heading(answers)), rows, "<>>")


def _measures(estimate: Estimate) -> Table:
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
    return Table("Measures", (), rows, remarks=remarks)


def _measure(name: str, value: float) -> str:
    return share_explained(value) if name.endswith("r_squared") else figure(value)


def share_explained(r_squared: float | None) -> str:
    """With the digits that tell 0.99998 from 1."""
    return "" if r_squared is None else figure(r_squared, 4, abs(1 - r_squared))


def _gap(estimate: Estimate) -> Table:
    solution, exact, rows = estimate.solution, estimate.solution.exact, []
    if exact is not None:
        found, best = (*solution.curve.params, solution.cost), (*exact.curve.params, exact.cost)
        rows = [
            (name, figure(ours), figure(theirs), figure(ours - theirs, 3))
            for name, ours, theirs in zip((*estimate.model.free, "cost"), found, best, strict=True)
        ]
    return Table("Against the exact optimum", ("", "Found", "Exact optimum", "Gap"), rows, "<>>>")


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


def predictions_table(answers: Answers) -> Table:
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
    return Table(
        "Predictions", header, rows, ">" * len(header), is_titled=True
    ).without_empty_columns()


def response_label(estimate: Estimate) -> str:
    name = estimate.schema.response.name
    return f"P({name} = {modelled_label(estimate.schema)})" if estimate.model.is_logit else name


def crossing_ends(crossing: Crossing) -> tuple[float, float]:
    _, low, high = crossing
    return -math.inf if low is None else low, math.inf if high is None else high


def inversions_table(answers: Answers) -> Table:
    estimate, rows = answers.estimate, []
    variable, has_intervals = estimate.schema.predictors[0], estimate.uncertainty.mixing is not None
    for y, crossings in answers.inversions:
        if not crossings:
            rows.append((figure(y, 15), "none", "", "the curve never gets there"))
        for crossing in crossings:
            low, high = crossing_ends(crossing)
            ends = interval((low, high), variable) if has_intervals else ""
            rows.append((figure(y, 15), position(variable, crossing.x, high - low), ends, ""))
    header = (response_label(estimate), variable.name, _interval_heading(answers), "")
    table = Table("Inverse predictions", header, rows, ">>><", is_titled=True)
    return table.without_empty_columns()


def thinned_steps(trace: Trace, most: int) -> list[int]:
    """The first steps, where most happens, then ever fewer of them, and the last."""
    if len(trace) <= most:
        return list(range(len(trace)))
    first = most // 3
    goals = np.geomspace(trace.epochs[first], trace.epochs[-1], most - first)
    round_goals = [min(float(f"{goal:.2g}"), trace.epochs[-1]) for goal in goals]
    later = np.searchsorted(trace.epochs, round_goals).tolist()
    return sorted({*range(first), *later, len(trace) - 1})


def trace_table(trace: Trace, steps: Sequence[int]) -> Table:
    """The dry run: one row for each of the chosen steps."""
    is_descent = trace.gradients is not None
    gradients = [f"d/d {name}" for name in trace.names] if is_descent else []
    header = ("Epoch" if is_descent else "Improvement", *trace.names, *gradients, "Mean loss")
    rows = [
        (
            f"{step.epoch:,}",
            *map(figure, step.params.values()),
            *(figure(slope, 4) for slope in (step.gradient or {}).values()),
            figure(step.loss),
        )
        for step in map(trace.__getitem__, steps)
    ]
    remarks = ["d/d is the gradient of the mean loss."] * is_descent
    if len(steps) < len(trace):
        remarks.append(f"Showing {len(steps):,} of the {len(trace):,} recorded steps.")
    return Table("Steps", header, rows, ">" * len(header), remarks)
