"""Numbers as people write them: `1.234,5`, `$1,200`, `(3.5)`, `12 %`, `TRUE`."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.cells.raw import MISSING_VALUES, Texts, UndecidedError, Where, distinct
from curvesmith.io.options import ReadOptions

MARK_NAMES = {".": "point", ",": "comma"}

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
_CURRENCY = "[$€£¥₹₩₽₺₪฿]"
_ACCOUNTING = re.compile(rf"^({_CURRENCY}) *\(")  # $(5) is ($5)
_DECORATED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-])?(?:(?P<prefix>{_CURRENCY}) *(?P<inner>[+-])?)?"
    r"(?P<digits>[0-9.,](?:[0-9.,'_ ]*[0-9.,])?)(?:[eEdD](?P<exponent>[+-][0-9]+)|"
    rf"[eE](?P<power>[0-9]+))?(?P<minus>-)? *(?P<suffix>%|{_CURRENCY})?(?(open)\))"
)
# What Polars can convert once a decimal comma is made a point.
_PLAIN_WITH_COMMA = r"^[+-]?[0-9]*,?[0-9]*([eE][+-]?[0-9]+)?$"


@dataclass(frozen=True)
class Numeral:
    """A text that is a number."""

    # Its value under each decimal mark that makes sense of it.
    values: dict[str, float]
    # A currency or percent sign, or "".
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
    numerals = (parse_numeral(text, thousands) for text in texts if "." in text or "," in text)
    votes = Counter(
        next(iter(numeral.values)) for numeral in numerals if numeral and len(numeral.values) == 1
    )
    return [mark for mark, _ in votes.most_common()]


class NumberReader:
    """Reads one column, run after run, and holds every run to the same conventions."""

    def __init__(self, options: ReadOptions) -> None:
        self._thousands = options.thousands
        self._markers = MISSING_VALUES.union(options.missing)
        self._decimal = stated_decimal(options)
        self._symbols: set[str] = set()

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

    def read(self, texts: Texts, where: Where) -> NDArray[np.float64]:
        import polars as pl

        strings = self._written(texts).without(self._markers)
        if not self.learn(texts) and not texts.marks.doubts_points:
            has_points, has_commas = (strings.str.contains(mark).any() for mark in _ANY_WIDTH)
            self._decimal = "." if has_points and not has_commas else None

        plain = strings
        if self._decimal != ".":
            pattern = _PLAIN_WITH_COMMA if self._decimal else "^[^.,]*$"
            plain = strings.set(~strings.str.contains(pattern).fill_null(True), None)
            plain = plain.str.replace(",", ".", literal=True)
        parsed = plain.cast(pl.Float64, strict=False)
        values = parsed.to_numpy(writable=True)
        if parsed.null_count() < len(parsed):
            self._symbols.add("")
        if parsed.null_count() > strings.null_count():
            rows = (parsed.is_null() & strings.is_not_null()).arg_true().to_numpy()
            spellings, codes = distinct(strings.gather(rows))
            first_rows = rows[np.unique(codes, return_index=True)[1]].tolist()
            read = [self._value(*cell, where) for cell in zip(spellings, first_rows, strict=True)]
            values[rows] = np.array(read)[codes]
        if texts.stored is None:
            return values
        return np.where(np.isnan(texts.stored), values, texts.stored)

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
        numeral = parse_numeral(text, self._thousands)
        if numeral is None:
            raise InputError(f"{where.describe(row, text)} is not a number. {remedy(text, where)}")
        if self._decimal is None and numeral.is_ambiguous:
            readings = " or ".join(f"{value:.15g}" for value in numeral.values.values())
            raise UndecidedError(
                f"{where.describe(row, text)} could be {readings}. "
                "Give the decimal mark: --decimal . or --decimal ,"
            )
        self._symbols.add(numeral.symbol)
        # Accounts often show a currency on some rows alone, but 5% and 0.05 must not be mixed.
        if len(self._symbols - (set() if "%" in self._symbols else {""})) > 1:
            raise InputError(
                f"{where.describe(row, text)} is not in the same unit as the rest of the column. "
                "Write all its cells with the same sign, or with none."
            )
        value = numeral.values.get(self._decimal or next(iter(numeral.values)))
        if value is None:
            raise InputError(
                f"{where.describe(row, text)} does not fit the decimal "
                f"{MARK_NAMES[self._decimal or '.']} that this column is read with. "
                "Correct the cell, or give the mark with --decimal."
            )
        return value


def remedy(text: str, where: Where) -> str:
    """What to do about a cell that cannot be read."""
    if where.source and text == where.column:
        return "The header is repeated here: delete this row."
    advice = "Correct it, delete the row, or name it with --missing to skip such rows."
    if where.source:
        advice += " If the data start further down, give --header or --first-row."
    return advice
