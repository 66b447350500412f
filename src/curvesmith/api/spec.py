"""Check what the user asked for, and turn it into a task and the rows to do it on."""

import math
import warnings
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

from curvesmith.api.columns import Selection
from curvesmith.data.inputs import find_if_there
from curvesmith.data.schema import Schema, WeightColumns
from curvesmith.data.source import Chunks
from curvesmith.errors import FitWarning, InputError, Note
from curvesmith.fitting.plan import Solver, Task
from curvesmith.formula.assemble import function_of_data
from curvesmith.formula.calculus import expand
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import leaves
from curvesmith.io import as_column
from curvesmith.losses import LOG, SQUARES, Loss, named_loss
from curvesmith.models.build import bind, build_model, check_names, model_name
from curvesmith.models.weighting import Weighting
from curvesmith.solvers.teaching.descent import GradientDescent
from curvesmith.solvers.teaching.grid import Grid

Numbers = Mapping[str, float]
Bounds = Mapping[str, tuple[float | None, float | None]]

SOLVERS: Mapping[str, Solver | None] = {"auto": None, "descent": GradientDescent(), "grid": Grid()}


class Data(NamedTuple):
    """The selected columns, ready to be passed over."""

    schema: Schema
    chunks: Chunks
    weighting: Weighting | None
    source: str


def model_texts(model: Any) -> list[str]:
    if model is not None and not isinstance(model, str):
        raise InputError(
            f"The model must be a name or a formula, as text, not {type(model).__name__}. Try "
            "'line' or 'a*exp(b*x)'."
        )
    return [] if model is None else [model]


def choose_loss(loss: Any, is_logit: bool, has_sigma: bool) -> Loss:
    if loss is not None and not isinstance(loss, str):
        raise InputError(
            f"The loss must be text, such as 'absolute' or 'quantile:0.9', not {loss!r}."
        )
    chosen = (LOG if is_logit else SQUARES) if loss is None else named_loss(loss)
    if is_logit != (chosen == LOG):
        raise InputError(
            "A logit is fitted by maximum likelihood (the log loss), and no other model is. "
            "Leave the loss out."
        )
    if is_logit and has_sigma:
        raise InputError(
            "A yes or no has no sigma. Give weights, such as how many cases each row stands for."
        )
    return chosen.with_sigma() if has_sigma else chosen


def prepare(selection: Selection, loss: Loss, weights: Any, sigma: Any) -> Data:
    if weights is not None and sigma is not None:
        raise InputError("Give weights or sigma, not both: sigma already weights each row.")
    given, power = (weights, 0) if sigma is None else (sigma, loss.sigma_power)
    source = selection.table.description if selection.table else ""
    if given is None:
        return Data(*selection.read(None, None), None, source)
    if not isinstance(given, str | Real):
        name = "sigma" if power else "weights"
        schema, chunks = selection.read(
            WeightColumns((name,), None, power), as_column(given, name, "number")
        )
        return Data(schema, chunks, Weighting("as given", power), source)
    text = given if isinstance(given, str) else repr(float(given))
    if columns := _weight_columns(selection, text, power):
        return Data(*selection.read(columns, None), Weighting(text, power), source)
    schema, chunks = selection.read(None, None)
    weighting = Weighting(text, power, (*schema.encoded_names, schema.response.name))
    if unknown := weighting.unknown_names:
        known = ", ".join(selection.table.names[:40]) if selection.table else "none"
        raise InputError(
            f"The {'sigma' if power else 'weights'} {text!r} name {unknown[0]!r}. Give a column "
            f"(there are: {known}), a formula of columns, or a formula of x and y."
        )
    return Data(schema, chunks, weighting, source)


def _weight_columns(selection: Selection, text: str, power: int) -> WeightColumns | None:
    """The table's other columns that give the weights, if they do."""
    table = selection.table
    own = {"x", "y", selection.response.name, *(each.name for each in selection.predictors)}
    if table is None:
        return None
    # For sigma, 2 is a standard deviation and not the second column.
    if (
        not (power and text.strip().isdigit())
        and (column := find_if_there(table, text))
        and column not in own
    ):
        return WeightColumns((column,), None, power)
    tree = parse(text).right
    names = [name for name in leaves(tree, "name") if name in table.names]
    bound = bind(tree, {name: index for index, name in enumerate(names)})
    if own.issuperset(names) or selection.response.name in names or leaves(bound, "parameter"):
        return None
    return WeightColumns(tuple(names), function_of_data([expand(bound)], len(names)), power)


def make_task(
    data: Data,
    model: str | None,
    loss: Loss,
    solver: Any = None,
    start: Numbers | None = None,
    fix: Numbers | None = None,
    bounds: Bounds | None = None,
) -> Task:
    columns = data.schema.encoded_names
    fixed = tuple(_numbers(fix, "fix").items())
    built = build_model(
        model or ("line" if len(data.schema.predictors) == 1 else "linear"),
        columns,
        data.schema.response.name,
        fixed,
    )
    task = Task(
        built, loss, data.weighting, _solver(solver), _numbers(start, "start"), _bounds(bounds)
    )
    check_names(task.start, built.free, "start")
    check_names(task.bounds, built.free, "bounds")
    for name, (low, high) in task.bounds.items():
        if not low <= task.start.get(name, low) <= high:
            raise InputError(
                f"The start for {name} lies outside its bounds, {low:g} to {high:g}. Move one of "
                "them."
            )
    return task


def is_logit(models: Iterable[str]) -> bool:
    return "logit" in map(model_name, models)


def _solver(solver: Any) -> Solver | None:
    if solver is None or isinstance(solver, GradientDescent | Grid):
        return solver
    if isinstance(solver, str) and solver in SOLVERS:
        return SOLVERS[solver]
    raise InputError(
        f"There is no solver {solver!r}. Use 'auto', 'descent', 'grid', GradientDescent(...) or "
        "Grid(...)."
    )


def _numbers(given: Any, option: str) -> dict[str, float]:
    if given is None:
        return {}
    try:
        numbers = {name: float(value) for name, value in given.items()}
    except (AttributeError, TypeError, ValueError):
        numbers = {"": math.nan}
    if not all(map(math.isfinite, numbers.values())):
        raise InputError(
            f"{option} must map names to finite numbers, as in {{'a': 1.5}}, not {given!r}."
        )
    return numbers


def _bounds(given: Any) -> dict[str, tuple[float, float]]:
    if given is None:
        return {}
    try:
        bounds = {
            name: (
                -math.inf if low is None else float(low),
                math.inf if high is None else float(high),
            )
            for name, (low, high) in given.items()
        }
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"bounds must map names to (low, high), with None for no limit, not {given!r}."
        ) from None
    for name, (low, high) in bounds.items():
        if not low < high:
            raise InputError(
                f"The low bound of {name} must be below its high one. To hold it at a value, fix "
                "it."
            )
    return bounds


def warn(notes: Iterable[Note]) -> None:
    """Raise the notes that cast doubt, at the line that called the public function."""
    for note in notes:
        if note.casts_doubt:
            warnings.warn(note.message, FitWarning, stacklevel=3)
