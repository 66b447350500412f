"""A closing row of totals, which would pass for data whenever its label's column is not used."""

from __future__ import annotations

import math
import re
from collections import deque
from typing import TYPE_CHECKING

from curvesmith.errors import InputError
from curvesmith.io.cells.raw import locate
from curvesmith.io.table import Places

if TYPE_CHECKING:
    import polars as pl

_TOTALS = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt"
TOTAL = re.compile(rf"(?i)(?:{_TOTALS})\s*:?")
_CLOSING = re.compile(rf"(?i)(?:{_TOTALS}|mean|average|avg)\s*:?")
SUMMARY = re.compile(
    rf"(?i)(?:{_TOTALS}|mean|average|avg|median|min(?:imum)?|max(?:imum)?|count|n|range|variance"
    r"|s\.?d|s\.?e\.?m?|%? ?(?:cv|rsd)|st(?:an)?d?(?:ard)?\.? ?dev(?:iation)?|std)\.?\s*:?"
)
_LAST_ROWS = 5


class TotalsCheck:
    """The last rows of a table that is read in blocks."""

    def __init__(self, source: str, place_word: str) -> None:
        self._source = source
        self._place_word = place_word
        # Two, because the very last block may be a single row.
        self._blocks: deque[tuple[pl.DataFrame, Places]] = deque(maxlen=2)

    def add(self, frame: pl.DataFrame, places: Places) -> None:
        if len(frame):
            self._blocks.append((frame, places))

    def refuse_totals(self) -> None:
        rows = [
            pair
            for frame, places in self._blocks
            for pair in zip(places[-_LAST_ROWS:], frame.tail(_LAST_ROWS).rows(), strict=True)
        ][-_LAST_ROWS:]
        for place, row in rows:
            for column, cell in enumerate(row):
                if isinstance(cell, str) and self._labels_summary(cell, column):
                    raise InputError(
                        f"{locate(self._source, self._place_word, place)}: {cell.strip()!r} marks "
                        f"a summary of the rows above. {self._remedy(place, rows[-1][0])}"
                    )
        if len(rows) == _LAST_ROWS and self._is_sums(rows[-1][1], rows[-2][1]):
            last = rows[-1][0]
            raise InputError(
                f"{locate(self._source, self._place_word, last)} holds the sums of the rows "
                f"above. {self._remedy(last, last)}"
            )

    def _remedy(self, place: int, last: int) -> str:
        if place < last:
            return (
                f"Put it below a blank {self._place_word}, or if it is data give --last-row {last}."
            )
        return f"Give --last-row {place - 1} to leave it out, or --last-row {last} if it is data."

    def _columns(self, column: int, dtype: type[pl.DataType]) -> list[pl.Series]:
        return [frame.to_series(column).cast(dtype, strict=False) for frame, _ in self._blocks]

    def _labels_summary(self, cell: str, column: int) -> bool:
        import polars as pl

        if not _CLOSING.fullmatch(cell.strip()):
            return False
        # A word that comes again in its column is a category, such as a rating of "average".
        return sum((run == cell).sum() for run in self._columns(column, pl.String)) == 1

    def _is_sums(self, last: tuple[object, ...], above: tuple[object, ...]) -> bool:
        """Whether the last row lacks a cell that the one above has, and two others are sums."""
        import polars as pl

        pairs = zip(last, above, strict=True)
        if not any(cell is None and over is not None for cell, over in pairs):
            return False
        sums = 0
        for column in range(len(last)):
            runs = self._columns(column, pl.Float64)
            if total := runs[-1][-1]:
                sums += math.isclose(2 * total, sum(float(run.sum()) for run in runs), rel_tol=1e-6)
        return sums >= 2
