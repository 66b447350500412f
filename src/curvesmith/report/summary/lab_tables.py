"""The tables of the laboratory: peaks, comparisons between groups, and calibration."""

from curvesmith.inference.estimate import Estimate
from curvesmith.inference.peaks import peaks_of
from curvesmith.models.peaks import PeakModel
from curvesmith.report.spelling import figure
from curvesmith.report.summary.tables import TextTable


def peaks_table(estimate: Estimate) -> TextTable:
    rows = []
    for number, *cells in peaks_of(estimate) if isinstance(estimate.model, PeakModel) else ():
        pairs = zip(cells[::2], cells[1::2], strict=True)
        texts = [(figure(value, 5, error), figure(error, 2)) for value, error in pairs]
        rows.append((str(number), *(text for pair in texts for text in pair)))
    header = ("Peak", "Centre", "±", "Height", "±", "FWHM", "±", "Area", "±")
    return TextTable("Peaks", header, rows, ">" * len(header), ["± is the standard error."])
