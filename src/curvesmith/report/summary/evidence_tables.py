"""The tables of tests and of scores, and the sentence that says what a slope means."""

from curvesmith.formula.links import IDENTITY
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.hypotheses import Test
from curvesmith.inference.summary import DAYS_PER_YEAR, Summary
from curvesmith.models.formula_model import RESPONSE
from curvesmith.report.spelling import counted, figure, p_value
from curvesmith.report.summary.tables import TextTable

SCORE_LABELS = {
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "r_squared": "R²",
    "accuracy": "accuracy",
    "auc": "area under the ROC curve",
    "log_loss": "log loss",
}
# The longest unit of time that the dates span twice, in days.
UNITS_OF_TIME = {
    "year": DAYS_PER_YEAR,
    "day": 1,
    "hour": 1 / 24,
    "minute": 1 / 1440,
    "second": 1 / 86400,
}


def slope_sentence(estimate: Estimate) -> str:
    """For a straight line, and otherwise nothing."""
    model, schema = estimate.model, estimate.schema
    is_plain = model.left == RESPONSE and model.link == IDENTITY and schema.has_one_axis
    form = model.linear
    if not (is_plain and form and form.derive is None and form.shape.degrees.tolist() == [1]):
        return ""
    slope = float(estimate.curve.params[form.shape.selected.tolist().index(1)])
    x, y = schema.predictors[0].name, schema.response.name
    if not slope:
        return f"{y} does not change with {x}."
    step = f"for each increase of 1 in {x}"
    if schema.is_dated:
        span = estimate.census.bounds[1, 0] - estimate.census.bounds[0, 0]
        unit = next((name for name, days in UNITS_OF_TIME.items() if span >= 2 * days), "second")
        slope, step = slope * UNITS_OF_TIME[unit], f"each {unit}"
    return (
        f"On this line, {y} {'rises' if slope > 0 else 'falls'} by {figure(abs(slope), 4)} {step}."
    )


def spelled_test(test: Test) -> str:
    dfs = " and ".join(figure(df, 4) for df in (test.df, test.residual_df) if df < float("inf"))
    chance = p_value(test.p)
    chance = chance if chance.startswith("<") else f"= {chance}"
    return f"{test.name} = {figure(test.statistic, 4)} on {dfs} df, p {chance}"


def terms_table(summary: Summary) -> TextTable:
    tests = summary.terms or {}
    rows = [
        (term, figure(each.df), figure(each.statistic, 4), p_value(each.p))
        for term, each in tests.items()
    ]
    name = next((each.name for each in tests.values()), "")
    remark = "Each term is tested given the others, but for those that contain it (type II)."
    return TextTable("Terms", ("Term", "df", name, "p"), rows, "<>>>", [remark])


def score_tables(summary: Summary) -> list[TextTable]:
    if (score := summary.score) is None:
        return []
    rows = [
        (SCORE_LABELS[name], figure(value, 4) or "none") for name, value in score.measures.items()
    ]
    tables = [TextTable(f"On {counted(score.rows, 'other row')}", (), rows, is_titled=True)]
    if score.confusion:
        header = ("Observed", *(f"Predicted {label}" for label in score.confusion))
        counts = [
            (label, *(f"{n:,}" for n in row.values())) for label, row in score.confusion.items()
        ]
        tables.append(TextTable("Confusion", header, counts, "<>>"))
    return tables
