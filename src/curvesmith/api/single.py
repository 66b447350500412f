"""One fit: make it, load it, or look at its points first."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from curvesmith import store
from curvesmith.api import plain
from curvesmith.api.prepare import prepare
from curvesmith.api.spec import FitSpec
from curvesmith.data.source import FewRows, Source
from curvesmith.errors import InputError, warn
from curvesmith.files import PathLike
from curvesmith.fitting import single
from curvesmith.inference import many_rows
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.hypotheses import Test, nested_test
from curvesmith.io import ReadOptions
from curvesmith.losses import SQUARES
from curvesmith.models.parameters import Bounds, Numbers
from curvesmith.report.scenes.options import PlotOptions
from curvesmith.report.summary.records import Points
from curvesmith.result import Fit
from curvesmith.solvers.teaching.descent import Divergence, GradientDescent
from curvesmith.solvers.teaching.grid import Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def fit(
    x: Any = None,
    y: Any = None,
    model: str | Callable[..., Any] | None = None,
    *,
    data: Any = None,
    loss: str | None = None,
    link: str | None = None,
    weights: Any = None,
    sigma: Any = None,
    sigma_x: Any = None,
    trials: Any = None,
    exposure: Any = None,
    errors: str = "auto",
    categories: Sequence[str] | str | None = None,
    solver: GradientDescent | Grid | str | None = None,
    start: Numbers | None = None,
    near: Iterable[float] | float | None = None,
    fix: Numbers | None = None,
    bounds: Bounds | None = None,
    where: str | None = None,
    exclude: Iterable[int] | int | None = None,
    pool: bool = False,
    read: ReadOptions | None = None,
) -> Fit:
    """Fit a model to x and y.

    Args:
        x: Values, or rows of several. With `data`, one or more column names.
        y: Values. With `data`, a column name; with `pool`, several, or a pattern such as "rep*".
        model: A name such as "quadratic" or "4pl", or a formula such as "a*exp(b*x) + c" or
            "log(price) ~ size*type". The default is "line" for one x and "linear" for several.
            It may be a function f(x, a, b), as SciPy's `curve_fit` takes it.
        data: A path, a dict of columns, or a pandas, Polars, Arrow or Dask table.
        loss: "squared" (the default), "absolute", "quantile:0.9", "huber", "poisson" for counts,
            or "binomial" for yes or no.
        link: For those two, what ties the mean to the model, such as "log" or "probit".
        weights: Relative weights: values, a column name, or a formula such as "1/y^2".
        sigma: Absolute standard deviations, given in the same ways or as one number.
        sigma_x: The same for x, which makes it an orthogonal distance regression.
        trials: What a binomial y counts successes out of, given in the same ways.
        exposure: What a Poisson mean is proportional to, given in the same ways.
        errors: "auto" gives the textbook's standard errors unless the residuals contradict it.
            The others are "classical", "robust", "serial" and "cluster:COLUMN".
        categories: Columns whose numbers are labels.
        solver: `GradientDescent(...)` or `Grid(...)` in place of the exact solver.
        start: Starting values by parameter name. None are needed.
        near: For a model of peaks, hints at their centres.
        fix: Values at which to hold parameters.
        bounds: (low, high) by parameter name, with None for no limit.
        where: A test that the rows to use must pass, such as "conc < 20 and plate == 'A'".
        exclude: Rows to leave out, numbered as notes number them: from 1, or by line in a file.
        pool: Whether several y columns are replicates, to be fitted together.
        read: Overrides for how a file is read.

    Raises:
        InputError: The request or the data is wrong.
        FitError: No answer exists, or the solver diverged.
    """
    estimate = estimate_of(FitSpec(**locals()))
    warn(estimate.solution.notes)
    return Fit(estimate)


def estimate_of(spec: FitSpec) -> Estimate:
    rows: FewRows | Source
    if ready := plain.ready(spec):
        (schema, plan, rows), prepared = ready, None
    else:
        spec, loss = spec.settled()
        prepared = prepare(spec, loss)
        schema, plan = prepared.schema, spec.plan(loss, prepared.weighting, prepared.schema)
        rows = Source(prepared.chunks, schema, many_passes=not plan.needs_one_pass)

    try:
        solution, failure = single.solve(plan, rows), None
    except Divergence as error:
        solution, failure = error.solution, error
    # A streamed file's description is complete only once it has been read.
    kept, source = rows.kept_rows(), prepared.source if prepared else ""
    estimate = many_rows.estimate_of(plan, solution, schema, rows.census, kept, source, rows)
    if failure:
        failure.estimate = estimate
        raise failure
    return estimate


def plot(
    x: Any = None,
    y: Any = None,
    path: PathLike | None = None,
    *,
    data: Any = None,
    ax: "Axes | None" = None,
    where: str | None = None,
    exclude: Iterable[int] | int | None = None,
    pool: bool = False,
    read: ReadOptions | None = None,
    **options: Any,
) -> "Figure":
    """Draw the points alone, before any model is chosen, to a PNG, SVG or PDF file or onto `ax`."""
    from curvesmith.report.render.plots import plot_points

    shown = points(FitSpec(x, y, data=data, where=where, exclude=exclude, pool=pool, read=read))
    shown.schema.provenance.spare(path)
    return plot_points(shown, path, ax, PlotOptions.of(options))


def points(spec: FitSpec) -> Points:
    prepared = prepare(spec, SQUARES)
    rows = Source(prepared.chunks, prepared.schema, many_passes=False)
    return Points(prepared.schema, rows.census, rows.kept_rows(), prepared.source)


def test(smaller: Fit, larger: Fit) -> Test:
    """Whether the larger of two nested fits of the same rows is better by more than chance."""
    if not (isinstance(smaller, Fit) and isinstance(larger, Fit)):
        raise InputError("test takes two fits, as in test(fit(x, y), fit(x, y, 'quadratic')).")
    return nested_test(smaller.estimate, larger.estimate)


test.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it from a user's tests


def load(path: PathLike) -> Fit:
    """Open a model that `Fit.save` or `--save` wrote."""
    return Fit(store.load(path))
