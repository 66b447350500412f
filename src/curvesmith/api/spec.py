"""What the user asks for. Every front end makes one `FitSpec`, and it is checked here."""

from collections.abc import Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any, NamedTuple

from curvesmith.data.schema import Schema
from curvesmith.errors import InputError
from curvesmith.fitting.plan import Plan, Solver
from curvesmith.io import ReadOptions, Table, open_table
from curvesmith.losses import Loss, loss_with_size, named_loss
from curvesmith.models.build import build_model, constrained, model_name
from curvesmith.models.catalogue import traits_of
from curvesmith.models.formula_model import FormulaModel, is_regression
from curvesmith.models.function import bounds_by_name, by_rows, function_model, signature_of
from curvesmith.models.parameters import Bounds, Numbers, Parameters, check_names
from curvesmith.models.peaks import starts_near
from curvesmith.models.weighting import Weighting
from curvesmith.solvers.teaching.descent import GradientDescent
from curvesmith.solvers.teaching.grid import Grid

SOLVERS: Mapping[str, Solver | None] = {"auto": None, "descent": GradientDescent(), "grid": Grid()}
ERRORS = ("auto", "classical", "robust", "serial", "cluster")
SIZE_ROLES = ("trials", "exposure")


class FitSpec(NamedTuple):
    """The arguments of `curvesmith.fit`, as they were given."""

    x: Any = None
    y: Any = None
    model: Any = None
    data: Any = None
    loss: Any = None
    link: str | None = None
    weights: Any = None
    sigma: Any = None
    trials: Any = None
    exposure: Any = None
    solver: Any = None
    start: Numbers | None = None
    fix: Numbers | None = None
    bounds: Bounds | None = None
    read: ReadOptions | None = None
    where: str | None = None
    exclude: Any = None
    pool: bool = False
    categories: Any = None
    errors: str | None = "auto"
    near: Any = None
    sigma_x: Any = None
    share: Any = None
    each: bool | None = False  # whether y's columns are groups; None for "if there are several"

    @property
    def roles(self) -> dict[str, Any]:
        """The options given that have a number for each row."""
        if self.weights is self.sigma is self.trials is self.exposure is None:
            return {}
        options = {
            name: getattr(self, name) for name in ("weights", "sigma", *SIZE_ROLES, "sigma_x")
        }
        return {name: given for name, given in options.items() if given is not None}

    @property
    def cluster(self) -> str:
        """The column that clustered errors name, if any."""
        if self.errors == "auto":
            return ""
        kind, _, column = (
            (self.errors or "auto").partition(":")
            if isinstance(self.errors, str | None)
            else ("", "", "")
        )
        if kind not in ERRORS or bool(column) != (kind == "cluster"):
            raise InputError(
                f"There are no errors {self.errors!r}. Use {', '.join(ERRORS)}:COLUMN."
            )
        return column

    def table(self, *more: Any) -> Table:
        """The data's table that holds x, y and these further columns."""
        lists = (
            each if isinstance(each, list | tuple) else [each] for each in (self.x, self.y, *more)
        )
        names = [name for each in lists for name in each if isinstance(name, str)]
        return open_table(self.data, self.read or ReadOptions(), names)

    def settled(self) -> tuple["FitSpec", Loss]:
        """With the model that the loss implies, if none is given, and the loss that they mean."""
        if isinstance(self.x, str) and "~" in self.x and self.y is None and self.model is None:
            return self._replace(x=None, model=self.x).settled()  # as R and statsmodels take it
        if callable(self.model):  # it implies no more than a formula does
            return self._replace(x=by_rows(self.x, self.y)), self._replace(model="a*x").settled()[1]
        if not isinstance(self.model, str | None):
            raise InputError(
                "The model must be a name or a formula, as text, or a function, not "
                f"{type(self.model).__name__}. "
                + (
                    f"For a polynomial of that degree, give 'poly:{self.model}'."
                    if isinstance(self.model, Integral)
                    else "Try 'line' or 'a*exp(b*x)'."
                )
            )
        if not isinstance(self.loss, str | None):
            raise InputError(
                f"The loss must be text, such as 'absolute' or 'quantile:0.9', not {self.loss!r}."
            )
        if not isinstance(self.link, str | None):
            raise InputError(f"The link must be text, such as 'log', not {self.link!r}.")
        sizes = ("trials",) * (self.trials is not None) + ("exposure",) * (
            self.exposure is not None
        )
        model, loss = _model_and_loss(self.model, self.loss, self.link, sizes)
        spec = self if model == self.model else self._replace(model=model)
        return spec, loss if self.sigma is None else loss.with_sigma()

    def plan(self, loss: Loss, weighting: Weighting | None, schema: Schema) -> Plan:
        model, parameters = self._model(loss, schema)
        parameters = parameters._replace(
            start={**starts_near(model, self.near), **parameters.start}
        )
        if model.traits.needs_dates and not schema.is_dated:
            raise InputError(
                f"The model {model.name!r} needs dates as x. For numbers, use sine, or a category "
                "for the season, as in y ~ t + C(month)."
            )
        solver = self._solver()
        if self.sigma_x is not None:
            from curvesmith.solvers.orthogonal import Orthogonal, check_request

            check_request(model, loss, schema, weighting, solver is not None)
            solver = Orthogonal()
        check_names(parameters.start, model.free, "start")
        check_names(parameters.bounds, model.free, "bounds")
        return Plan(
            model,
            loss,
            weighting and weighting.on(schema),
            solver,
            parameters,
            (self.errors or "auto").partition(":")[0],
            schema.is_dated,
        )

    def _model(self, loss: Loss, schema: Schema) -> tuple[FormulaModel, Parameters]:
        columns, response = schema.encoded_names, schema.response.name
        if callable(self.model):
            x, names, start = signature_of(self.model, self.start)
            given = Parameters.of(start, self.fix, bounds_by_name(names, self.bounds))
            model = function_model(self.model, x, names, len(columns), response)
            return constrained(model, tuple(given.fixed.items()), loss.mean_link), given
        given = Parameters.of(self.start, self.fix, self.bounds)
        text = self.model or ("line" if schema.has_one_axis else "linear")
        fixed, baselines = tuple(given.fixed.items()), tuple(schema.baselines.items())
        return build_model(text, columns, response, fixed, loss.mean_link, baselines), given

    def _solver(self) -> Solver | None:
        if isinstance(self.solver, GradientDescent | Grid | None):
            return self.solver
        if isinstance(self.solver, str) and self.solver in SOLVERS:
            return SOLVERS[self.solver]
        raise InputError(
            f"There is no solver {self.solver!r}. Use 'auto', 'descent', 'grid', "
            "GradientDescent(...) or Grid(...)."
        )


@lru_cache(maxsize=256)
def _model_and_loss(
    model: str | None, loss_name: str | None, link: str | None, sizes: tuple[str, ...]
) -> tuple[str | None, Loss]:
    name = model and model_name(model)
    implied = traits_of(name)
    usual = implied.loss or (loss_with_size(sizes[0]) if sizes else "squared")
    loss = named_loss(usual if loss_name is None else loss_name)
    is_contradicted = implied.loss and not isinstance(loss, type(named_loss(implied.loss)))
    if is_contradicted or (implied.link and link not in (None, implied.link)):
        raise InputError(
            f"A {name} model is fitted by maximum likelihood, with its own loss and link. "
            "Leave those out, or use the model 'linear'."
        )
    for role in sizes:
        if loss.size_role != role:
            raise InputError(
                f"The {loss.name} loss takes no {role}. Use the loss {loss_with_size(role)}."
            )
    model = model or loss.usual_model or None
    return model, loss.linked(link or implied.link, is_regression(model or "") or name == "smooth")
