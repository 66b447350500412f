"""What text files and workbooks share: a grid of typed-in cells below a header."""

from __future__ import annotations

from typing import TYPE_CHECKING

from curvesmith.io.batches import BatchTable
from curvesmith.io.cells.kinds import kind_of_cells
from curvesmith.io.cells.raw import as_array
from curvesmith.io.sheet.layout import Layout
from curvesmith.io.table import Kind, Places

if TYPE_CHECKING:
    import polars as pl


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
    # Numbers first: one full column of them answers without a look at any text.
    for series in sorted(frame, key=lambda series: series.dtype == pl.String):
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
