"""What text files and workbooks share: a grid of typed-in cells below a header."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING

from curvesmith.data.tables.batches import BatchTable
from curvesmith.data.tables.cells import as_array, locate
from curvesmith.data.tables.kinds import kind_of_cells
from curvesmith.data.tables.layout import Layout
from curvesmith.data.tables.table import Kind, Places
from curvesmith.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_SUMMARY = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|mean|average|avg)\s*:?")
_LAST_ROWS = 5


class GridTable(BatchTable):
    layout: Layout

    def kind(self, name: str) -> Kind:
        name = self.find(name)
        kind = self.layout.kind(self.names.index(name))
        if kind != "empty" or not self.fits_in_memory:
            return kind
        # The column may begin below the rows that the layout was decided from.
        batches = self.batches([(name, "text")])
        kinds = (kind_of_cells(batch.columns[0], self.options) for batch in batches)
        return next((kind for kind in kinds if kind != "empty"), "empty")


def filled_rows(frame: pl.DataFrame) -> pl.Series | None:
    """Which rows have anything in them, or `None` if all do."""
    import polars as pl

    is_blank = None
    for series in frame:
        if series.dtype == pl.String:
            blank = series.str.strip_chars().fill_null("") == ""
        else:
            blank = series.is_null()
        is_blank = blank if is_blank is None else is_blank & blank
        if not is_blank.any():
            return None
    return None if is_blank is None else ~is_blank


def keep_places(places: Places, keep: pl.Series) -> Places:
    return as_array(places).compress(keep.to_numpy())


def refuse_totals(frame: pl.DataFrame, places: Places, source: str, place_word: str) -> None:
    """A closing row of totals would pass for data whenever its label's column is not used."""
    last_rows = frame.tail(_LAST_ROWS).rows()
    for index, row in enumerate(last_rows, len(frame) - len(last_rows)):
        for column, cell in enumerate(row):
            is_label = isinstance(cell, str) and _SUMMARY.fullmatch(cell.strip())
            # A word that comes again in its column is a category, such as a rating of "average".
            if is_label and (frame.to_series(column) == cell).sum() == 1:
                raise InputError(
                    f"{locate(source, place_word, places[index])}: {cell.strip()!r} marks a "
                    "summary of the rows above. Delete that row, or if it is data, rename it."
                )
    if len(last_rows) == _LAST_ROWS and _ends_in_sums(frame, *last_rows[-2:]):
        raise InputError(
            f"{locate(source, place_word, places[-1])} holds the sums of the rows above. "
            "Delete that row."
        )


def _ends_in_sums(frame: pl.DataFrame, above: tuple[object, ...], last: tuple[object, ...]) -> bool:
    """Whether the last row lacks a cell that the one above has, and two others are sums."""
    import polars as pl

    if not any(cell is None and over is not None for cell, over in zip(last, above, strict=True)):
        return False
    columns = (series.cast(pl.Float64, strict=False) for series in frame)
    sums = [(column[-1], column.head(-1).sum()) for column in columns if column[-1]]
    return sum(math.isclose(total, added, rel_tol=1e-6) for total, added in sums) >= 2
