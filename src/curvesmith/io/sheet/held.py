"""A grid of cells that is held whole: a sheet, or series that were turned into columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from curvesmith.io import limits
from curvesmith.io.cells.raw import Texts
from curvesmith.io.conversion import RawChunk
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.choice import choose
from curvesmith.io.sheet.grid import GridTable, filled_rows, keep_places
from curvesmith.io.sheet.layout import Layout, find_layouts
from curvesmith.io.sheet.outline import Outline
from curvesmith.io.sheet.rows import Row
from curvesmith.io.sheet.totals import TotalsCheck
from curvesmith.io.table import Places, Wanted

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class HeldCells(ABC):
    """Every cell from the first row on."""

    strings: pl.DataFrame
    options: ReadOptions

    @abstractmethod
    def column(self, position: int) -> Texts: ...

    @cached_property
    def layouts(self) -> list[Layout]:
        return find_layouts(self.rows, self.options)

    @cached_property
    def rows(self) -> list[Row]:
        """The first rows, the last, and all those near a change from numbers to words."""
        import polars as pl

        width, height = self.strings.width, self.strings.height
        count = min(limits.HEAD_ROWS, limits.HEAD_CELLS // max(width, 1) + 20)
        indices = list(range(min(count + self.options.lowest_row, height)))
        if len(indices) < height:
            outline = Outline("\t", width)
            texts = self.strings.select(pl.concat_str(pl.all().fill_null(""), separator="\t"))
            outline.add(np.arange(height) + 1, texts.to_series(), self.options.last_row)
            indices += [place - 1 for place in outline.rows if place > len(indices)]
        return [
            Row.of(index + 1, [cell or "" for cell in cells], self.options)
            for index, cells in zip(indices, self.strings[indices].rows(), strict=True)
        ]


class HeldTable(GridTable):
    def __init__(
        self, cells: HeldCells, holding: Sequence[str], source: str, form: Sequence[str], word: str
    ) -> None:
        self.options, self.place_word = cells.options, word
        self._cells, self._source = cells, source
        self.adopt(choose(cells.layouts, holding, self.options, source, word), form)

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        import polars as pl

        layout = self.layout
        area = slice(layout.first_place - 1, layout.last_place)
        # Whatever stands to the right of the named columns is no part of the table.
        strings = self._cells.strings[area, : len(self.names)]
        rows: Places = range(layout.first_place, layout.first_place + len(strings))
        keep = filled_rows(strings)
        if layout.repeats:
            is_data = pl.Series(~np.isin(rows, layout.repeats))
            keep = is_data if keep is None else keep & is_data
        if keep is not None:
            strings, rows = strings.filter(keep), keep_places(rows, keep)
        if self.options.last_row is None:
            totals = TotalsCheck(self._source, self.place_word)
            totals.add(strings, rows)
            totals.refuse_totals()
        indices = np.asarray(rows, np.int64) - 1
        columns = [self._cells.column(self.names.index(name)).take(indices) for name, _ in wanted]
        yield RawChunk(columns, rows, self.place_word, self._source, 1.0, self.declared(wanted))
