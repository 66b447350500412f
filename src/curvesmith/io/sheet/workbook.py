"""A sheet of an xlsx, xls or ods workbook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from curvesmith.errors import InputError
from curvesmith.io.batches import BatchTable
from curvesmith.io.cells.numbers import stated_decimal
from curvesmith.io.cells.raw import Texts
from curvesmith.io.conversion import RawChunk
from curvesmith.io.names import listed
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet import archive
from curvesmith.io.sheet.choice import names_held
from curvesmith.io.sheet.held import HeldCells, HeldTable
from curvesmith.io.sheet.transposed import transposed_table
from curvesmith.io.source import ByteSource, reading
from curvesmith.io.table import Kind, Wanted

if TYPE_CHECKING:
    import polars as pl

# A smaller number, read as a count of days, is always a date that fastexcel can give.
_LARGEST_SERIAL = 1e6
# A time or a duration is stored as a date just after day zero, which is in 1899 or 1904.
_EARLY_DATE = r"^(?:1899|19[01]\d)-\d\d-\d\d "
_LONGEST_DURATION_DAYS = 3653
_DAY_MS = 86_400_000


class _Workbook:
    def __init__(self, source: ByteSource) -> None:
        self.name = source.name
        with reading(self.name):
            self._open(archive.with_times_as_text(source.content()))
        self.sheet_names: list[str] = self._reader.sheet_names

    def _open(self, content: bytes) -> None:
        import fastexcel

        self.content = content
        # Given bytes, fastexcel goes by the content and not by the file's extension.
        self._reader = fastexcel.read_excel(content)

    def load(self, sheet: str, dtype: Any) -> Any:
        """Every cell from A1 on that fastexcel can give as `dtype`, and null for the rest."""
        import fastexcel

        def load() -> Any:
            return self._reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)

        with reading(self.name):
            try:
                return load()
            except fastexcel.CalamineError as error:
                if "cell error value" not in str(error):
                    raise
            self._open(archive.with_known_errors(self.content))
            return load()


@dataclass(frozen=True)
class _Sheet(HeldCells):
    workbook: _Workbook
    name: str
    is_visible: bool
    # The columns to the left of the first that holds anything, which fastexcel leaves out.
    margin: int

    @classmethod
    def of(cls, workbook: _Workbook, name: str, options: ReadOptions) -> _Sheet:
        sheet = workbook.load(name, "string")
        strings = _with_durations(sheet.to_polars(), workbook, name)
        margin = sheet.selected_columns[0].absolute_index if strings.width else 0
        return cls(strings, options, workbook, name, sheet.visible == "visible", margin)

    def column(self, position: int) -> Texts:
        import polars as pl

        stored = self._numbers.to_series(position)
        # fastexcel's own text for a number is rounded to nine decimals.
        text = stored.cast(pl.String).str.strip_suffix(".0")
        return Texts(text.fill_null(self.strings.to_series(position)), stored.to_numpy())

    def records(self) -> Iterator[tuple[int, list[str]]]:
        import polars as pl

        columns = (self.column(at).strings.alias(str(at)) for at in range(self.strings.width))
        return enumerate(map(list, pl.DataFrame(columns).fill_null("").iter_rows()), 1)

    def rows_with_values(self, least: int) -> int:
        return sum(row.value_count >= least for row in self.rows)

    @cached_property
    def uncalculated(self) -> list[tuple[int, int, str]]:
        """The column, row and address of each formula that has no stored value."""
        with reading(self.workbook.name):
            index = self.workbook.sheet_names.index(self.name)
            cells = archive.uncalculated(self.workbook.content, index)
        return [(column - self.margin, row, address) for column, row, address in cells]

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        """The cells that are stored as numbers, exactly."""
        import polars as pl

        numbers: pl.DataFrame = self.workbook.load(self.name, "float").to_polars()
        # fastexcel also reads the text "1.234" as a float, which is wrong beside decimal commas.
        # Only a stored number can be read as a date as well.
        has_commas = self.strings.select(pl.any_horizontal(pl.all().str.contains(r"\d,\d").any()))
        if not has_commas.item() and stated_decimal(self.options) != ",":
            return numbers
        as_dates = self.workbook.load(self.name, "datetime").to_polars()
        return pl.DataFrame(
            values.set(dates.is_null() & (values.abs() < _LARGEST_SERIAL).fill_null(False), None)
            for values, dates in zip(numbers, as_dates, strict=True)
        )


def _with_durations(strings: pl.DataFrame, workbook: _Workbook, sheet: str) -> pl.DataFrame:
    """Times and durations as the likes of 25:30:00, in place of dates in 1900."""
    import polars as pl

    early = [column.name for column in strings if column.str.contains(_EARLY_DATE).any()]
    if not early:
        return strings
    durations = workbook.load(sheet, "duration").to_polars()
    text, span = pl.col("text"), pl.col("span").dt.total_milliseconds()
    # The dates between one heading and the next are all durations, or none is.
    run = (text.is_not_null() & span.is_null()).cum_sum()
    is_duration = span.max().over(run) < _LONGEST_DURATION_DAYS * _DAY_MS
    if not archive.may_hold_elapsed_times(workbook.content):
        is_duration &= span.min().over(run) < _DAY_MS
    clock = pl.format(
        "{}{}:{}",
        pl.when(span < 0).then(pl.lit("-")).otherwise(pl.lit("")),
        span.abs() // 3_600_000,
        span.abs().cast(pl.Datetime("ms")).dt.strftime("%M:%S%.f"),
    )
    written = pl.when(is_duration & span.is_not_null()).then(clock).otherwise(text)
    return strings.with_columns(
        pl.DataFrame({"text": strings[name], "span": durations[name]})
        .select(written.alias(name))
        .to_series()
        for name in early
    )


class _SheetTable(HeldTable):
    """Refuses a column of formulas that were never calculated, which would read as blank."""

    def __init__(self, sheet: _Sheet, holding: Sequence[str], source: str, form: list[str]) -> None:
        self._sheet = sheet
        super().__init__(sheet, holding, source, form, "row")

    def kind(self, name: str) -> Kind:
        kind = super().kind(name)
        return "number" if kind == "empty" and self._first_formula(self.find(name)) else kind

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        (batch,) = super().batches(wanted)
        for (name, kind), cells in zip(wanted, batch.columns, strict=True):
            if kind in ("number", "date") and isinstance(cells, Texts):
                is_suspect = cells.strings.has_nulls() or not np.any(cells.stored)
                if (is_suspect or not len(cells)) and (address := self._first_formula(name)):
                    raise _uncalculated(self._source, address)
        yield batch

    def _first_formula(self, name: str) -> str | None:
        position = self.names.index(name)
        first, last = self.layout.first_place, self.layout.last_place
        addresses = (
            address
            for column, row, address in self._sheet.uncalculated
            if column == position and first <= row <= (last or row)
        )
        return next(addresses, None)


def _uncalculated(source: str, address: str) -> InputError:
    return InputError(
        f"{source}, cell {address} is a formula with no stored value, as the program that wrote "
        "it does not calculate. Open the workbook in a spreadsheet, and save it again."
    )


def open_workbook(source: ByteSource, options: ReadOptions, holding: Sequence[str]) -> BatchTable:
    sheet = _choose(_Workbook(source), options, holding)
    form = [f"sheet {sheet.name!r}"]
    name = f"{source.name}, {form[0]}"
    if (options.transpose or not sheet.rows_with_values(1)) and sheet.uncalculated:
        raise _uncalculated(name, sheet.uncalculated[0][2])
    if options.transpose:
        return transposed_table(sheet.records, options, holding, name, form, "row", ",")
    return _SheetTable(sheet, holding, name, form)


def _choose(workbook: _Workbook, options: ReadOptions, holding: Sequence[str]) -> _Sheet:
    names, asked = workbook.sheet_names, options.sheet
    if not names:
        raise InputError(f"{workbook.name} has no sheets.")
    if asked is not None and not str(asked).strip().isdecimal():
        names = [_called(str(asked), names) or _absent(workbook, asked, names)]
    sheets = [_Sheet.of(workbook, name, options) for name in names]
    # The user counts the tabs that can be seen, but can name any.
    shown = [sheet for sheet in sheets if sheet.is_visible] or sheets
    if asked is not None:
        called = None if isinstance(asked, int) else _called(asked, names)
        positions = {str(position): sheet.name for position, sheet in enumerate(shown, 1)}
        name = called or positions.get(str(asked).strip()) or _absent(workbook, asked, names)
        return sheets[names.index(name)]
    tables = [sheet for sheet in shown if sheet.rows_with_values(2) >= 2]
    if len(tables) > 1 and not options.transpose:
        held = [
            max(names_held(holding, each.names, each.aliases) for each in sheet.layouts)
            for sheet in tables
        ]
        tables = [sheet for sheet, count in zip(tables, held, strict=True) if count == max(held)]
    if len(tables) > 1:
        raise InputError(
            f"{workbook.name} has tables on several sheets: "
            f"{listed([sheet.name for sheet in tables])}. Choose one with --sheet."
        )
    return tables[0] if tables else max(shown, key=lambda sheet: sheet.rows_with_values(1))


def _called(asked: str, names: list[str]) -> str | None:
    folded = asked.strip().casefold()
    return next((name for name in names if name.strip().casefold() == folded), None)


def _absent(workbook: _Workbook, asked: str | int, names: list[str]) -> str:
    raise InputError(f"{workbook.name} has no sheet {asked!r}. Its sheets are {listed(names)}.")
