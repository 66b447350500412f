"""The tables for fits by group. Each row starts with the group and the verdict on its fit."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from curvesmith.inference.estimate import Estimate
from curvesmith.inference.measures import KINDS
from curvesmith.report.equations.equation import equation
from curvesmith.report.spelling import figure, interval, percent
from curvesmith.report.summary.facts import data_facts, loss_facts, model_facts
from curvesmith.report.summary.fit_tables import share_explained
from curvesmith.report.summary.lab_tables import contrast_tables, shared_facts
from curvesmith.report.summary.records import GroupTable
from curvesmith.report.summary.tables import Row, TextTable
from curvesmith.report.summary.verdict import FAILED, Verdict, in_words, verdict_of

CLOSING_COLUMNS = 7  # of the tidy table: from the share explained to the error
# Equations and whole notes take a fit of their own to work out, so only the first groups get them.
MOST_SPELLED_OUT = 50


class _Group(NamedTuple):
    label: str
    values: Sequence[Any]  # its parameters and their errors, and then its answers
    measures: Row
    codes: list[str]
    failure: str | None
    verdict: Verdict


def group_label(key: Any) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(group_label, key))
    if isinstance(key, datetime):
        return str(key).removesuffix(" 00:00:00")
    return "(blank)" if key is None else figure(key, 15) if isinstance(key, float) else str(key)


def fitted_groups(record: GroupTable) -> Iterator[tuple[str, Estimate]]:
    estimates = record.estimates
    for key, group in estimates.fitted.items():
        yield group_label(key), estimates[group]


def group_tables(record: GroupTable, most_rows: int | None = None) -> list[TextTable]:
    groups = list(islice(_groups(record), most_rows))
    names = list(record.columns)[len(record.estimates.rows.by) : -CLOSING_COLUMNS]
    answers = _answers_among(names)
    failures = [(each.label, each.failure) for each in groups if each.failure]
    tables = [
        TextTable("Fits", (), [*_facts(record), *shared_facts(record)]),
        _estimates(record, groups, names[: min(answers, default=len(names))]),
        _answers(record, groups, names, answers),
        *contrast_tables(record, group_label),
        _notes(record, groups),
        TextTable("Failures", (record.estimates.by, "Why it has no fit"), failures),
    ]
    return [table for table in tables if table.rows]


def _answers_among(names: Sequence[str]) -> dict[int, int]:
    """The place of each answer's column, and that of its low end. The high end comes next."""
    plain = [re.sub(r"\[\d+\]$", "", name) for name in names]  # a repeated name is numbered
    return {
        at: low
        for at, name in enumerate(plain)
        for low in (at + 1, at + 2)  # a derived quantity has its error in between
        if plain[low : low + 2] == [f"{name} low", f"{name} high"]
    }


def group_equations(record: GroupTable) -> TextTable:
    fits = islice(fitted_groups(record), MOST_SPELLED_OUT)
    rows = [(label, equation(estimate, "text")) for label, estimate in fits]
    remarks = _showing(len(rows), len(record.estimates.fitted))
    return TextTable("Equations", (record.estimates.by, "Equation"), rows, "<=", remarks)


def groups_verdict(record: GroupTable) -> Verdict:
    grades = [each.verdict.grade for each in _groups(record)]
    if not (doubted := len(grades) - grades.count("good")):
        return verdict_of(())
    words = f"check {doubted:,} of {len(grades):,} groups"
    return Verdict(words, "bad" if "bad" in grades else "doubtful")


def _groups(record: GroupTable) -> Iterator[_Group]:
    plan = record.estimates.plan
    has_shape = plan.model.linear is None and plan.loss.headline_measure == "r_squared"
    width = len(record.estimates.rows.by)
    for row in zip(*record.columns.values(), strict=True):
        *values, explained, cost, used, skipped, converged, notes, failure = row[width:]
        codes = notes.split(", ") if notes else ["not-converged"] * (not converged)
        verdict = FAILED if failure else verdict_of(codes, explained if has_shape else None)
        counts = f"{used:,}", f"{skipped:,}" if skipped else ""
        measures = share_explained(explained), figure(cost, 4), *counts
        yield _Group(group_label(row[:width]), values, measures, codes, failure, verdict)


def _facts(record: GroupTable) -> list[Row]:
    estimates = record.estimates
    plan, schema = estimates.plan, estimates.schema
    failed = len(estimates.order) - len(estimates.fitted)
    facts = data_facts(estimates.source, schema)
    for label, text in model_facts(plan.model.name, plan.loss, schema):
        own = "each group's dates count in days from its own" if label == "Origin" else text
        facts.append((label, own))
    outcome = f"{len(estimates.fitted):,} fitted" + f", {failed:,} failed" * bool(failed)
    facts += [*loss_facts(plan.loss, plan.weighting, schema), ("Groups", outcome)]
    excluded = estimates.rows.excluded.sum()
    return facts + [("Rows", f"{excluded:,} excluded")] * bool(excluded)


def _estimates(record: GroupTable, groups: Sequence[_Group], names: Sequence[str]) -> TextTable:
    plan = record.estimates.plan
    is_error = [name.endswith("_stderr") and name not in plan.model.parameters for name in names]
    shown = [at for at in range(len(names)) if not is_error[at]]

    def cell(values: Sequence[Any], at: int) -> str:
        error = values[at + 1] if any(is_error[at + 1 : at + 2]) else None
        return _spelled(values[at], error) + f" ± {figure(error, 3)}" * (error is not None)

    explained = KINDS[plan.loss.headline_measure].heading
    header = (*(names[at] for at in shown), explained, "Cost", "Rows", "Skipped")
    cells = [(*(cell(each.values, at) for at in shown), *each.measures) for each in groups]
    remarks = ["± is the standard error.", *_showing(len(groups), len(record.estimates.order))]
    return _judged_table("Groups", record, groups, header, cells, remarks)


def _answers(
    record: GroupTable, groups: Sequence[_Group], names: Sequence[str], answers: dict[int, int]
) -> TextTable:
    def pair(group: _Group, at: int) -> tuple[str, str]:
        value, (low, high) = group.values[at], group.values[answers[at] : answers[at] + 2]
        if value is None or value != value:
            return "" if group.failure else "none", ""
        if isinstance(value, datetime) or low is None or high is None:
            ends = ("?" if end is None else _spelled(end) for end in (low, high))
            return _spelled(value), " to ".join(ends).replace("? to ?", "").replace("?", "no limit")
        return figure(value, 4, high - low), interval((low, high))

    level = f"{percent(record.questions.get('level', 0.95))} interval"
    header = [heading for at in answers for heading in (names[at], level)]
    cells = [[cell for at in answers for cell in pair(each, at)] for each in groups]
    is_missed = any("none" in row for row in cells)
    remarks = ["none: the curve has no value there, or does not get there just once."] * is_missed
    table = _judged_table("Answers", record, groups, header, cells, remarks)
    return table._replace(is_titled=True, rows=table.rows if answers else ())


def _judged_table(
    title: str,
    record: GroupTable,
    groups: Sequence[_Group],
    header: Row,
    cells: Sequence[Row],
    remarks: Sequence[str],
) -> TextTable:
    rows = [(each.label, each.verdict.words, *own) for each, own in zip(groups, cells, strict=True)]
    grades = [each.verdict.grade for each in groups]
    headings, alignment = (record.estimates.by, "Verdict", *header), "<<" + ">" * len(header)
    return TextTable(
        title, headings, rows, alignment, remarks, grades=grades
    ).without_empty_columns()


def _notes(record: GroupTable, groups: Sequence[_Group]) -> TextTable:
    noted = [(row, each) for row, each in enumerate(groups) if each.codes and not each.failure]
    rows = []
    for place, (row, group) in enumerate(noted):
        estimate = record.estimates.in_row(row) if place < MOST_SPELLED_OUT else None
        messages = [note.message for note in estimate.notes] if estimate else []
        rows += [
            (group.label, text) for text in messages or [", ".join(map(in_words, group.codes))]
        ]
    return TextTable("Notes", (record.estimates.by, "Note"), rows)


def _spelled(value: Any, within: float | None = None) -> str:
    return group_label(value) if isinstance(value, str | datetime) else figure(value, 5, within)


def _showing(shown: int, count: int) -> list[str]:
    return [f"Showing {shown:,} of {count:,} groups; table() has them all."] * (shown < count)
