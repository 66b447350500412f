"""`curvesmith fit`, for all rows or by group."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

from curvesmith.api import single
from curvesmith.api.spec import FitSpec
from curvesmith.cli import arguments, lab, terminal
from curvesmith.cli.looks import take_look
from curvesmith.cli.terminal import progress_bar, show, show_json
from curvesmith.data.schema import Schema
from curvesmith.data.unknowns import Sample, blank_samples
from curvesmith.errors import FitError, InputError
from curvesmith.files import replacing
from curvesmith.inference.summary import summarise
from curvesmith.io import ReadOptions, Table, open_table
from curvesmith.report.render import text
from curvesmith.report.render.as_dict import as_dict, groups_as_dict, trace_as_list
from curvesmith.report.scenes.options import PlotOptions
from curvesmith.result import Fit
from curvesmith.solvers.teaching.descent import Divergence

if TYPE_CHECKING:
    from curvesmith.api.groups import GroupFits

FILE_OPTIONS = ("plot", "report", "residuals", "save", "unknowns")


class Outputs(NamedTuple):
    """What to do with the fit once it is made."""

    predict: Sequence[str]
    invert: Sequence[float]
    level: float
    forecast: int | None
    derive: Sequence[str]
    anova: bool
    test: str | None
    plot: str | None
    report: str | None
    residuals: str | None
    save: str | None
    trace: bool
    as_json: bool
    look: PlotOptions
    same: Sequence[str]
    unknowns: str | None
    sample: str | None
    dilution: str | None
    ratio: Mapping[str, Any] | None

    def samples(
        self, schema: Schema, table: Table, by: Sequence[str] = ()
    ) -> dict[str, list[Sample]]:
        """The question that `--unknowns` asks."""
        if not self.unknowns:
            return {}
        return {"unknowns": blank_samples(schema, table, self.sample, self.dilution, by)}

    def questions(self, schema: Schema) -> dict[str, Any]:
        return {
            "predict": arguments.new_values(self.predict, schema),
            "invert": self.invert or None,
            "level": self.level,
        } | {
            name: asked
            for name in ("forecast", "derive", "anova", "same", "ratio")
            if (asked := getattr(self, name)) not in (None, ()) and asked is not False
        }


def fit_file(file: str, **given: Any) -> None:
    spec, by, outputs = request_of(file, **given)
    files = {name: getattr(outputs, name) for name in FILE_OPTIONS}
    for source in filter(None, (file, outputs.test)):
        arguments.check_outputs(source, **files)
    if by or spec.each:
        _fit_groups(spec, by, outputs)
    else:
        _fit_all_rows(spec, outputs)


def request_of(
    file: str, read: ReadOptions, by: Sequence[str], **given: Any
) -> tuple[FitSpec, list[str], Outputs]:
    """What the parsed options mean. The workbench asks this too."""
    given["look"] = take_look(given)
    given["ratio"] = lab.ratios_of(given, len(set(by)) + bool(given["each"]))
    outputs = Outputs(*(given[name] for name in Outputs._fields))
    descent = {name: given[name] for name in ("epochs", "batch", "seed")}
    request: dict[str, Any] = {name: given[name] for name in FitSpec._fields if name in given} | {
        "solver": arguments.choose_solver(given["solver"], given["grid"], given["rate"], **descent),
        "start": arguments.values_by_name(given["start"], "--start"),
        "fix": arguments.values_by_name(given["fix"], "--fix"),
        "bounds": arguments.bounds_by_name(given["bound"]),
    }
    if outputs.trace and request["solver"] == "auto":
        raise InputError(
            "The exact solver takes no steps to trace. Add --solver descent or --solver grid."
        )
    if (outputs.sample or outputs.dilution) and not outputs.unknowns:
        raise InputError("--sample and --dilution are about unknowns. Add --unknowns OUT.csv.")
    is_about_one = outputs.save or outputs.trace or outputs.anova or outputs.test
    if (by or request["each"]) and (is_about_one or outputs.forecast is not None):
        raise InputError(
            "--save, --trace, --forecast, --anova and --test are about one fit, and --by or "
            "--each makes many. In Python, each group's Fit has them."
        )
    return FitSpec(**request, data=file, read=read), list(dict.fromkeys(by)), outputs


def _fit_all_rows(spec: FitSpec, outputs: Outputs) -> None:
    with _showing_divergence(outputs), progress_bar():
        table = spec.table()
        result = Fit(single.estimate_of(spec._replace(data=table)))
        questions = outputs.questions(result.estimate.schema)
        if outputs.test:
            questions["test"] = open_table(outputs.test, spec.read or ReadOptions())
        questions |= outputs.samples(result.estimate.schema, table)
        summary = summarise(result.estimate, **questions)
        if outputs.unknowns and summary.calibration:
            _write(outputs.unknowns, [lab.unknowns_csv({(): summary.calibration.unknowns})])
        if outputs.save:
            result.save(outputs.save)
        _draw(result, outputs, questions)
        if outputs.residuals:
            _write_residuals(outputs.residuals, table, result)
    if outputs.as_json:
        steps = {"trace": trace_as_list(result.trace)} if outputs.trace and result.trace else {}
        show_json(as_dict(summary) | steps)
        return
    show(text.fit_text(summary, trace=outputs.trace, width=terminal.width()))
    if width := terminal.width():
        from curvesmith.report.render.terminal_plot import fit_sketch

        if sketch := fit_sketch(summary, width, terminal.wants_colour()):
            show(f"\n{sketch}")


def _fit_groups(spec: FitSpec, by: list[str], outputs: Outputs) -> None:
    from curvesmith.api.groups import GroupFits, estimates_of

    with progress_bar():
        table = spec.table(by)
        fits = GroupFits(estimates_of(spec._replace(data=table), by or None))
        questions = outputs.questions(fits.estimates.schema)
        questions |= outputs.samples(fits.estimates.schema, table, fits.estimates.rows.by)
        record = fits.record(**questions)
        if outputs.unknowns:
            _write(outputs.unknowns, [lab.unknowns_csv(record.unknowns, fits.estimates.rows.by)])
        _draw(fits, outputs, questions)
        if outputs.residuals:
            _write_residuals(outputs.residuals, table, fits)
    if outputs.as_json:
        show_json(groups_as_dict(record))
    else:
        show(text.groups_text(record, terminal.width()))
    if not fits:
        raise FitError("No group could be fitted. Each row above says why.")


@contextmanager
def _showing_divergence(outputs: Outputs) -> Iterator[None]:
    """A descent that diverges fails, but only once its steps have been shown and drawn."""
    try:
        yield
    except Divergence as error:
        _draw(Fit(error.estimate), outputs, {})
        if outputs.as_json and outputs.trace:
            show_json({"error": str(error), "trace": trace_as_list(error.trace)})
        elif not outputs.as_json and (
            steps := text.steps_text(error.trace, outputs.trace, terminal.width())
        ):
            show(steps)
        raise


def _draw(result: "Fit | GroupFits", outputs: Outputs, questions: dict[str, Any]) -> None:
    if outputs.plot:
        result.plot(outputs.plot, **questions, **asdict(outputs.look))
    if outputs.report:
        result.report(outputs.report, **questions, **asdict(outputs.look))


def _write_residuals(path: str, table: Table, result: "Fit | GroupFits") -> None:
    from curvesmith.cli.rows import residual_rows

    _write(path, residual_rows(table, result))


def _write(path: str, pieces: Iterable[bytes]) -> None:
    with replacing(path) as file:
        file.writelines(pieces)
