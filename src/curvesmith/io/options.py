"""An override for each decision that the reader makes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from curvesmith.errors import InputError

DELIMITER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_DELIMITERS_BY_NAME = {name: mark for mark, name in DELIMITER_NAMES.items()} | {"\\t": "\t"}
# A format with a directive that strptime lacks would fit no cell, and so pass unnoticed.
_DATES = r"day-first|month-first|none|%s|(?:[^%]*%[aAbBcdfGHIjmMpSuUVwWxXyYzZ%])+[^%]*"


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left at `None` is worked out from the data."""

    # One character, or "comma", "semicolon", "tab", "bar" or "space" (any run of blanks).
    delimiter: str | None = None
    # "." or ",".
    decimal: str | None = None
    # The mark between groups of three digits, or "" to allow none.
    thousands: str | None = None
    # The line that holds the column names, from 1, or 0 for none.
    header: int | None = None
    # The line on which the data start.
    first_row: int | None = None
    encoding: str | None = None
    # A name, or a position from 1.
    sheet: str | int | None = None
    # "day-first", "month-first", a strptime format, "%s" for Unix time, or "none" to keep the likes
    # of 20240325 as numbers.
    dates: str | None = None
    # Texts that mean "no value", besides the usual ones.
    missing: Sequence[str] = ()
    # Numbers such as -999 that are real values, though they look like or are declared markers.
    keep: Sequence[str] = ()
    # Which of the tables that hold the columns in use, from 1.
    table: int | None = None
    # The line on which the data end.
    last_row: int | None = None
    # Whether each series runs along a row, with its name in front.
    transpose: bool = False
    # "mm:ss" if 1:30 is minutes. For a clock that steps back, "next-day" or "as-written".
    times: str | None = None

    def __post_init__(self) -> None:
        for name in ("missing", "keep"):
            given = getattr(self, name)
            markers = [given] if isinstance(given, str | int | float) else given or ()
            object.__setattr__(self, name, tuple(str(marker).strip() for marker in markers))
        if self.delimiter is not None:
            delimiter = _DELIMITERS_BY_NAME.get(self.delimiter, self.delimiter)
            object.__setattr__(self, "delimiter", delimiter)
            if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
                raise _invalid("delimiter", delimiter, "one ASCII character, 'tab' or 'space'")
        if self.decimal not in (None, ".", ","):
            raise _invalid("decimal", self.decimal, "'.' or ','")
        if self.thousands not in (None, "", ".", ",", " ", "'", "_"):
            raise _invalid("thousands", self.thousands, "one of . , ' _ or a space")
        if self.thousands and self.thousands == self.decimal:
            raise _invalid("thousands", self.thousands, "different from the decimal mark")
        if self.header is not None and self.header < 0:
            raise _invalid("header", self.header, "a line number from 1, or 0 for no header")
        if self.first_row is not None and self.first_row <= (self.header or 0):
            raise _invalid("first-row", self.first_row, "a line number from 1, below the header")
        if self.last_row is not None and self.last_row < self.lowest_row:
            raise _invalid("last-row", self.last_row, "a line number, at or below the first row")
        if self.table is not None and (not isinstance(self.table, Integral) or self.table < 1):
            raise _invalid("table", self.table, "a number from 1")
        if self.dates is not None and not re.fullmatch(_DATES, str(self.dates)):
            expected = "day-first, month-first, none, %s or a strptime format like %d/%m/%Y"
            raise _invalid("dates", self.dates, expected)
        if self.times not in (None, "mm:ss", "next-day", "as-written"):
            raise _invalid("times", self.times, "mm:ss, next-day or as-written")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise _invalid("encoding", self.encoding, "a name such as cp1252") from None

    @property
    def lowest_row(self) -> int:
        """The first line that can hold data."""
        return self.first_row or (self.header or 0) + 1

    @property
    def is_pinned(self) -> bool:
        """Whether the user has said where the table starts."""
        return bool(self.first_row or self.header)

    def refuse_layout(self, source: str) -> None:
        """For a source that is one table by nature, and has no lines to choose among."""
        given = {"sheet": self.sheet, "last-row": self.last_row, "transpose": self.transpose}
        for option, value in (given | {"table": self.table not in (None, 1)}).items():
            if value:
                raise InputError(
                    f"--{option} does not apply to {source}, which is a single table of named "
                    "columns. Leave it out."
                )

    @property
    def date_format(self) -> str | None:
        """`dates`, where that is a strptime format."""
        return self.dates if self.dates and "%" in self.dates else None


def _invalid(option: str, value: object, expected: str) -> InputError:
    return InputError(f"--{option} must be {expected}, not {value!r}.")


AUTOMATIC = ReadOptions()
