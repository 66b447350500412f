"""Several models on the same rows, ranked."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from curvesmith.api.prepare import Prepared, prepare
from curvesmith.api.spec import FitSpec
from curvesmith.data.source import Source
from curvesmith.errors import FitError, InputError
from curvesmith.files import PathLike
from curvesmith.fitting import single
from curvesmith.fitting.plan import Plan
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.many_rows import estimate_of, held_rows
from curvesmith.inference.measures import r_squared
from curvesmith.inference.ranking import Standing, ranked
from curvesmith.io import ReadOptions
from curvesmith.models.catalogue import CURVES
from curvesmith.models.formula_model import RESPONSE
from curvesmith.progress import advance
from curvesmith.report.equations.equation import equation
from curvesmith.report.render.as_dict import strict
from curvesmith.report.scenes.options import PlotOptions
from curvesmith.result import Fit

if TYPE_CHECKING:
    import polars
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_COLUMNS_TRIED_WITHOUT = 12


class Comparison(Sequence[Fit]):
    """The ranked fits, best first. `table()` also lists the models that are not ranked, and why."""

    def __init__(self, standings: list[Standing]) -> None:
        self.standings = standings
        self._fits = [
            Fit(each.estimate) for each in standings if each.estimate and each.aicc is not None
        ]

    @overload
    def __getitem__(self, index: int) -> Fit: ...

    @overload
    def __getitem__(self, index: slice) -> list[Fit]: ...

    def __getitem__(self, index: int | slice) -> Fit | list[Fit]:
        return self._fits[index]

    def __len__(self) -> int:
        return len(self._fits)

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {
                "rank": None if each.aicc is None else place,
                "model": each.model,
                "aicc": each.aicc,
                "delta_aicc": each.difference,
                "cv_rmse": each.cross_validated_error,
                "forecast_error": each.forecast_error,
                "r_squared": each.estimate and r_squared(each.estimate),
                "equation": each.estimate and equation(each.estimate, "text"),
                "reason": each.reason or None,
            }
            for place, each in enumerate(self.standings, 1)
        ]

    def table(self) -> "polars.DataFrame":
        """A row for each model: AICc, its difference from the best, and cross-validated error."""
        import polars

        return polars.DataFrame(self._rows(), infer_schema_length=None)

    def to_dict(self) -> dict[str, Any]:
        """The table as plain data, fit for strict JSON."""
        return {"models": strict(self._rows())}

    def plot(
        self, path: PathLike | None = None, ax: "Axes | None" = None, **options: Any
    ) -> "Figure":
        """Draw the best curves over the points, to a PNG, SVG or PDF file or onto `ax`."""
        from curvesmith.report.render.plots import plot_comparison

        for standing in self.standings:
            if standing.estimate is not None:
                standing.estimate.schema.provenance.spare(path)
        return plot_comparison(self.standings, path, ax, PlotOptions.of(options))

    def __str__(self) -> str:
        from curvesmith.report.render.text import comparison_text

        return comparison_text(self.standings)

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(fit.model for fit in self) or 'nothing ranked'}>"

    def _repr_html_(self) -> str:
        from curvesmith.report.render.page import comparison_html

        return comparison_html(self.standings)


def compare(
    x: Any = None,
    y: Any = None,
    models: Sequence[str] | None = None,
    *,
    data: Any = None,
    loss: str | None = None,
    link: str | None = None,
    weights: Any = None,
    sigma: Any = None,
    trials: Any = None,
    exposure: Any = None,
    errors: str = "auto",
    categories: Sequence[str] | str | None = None,
    rank: str | None = None,
    where: str | None = None,
    exclude: Iterable[int] | int | None = None,
    pool: bool = False,
    read: ReadOptions | None = None,
) -> Comparison:
    """Rank the models named, or a set that suits the data, on the same rows; see `fit`.

    `rank` is "aicc", or "forecast" for the error in rolling backtests, the default along dates.
    """
    options = dict(locals())
    del options["models"], options["rank"]
    return Comparison(standings_of(FitSpec(**options), models, rank))


def standings_of(
    spec: FitSpec, models: Sequence[str] | None, rank: str | None = None
) -> list[Standing]:
    if rank not in (None, "aicc", "forecast"):
        raise InputError(f"Models are ranked by 'aicc' or by 'forecast', not by {rank!r}.")
    texts = [models] if isinstance(models, str) else list(models or ())
    losses = [spec._replace(model=text).settled()[1] for text in texts] or [spec.settled()[1]]
    prepared = prepare(spec, max(losses, key=lambda loss: loss.takes_labels), texts)
    if prepared.weighting and prepared.weighting.uses_response:
        raise InputError(
            "Weights in y differ from model to model, so they cannot be ranked. Use weights in "
            "x, or a column."
        )
    schema = prepared.schema
    rows = Source(prepared.chunks, schema, many_passes=True)
    plans = _named_plans(spec, prepared, texts) if texts else _usual_plans(spec, prepared, rows)
    kept, outcomes = rows.kept_rows(), []

    held = held_rows(rows, rows.census, kept)

    def outcome_of(plan: Plan) -> Estimate | str:
        plan.is_series |= rank == "forecast"
        try:
            solution = single.solve(plan, rows)
            return estimate_of(
                plan, solution, schema, rows.census, kept, prepared.source, rows, held
            )
        except (InputError, FitError) as error:
            return str(error)

    for done, (name, plan) in enumerate(plans.items()):
        advance("Comparing", done / len(plans))
        outcomes.append((name, plan if isinstance(plan, str) else outcome_of(plan)))
    if all(isinstance(outcome, str) for _, outcome in outcomes):
        raise InputError(f"No model could be fitted. {outcomes[0][0]}: {outcomes[0][1]}")
    return ranked(outcomes, rank)


def _plan(spec: FitSpec, prepared: Prepared, model: str, fix: Any = None) -> Plan:
    spec, loss = spec._replace(model=model, fix=fix).settled()
    return spec.plan(loss, prepared.weighting, prepared.schema)


def _named_plans(spec: FitSpec, prepared: Prepared, texts: list[str]) -> Mapping[str, Plan | str]:
    made = [(each, _plan(spec, prepared, each)) for each in texts]
    plans = {plan.model.name if callable(each) else each: plan for each, plan in made}
    scales = [(plan.model.left, type(plan.loss)) for plan in plans.values()]
    plain = (RESPONSE, type(spec.settled()[1]))
    shared = plain if plain in scales else scales[0]
    reason = "It fits the response on another scale than the rest, so its AICc cannot be compared."
    return {
        text: plan if scale == shared else reason
        for (text, plan), scale in zip(plans.items(), scales, strict=True)
    }


def _usual_plans(spec: FitSpec, prepared: Prepared, rows: Source) -> Mapping[str, Plan]:
    """Every named curve for one x. For several, or a yes or no, all together and all but each."""
    predictors, loss = prepared.schema.predictors, spec.settled()[1]
    is_unspecified = spec.loss is None and spec.roles.keys() <= {"weights"}
    name = "logit" if is_unspecified and single.is_yes_or_no(rows) else "linear"
    if prepared.schema.has_one_axis and name == "linear" and not loss.takes_labels:
        return {name: _plan(spec, prepared, name) for name in CURVES if CURVES[name].is_compared}
    plans = {name: _plan(spec, prepared, name)}
    for predictor in predictors if len(predictors) <= MOST_COLUMNS_TRIED_WITHOUT else ():
        left_out = dict.fromkeys(predictor.encoded_names, 0.0)
        plans[f"{name} without {predictor.name}"] = _plan(spec, prepared, name, left_out)
    return plans
