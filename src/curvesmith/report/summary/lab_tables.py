"""The tables of the laboratory: peaks, comparisons between groups, and calibration."""

from collections.abc import Callable
from typing import Any

from curvesmith.inference.estimate import Estimate
from curvesmith.inference.peaks import peaks_of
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
    ]


def shared_facts(record: GroupTable) -> list[tuple[str, str]]:
    if not (solved := record.estimates.solved).shared:
        return []
    return [("Shared", ", ".join(solved.shared)), ("Total cost", figure(solved.cost))]
