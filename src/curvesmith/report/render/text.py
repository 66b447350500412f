"""Summaries for the terminal, as plain text."""

import textwrap
from collections.abc import Iterable, Sequence

from curvesmith.errors import Note
from curvesmith.inference.ranking import Standing
from curvesmith.inference.summary import Summary
from curvesmith.report.equations.equation import equation
from curvesmith.report.spelling import columns_taken, printable
from curvesmith.report.summary.evidence_tables import slope_sentence
from curvesmith.report.summary.fit_tables import (
    NOT_CONVERGED,
    derived_table,
    fit_tables,
    forecast_table,
    inversions_table,
    predictions_table,
)
from curvesmith.report.summary.group_tables import group_tables
from curvesmith.report.summary.other_tables import comparison_tables, models_table, points_tables
from curvesmith.report.summary.records import GroupTable, Points
from curvesmith.report.summary.steps import rates_tables, thinned_steps, trace_table, update_rule
from curvesmith.report.summary.tables import TextTable
from curvesmith.solvers.teaching.trace import Trace

USUAL_WIDTH = 80
# With less room than this, wrapping a column does more harm than running past the edge.
NARROWEST_WRAPPED = 24
STEPS_SHOWN = 20
GUTTER = "  "


def fit_text(summary: Summary, *, trace: bool = False, width: int | None = None) -> str:
    estimate, width = summary.estimate, width or USUAL_WIDTH
    steps = estimate.solution.trace
    tables = [*fit_tables(summary), *_solver_tables(steps, trace)]
    # The equation is never wrapped, so that it can be copied as one line.
    opening = [printable(equation(estimate, "text"))]
    if sentence := slope_sentence(estimate):
        opening += _wrapped(sentence, width)
    if not estimate.solution.converged:
        opening += _wrapped(NOT_CONVERGED, width)
    return _paragraphs(["\n".join(opening), _tables(tables, width), _notes(summary.notes, width)])


def steps_text(trace: Trace, every_step: bool, width: int | None = None) -> str:
    """What there is to show of a descent that diverged."""
    return _tables(_solver_tables(trace, every_step), width or USUAL_WIDTH)


def _solver_tables(trace: Trace | None, every_step: bool) -> list[TextTable]:
    if trace is None or not every_step:
        return rates_tables(trace)
    steps = trace_table(trace, thinned_steps(trace, STEPS_SHOWN))
    return [*rates_tables(trace), update_rule(trace, 0), steps]


def predictions_text(summary: Summary, width: int | None = None) -> str:
    """Only the answers to the questions asked, with the notes that bear on them."""
    width = width or USUAL_WIDTH
    answers = (derived_table, predictions_table, forecast_table, inversions_table)
    tables = [table(summary) for table in answers]
    return _paragraphs([_tables(tables, width), _notes(summary.notes, width)])


def groups_text(record: GroupTable, width: int | None = None) -> str:
    return _tables(group_tables(record), width or USUAL_WIDTH)


def comparison_text(standings: Sequence[Standing], width: int | None = None) -> str:
    return _tables(comparison_tables(standings), width or USUAL_WIDTH)


def points_text(points: Points, width: int | None = None) -> str:
    return _tables(points_tables(points), width or USUAL_WIDTH)


def models_text() -> str:
    return _tables([models_table()], USUAL_WIDTH)


def _paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    text, width = printable(text), max(width, NARROWEST_WRAPPED)
    if len(text) <= width:
        return [text]
    return textwrap.wrap(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _notes(notes: Sequence[Note], width: int) -> str:
    lines = [line for note in notes for line in _wrapped(f"- {note.message}", width, "  ")]
    return "\n".join(["Notes", *lines]) if notes else ""


def _tables(tables: Iterable[TextTable], width: int) -> str:
    return _paragraphs(_table(table, width) for table in tables if table.rows)


def _table(table: TextTable, width: int) -> str:
    """Aligned columns. A last column of words wraps within the room that the others leave."""
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows) if row]
    widths = [max(map(columns_taken, column)) for column in zip(*rows, strict=True)]
    margin = sum(widths[:-1]) + len(GUTTER) * len(widths[:-1])
    lines = [table.title] if table.is_titled else []
    for row in rows:
        first, *overflow = (
            _wrapped(row[-1], width - margin) if table.alignment.endswith("<") else row[-1:]
        )
        cells = map(_padded, [*row[:-1], first], widths, table.alignment)
        lines += [GUTTER.join(cells).rstrip(), *(" " * margin + line for line in overflow)]
    return "\n".join(lines + (_wrapped(" ".join(table.remarks), width) if table.remarks else []))


def _padded(cell: str, width: int, side: str) -> str:
    padding = " " * (width - columns_taken(cell))
    return padding + cell if side == ">" else cell + padding
