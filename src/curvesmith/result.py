"""The result of every model, loss and solver."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar, Unpack

from curvesmith.data.inputs import encode_inputs, encode_questions
from curvesmith.data.unknowns import given_samples
from curvesmith.errors import InputError, Note
from curvesmith.files import PathLike
from curvesmith.inference import calibration, hypotheses, measures, scoring
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals import bands, inverse, parameters
from curvesmith.inference.intervals.inverse import Crossing
from curvesmith.inference.peaks import required_peaks
from curvesmith.inference.summary import Questions, next_rows, summarise
from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.report.equations.equation import equation
from curvesmith.report.render import frames
from curvesmith.report.render.as_dict import as_dict
from curvesmith.report.scenes.options import PlotOptions
from curvesmith.report.spelling import printable
from curvesmith.solvers.problem import Alternative
from curvesmith.solvers.teaching.trace import Trace
from curvesmith.store import save

if TYPE_CHECKING:
    import polars
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Value = TypeVar("Value")


class ByName(dict[str, Value]):
    """A dict that cannot be changed, but prints, pickles and converts like any other."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A Fit cannot be changed. Copy this with dict(...) first.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


class Scores(ByName[Any]):
    """Each is a key and an attribute alike."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no score {name!r}, only {', '.join(self)}.")
        return self[name]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted equation, with all that is needed to use it and to judge it. It never changes."""

    estimate: Estimate  # for the front ends; it is no part of the stable interface

    @property
    def model(self) -> str:
        """The model's name, or its formula as it was typed."""
        return self.estimate.model.name

    @property
    def params(self) -> Mapping[str, float]:
        """Each parameter's value, in the data's own units."""
        return ByName(self.estimate.params)

    @property
    def stderr(self) -> Mapping[str, float | None]:
        """Each parameter's standard error, or None where there is none."""
        return ByName(self.estimate.stderr)

    @property
    def p_values(self) -> Mapping[str, float | None]:
        """For each parameter, the two-sided test of zero, from the same errors."""
        return ByName(self.estimate.p_values)

    @property
    def error_method(self) -> str:
        """The errors used: a kind that `errors` names, "unequal-scatter" or "overdispersed"."""
        return self.estimate.uncertainty.kind

    @property
    def cost(self) -> float:
        """The summed, weighted loss."""
        return self.estimate.solution.cost

    @property
    def mse(self) -> float:
        """The mean squared residual: over n, or weighted if there are weights."""
        return measures.mean_squared_error(self.estimate)

    @property
    def r_squared(self) -> float | None:
        """R², uncentred for a linear model with no intercept. None for counts or a constant y."""
        return measures.r_squared(self.estimate)

    @property
    def measures(self) -> Mapping[str, measures.Measure]:
        """Adjusted R², AIC and the rest: each a `label` and a `value`, or None and a `reason`."""
        return ByName(measures.measures(self.estimate))

    @property
    def rows_used(self) -> int:
        return self.estimate.census.used

    @property
    def rows_skipped(self) -> int:
        return self.estimate.census.skipped

    @property
    def rows_excluded(self) -> int:
        """The rows that `where` and `exclude` left out."""
        return self.estimate.census.excluded

    @property
    def converged(self) -> bool:
        return self.estimate.solution.converged

    @property
    def origin(self) -> float | datetime:
        """What x is measured from: the earliest date for dates, and as a rule 0 for numbers."""
        return self.estimate.origin

    @property
    def notes(self) -> tuple[Note, ...]:
        """What to know before trusting the fit."""
        return self.estimate.notes

    @property
    def alternatives(self) -> tuple[Alternative, ...]:
        """Other optima worth knowing, each with its `params` and `cost`. A note explains each."""
        others = self.estimate.solution.alternatives
        return tuple(each._replace(params=ByName(each.params)) for each in others)

    @property
    def trace(self) -> Trace | None:
        """The steps of gradient descent or a grid search."""
        return self.estimate.solution.trace

    @property
    def interval_method(self) -> str:
        """How `interval` works for this fit: by Student's t, by profile, or from the covariance."""
        return parameters.interval_method(self.estimate)

    def predict(self, x: Any) -> Any:
        """The curve at x: an array, or a float for a scalar. Under a link, the mean.

        Several predictors come as a table or dict matched by name, or as rows in fitted order.
        """
        encoded, shape = self._encoded(x)
        return _shaped(self.estimate.predict(encoded), shape)

    def band(
        self, x: Any, kind: Literal["confidence", "prediction"] = "confidence", level: float = 0.95
    ) -> tuple[Any, Any]:
        """(low, high) for the true curve at x or, as a prediction band, for a new row there."""
        encoded, shape = self._encoded(x)
        low, high = bands.band(self.estimate, encoded, kind, level)
        return _shaped(low, shape), _shaped(high, shape)

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float]:
        """(low, high), possibly infinite, for a parameter or an expression such as "log(2)/k"."""
        return parameters.interval(self.estimate, name, level)

    def derive(self, expression: str, level: float = 0.95) -> parameters.Derived:
        """The `value`, `stderr`, `low` and `high` of an expression such as "log(2)/rate"."""
        return parameters.derive(self.estimate, expression, level)

    def forecast(self, steps: int, level: float = 0.95) -> "polars.DataFrame":
        """`x`, `y`, `low` and `high` for the next rows, at the data's own spacing."""
        return frames.forecast(self.estimate, next_rows(self.estimate, steps), level)

    def table(self, level: float = 0.95) -> "polars.DataFrame":
        """A row for each parameter, with its error, interval and p-value."""
        return frames.parameters(summarise(self.estimate, level=level))

    def peaks(self) -> "polars.DataFrame":
        """A row for each peak: `center`, `height`, `fwhm` and `area`, each with its `_stderr`."""
        return frames.records(required_peaks(self.estimate))

    def anova(self) -> "polars.DataFrame":
        """Type II tests: `term`, `df`, `statistic` (F, or a chi-square) and `p`."""
        return frames.tests(hypotheses.anova(self.estimate))

    def residuals(self, data: Any = None) -> Vector:
        """y less the curve, for the rows that were used or for each row of a table."""
        return scoring.residuals(self.estimate, data)

    def score(self, data: Any) -> "Scores":
        """On other rows: `rmse`, `mae` and `r_squared`, or `accuracy`, `auc` and `log_loss`."""
        _, measured, confusion = scoring.score(self.estimate, data)
        return Scores(measured | ({"confusion": confusion} if confusion else {}))

    def invert(self, y: float, level: float = 0.95, replicates: int | None = 1) -> list[Crossing]:
        """Each x at which the curve reaches y, a mean of `replicates`; None takes y as exact."""
        schema = self.estimate.schema
        measured = encode_questions(schema, None, y)[1]
        decode = schema.predictors[0].decode
        if len(measured) != 1:
            raise InputError(
                "invert takes one y. Call it for each, or give their mean and replicates."
            )
        crossings = inverse.invert(self.estimate, measured[0], level, replicates)
        return [Crossing(*(None if x is None else decode(x) for x in each)) for each in crossings]

    def unknowns(
        self,
        signal: Any = None,
        *,
        data: Any = None,
        by: Any = None,
        dilution: Any = None,
        level: float = 0.95,
    ) -> "polars.DataFrame":
        """Read samples off the curve: `sample`, `n`, `mean`, `cv`, `x`, `low`, `high` and `flag`.

        `signal`, `by` and `dilution` are columns of `data`, or values. Rows that agree in `by` and
        in their dilution are replicates.
        """
        samples = given_samples(self.estimate.schema, signal, data, by, dilution)
        return frames.unknowns(calibration.unknowns(self.estimate, samples, level))

    def recovery(self) -> "polars.DataFrame":
        """The standards read off their own curve: `x`, `n`, `mean`, `cv`, `found`, `recovery`."""
        return frames.records(calibration.recovery(self.estimate))

    def limits(self) -> calibration.Limits:
        """The limits of `detection` and `quantification`, and the `method` behind them."""
        return calibration.limits(self.estimate)

    def equation(self, style: Literal["text", "python", "excel", "latex", "c"] = "text") -> str:
        """The equation, with as many digits as it takes to reproduce the curve and no more."""
        return equation(self.estimate, style)

    def summary(self, **questions: Unpack[Questions]) -> str:
        """What `print` shows, with the answers to `predict`, `invert` and other `Questions`."""
        from curvesmith.report.render.text import fit_text

        return fit_text(summarise(self.estimate, **questions))

    def to_dict(self, **questions: Unpack[Questions]) -> dict[str, Any]:
        """The summary as plain data, fit for strict JSON."""
        return as_dict(summarise(self.estimate, **questions))

    def plot(
        self, path: PathLike | None = None, ax: "Axes | None" = None, **keywords: Any
    ) -> "Figure":
        """Draw the points, curve, band and residuals, to a PNG, SVG or PDF file or onto `ax`.

        It takes the `Questions`, and the options title, xlabel, ylabel, xscale, yscale, points,
        bands, residuals and width.
        """
        from curvesmith.report.render.plots import plot_fit

        self.estimate.schema.provenance.spare(path)
        look, questions = PlotOptions.among(keywords, Questions.__annotations__)
        return plot_fit(summarise(self.estimate, **questions), path, ax, look)

    def report(self, path: PathLike, **keywords: Any) -> None:
        """Write one self-contained HTML page. It takes the keywords of `plot`."""
        from curvesmith.report.render.page import write_report

        self.estimate.schema.provenance.spare(path)
        look, questions = PlotOptions.among(keywords, Questions.__annotations__)
        write_report(summarise(self.estimate, **questions), path, look)

    def save(self, path: PathLike) -> None:
        """Write the model, without its rows, as JSON for `curvesmith.load`."""
        self.estimate.schema.provenance.spare(path)
        save(self.estimate, path)

    def _encoded(self, x: Any) -> tuple[Columns, tuple[int, ...]]:
        encoded, shape = encode_inputs(self.estimate.schema, x)
        self.estimate.model.require_values_at(encoded)
        return encoded, shape

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Fit {printable(self.equation())}>"

    def _repr_html_(self) -> str:
        from curvesmith.report.render.page import fit_html

        return fit_html(summarise(self.estimate))


def _shaped(values: Vector, shape: tuple[int, ...]) -> Any:
    return values.reshape(shape) if shape else float(values[0])
