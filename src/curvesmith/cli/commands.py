"""The subcommands."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Annotated, Any

import typer

import curvesmith
from curvesmith.api import comparison, groups, single
from curvesmith.cli import options, rows, terminal
from curvesmith.cli.arguments import (
    bounds_by_name,
    check_outputs,
    choose_solver,
    new_values,
    reads_a_table,
    values_by_name,
)
from curvesmith.cli.terminal import progress_bar, show, show_json
from curvesmith.data.tables import ReadOptions, open_table
from curvesmith.errors import FitError, InputError, Note
from curvesmith.files import replacing
from curvesmith.inference.answers import Answers
from curvesmith.report import text
from curvesmith.report.as_dict import as_dict, groups_as_dict, trace_as_list

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"curvesmith {curvesmith.__version__}")
        raise typer.Exit


@app.callback()
def about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Turn a table of numbers into an equation you can trust."""


@app.command()
@reads_a_table
def fit(
    file: options.File,
    model: options.Model = None,
    *,
    x: options.X = None,
    y: options.Y = None,
    loss: options.Loss = None,
    weights: options.Weights = None,
    sigma: options.Sigma = None,
    by: options.By = None,
    solver: options.Solver = None,
    rate: options.Rate = None,
    epochs: options.Epochs = None,
    grid: options.Grid = None,
    trace: options.Trace = False,
    start: options.Start = None,
    fix: options.Fix = None,
    bound: options.Bound = None,
    predict: options.Predict = None,
    invert: options.Invert = None,
    level: options.Level = 0.95,
    plot: options.Plot = None,
    report: options.Report = None,
    residuals: options.Residuals = None,
    save: options.Save = None,
    as_json: options.Json = False,
    read: ReadOptions,
) -> None:
    """Fit a model to the columns of a file."""
    check_outputs(file, plot=plot, report=report, residuals=residuals, save=save)
    request: dict[str, Any] = {
        "loss": loss,
        "weights": weights,
        "sigma": sigma,
        "solver": choose_solver(solver, rate, epochs, grid),
        "start": values_by_name(start, "--start"),
        "fix": values_by_name(fix, "--fix"),
        "bounds": bounds_by_name(bound),
    }
    if trace and request["solver"] == "auto":
        raise InputError(
            "The exact solver takes no steps to trace. Add --solver descent or --solver grid."
        )
    if by is not None and (save or trace):
        raise InputError(
            "--save and --trace are about one fit, and --by makes many. In Python, each group's "
            "Fit has both."
        )

    if by is not None:
        with progress_bar():
            table = open_table(file, read)
            fits = groups.fit_groups(x, y, model, data=table, by=by, **request)
            record = fits._record(new_values(predict, fits._schema), invert, level)
            if plot:
                fits.plot(plot)
            if report:
                fits.report(report)
            if residuals:
                _write(residuals, rows.group_residual_rows(table, fits))
        show_json(groups_as_dict(record)) if as_json else show(
            text.groups_text(record, terminal.width())
        )
        if not fits:
            raise FitError("No group could be fitted. Each row above says why.")
        return

    with progress_bar():
        table = open_table(file, read)
        result = single.fit(x, y, model, data=table, **request)
        questions: dict[str, Any] = {
            "predict": new_values(predict, result._estimate.schema),
            "invert": invert,
            "level": level,
        }
        answers = result._answers(**questions)
        if save:
            result.save(save)
        if plot:
            result.plot(plot, **questions)
        if report:
            result.report(report, **questions)
        if residuals:
            _write(residuals, rows.residual_rows(table, result._estimate))
    if as_json:
        show_json(
            as_dict(answers)
            | ({"trace": trace_as_list(result.trace)} if trace and result.trace else {})
        )
    else:
        show(text.fit_text(answers, trace=trace, width=terminal.width()))
        _sketch(answers)


def _write(path: str, pieces: Iterable[str]) -> None:
    with replacing(path) as file:
        file.writelines(piece.encode() for piece in pieces)


def _sketch(answers: Answers) -> None:
    if width := terminal.width():
        from curvesmith.report.terminal_plot import fit_sketch

        if sketch := fit_sketch(answers, width, terminal.wants_colour()):
            show(f"\n{sketch}")


@app.command()
@reads_a_table
def predict(
    saved: options.SavedModel,
    file: options.NewRows = None,
    *,
    at: options.At = None,
    invert: options.Invert = None,
    level: options.Level = 0.95,
    as_json: options.Json = False,
    read: ReadOptions,
) -> None:
    """Predict from a saved model, or read x off it."""
    if (file is None) == (not at and not invert):
        raise InputError("Give either a file of new rows, or values with --at or --invert.")
    model = single.load(saved)
    if file is None or as_json:
        x = new_values(at, model._estimate.schema) if file is None else open_table(file, read)
        answers = model._answers(x, invert, level)
        show_json(as_dict(answers)) if as_json else show(text.predictions_text(answers))
        return
    notes: list[Note] = []
    with nullcontext() if terminal.width() else progress_bar():
        for piece in rows.predicted_rows(open_table(file, read), model._estimate, level, notes):
            show(piece, end="")
    for note in notes:
        terminal.complain("note", note.message)


@app.command()
@reads_a_table
def compare(
    file: options.File,
    models: options.Models = None,
    *,
    x: options.X = None,
    y: options.Y = None,
    loss: options.Loss = None,
    weights: options.Weights = None,
    sigma: options.Sigma = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    read: ReadOptions,
) -> None:
    """Rank models by how well the data support them."""
    check_outputs(file, plot=plot)
    with progress_bar():
        ranking = comparison.compare(
            x, y, models, data=file, loss=loss, weights=weights, sigma=sigma, read=read
        )
        if plot:
            ranking.plot(plot)
    show_json(ranking.to_dict()) if as_json else show(
        text.comparison_text(ranking._standings, terminal.width())
    )


@app.command()
@reads_a_table
def plot(
    file: options.File,
    *,
    x: options.X = None,
    y: options.Y = None,
    plot: options.Plot = None,
    read: ReadOptions,
) -> None:
    """Show the points alone, before any model is chosen."""
    check_outputs(file, plot=plot)
    with progress_bar():
        points = single.points(x, y, file, read)
    show(text.points_text(points))
    if plot:
        from curvesmith.report.plots import plot_points

        plot_points(points, plot, None)
    else:
        from curvesmith.report.terminal_plot import points_sketch

        width = terminal.width()
        show(points_sketch(points, width or 80, bool(width) and terminal.wants_colour()))


@app.command()
def models() -> None:
    """List the named models."""
    show(text.models_text())
