"""A sheet of an xlsx, xls or ods workbook."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.batches import RawChunk
from curvesmith.io.cells.numbers import stated_decimal
from curvesmith.io.cells.raw import Texts
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.grid import GridTable, filled_rows, keep_places
from curvesmith.io.sheet.layout import Row, find_layout
from curvesmith.io.sheet.totals import Ending
from curvesmith.io.table import Places, Wanted
from curvesmith.io.text.source import ByteSource, reading

if TYPE_CHECKING:
    import polars as pl

# A smaller number, read as a count of days, is always a date that fastexcel can give.
_LARGEST_SERIAL = 1e6


@dataclass(frozen=True)
class _Sheet:
    workbook: Any
    name: str
    file_name: str
    options: ReadOptions

    def read(self, dtype: str) -> pl.DataFrame:
        """Every cell from row 1 on that fastexcel can give as `dtype`, and null for the rest."""
        with reading(self.file_name):
            sheet = self.workbook.load_sheet(self.name, header_row=None, skip_rows=0, dtypes=dtype)
            frame: pl.DataFrame = sheet.to_polars()
        return frame

    @cached_property
    def strings(self) -> pl.DataFrame:
        return self.read("string")

    @cached_property
    def head(self) -> list[Row]:
        count = min(limits.HEAD_ROWS, limits.HEAD_CELLS // max(self.strings.width, 1) + 20)
        count += self.options.first_row or self.options.header or 0
        return [
            Row.of(place, [cell or "" for cell in cells], self.options)
            for place, cells in enumerate(self.strings.head(count).rows(), 1)
        ]

    def rows_with_values(self, least: int) -> int:
        counts = (row.kinds.count("number") + row.kinds.count("date") for row in self.head)
        return sum(count >= least for count in counts)


class WorkbookTable(GridTable):
    def __init__(self, source: ByteSource, options: ReadOptions) -> None:
        import fastexcel

        self.options = options
        with reading(source.name):
            # Given bytes, fastexcel goes by the content and not by the file's extension.
            workbook = fastexcel.read_excel(source.content())
        sheets = [_Sheet(workbook, name, source.name, options) for name in workbook.sheet_names]
        self._sheet = _choose(sheets, options.sheet, source.name)
        self._source = f"{source.name}, sheet {self._sheet.name!r}"
        self.layout = find_layout(self._sheet.head, options, self._source, "row")
        self.names = self.layout.names
        self.size = source.size
        self.description = f"sheet {self._sheet.name!r}, {self.layout.describe('row')}"

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        import polars as pl

        start = self.layout.first_place - 1
        # Whatever stands to the right of the named columns is no part of the table.
        area = slice(start, None), slice(len(self.names))
        strings, numbers = self._sheet.strings[area], self._numbers[area]
        rows: Places = range(start + 1, start + 1 + len(strings))
        if (keep := filled_rows(strings)) is not None:
            strings, numbers = strings.filter(keep), numbers.filter(keep)
            rows = keep_places(rows, keep)
        ending = Ending(self._source, "row")
        ending.add(strings, rows)
        ending.refuse_totals()
        columns = []
        for name, _ in wanted:
            position = self.names.index(name)
            stored = numbers.to_series(position)
            # fastexcel's own text for a number is rounded to nine decimals.
            text = stored.cast(pl.String).str.strip_suffix(".0")
            columns.append(Texts(text.fill_null(strings.to_series(position)), stored.to_numpy()))
        yield RawChunk(columns, rows, "row", self._source, 1.0)

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        """The cells that are stored as numbers, exactly."""
        import polars as pl

        strings, numbers = self._sheet.strings, self._sheet.read("float")
        # fastexcel also reads the text "1.234" as a float, which is wrong beside decimal commas.
        # Only a stored number can be read as a date as well.
        has_commas = strings.select(pl.any_horizontal(pl.all().str.contains(r"\d,\d").any())).item()
        if not has_commas and stated_decimal(self.options) != ",":
            return numbers
        return pl.DataFrame(
            values.set(dates.is_null() & (values.abs() < _LARGEST_SERIAL).fill_null(False), None)
            for values, dates in zip(numbers, self._sheet.read("datetime"), strict=True)
        )


def _choose(sheets: list[_Sheet], asked: str | int | None, source: str) -> _Sheet:
    if not sheets:
        raise InputError(f"{source} has no sheets.")
    if asked is None:
        tables = [sheet for sheet in sheets if sheet.rows_with_values(2) >= 2]
        if len(tables) > 1:
            raise InputError(
                f"{source} has tables on several sheets: {_listed(tables)}. "
                "Choose one with --sheet."
            )
        return tables[0] if tables else max(sheets, key=lambda sheet: sheet.rows_with_values(1))
    text = str(asked).strip()
    by_position = [sheet for position, sheet in enumerate(sheets, 1) if str(position) == text]
    by_name = [sheet for sheet in sheets if sheet.name.strip().casefold() == text.casefold()]
    matches = by_position if isinstance(asked, int) else by_name + by_position
    if not matches:
        raise InputError(f"{source} has no sheet {asked!r}. Its sheets are {_listed(sheets)}.")
    return matches[0]


def _listed(sheets: list[_Sheet]) -> str:
    return ", ".join(repr(sheet.name) for sheet in sheets)
