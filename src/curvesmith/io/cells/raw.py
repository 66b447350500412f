"""A column before its meaning is settled, and how to point at one of its cells."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.table import Places

if TYPE_CHECKING:
    import polars as pl

# As spreadsheets write them, in English and then in other languages.
SHEET_ERRORS = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#ERROR!", "#GETTING_DATA"),
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#ÜBERLAUF!", "#KALK!", "#VALEUR!", "#NOM?", "#NUL!"),
    *("#NOMBRE!", "#N/D", "#¡DIV/0!", "#¡VALOR!", "#¡REF!", "#¡NUM!", "#¿NOMBRE?", "#VALOR!"),
    *("#NÚM!", "#NOME?", "#VALORE!", "#RIF!", "#N/B", "#DEEL/0!", "#WAARDE!", "#VERW!", "#GETAL!"),
    *("#NAAM?", "#I/T", "#Н/Д", "#ДЕЛ/0!", "#ЗНАЧ!", "#ЧИСЛО!", "#ИМЯ?"),  # noqa: RUF001
)
DASHES = ("-", "--", "---", "–", "—", "−")
# Case matters, so that sodium ("Na") is not missing.
MISSING_LABELS = frozenset(
    {"", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "NaT", "<NA>"}
    | {"NULL", "null", "\\N", "***", "****", "*****", *SHEET_ERRORS, *DASHES}
)
# These can name a group, as in a treatment of "None", but never a number or a date.
MISSING_VALUES = MISSING_LABELS | {"None", "none", "Null", ".", "..", "?"}

_LONGEST_QUOTE = 60


class Marks(NamedTuple):
    """What the head of a file shows of a column's decimal mark."""

    decimal: str | None = None
    # Whether 1.234, with nothing to settle it, may be over a thousand.
    doubts_points: bool = False


NO_MARKS = Marks()


@dataclass(frozen=True)
class Texts:
    """Cells as text, null where blank."""

    strings: pl.Series
    # Where the source also holds real numbers (a workbook, a list), their values, else NaN.
    stored: NDArray[np.float64] | None = None
    marks: Marks = NO_MARKS
    # Where the source holds moments, the zone that they share.
    zone: str | None = None
    # Whether the source declares these to be labels, whatever they look like.
    is_category: bool = False

    def __len__(self) -> int:
        return len(self.strings)

    def take(self, rows: NDArray[np.int64]) -> Texts:
        stored = None if self.stored is None else self.stored[rows]
        return replace(self, strings=self.strings.gather(rows), stored=stored)

    def without(self, markers: frozenset[str]) -> pl.Series:
        """The cells with outer spaces removed, and null for each of `markers`."""
        stripped = self.strings.str.strip_chars()
        return stripped.set(stripped.is_in(list(markers)).fill_null(False), None)


# A number that Python reads as the table's reader would, so that it needs no Polars.
PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
# An array of real numbers or of datetime64[us], or text.
Cells: TypeAlias = NDArray[Any] | Texts


def texts_of(strings: Sequence[str | None], stored: NDArray[np.float64] | None = None) -> Texts:
    import polars as pl

    return Texts(pl.Series(values=strings, dtype=pl.String), stored)


class UndecidedError(InputError):
    """A cell has two readings. Cells further down may yet settle which is meant."""


class Where(NamedTuple):
    """What the user calls a run of cells."""

    column: str
    places: Places
    place_word: str = "row"
    source: str = ""

    def describe(self, index: int, value: object) -> str:
        """The start of a message about one cell."""
        text = str(value)
        shown = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
        return f"{self.locate(index)}: {shown!r}"

    def locate(self, index: int) -> str:
        place = locate(self.source, self.place_word, self.places[index])
        series = "row" if self.place_word == "column" else "column"  # as it is when transposed
        return f"{place}, {series} {self.column!r}"


def locate(source: str, place_word: str, place: object) -> str:
    """A row as messages name it: "data.csv, line 7", or "Row 7" for a table in memory."""
    return f"{source}, {place_word} {place}" if source else f"{place_word.capitalize()} {place}"


def distinct(strings: pl.Series) -> tuple[list[str], NDArray[np.int64]]:
    """The different texts in order of appearance, and each cell's index among them, or -1."""
    import polars as pl

    levels = strings.drop_nulls().unique(maintain_order=True)
    codes = strings.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1)
    return levels.to_list(), codes.to_numpy()


def first(mask: NDArray[np.bool_]) -> int:
    """The index of the first true element."""
    return int(np.argmax(mask))
