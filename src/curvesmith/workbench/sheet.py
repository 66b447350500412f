"""A table's cells as they were written, to look at and to edit."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from curvesmith.errors import InputError
from curvesmith.io import Table
from curvesmith.io.names import unique_names
from curvesmith.io.table import place_array
from curvesmith.io.writing import as_csv
from curvesmith.kernels.arrays import Indices

NAMES = -1  # the row of an edit that renames a column
FIRST_LINE = 2  # of the rows in a file that is written here
MOST_GROWTH = 10**6  # cells that one edit may add


class Edit(NamedTuple):
    row: int
    column: int
    text: str


class Sheet(NamedTuple):
    names: Sequence[str]
    columns: Sequence[pl.Series]
    places: Indices
    delimiter: str = ","  # the source's, since it tells the reader what a comma in a number means
    is_whole: bool = True  # of a table too large for memory, these are only the first rows

    @classmethod
    def of(cls, table: Table) -> Self:
        chunk = next(table.chunks([(name, "written") for name in table.names]))
        # Numbers read the same between tabs as between any rarer delimiter.
        delimiter = table.delimiter if table.delimiter in ",;" else "\t"
        places = place_array(chunk.places)
        return cls(table.names, chunk.written, places, delimiter, table.fits_in_memory)

    @classmethod
    def blank(cls) -> Self:
        return cls(("x", "y"), [pl.Series([], dtype=pl.String)] * 2, np.empty(0, np.int64))

    def edited(self, edits: Sequence[Edit]) -> Self:
        """An edit beyond the last row or column adds it. Rows emptied at the end are dropped."""
        if not self.is_whole:
            raise InputError("This table is too large to edit here. Leave rows out instead.")
        height = max([len(self.places), *(edit.row + 1 for edit in edits)])
        width = max([len(self.names), *(edit.column + 1 for edit in edits)])
        if (height + 1) * width > len(self.places) * (len(self.names) + 1) + MOST_GROWTH:
            raise InputError(f"One edit may add {MOST_GROWTH:,} cells. Open a file instead.")
        names = [*self.names, *[""] * (width - len(self.names))]
        empty = pl.Series([None] * height, dtype=pl.String)
        columns = [pl.concat([each, empty[len(each) :]]) for each in self.columns]
        columns += [empty.clone() for _ in names[len(columns) :]]
        changes: dict[int, dict[int, str | None]] = {}
        for row, column, text in edits:
            line = " ".join(text.splitlines()).strip()
            if row == NAMES:
                names[column] = line
            else:
                changes.setdefault(column, {})[row] = line or None
        for column, cells in changes.items():
            rows = sorted(cells)
            columns[column].scatter(rows, pl.Series([cells[row] for row in rows], dtype=pl.String))
        count = max(len(each) and _filled_length(each) for each in columns)
        # A line break inside a cell would put every later row's number out.
        columns = [each[:count].str.replace_all(r"[\r\n]+", " ") for each in columns]
        places = np.arange(count, dtype=np.int64) + FIRST_LINE
        return self._replace(names=unique_names(names), columns=columns, places=places)

    def renumbered(self, places: Iterable[int]) -> list[int]:
        """What these rows are called once the sheet is written out."""
        return (np.flatnonzero(np.isin(self.places, list(places))) + FIRST_LINE).tolist()

    def write(self, path: Path) -> None:
        path.write_bytes(as_csv(self.names, self.columns, separator=self.delimiter))


def _filled_length(cells: pl.Series) -> int:
    filled = cells.is_not_null().arg_true()
    return int(filled[-1]) + 1 if len(filled) else 0
