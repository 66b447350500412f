"""A column of dates and times, with the order of day and month decided by the whole column."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.cells.days import (
    ORDERS,
    STAMP,
    has_disputed_century,
    looks_year_first,
    parse_day,
    parse_formatted,
)
from curvesmith.io.cells.digits import UNIX_FORMAT, compact_as_iso, unix_moments
from curvesmith.io.cells.numbers import REMEDY
from curvesmith.io.cells.raw import MISSING_VALUES, Texts, UndecidedError, Where, distinct, first
from curvesmith.io.cells.zones import VARIED, offset_zone, with_zone
from curvesmith.io.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

MOMENT = np.dtype("datetime64[us]")
FINE_MOMENT = np.dtype("datetime64[ns]")

_STORED_FORMS = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f")
_ISO = r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?"
_ZONE = r"(?i)[0-9] ?(?:[ap]m ?)?((?:z|utc|gmt)?(?:[+-][0-9]{1,2}:?(?:[0-9]{2})?)?)$"
_NANOSECONDS = r":[0-9]{2}[.,][0-9]{6}([0-9]{1,3})"
# The years that a count of nanoseconds can reach.
_FINE_RANGE = np.datetime64("1678", "us"), np.datetime64("2262", "us")


class DateReader:
    """Reads one column, run after run, and holds every run to the same conventions."""

    def __init__(self, options: ReadOptions) -> None:
        self._markers = MISSING_VALUES.union(options.missing)
        self._format = options.date_format
        # The orders that fit every date so far.
        self._orders = [order for order in ORDERS if order == options.dates] or list(ORDERS)
        self._is_stated = options.dates in ORDERS
        self._zoned: bool | None = None

    def learn(self, texts: Texts) -> bool:
        """Rule out the orders that these cells contradict, and say if just one is left."""
        days = texts.without(self._markers).str.extract(STAMP, 1)
        self._narrow(days.drop_nulls().unique(maintain_order=True).to_list())
        return len(self._orders) == 1

    def read(self, texts: Texts, where: Where) -> NDArray[np.datetime64]:
        strings = texts.without(self._markers)
        if self._format == UNIX_FORMAT:
            return with_zone(_read_unix(strings, where), "UTC")
        if self._format:
            # A source that stores numbers stores dates too, and those arrive as ISO text.
            forms = (self._format, *(() if texts.stored is None else _STORED_FORMS))
            moments = _read_formatted(strings, forms, where)
            return with_zone(moments, _zone(strings) if "%z" in self._format else None)
        strings = compact_as_iso(strings)
        quick = self._read_iso(strings)
        moments = self._read_any(strings, where) if quick is None else quick
        shortest = "1/1/24 0:00:00.0000001" if quick is None else "2024-01-01T00:00:00.0000001"
        if (strings.str.len_bytes() >= len(shortest)).any():
            moments = _with_nanoseconds(moments, strings)
        return with_zone(moments, (texts.zone or _zone(strings)) if self._zoned else None)

    def _read_iso(self, strings: pl.Series) -> NDArray[np.datetime64] | None:
        """The quick way, for a run in which every cell has the same ISO 8601 form."""
        present = strings.drop_nulls()
        match = re.fullmatch(_ISO, present[0]) if len(present) else None
        if match is None or self._zoned not in (None, bool(match[3])):
            return None
        form = "%Y-%m-%d"
        if match[1]:
            form += f"{match[1]}%H:%M{':%S%.f' if match[2] else ''}{'%#z' if match[3] else ''}"
        moments = strings.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        # Polars would take the 13 of 13-01-24 for a year.
        if (
            moments.null_count() > strings.null_count()
            or not present.str.contains(r"^\d{4}-").all()
        ):
            return None
        self._zoned = bool(match[3])
        return moments.to_numpy()

    def _read_any(self, strings: pl.Series, where: Where) -> NDArray[np.datetime64]:
        parts = strings.str.extract_groups(STAMP).struct.unnest()
        spellings, codes = distinct(parts["day"].fill_null(strings))
        self._narrow(spellings)
        days: list[date] = []
        for code, spelling in enumerate(spellings):
            readings = {day for order, day in parse_day(spelling).items() if order in self._orders}
            if len(readings) != 1 or has_disputed_century(spelling, min(readings)):
                row = first(codes == code)
                raise self._refusal(spelling, readings, strings[row], row, where)
            days.append(readings.pop())
        if not self._is_stated and looks_year_first(spellings, days):
            row = first(codes == 0)
            raise InputError(
                f"{where.describe(row, strings[row])} could start with its day or its year. Give "
                "--dates day-first or --dates month-first, or a format such as --dates %y/%m/%d."
            )

        clock, is_valid, is_zoned = _times_of_day(parts)
        if not is_valid.all():
            row = first(~is_valid)
            raise InputError(f"{where.describe(row, strings[row])} has no such time. Correct it.")
        is_present = codes >= 0
        if self._zoned is None and spellings:
            self._zoned = bool(is_zoned[first(is_present)])
        if (differs := is_present & (is_zoned != self._zoned)).any():
            row = first(differs)
            raise InputError(
                f"{where.describe(row, strings[row])} has {'no' if self._zoned else 'a'} time "
                "zone, unlike the dates above it. Give a zone for all of them, or for none."
            )
        moments: NDArray[np.datetime64] = np.array([*days, None], MOMENT)[codes] + clock
        return moments

    def _narrow(self, spellings: list[str]) -> None:
        for spelling in spellings:
            # A cell that fits no order is left to be reported when it is read.
            fitting = [order for order in self._orders if order in parse_day(spelling)]
            self._orders = fitting or self._orders

    def _refusal(
        self, spelling: str, readings: set[date], text: str, row: int, where: Where
    ) -> InputError:
        cell = where.describe(row, text)
        if len(readings) > 1:
            return UndecidedError(
                f"{cell} could be {' or '.join(map(str, sorted(readings)))}, and no other date "
                "in the column settles it. Give --dates day-first or --dates month-first, "
                "or a format such as --dates %y-%m-%d."
            )
        if readings:
            year = min(readings).year
            return InputError(
                f"{cell} could be in {year - 100} or {year}. Write years with four digits, or "
                f"give a format with %y, such as --dates %d/%m/%y, to read it as {year}."
            )
        if parse_day(spelling):
            return InputError(
                f"{cell} is not {' or '.join(self._orders)}, as this column is read. "
                "Correct the cell, or give the order with --dates."
            )
        return InputError(
            f"{cell} is not a date. {REMEDY} "
            "For an unusual form, give its format, such as --dates %Y%m%d."
        )


def _with_nanoseconds(moments: NDArray[Any], strings: pl.Series) -> NDArray[np.datetime64]:
    """Adds any digits of the seconds beyond the sixth."""
    import polars as pl

    if not strings.str.contains(r"[.,][0-9]{7}").any():
        return moments
    digits = strings.str.extract(_NANOSECONDS).str.pad_end(3, "0").cast(pl.Int64).fill_null(0)
    if not digits.sum() or ((moments < _FINE_RANGE[0]) | (moments > _FINE_RANGE[1])).any():
        return moments
    fine: NDArray[np.datetime64] = moments + digits.to_numpy().view("timedelta64[ns]")
    return fine


def _zone(strings: pl.Series) -> str | None:
    """The offset that all these zoned times share, or `VARIED`."""
    present = strings.drop_nulls()
    if not len(present):
        return None
    written = present.head(1).str.extract(_ZONE)[0] or ""
    if not present.str.ends_with(written).all():
        return VARIED
    offset = re.search(r"([+-])([0-9]{1,2}?):?([0-9]{2})?$", written.replace(":", ""))
    if offset is None:
        return "UTC"
    hours, minutes = offset[2], offset[3] or 0
    return offset_zone(int(f"{offset[1]}1") * (int(hours) * 60 + int(minutes)))


def _times_of_day(parts: pl.DataFrame) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each row's time since midnight UTC, whether that time exists, and whether it has a zone."""
    import polars as pl

    hour, minute, second, zone_hours, zone_minutes = (
        pl.col(name).cast(pl.Int64).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half").str.to_lowercase()
    is_valid = (
        (half.is_null() | (hour <= 12))
        & ((hour < 24) | (hour * 3600 + minute * 60 + second == 86_400))
        & (minute < 60)
        & (second <= 60)
        & (zone_hours < 24)
        & (zone_minutes < 60)
    )
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    offset = (zone_hours * 60 + zone_minutes) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    clock, valid, zoned = parts.select(
        clock=((hour * 60 + minute - offset) * 60 + second) * 1_000_000 + fraction,
        valid=is_valid,
        zoned=pl.col("zone").fill_null("") != "",
    )
    return clock.to_numpy().view("timedelta64[us]"), valid.to_numpy(), zoned.to_numpy()


def _read_unix(strings: pl.Series, where: Where) -> NDArray[np.datetime64]:
    moments = unix_moments(strings)
    if (is_unfit := np.isnat(moments) & strings.is_not_null().to_numpy()).any():
        row = first(is_unfit)
        raise InputError(
            f"{where.describe(row, strings[row])} is no Unix time from 1973 to 2255. {REMEDY}"
        )
    coarse = moments.astype(MOMENT)
    return moments if (coarse < moments).any() else coarse


def _read_formatted(
    strings: pl.Series, forms: Sequence[str], where: Where
) -> NDArray[np.datetime64]:
    spellings, codes = distinct(strings)
    moments = [parse_formatted(spelling, *forms) for spelling in spellings]
    if None in moments:
        row = first(codes == moments.index(None))
        raise InputError(
            f"{where.describe(row, strings[row])} does not fit --dates {forms[0]}. {REMEDY}"
        )
    return np.array([*moments, None], MOMENT)[codes]
