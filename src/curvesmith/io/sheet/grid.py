"""What text files and workbooks share: a grid of typed-in cells, and a table somewhere in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from curvesmith.io.batches import BatchTable
from curvesmith.io.cells.durations import CLOCK
from curvesmith.io.cells.kinds import kind_of_cells, kind_of_digits
from curvesmith.io.cells.numbers import parse_numeral
from curvesmith.io.names import columns_called, is_position
from curvesmith.io.sheet.choice import Choice
from curvesmith.io.sheet.layout import Layout
from curvesmith.io.table import Kind, Places, Wanted, place_array

if TYPE_CHECKING:
    import polars as pl


class GridTable(BatchTable):
    layout: Layout

    def kind(self, name: str) -> Kind:
        name = self.find(name)
        kind = self.layout.kind(position := self.names.index(name))
        if kind == "number":
            return kind_of_digits(self.layout.cells(position), name, self.options)
        if kind != "empty" or not self.fits_in_memory:
            return kind
        # The column may begin below the rows that the layout was decided from.
        batches = self.batches([(name, "text")])
        kinds = (kind_of_cells(batch.columns[0], self.options, name) for batch in batches)
        return next((kind for kind in kinds if kind != "empty"), "empty")

    def advice_on_absent(self, name: str) -> str:
        starts = [row.label for row in self.layout.sample]
        if columns_called(name, starts) and not is_position(name):
            return "A row starts with that name. If each series runs along a row, give --transpose."
        return super().advice_on_absent(name)

    def adopt(self, choice: Choice, form: Sequence[str]) -> None:
        """Become the chosen table. `form` starts the description, as with "comma-separated"."""
        layout = self.layout = choice.layout
        self.names, self.aliases = layout.names, layout.aliases
        parts = [*form, choice.description, layout.describe(self.place_word)]
        cells = enumerate(layout.sample[0].cells if layout.sample else ())
        times = (
            parse_numeral(cell) for at, cell in cells if ":" in cell and layout.kind(at) == "number"
        )
        if any(time and time.symbol == CLOCK for time in times):
            parts.append("times in days")
        if markers := layout.declared(len(self.names), self.options.keep):
            parts.append(f"{' and '.join(markers)} declared missing")
        self.description = ", ".join(filter(None, parts))

    def declared(self, wanted: Wanted) -> dict[str, Sequence[str]]:
        keep = self.options.keep
        return {name: self.layout.declared(self.names.index(name), keep) for name, _ in wanted}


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
    return place_array(places).compress(keep.to_numpy())
