"""The labelled lines that open a summary: what was read, and what was fitted to it."""

from curvesmith.data.census import Census
from curvesmith.data.schema import Schema
from curvesmith.formula.parse import quoted
from curvesmith.formula.tree import leaves
from curvesmith.inference.estimate import Estimate
from curvesmith.models.build import model_name
from curvesmith.models.catalogue import CURVES
from curvesmith.models.model import Model
from curvesmith.report.equations.equation import modelled_label
from curvesmith.report.spelling import MOST_DIGITS_SHOWN, figure
from curvesmith.report.summary.tables import Row


def columns_used(schema: Schema) -> str:
    return f"{schema.response.name} against {', '.join(each.name for each in schema.predictors)}"


def response_label(estimate: Estimate) -> str:
    name = estimate.schema.response.name
    return f"P({name} = {modelled_label(estimate.schema)})" if estimate.model.is_logit else name


def is_typed(model: Model) -> bool:
    return model_name(model.name) is None


def data_facts(source: str, schema: Schema, census: Census | None = None) -> list[Row]:
    facts: list[Row] = [("Read", source)] if source else []
    facts.append(("Columns", columns_used(schema)))
    if census:
        skipped = f", {census.skipped:,} skipped" if census.skipped else ""
        facts.append(("Rows", f"{census.used:,} used{skipped}"))
    return facts


def model_facts(name: str, schema: Schema) -> list[Row]:
    """The model, and what its labels and dates are measured against."""
    facts: list[Row] = [("Model", f"{name}: {CURVES[name].formula}" if name in CURVES else name)]
    if name == "logit":
        outcome = f"{schema.response.name} is {modelled_label(schema)}"
        facts.append(("Outcome", f"the probability that {outcome}"))
    for each in schema.predictors:
        if each.levels:
            facts.append(("Baseline", f"{each.name} is {each.levels[0]}"))
        elif each.origin is not None:
            facts.append(("Origin", f"{each.name} counts in days since {each.spelled(0)}"))
    return facts


def loss_facts(estimate: Estimate) -> list[Row]:
    loss = estimate.task.loss
    bend = estimate.solution.bend
    weighting = estimate.task.weighting
    facts: list[Row] = [("Loss", f"{loss.name}, straight beyond {bend:.4g}" if bend else loss.name)]
    if weighting:
        facts.append(("Sigma" if weighting.is_sigma else "Weights", weighting.text))
    return facts


def fit_facts(estimate: Estimate) -> list[Row]:
    model, schema = estimate.model, estimate.schema
    facts = data_facts(estimate.source, schema, estimate.census) + model_facts(model.name, schema)
    if model.origin:
        facts.append(("Origin", f"x is measured from {figure(model.origin, MOST_DIGITS_SHOWN)}"))
    if is_typed(model):
        data = ", ".join(quoted(model.predictors[at]) for at in leaves(model.right, "data"))
        parameters = ", ".join(map(quoted, model.parameters))
        facts.append(("Names", f"data: {data or 'none'}; parameters: {parameters or 'none'}"))
    return [*facts, *loss_facts(estimate), ("Solver", estimate.solution.method)]
