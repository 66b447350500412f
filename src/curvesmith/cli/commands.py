"""The commands and their options.

Each command imports what it works with, so that `--help` and the others need not wait for it.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import curvesmith
from curvesmith.cli import options, terminal
from curvesmith.cli.looks import plot_options, take_look
from curvesmith.cli.open import open_workbench
from curvesmith.cli.terminal import progress_bar, show, show_json
from curvesmith.errors import InputError, Note

if TYPE_CHECKING:
    from curvesmith.io import ReadOptions


@click.group(
    commands=[open_workbench],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(curvesmith.__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Turn a table of numbers into an equation you can trust."""


@app.command()
@click.argument("file")
@click.argument("model", required=False)
@options.columns
@options.loss
@options.sigma_x
@options.option("--by", "COL...", "Fit each group of rows apart.")
@click.option("--each", is_flag=True, help="Fit each of several y columns apart.")
@options.groups
@options.solver
@options.questions("--predict")
@options.tests
@options.unknowns
@options.files
@plot_options
@options.as_json
@options.reading
def fit(file: str, **given: Any) -> None:
    """Fit a model to the columns of a file.

    FILE is a text table, a workbook, JSON or Parquet; a glob; or - for standard input. MODEL is a
    name from `curvesmith models`, or a formula such as 'a*exp(b*x) + c'. An option shown with ...
    may be repeated.
    """
    from curvesmith.cli.fit import fit_file

    fit_file(file, **given)


@app.command()
@click.argument("saved", metavar="MODEL.json")
@click.argument("file", required=False)
@options.questions("--at")
@options.as_json
@options.reading
def predict(
    saved: str,
    file: str | None,
    at: Sequence[str],
    invert: Sequence[float],
    level: float,
    forecast: int | None,
    derive: Sequence[str],
    as_json: bool,
    read: "ReadOptions",
) -> None:
    """Predict from a saved model, or read x off it.

    With a FILE of new rows, they go to standard output as CSV, each with its prediction.
    """
    from curvesmith.cli.arguments import new_values
    from curvesmith.cli.rows import predicted_rows
    from curvesmith.inference.summary import summarise
    from curvesmith.io import open_table
    from curvesmith.report.render import text
    from curvesmith.report.render.as_dict import as_dict

    if (file is None) == (not (at or invert or derive) and forecast is None):
        raise InputError(
            "Give either a file of new rows, or values with --at, --invert or --forecast."
        )
    model = curvesmith.load(saved)
    predictors = [each.name for each in model.estimate.schema.predictors]
    table = None if file is None else open_table(file, read, predictors)
    if table is not None and not as_json:
        notes: list[Note] = []
        with nullcontext() if terminal.width() else progress_bar():
            for piece in predicted_rows(table, model.estimate, level, notes):
                terminal.send(piece)
        for note in notes:
            terminal.complain("note", note.message)
        return
    x = new_values(at, model.estimate.schema) if table is None else table
    summary = summarise(model.estimate, x, invert or None, level, forecast, derive)
    if as_json:
        show_json(as_dict(summary))
    else:
        show(text.predictions_text(summary, terminal.width()))


@app.command()
@click.argument("file")
@click.argument("models", nargs=-1)
@options.columns
@options.loss
@options.option("--rank", "aicc|forecast", "forecast, the default for dates, is by backtests.")
@options.plot
@plot_options
@options.as_json
@options.reading
def compare(file: str, plot: str | None, as_json: bool, **request: Any) -> None:
    """Rank models by how well the data support them.

    MODELS are names or formulas. By default they are a set that suits the data.
    """
    from curvesmith.cli.arguments import check_outputs
    from curvesmith.report.render import text

    check_outputs(file, plot=plot)
    look = take_look(request)
    with progress_bar():
        ranking = curvesmith.compare(data=file, **request)
        if plot:
            ranking.plot(plot, **asdict(look))
    if as_json:
        show_json(ranking.to_dict())
    else:
        show(text.comparison_text(ranking.standings, terminal.width()))


@app.command()
@click.argument("file")
@options.columns
@options.plot
@plot_options
@options.reading
def plot(file: str, plot: str | None, **request: Any) -> None:
    """Show the points alone, before any model is chosen."""
    from curvesmith.api import single
    from curvesmith.api.spec import FitSpec
    from curvesmith.cli.arguments import check_outputs
    from curvesmith.report.render import text

    check_outputs(file, plot=plot)
    look = take_look(request)
    with progress_bar():
        points = single.points(FitSpec(data=file, **request))
    show(text.points_text(points, width := terminal.width()))
    if plot:
        from curvesmith.report.render.plots import plot_points

        plot_points(points, plot, None, look)
    else:
        from curvesmith.report.render.terminal_plot import points_sketch

        show(points_sketch(points, width or 80, bool(width) and terminal.wants_colour()))


@app.command()
def models() -> None:
    """List the named models."""
    from curvesmith.report.render import text

    show(text.models_text())
