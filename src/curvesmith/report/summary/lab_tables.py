"""The tables of the laboratory: peaks, comparisons between groups, and calibration."""

from collections.abc import Callable, Sequence
from typing import Any

from curvesmith.inference.calibration import Unknown
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.peaks import peaks_of
from curvesmith.inference.summary import Summary
from curvesmith.models.peaks import PeakModel
from curvesmith.report.spelling import figure, interval, percent
from curvesmith.report.summary.evidence_tables import spelled_test
from curvesmith.report.summary.records import GroupTable
from curvesmith.report.summary.tables import TextTable


def peaks_table(estimate: Estimate) -> TextTable:
    rows = []
    for number, *cells in peaks_of(estimate) if isinstance(estimate.model, PeakModel) else ():
        pairs = zip(cells[::2], cells[1::2], strict=True)
        texts = [(figure(value, 5, error), figure(error, 2)) for value, error in pairs]
        rows.append((str(number), *(text for pair in texts for text in pair)))
    header = ("Peak", "Centre", "±", "Height", "±", "FWHM", "±", "Area", "±")
    return TextTable("Peaks", header, rows, ">" * len(header), ["± is the standard error."])


def contrast_tables(record: GroupTable, label: Callable[[Any], str]) -> list[TextTable]:
    x = record.estimates.schema.predictors[0].name
    tests = [(names, spelled_test(test)) for names, test in record.tests.items()]
    ratios = [
        (
            name,
            f"{label(key)} / {label(to)}",
            figure(value, 5, error),
            figure(error, 4),
            interval((low, high)),
        )
        for name, key, to, value, error, low, high in record.ratios
    ]
    header = (
        "Ratio of",
        "Groups",
        "Value",
        "Std. error",
        f"{percent(record.questions['level'])} interval",
    )
    return [
        TextTable("Tests", ("The same in every group?", ""), tests, "<<", ["A small p says no."]),
        TextTable("Ratios", header, ratios, "<<>>>"),
        *(
            unknowns_table(f"Unknowns of {label(key)}", own, x, record.questions["level"])
            for key, own in record.unknowns.items()
        ),
    ]


def shared_facts(record: GroupTable) -> list[tuple[str, str]]:
    if not (solved := record.estimates.solved).shared:
        return []
    return [("Shared", ", ".join(solved.shared)), ("Total cost", figure(solved.cost))]


def calibration_tables(summary: Summary) -> list[TextTable]:
    if summary.calibration is None:
        return []
    unknowns, standards, limits = summary.calibration
    x = summary.estimate.schema.predictors[0].name
    rows = [
        (figure(at), str(count), figure(mean, 4), figure(cv, 2), figure(found, 4), figure(share, 4))
        for at, count, mean, cv, found, share in standards
    ]
    header = (x, "n", "Mean", "CV %", "Found", "Recovery %")
    tables = [TextTable("Standards", header, rows, ">" * len(header), is_titled=True)]
    if limits is not None:
        ends = [
            (f"limit of {name}", figure(at, 4))
            for name, at in zip(limits._fields[:2], limits[:2], strict=True)
        ]
        tables.append(TextTable("Limits", (), ends, remarks=[f"{limits.method}."]))
    return [*tables, unknowns_table("Unknowns", unknowns, x, summary.level)]


def unknowns_table(title: str, unknowns: Sequence[Unknown], x: str, level: float) -> TextTable:
    rows = [
        (
            str(each.sample),
            str(each.n),
            figure(each.mean, 4),
            figure(each.cv, 2),
            figure(each.dilution) if each.dilution != 1 else "",
            figure(each.x, 4),
            "" if each.low is None or each.high is None else interval((each.low, each.high)),
            each.flag or "",
        )
        for each in unknowns
    ]
    header = ("Sample", "n", "Mean", "CV %", "Dilution", x, f"{percent(level)} interval", "Flag")
    return TextTable(title, header, rows, "<>>>>>><", is_titled=True).without_empty_columns()
