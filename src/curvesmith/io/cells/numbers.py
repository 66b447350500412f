"""Numbers as people write them: `1.234,5`, `$1,200`, `(3.5)`, `12 %`, `1 MiB`, `0:14:16`."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.cells.durations import (
    CLOCK,
    TWO_PARTS,
    Midnights,
    counts_minutes,
    holds_ratios,
    parse_duration,
    plain_durations,
)
from curvesmith.io.cells.raw import MISSING_VALUES, Texts, UndecidedError, Where, distinct
from curvesmith.io.names import unescaped
from curvesmith.io.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

MARK_NAMES = {".": "point", ",": "comma"}
# What to do about a cell that cannot be read.
REMEDY = "Correct it, or name it with --missing to skip such rows."

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TO_ASCII = _FULL_WIDTH | {
    ord(typeset): ord(plain)
    for typeset, plain in zip("−–’\u00a0\u202f\u2009\u3000", "--'    ", strict=True)
}
# Patterns for a point and for a comma.
_ANY_WIDTH = ("[.\uff0e]", "[,\uff0c]")
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_CURRENCY = r"(?:[$€£¥₹₩₽₺₪฿]|[A-Z]{1,2}\$|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)"
_ACCOUNTING = re.compile(rf"^({_CURRENCY}) *\(")  # $(5) is ($5)
_DECORATED = re.compile(
    rf"(?P<open>\()?(?:(?P<sign>[+-]) ?)?(?:(?P<prefix>{_CURRENCY}) *(?P<inner>[+-])?)?"
    r"(?P<digits>[0-9.,](?:[0-9.,'_ ]*[0-9.,])?)(?:[eEdD](?P<exponent>[+-][0-9]+)|"
    rf"[eE](?P<power>[0-9]+))?(?P<minus>-)? *(?P<suffix>%|{_CURRENCY})?(?(open)\))"
)
_QUANTITY = r"(.*?[0-9]) ?((?![eEdD][-+]?[0-9])(?:[^\W\d_¹²³⁰-⁹]|[°‰/])[^\s,;]*(?: [CF])?)"
# Its mark cannot be one of thousands.
_PLAIN_FRACTION = re.compile(r"-?[0-9]+([.,])(?:[0-9]{1,2}|[0-9]{4,})")
# What Polars can convert once a decimal comma is made a point.
_PLAIN_WITH_COMMA = r"^[+-]?[0-9]*,?[0-9]*([eE][+-]?[0-9]+)?$"
_WITH_COMMA = r"^\D*(?:(?:\d{1,3}(?:[.'\s]\d{3})+|[\d:]*)(?:,\d+)?)(?:[eE][-+]?\d+)?[^\d.,]*$"
_GROUPING = r"(\d)[.'\s](\d)"


class Numeral(NamedTuple):
    """A text that is a number."""

    # Its value under each decimal mark that makes sense of it.
    values: dict[str, float]
    # A currency or percent sign, a unit, `CLOCK`, or "".
    symbol: str = ""

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1


def parse_numeral(text: str, thousands: str | None = None) -> Numeral | None:
    """The readings of one cell, or `None` if it is no number under either decimal mark."""
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    match = _DECORATED.fullmatch(_ACCOUNTING.sub(r"(\1", text))
    if match is None:
        if (":" in text or "PT" in text or "DT" in text) and (
            days := parse_duration(text)
        ) is not None:
            return Numeral({".": days, ",": days}, CLOCK)
        value = _WORDS.get(text.lower())
        return None if value is None else Numeral({".": value, ",": value})
    signs = [sign for sign in match.group("open", "sign", "inner", "minus") if sign]
    if len(signs) > 1 or (match["prefix"] and match["suffix"]):
        return None
    sign = "-" if signs and signs != ["+"] else ""
    exponent = match["exponent"] or match["power"] or "0"
    values = {}
    for decimal in MARK_NAMES:
        if parts := _grouped_digits(decimal, thousands).fullmatch(match["digits"]):
            whole = "".join(filter(str.isdigit, parts["whole"]))
            values[decimal] = float(f"{sign}{whole}.{parts['fraction'] or 0}e{exponent}")
    return Numeral(values, match["prefix"] or match["suffix"] or "") if values else None


def parse_quantity(text: str, thousands: str | None = None) -> Numeral | None:
    """A number and its unit. It counts as a number only where the whole column shares the unit."""
    match = re.fullmatch(_QUANTITY, text.translate(_TO_ASCII))
    numeral = parse_numeral(match[1], thousands) if match else None
    return Numeral(numeral.values, match[2]) if match and numeral and not numeral.symbol else None


def values_of(texts: Iterable[str]) -> list[float]:
    """The numbers among markers, so that -999 is recognised however it is written."""
    return [next(iter(numeral.values.values())) for numeral in map(parse_numeral, texts) if numeral]


@cache
def _grouped_digits(decimal: str, thousands: str | None) -> re.Pattern[str]:
    marks = (".,' " if thousands is None else thousands).replace(decimal, "")
    whole = r"\d*"
    if marks:  # In threes, or the Indian way: 12,34,567.
        whole += rf"|[1-9]\d{{0,2}}(?P<mark>[{marks}])(?:(?:\d{{3}}(?P=mark))*\d{{3}})"
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}" if "," in marks else ""
    return re.compile(rf"(?=.?\d)(?P<whole>{whole})(?:[{decimal}](?P<fraction>\d*))?")


def stated_decimal(options: ReadOptions) -> str | None:
    """The decimal mark that the options give or imply."""
    return options.decimal or {",": ".", ".": ","}.get(options.thousands or "")


def evident_decimals(texts: Iterable[str], thousands: str | None) -> list[str]:
    """The decimal marks that some cell demands, the most demanded first."""
    votes: Counter[str] = Counter()
    for text in texts:
        if plain := _PLAIN_FRACTION.fullmatch(text):
            votes[plain[1]] += 1
        elif "." in text or "," in text:
            numeral = parse_numeral(text, thousands) or parse_quantity(text, thousands)
            votes.update(numeral.values.keys() if numeral and len(numeral.values) == 1 else ())
    return [mark for mark, _ in votes.most_common()]


class NumberReader:
    """Reads one column, run after run, and holds every run to the same conventions."""

    def __init__(self, options: ReadOptions) -> None:
        self._thousands = options.thousands
        self._markers = MISSING_VALUES.union(options.missing)
        self._decimal = stated_decimal(options)
        self._symbols: set[str] = set()
        self._midnights = Midnights(options.times)
        self._states_minutes = options.times == "mm:ss"
        # Whether 1:30 is minutes, once there has been such a cell.
        self._in_minutes: bool | None = None

    @property
    def remarks(self) -> list[str]:
        """How it took cells that could be taken otherwise. Each follows the column's name."""
        parts = {True: "is minutes:seconds", False: "is hours:minutes (see --times)", None: ""}
        percent = "is in percent (12% is 12)" if "%" in self._symbols else ""
        return list(filter(None, (parts[self._in_minutes], self._midnights.remark, percent)))

    def learn(self, texts: Texts) -> bool:
        """Settle the decimal mark from these cells if they allow it, and say if it is settled."""
        self._decimal = texts.marks.decimal or self._decimal
        if self._decimal is None:
            strings = self._written(texts).without(self._markers)
            marked = strings.filter(strings.str.contains("|".join(_ANY_WIDTH)))
            for start in range(0, len(marked), 1000):
                if marks := evident_decimals(marked.slice(start, 1000), self._thousands):
                    self._decimal = marks[0]
                    break
        return self._decimal is not None

    def learn_plain(self, values: NDArray[Any]) -> None:
        """Take in a run that came as numbers, so that no other run may have a unit."""
        if not (np.isnan(values[:1]).all() and np.isnan(values).all()):
            self._symbols.add("")

    def read(self, texts: Texts, where: Where) -> NDArray[np.float64]:
        import polars as pl

        if texts.stored is not None and len(texts) and not np.isnan(texts.stored).any():
            self._symbols.add("")
            return texts.stored
        is_settled = self.learn(texts)
        if self._decimal == "." and self._symbols == {""} and texts.stored is None:
            # The runs before held plain numbers, and this one is likely to do the same.
            parsed = texts.strings.cast(pl.Float64, strict=False)
            if parsed.null_count() == texts.strings.null_count():
                return parsed.to_numpy(writable=True)
        strings = self._written(texts).without(self._markers)
        if not is_settled and not texts.marks.doubts_points:
            has_points, has_commas = (strings.str.contains(mark).any() for mark in _ANY_WIDTH)
            self._decimal = "." if has_points and not has_commas else None

        plain = strings
        if self._decimal != ".":
            pattern = _PLAIN_WITH_COMMA if self._decimal else "^[^.,]*$"
            plain = strings.set(~strings.str.contains(pattern).fill_null(True), None)
            plain = plain.str.replace(",", ".", literal=True)
        parsed = plain.cast(pl.Float64, strict=False)
        if parsed.null_count() < len(parsed):
            self._symbols.add("")
        elif self._symbols <= {CLOCK} and (parsed := plain_durations(strings)).count():
            self._symbols.add(CLOCK)
        values = parsed.to_numpy(writable=True)
        if parsed.null_count() > strings.null_count():
            rows = (parsed.is_null() & strings.is_not_null()).arg_true().to_numpy()
            spellings, codes = distinct(strings.gather(rows))
            first_rows = rows[np.unique(codes, return_index=True)[1]].tolist()
            if self._in_minutes is None and any(map(TWO_PARTS.fullmatch, spellings)):
                cells = strings.drop_nulls().unique()
                self._in_minutes = self._states_minutes or counts_minutes(cells, where.column)
            read = [self._value(*cell, where) for cell in zip(spellings, first_rows, strict=True)]
            values[rows] = np.array(read)[codes]
        if CLOCK in self._symbols:
            return self._midnights.unwrap(values, where)
        if texts.stored is None:
            return values
        return np.where(np.isnan(texts.stored), values, texts.stored)

    def with_points(self, texts: Texts) -> "pl.Series":
        """The cells as written, but for any decimal comma, which becomes a point."""
        strings = texts.strings
        if not self.learn(texts) or self._decimal != ",":
            return strings
        is_number = self._written(texts).strings.str.contains(_WITH_COMMA).fill_null(False)
        pointed = strings.str.replace_all(_GROUPING, "$1$2").str.replace(",", ".", literal=True)
        return pointed.zip_with(is_number, strings)

    def _written(self, texts: Texts) -> Texts:
        """Only the cells that are text: a stored number says nothing about marks."""
        if texts.stored is None:
            return texts
        import polars as pl

        is_stored = pl.Series(~np.isnan(texts.stored))
        if is_stored.any():
            self._symbols.add("")
        return Texts(texts.strings.set(is_stored, None))

    def _value(self, text: str, row: int, where: Where) -> float:
        numeral = parse_numeral(unescaped(text), self._thousands)
        # A lone value, as given to `predict`, has no column to show that its unit is the right one.
        if numeral is None and "" not in self._symbols and (where.source or len(where.places) > 1):
            numeral = parse_quantity(unescaped(text), self._thousands)
        if numeral is None or (numeral.symbol == CLOCK and holds_ratios(where.column)):
            raise InputError(f"{where.describe(row, text)} is not a number. {REMEDY}")
        if self._decimal is None and numeral.is_ambiguous:
            readings = " or ".join(f"{value:.15g}" for value in numeral.values.values())
            raise UndecidedError(
                f"{where.describe(row, text)} could be {readings}. "
                "Give the decimal mark: --decimal . or --decimal ,"
            )
        self._symbols.add(numeral.symbol)
        # Accounts often show a currency on some rows alone, but 5% and 0.05 must not be mixed.
        if len(self._symbols) > 1 and not (
            len(signs := self._symbols - {""}) == 1 and re.fullmatch(_CURRENCY, signs.pop())
        ):
            raise InputError(
                f"{where.describe(row, text)} is not in the same unit as the rest of the column. "
                "Write all its cells in the same unit, or name this one with --missing to skip it."
            )
        value = numeral.values.get(self._decimal or next(iter(numeral.values)))
        if value is None:
            raise InputError(
                f"{where.describe(row, text)} does not fit the decimal "
                f"{MARK_NAMES[self._decimal or '.']} that this column is read with. "
                "Correct the cell, or give the mark with --decimal."
            )
        return value / 60 if self._in_minutes and TWO_PARTS.fullmatch(text) else value
