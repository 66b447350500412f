"""HTML: whole pages that work offline, and fragments for notebooks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from curvesmith.files import PathLike, replacing
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.ranking import Standing
from curvesmith.inference.summary import Summary
from curvesmith.report.equations.equation import STYLE_NAMES, cells_remark, equation, styles_of
from curvesmith.report.render.markup import render
from curvesmith.report.scenes.options import USUAL, PlotOptions
from curvesmith.report.summary.evidence_tables import slope_sentence
from curvesmith.report.summary.facts import columns_used, fit_facts
from curvesmith.report.summary.fit_tables import NOT_CONVERGED, fit_tables
from curvesmith.report.summary.group_tables import group_equations, group_tables, groups_verdict
from curvesmith.report.summary.other_tables import comparison_tables
from curvesmith.report.summary.records import GroupTable
from curvesmith.report.summary.steps import rates_tables, thinned_steps, trace_table, typeset_rule
from curvesmith.report.summary.tables import TextTable
from curvesmith.report.summary.verdict import verdict_on

WALKTHROUGH_STEPS = 120
NOTEBOOK_ROWS = 50
PHONE_WIDTH = 4.2  # inches: a plot drawn this wide keeps its text legible on a phone


def write_report(summary: Summary, path: PathLike, options: PlotOptions = USUAL) -> None:
    from curvesmith.report.render.plots import plot_fit

    estimate = summary.estimate
    page = render(
        "fit.html",
        **fit_content(summary),
        title=options.title or columns_used(estimate.schema),
        plots=_plots(plot_fit, summary, options),
        walkthrough=_walkthrough(estimate),
    )
    _write(page, path)


def write_groups_report(record: GroupTable, path: PathLike, options: PlotOptions = USUAL) -> None:
    from curvesmith.report.render.plots import plot_groups

    estimates = record.estimates
    page = render(
        "groups.html",
        **groups_content(record),
        title=options.title or f"{columns_used(estimates.schema)}, by {estimates.by}",
        plots=_plots(plot_groups, record, options) if estimates.fitted else [],
    )
    _write(page, path)


def fit_content(summary: Summary) -> dict[str, Any]:
    """What any page says of a fit. A descent that diverged has no answer, and only its steps."""
    estimate, trace = summary.estimate, summary.estimate.solution.trace
    verdict = verdict_on(estimate, summary.notes)
    if trace and trace.diverged:
        tables = [*rates_tables(trace), TextTable("Fit", (), fit_facts(estimate))]
        return {"verdict": verdict, "warning": summary.notes[0].message, "tables": tables}
    return {
        "verdict": verdict,
        "warning": "" if estimate.solution.converged else NOT_CONVERGED,
        "equations": {style: equation(estimate, style) for style in styles_of(estimate)},
        "sentence": slope_sentence(estimate),
        "style_names": STYLE_NAMES,
        "cells": cells_remark(estimate.schema),
        "tables": _answers_first([*fit_tables(summary), *rates_tables(trace)]),
        "notes": summary.notes,
    }


def groups_content(record: GroupTable, most_rows: int | None = None) -> dict[str, Any]:
    tables = [*group_tables(record, most_rows), group_equations(record)]
    return {"verdict": groups_verdict(record), "tables": _answers_first(tables)}


def _answers_first(tables: Sequence[TextTable]) -> list[TextTable]:
    """What was asked for, then what was found, and last the facts that a terminal opens with."""
    facts, *others = (table for table in tables if table.rows)
    return [*sorted(others, key=lambda table: not table.is_titled), facts]


def fit_html(summary: Summary) -> str:
    return render("fragment.html", **fit_content(summary))


def groups_html(record: GroupTable) -> str:
    return render("fragment.html", tables=group_tables(record, NOTEBOOK_ROWS))


def comparison_html(standings: Sequence[Standing]) -> str:
    return render("fragment.html", tables=comparison_tables(standings))


def _plots(plot: Callable[..., Any], subject: Any, options: PlotOptions) -> list[Any]:
    return [plot(subject, options=each) for each in (options, replace(options, width=PHONE_WIDTH))]


def _walkthrough(estimate: Estimate) -> dict[str, Any] | None:
    from curvesmith.report.render.plots.walkthrough import panels

    trace = estimate.solution.trace
    if trace is None or not trace.names or not len(estimate.kept):
        return None
    steps = thinned_steps(trace, WALKTHROUGH_STEPS)
    return {
        "solver": estimate.solution.method,
        "panels": panels(estimate, trace, steps),
        "table": trace_table(trace, steps),
        "rules": [typeset_rule(trace, step) for step in steps],
    }


def _write(page: str, path: PathLike) -> None:
    with replacing(path) as file:
        file.write(page.encode())
