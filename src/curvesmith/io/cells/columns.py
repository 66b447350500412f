"""Cells as the kind of column that was asked for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.cells.copies import as_written
from curvesmith.io.cells.dates import MOMENT, DateReader
from curvesmith.io.cells.digits import may_be_dates
from curvesmith.io.cells.kinds import kind_of_cells
from curvesmith.io.cells.numbers import NumberReader, values_of
from curvesmith.io.cells.raw import DASHES, MISSING_LABELS, Cells, Texts, Where, distinct, first
from curvesmith.io.cells.zones import common_zone, with_zone, zone_of
from curvesmith.io.forks import with_polars
from curvesmith.io.frames.arrays import as_cells
from curvesmith.io.names import unescaped
from curvesmith.io.options import AUTOMATIC, ReadOptions
from curvesmith.io.table import Column, Kind, Labels, kind_of

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0")


def as_column(values: Any, name: str, kind: Kind | None = None) -> Column:
    """A list, array or series as a column of `kind`, or of the kind that it mostly holds."""
    is_vector = type(values) is np.ndarray and values.ndim == 1
    if is_vector and values.dtype.kind in "fiu" and (kind is None or kind == "number"):
        numbers: Column = values
        return numbers
    cells = as_cells(values, name)
    if not isinstance(cells, Texts) and kind in (None, kind_of(cells)):
        return cells
    where = Where(name, range(1, len(cells) + 1))
    kind = kind or kind_of_cells(cells, AUTOMATIC)
    read = ColumnReader(kind, AUTOMATIC).read
    return with_polars(read, cells, where) if is_read_as_text(cells, kind) else read(cells, where)


def is_read_as_text(cells: Cells, kind: Kind) -> bool:
    """Numbers are too, where dates are wanted, since they may be the likes of 20240325."""
    return isinstance(cells, Texts) or (kind == "date" and kind_of(cells) == "number")


class ColumnReader:
    """Converts one column, run after run."""

    def __init__(self, kind: Kind, options: ReadOptions) -> None:
        self._kind = "number" if kind == "empty" else kind
        self._options = options
        self._text_reader = DateReader(options) if kind == "date" else NumberReader(options)
        self._is_zoned: bool | None = None

    @property
    def remarks(self) -> list[str]:
        return self._text_reader.remarks if isinstance(self._text_reader, NumberReader) else []

    def learn(self, cells: Cells) -> bool:
        """Take what these cells show of the column's conventions, and say if all is settled."""
        return isinstance(cells, Texts) and self._text_reader.learn(cells)

    def read(self, cells: Cells, where: Where, declared: Sequence[str] = ()) -> Column:
        """`declared` are the markers that the file itself gives for missing values."""
        if self._kind == "key" and not isinstance(cells, Texts):
            return cells
        if self._kind in ("text", "key"):
            return _labels(cells, self._options)
        if not isinstance(cells, Texts) and is_read_as_text(cells, self._kind):
            cells = _as_digits(cells, self._options)
        if declared and isinstance(cells, Texts):
            cells = replace(cells, strings=cells.without(frozenset(declared)))
        values = self._text_reader.read(cells, where) if isinstance(cells, Texts) else cells
        if kind_of(values) != self._kind:
            return self._all_missing(values, where)
        if self._kind == "number":
            if where.source and values is cells and isinstance(self._text_reader, NumberReader):
                self._text_reader.learn_plain(values)
            return _without(values, values_of([*self._options.missing, *declared]))
        if not isinstance(cells, Texts) and not np.isnat(values).all():
            is_zoned = zone_of(values) is not None
            if self._is_zoned not in (None, is_zoned):
                raise InputError(
                    f"{where.describe(0, values[0])} has {'a' if is_zoned else 'no'} time zone, "
                    "unlike the dates above it. Give a zone for all of them, or for none."
                )
            self._is_zoned = is_zoned
        return values

    def _all_missing(self, values: NDArray[Any], where: Where) -> Column:
        """A column of the other kind can be read only if there is nothing in it."""
        if (is_present := ~np.isnan(values)).any():
            row = first(is_present)
            raise InputError(
                f"{where.describe(row, values[row])} is a {kind_of(values)}, "
                f"but a {self._kind} is needed here."
            )
        return np.full(len(values), None, MOMENT if self._kind == "date" else np.float64)


def _without(values: NDArray[Any], markers: list[float]) -> NDArray[Any]:
    if not markers:
        return values
    # In single precision, -99.99 is another number.
    rounded = np.array(markers, values.dtype if values.dtype == np.float32 else np.float64)
    return np.where(np.isin(values, rounded), np.nan, values)


def _as_digits(numbers: NDArray[Any], options: ReadOptions) -> Cells:
    """Numbers as text, if any of them could be a date."""
    import polars as pl

    if not may_be_dates(numbers, options.date_format):
        return numbers
    return as_written(pl.Series(numbers, nan_to_null=True))


def _labels(cells: Cells, options: ReadOptions) -> Labels:
    if isinstance(cells, Texts):
        spellings, codes = distinct(cells.strings.str.strip_chars())
        spellings = list(map(unescaped, spellings))
    else:
        values, first_rows, codes = np.unique(cells, return_index=True, return_inverse=True)
        order = np.argsort(first_rows)
        codes = np.argsort(order)[codes]
        values = values[order]
        written = np.datetime_as_string(values, "auto") if values.dtype.kind == "M" else values
        spellings = [str(value) for value in written]
    # Beside a plus, a dash is the other group and not a gap.
    markers = MISSING_LABELS.difference(DASHES if "+" in spellings else ()).union(options.missing)
    names = [match[1] if (match := _WHOLE_NUMBER.fullmatch(text)) else text for text in spellings]
    levels: dict[str, int] = {}
    recoded = _recode(codes, [None if name in markers else name for name in names], levels)
    return Labels(recoded, tuple(levels))


def _recode(
    codes: NDArray[np.integer], names: Sequence[str | None], levels: dict[str, int]
) -> NDArray[np.int32]:
    """Codes into `names` as codes into `levels`, which gains the names that it lacks."""
    new_codes = [-1 if name is None else levels.setdefault(name, len(levels)) for name in names]
    return np.array([*new_codes, -1], np.int32).take(codes)


def concatenate(runs: Sequence[Column]) -> Column:
    """Consecutive runs of one column as a whole."""
    arrays = [run for run in runs if not isinstance(run, Labels)]
    if arrays:
        return with_zone(np.concatenate(arrays), common_zone(map(zone_of, arrays)))
    levels: dict[str, int] = {}
    codes = [_recode(run.codes, run.levels, levels) for run in runs if isinstance(run, Labels)]
    return Labels(np.concatenate(codes), tuple(levels))
