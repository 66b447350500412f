"""What a cell looks like, and so what a column mostly holds."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from curvesmith.io import limits
from curvesmith.io.cells.days import is_date, parse_formatted
from curvesmith.io.cells.numbers import parse_numeral
from curvesmith.io.cells.raw import MISSING_VALUES, Cells, Texts
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Kind, kind_of


def kind_of_cell(text: str, options: ReadOptions) -> Kind:
    if text in MISSING_VALUES or text in options.missing:
        return "empty"
    if options.date_format and parse_formatted(text, options.date_format):
        return "date"
    if text.removeprefix("-").replace(".", "", 1).isdecimal():
        return "number"
    # A reading such as <0.05 is refused later, but it marks a column of numbers all the same.
    if parse_numeral(text.lstrip("<>≤≥~ "), options.thousands):
        return "number"
    return "date" if is_date(text) else "text"


def commonest_kind(kinds: Iterable[Kind]) -> Kind:
    """Text only if most filled cells are, so that a stray word is reported and not absorbed."""
    counts = Counter(kinds)
    numbers, dates, texts = counts["number"], counts["date"], counts["text"]
    if texts > numbers + dates:
        return "text"
    if numbers + dates == 0:
        return "empty"
    return "date" if dates >= numbers else "number"


def kind_of_cells(cells: Cells, options: ReadOptions) -> Kind:
    if isinstance(cells, Texts) and cells.is_category:
        return "text"
    if isinstance(cells, Texts):
        filled = cells.without(MISSING_VALUES.union(options.missing)).drop_nulls()
        sample = filled.gather_every(len(filled) // limits.HEAD_ROWS + 1)
        return commonest_kind(kind_of_cell(text, options) for text in sample)
    if cells.dtype.kind in "fM" and np.isnan(cells[:1]).all() and np.isnan(cells).all():
        return "empty"
    return kind_of(cells)
