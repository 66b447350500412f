"""The labelled lines that open a summary: what was read, and what was fitted to it."""

from collections.abc import Sequence

from curvesmith.data.census import Census
from curvesmith.data.schema import Schema
from curvesmith.formula.parse import quoted
from curvesmith.formula.tree import leaves
from curvesmith.inference.estimate import Estimate
from curvesmith.losses import Loss
from curvesmith.models.build import model_name
from curvesmith.models.catalogue import CURVES
from curvesmith.models.formula_model import FormulaModel, is_regression
from curvesmith.models.weighting import Weighting
from curvesmith.report.spelling import MOST_DIGITS_SHOWN, figure
from curvesmith.report.summary.tables import Row

MOST_NAMED = 6


def columns_used(schema: Schema) -> str:
    stack = schema.provenance.stack
    response = _some(stack.columns) if stack else schema.response.name
    return f"{response} against {', '.join(each.name for each in schema.predictors)}"


def _some(names: Sequence[object]) -> str:
    shown = ", ".join(map(str, names[:MOST_NAMED]))
    return f"{shown} and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else shown


def response_label(estimate: Estimate) -> str:
    return estimate.loss.mean_label(estimate.schema)


def is_typed(model: FormulaModel) -> bool:
    return model_name(model.name) is None


def data_facts(source: str, schema: Schema, census: Census | None = None) -> list[Row]:
    facts: list[Row] = [("Read", source)] if source else []
    facts.append(("Columns", columns_used(schema)))
    if left_out := schema.provenance.left_out:
        facts.append(("Left out", f"{_some(left_out)} (text; name it as an x to use it)"))
    if census:
        skipped = f", {census.skipped:,} skipped" if census.skipped else ""
        excluded = f", {census.excluded:,} excluded" if census.excluded else ""
        facts.append(("Rows", f"{census.used:,} used{skipped}{excluded}"))
    if (sieve := schema.provenance.sieve) and sieve.where:
        facts.append(("Where", sieve.where))
    if sieve and len(rows := sieve.rows.tolist()):
        facts.append(("Excluded", f"{schema.place_word}{'s' * (len(rows) > 1)} {_some(rows)}"))
    return facts


def model_facts(name: str, loss: Loss, schema: Schema) -> list[Row]:
    """The model, and what its labels and dates are measured against."""
    facts: list[Row] = [("Model", f"{name}: {CURVES[name].formula}" if name in CURVES else name)]
    if meaning := loss.meaning(schema):
        facts.append(("Curve", meaning))
    for each in schema.predictors:
        if each.levels:
            facts.append(("Baseline", f"{each.name} is {each.levels[0]}"))
        elif each.origin is not None:
            facts.append(("Origin", f"{each.name} counts in days since {each.spelled(0)}"))
    return facts


def loss_facts(loss: Loss, weighting: Weighting | None, schema: Schema) -> list[Row]:
    facts: list[Row] = [("Loss", loss.description)]
    if weighting:
        facts.append(("Sigma" if weighting.is_sigma else "Weights", weighting.text))
    if schema.sigma_x:
        facts.append(("Sigma of x", schema.sigma_x.text))
    return facts + ([(schema.size.name.capitalize(), schema.size.text)] if schema.size else [])


def fit_facts(estimate: Estimate) -> list[Row]:
    model, schema = estimate.model, estimate.schema
    facts = data_facts(estimate.source, schema, estimate.census) + model_facts(
        model.name, estimate.loss, schema
    )
    if model.origin:
        facts.append(("Origin", f"x is measured from {figure(model.origin, MOST_DIGITS_SHOWN)}"))
    if is_typed(model) and not is_regression(model.name):
        data = ", ".join(quoted(model.predictors[at]) for at in leaves(model.right, "data"))
        parameters = ", ".join(map(quoted, model.parameters))
        facts.append(("Names", f"data: {data or 'none'}; parameters: {parameters or 'none'}"))
    if effective := estimate.solution.effective_parameters:
        facts.append(("Flexibility", f"{effective:.1f} effective parameters"))
    return [
        *facts,
        *loss_facts(estimate.loss, estimate.plan.weighting, schema),
        ("Solver", estimate.solution.method),
    ]
