"""A row of typed-in cells, what it looks like, and the shape that rows of data share."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from curvesmith.io.cells.kinds import UNIT_SYMBOL, kind_of_cell
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Kind

VALUES: tuple[Kind, ...] = ("number", "date")

# Left as text, as it is slow to compile and few files have a row of units.
_UNIT = (
    rf"\(.*\)|\[.*\]|(?:1/)?{UNIT_SYMBOL}(?:[/·*._ ]{UNIT_SYMBOL})*"
    r"|(?i:[ymd]{1,4}[-/.][-/.ymdhs: ]+|h{1,2}:mm?(?::ss?)?|date|time|index|#)"
)
_READING = re.compile(
    rf"[<>~]? ?[-+.,\d]+ ?{UNIT_SYMBOL}"
    r"|(?i:n\.?d\.?|b[ld][lq]|over(flow)?|ovrflw|under|err(or)?|\?+)"
)
_RULE = re.compile(r"[-=_+:]{4,}[-=_+: ]*")


@dataclass(frozen=True)
class Row:
    """A row with outer spaces and trailing blank cells removed."""

    place: int
    cells: tuple[str, ...]
    kinds: tuple[Kind, ...]
    is_comment: bool = False

    @classmethod
    def of(
        cls, place: int, cells: Sequence[str], options: ReadOptions, is_comment: bool = False
    ) -> "Row":
        texts = [cell.strip() for cell in cells]
        while texts and not texts[-1]:
            texts.pop()
        kinds = tuple(kind_of_cell(text, options) for text in texts)
        return cls(place, tuple(texts), kinds, is_comment)

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.cells))

    @property
    def label(self) -> str:
        """The first cell with anything in it."""
        return next(filter(None, self.cells), "")

    @property
    def value_count(self) -> int:
        return self.kinds.count("number") + self.kinds.count("date")

    @property
    def is_blank(self) -> bool:
        return not self.cells and not self.is_comment

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def count(self, columns: Iterable[int], *kinds: Kind) -> int:
        """How many of these columns hold one of these kinds."""
        return sum(column < len(self.kinds) and self.kinds[column] in kinds for column in columns)

    def has_readings(self) -> bool:
        """Whether it holds the likes of "1 mg" or "OVER", which are data that cannot be used."""
        return any(map(is_reading, self.cells))

    def is_units(self) -> bool:
        if "text" not in self.kinds or self.value_count:
            return False
        filled = [cell for cell, kind in zip(self.cells, self.kinds, strict=True) if kind == "text"]
        return 2 * sum(bool(re.fullmatch(_UNIT, cell)) for cell in filled) >= len(filled)

    def is_rule(self) -> bool:
        return "text" in self.kinds and bool(_RULE.fullmatch("".join(self.cells)))

    def counts_columns(self, least: int = 2) -> bool:
        """Whether the row is a word or blanks and then 2019, 2020, ... or 0, 1, ..."""
        start = next((at for at, kind in enumerate(self.kinds) if kind in VALUES), 0)
        numbers = [int(cell) for cell in self.cells[start:] if cell.isdecimal() and len(cell) < 10]
        if not start or any(self.cells[1:start]):
            return False
        is_whole = least <= len(numbers) == len(self.cells) - start
        return is_whole and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def is_reading(cell: str) -> bool:
    return bool(_READING.fullmatch(cell))


class Shape(NamedTuple):
    """The kind of each cell in a typical row of data."""

    kinds: tuple[Kind, ...]
    # The columns that hold numbers or dates.
    values: tuple[int, ...]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Shape":
        counts = Counter(row.kinds for row in reversed(rows))

        def weight(kinds: tuple[Kind, ...]) -> int:
            # Squaring lets a few rows of data outweigh many settings of one number each.
            return counts[kinds] * (kinds.count("number") + kinds.count("date")) ** 2

        kinds = max(counts, key=weight, default=())
        return cls(kinds, tuple(at for at, kind in enumerate(kinds) if kind in VALUES))

    @property
    def width(self) -> int:
        return len(self.kinds)

    def fits(self, row: Row) -> bool:
        """Whether the row is beyond doubt a row of data."""
        if not self.values or row.is_comment or row.count(self.values, "text"):
            return False
        agreeing = sum(row.count([column], self.kinds[column]) for column in self.values)
        if agreeing == len(self.values):
            return len(row.kinds) >= self.width or agreeing > 1
        return agreeing > 1 and 2 * len(row.kinds) > self.width
