"""Dates that are written in digits alone: 20240325, and Unix time."""

from __future__ import annotations

import re
from collections.abc import Set
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

# Both Python and Polars run these patterns. A day, and perhaps its hour, minute and second:
COMPACT = (
    r"^(?:1[89]|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])"
    r"(?:(?:[01][0-9]|2[0-3])(?:[0-5][0-9]){0,2})?$"
)
_EARLIEST = 18000101
# As a program that took them for numbers writes them: 20240325.0 and 20,240,325.
_AS_NUMBER = r"^(?:([0-9]{8,14})[.,]0+|([0-9]{2})[,.'\s]([0-9]{3})[,.'\s]([0-9]{3}))$"
# The seconds of 1973 to 2255, and their fraction after a point or as milli-, micro- or nanoseconds.
UNIX = r"^([1-8][0-9]{9}|[1-9][0-9]{8})(?:[.,]([0-9]+)|((?:[0-9]{3}){1,3}))?$"
UNIX_FORMAT = "%s"

_NAMES_DATES = r"(?i)(?<!up)date|datum|fecha|stamp|y{2,4}mm|ymd|(?<![a-z])(?:day|time|dt)(?![a-z])"
# The rest may be markers or slips, which are reported when they are read.
_SHARE_OF_DATES = 0.75
# Of other numbers in the same range, so many all pass for dates less than once in 100 columns.
_FEWEST_UNNAMED = 4


def may_be_dates(numbers: NDArray[Any], form: str | None) -> bool:
    """A quick test, which spares most stored numbers being written out."""
    return bool(form or (numbers >= _EARLIEST).any())


def are_compact_dates(different: Set[str], name: str) -> bool:
    """Whether a column of numbers is too like 20240325, 20240401, ... to be anything else."""
    likely = (text for text in different if text.startswith(("18", "19", "20")))
    bare = (re.sub(_AS_NUMBER, r"\1\2\3\4", text) for text in likely)
    dates = [text for text in bare if re.match(COMPACT, text)]
    if len(dates) <= _SHARE_OF_DATES * len(different):
        return False
    # A count or a reading near 20,000,115 would not leap from one hundred to the next.
    leaps = len(dates) >= _FEWEST_UNNAMED and len({date[:-2] for date in dates}) > 1
    return leaps or bool(re.search(_NAMES_DATES, name))


def compact_as_iso(strings: pl.Series) -> pl.Series:
    """20240325 as 2024-03-25 00:00:00. Dates in other forms are left as they are."""
    import polars as pl

    if not strings.drop_nulls().head(1).str.contains(f"^[0-9]+$|{_AS_NUMBER}").any():
        return strings
    if strings.str.contains("[^0-9]").any():
        strings = strings.str.replace(_AS_NUMBER, "$1$2$3$4")
    digits = pl.first().str.pad_end(14, "0").str
    parts = (digits.slice(start, 2) for start in range(4, 14, 2))
    iso = pl.format("{}-{}-{} {}:{}:{}", digits.head(4), *parts)
    spelled = pl.when(pl.first().str.contains(COMPACT)).then(iso).otherwise(pl.first())
    return strings.to_frame().select(spelled).to_series()


def unix_moments(strings: pl.Series) -> NDArray[np.datetime64]:
    """In nanoseconds, with NaT for any other cell."""
    import polars as pl

    seconds, after_point, joined = strings.str.extract_groups(UNIX).struct.unnest()
    fraction = after_point.fill_null(joined).fill_null("").str.pad_end(9, "0").str.head(9)
    return (seconds + fraction).cast(pl.Int64).cast(pl.Datetime("ns")).to_numpy()
