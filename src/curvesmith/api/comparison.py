"""Several models on the same rows, ranked."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from curvesmith.api.columns import select
from curvesmith.api.spec import Data, choose_loss, is_logit, make_task, model_texts, prepare
from curvesmith.data.source import Source
from curvesmith.errors import FitError, InputError
from curvesmith.files import PathLike
from curvesmith.fitting.plan import Task
from curvesmith.fitting.validate import other_than_yes_or_no
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.measures import r_squared
from curvesmith.inference.ranking import Standing, rank
from curvesmith.io import ReadOptions
from curvesmith.losses import LOG, Loss
from curvesmith.models.catalogue import CURVES
from curvesmith.models.model import RESPONSE
from curvesmith.progress import advance
from curvesmith.report.equations.equation import equation
from curvesmith.report.render.as_dict import strict
from curvesmith.result import Fit

if TYPE_CHECKING:
    import polars
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_COLUMNS_TRIED_WITHOUT = 12


class Comparison(Sequence[Fit]):
    """The ranked fits, best first. `table()` also lists the models that are not ranked, and why."""

    def __init__(self, standings: list[Standing]) -> None:
        self._standings = standings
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
                "r_squared": each.estimate and r_squared(each.estimate),
                "equation": each.estimate and equation(each.estimate, "text"),
                "reason": each.reason or None,
            }
            for place, each in enumerate(self._standings, 1)
        ]

    def table(self) -> "polars.DataFrame":
        """A row for each model: AICc, its difference from the best, and cross-validated error."""
        import polars

        return polars.DataFrame(self._rows(), infer_schema_length=None)

    def to_dict(self) -> dict[str, Any]:
        """The table as plain data, fit for strict JSON."""
        return {"models": strict(self._rows())}

    def plot(self, path: PathLike | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the best curves over the points, to a PNG, SVG or PDF file or onto `ax`."""
        from curvesmith.report.render.plots import plot_comparison

        return plot_comparison(self._standings, path, ax)

    def __str__(self) -> str:
        from curvesmith.report.render.text import comparison_text

        return comparison_text(self._standings)

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(fit.model for fit in self) or 'nothing ranked'}>"

    def _repr_html_(self) -> str:
        from curvesmith.report.render.page import comparison_html

        return comparison_html(self._standings)


def compare(
    x: Any = None,
    y: Any = None,
    models: Sequence[str] | None = None,
    *,
    data: Any = None,
    loss: str | None = None,
    weights: Any = None,
    sigma: Any = None,
    read: ReadOptions | None = None,
) -> Comparison:
    """Rank the models named, or a set that suits the data, by AICc on the same rows; see `fit`."""
    texts = [
        text
        for model in ([models] if isinstance(models, str) else models or ())
        for text in model_texts(model)
    ]
    chosen_loss = choose_loss(
        loss, bool(texts) and all(is_logit([text]) for text in texts), sigma is not None
    )
    if chosen_loss.is_huber:
        raise InputError(
            "Huber's loss has no likelihood, and so no AICc. Compare by the squared or absolute "
            "loss."
        )
    prepared = prepare(
        select(x, y, texts, data, read, (weights, sigma)), chosen_loss, weights, sigma
    )
    if prepared.weighting and prepared.weighting.uses_response:
        raise InputError(
            "Weights in y differ from model to model, so they cannot be ranked. Use weights in "
            "x, or a column."
        )
    rows = Source(prepared.chunks, prepared.schema, many_passes=True)
    if not texts and loss is None and sigma is None and other_than_yes_or_no(rows) is None:
        chosen_loss = LOG

    owned, outcomes = rows.owned_rows(), []
    tasks = (
        _named_tasks(prepared, texts, chosen_loss) if texts else _usual_tasks(prepared, chosen_loss)
    )
    for done, (name, task) in enumerate(tasks):
        advance("Comparing", done / len(tasks))
        outcome: Estimate | str
        try:
            outcome = (
                task
                if isinstance(task, str)
                else Estimate(
                    task, task.solve(rows), prepared.schema, rows.census, owned, prepared.source
                )
            )
        except (InputError, FitError) as error:
            outcome = str(error)
        outcomes.append((name, outcome))
    if all(isinstance(outcome, str) for _, outcome in outcomes):
        raise InputError(f"No model could be fitted. {outcomes[0][0]}: {outcomes[0][1]}")
    return Comparison(rank(outcomes))


def _named_tasks(data: Data, texts: list[str], loss: Loss) -> list[tuple[str, Task | str]]:
    tasks = {text: make_task(data, text, loss) for text in texts}
    scales = [(task.model.left, task.model.is_logit) for task in tasks.values()]
    shared = (RESPONSE, False) if (RESPONSE, False) in scales else scales[0]
    reason = "It fits the response on another scale than the rest, so its AICc cannot be compared."
    return [
        (text, task if scale == shared else reason)
        for (text, task), scale in zip(tasks.items(), scales, strict=True)
    ]


def _usual_tasks(data: Data, loss: Loss) -> list[tuple[str, Task | str]]:
    """Every named curve for one x. For several, all of them together and all but each."""
    predictors = data.schema.predictors
    if len(predictors) == 1 and loss != LOG:
        return [(name, make_task(data, name, loss)) for name in CURVES]
    name = "logit" if loss == LOG else "linear"
    tasks: list[tuple[str, Task | str]] = [(name, make_task(data, name, loss))]
    for predictor in predictors if len(predictors) <= MOST_COLUMNS_TRIED_WITHOUT else ():
        tasks.append(
            (
                f"{name} without {predictor.name}",
                make_task(data, name, loss, fix=dict.fromkeys(predictor.encoded_names, 0.0)),
            )
        )
    return tasks
