"""Where a table's rows end.

Rows go on until one that is no data. If numbers of the same shape come again further down, the
lines between are a repeat of the header, the start of another table, or a stray. A stray stays in
the table, to be reported when it is read: nothing that might be data is dropped on a guess.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

from curvesmith.io.cells.numbers import values_of
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.header import find_header
from curvesmith.io.sheet.rows import VALUES, Row, Shape, is_reading
from curvesmith.io.sheet.totals import SUMMARY, TOTAL

_PAGE = re.compile(r"(?i).*\bpage \d+\b.*")
_END_MARKER = re.compile(r"(?i)\W*(?:end|eof|notes?\b|source\b).*|[^\w#].*|.*: .*|(?:\S+ +){3,}.*")
# So many rows at the end of a table show which way its first column runs.
_ROWS_FOR_ORDER = 20


class _Gap(Enum):
    REPEAT = auto()
    STRAY = auto()
    NEW_TABLE = auto()
    # Another table of the same columns, with no header of its own.
    SEQUEL = auto()


@dataclass
class Extent:
    """The table among `rows` whose first sure row of data is at the index `start`."""

    rows: Sequence[Row]
    start: int
    shape: Shape
    header: Row | None
    spaced: bool
    options: ReadOptions

    # The index after the table's last row.
    stop: int = field(init=False)
    # The lines within it on which its header comes again.
    repeats: list[int] = field(init=False, default_factory=list)
    has_sequel: bool = field(init=False, default=False)

    def __post_init__(self) -> None:
        self._heading = {row.cells for row in self.rows[: self.start] if not row.is_comment}
        self._width = max(self.shape.width, len(self.header.cells) if self.header else 0)
        self._lead = self.shape.values[0]
        self.stop = self.start + 1
        while (broken := self._run_on()) is not None:
            later = range(broken + 1, len(self.rows))
            resumed = next((at for at in later if self._resumes(self.rows[at])), None)
            if resumed is None:
                break
            lines = self.rows[self.stop : resumed]
            gap = self._judge(lines, self.rows[resumed])
            if self.options.is_pinned and self.options.last_row:
                # The user has given both ends, so all between is one table.
                gap = _Gap.STRAY if self._titles(lines) else _Gap.REPEAT
            if gap in (_Gap.NEW_TABLE, _Gap.SEQUEL):
                self.has_sequel = gap is _Gap.SEQUEL
                return
            if gap is _Gap.REPEAT:
                self.repeats += [row.place for row in lines if row.cells]
            self.stop = resumed + 1
        # A label with no values is a row of data, unless it is set apart or is plainly a remark.
        for row in self.rows[self.stop : broken]:
            if row.is_blank or (not row.is_comment and _END_MARKER.fullmatch(row.text)):
                break
            self.stop += 1

    def _run_on(self) -> int | None:
        """Take in rows of data, and give the index of the first row that is something else."""
        for at in range(self.stop, len(self.rows)):
            row = self.rows[at]
            is_label = "text" in row.kinds and len(row.kinds) <= self._lead
            if is_label and not row.is_comment and row.place != self.options.last_row:
                if self._is_title(at):
                    return at
                continue
            if row.is_comment and self.header and row.cells == self.header.cells:
                return at
            if row.is_comment or not row.cells:
                continue
            if not self._is_data(row, is_apart=self.rows[at - 1].is_blank):
                return at
            self.stop = at + 1
        return None

    def _is_title(self, at: int) -> bool:
        """Whether a row of labels alone is set apart, in a table whose own rows are not."""
        return self.rows[at - 1].is_blank and not self.rows[max(self.stop - 2, 0)].is_blank

    def _is_data(self, row: Row, is_apart: bool) -> bool:
        """Whether a row that follows data is data too, be it with cells that cannot be read."""
        if row.place == self.options.last_row:
            return True
        if row.kinds[0] not in VALUES and (
            self._is_summary(row, is_apart)
            or (is_apart and not row.cells[0] and self._numbers_columns(row))
        ):
            return False
        columns = self.shape.values
        if not row.count(columns, "text"):
            return True
        if self.header and row.cells == self.header.cells:
            return False
        values = row.count(columns, *VALUES)
        if self.spaced and len(row.cells) != self.shape.width and values < 2:
            return False
        first = next(at for at in columns if row.count([at], "text", *VALUES))
        if row.kinds[first] in VALUES or is_reading(row.cells[first]):
            return True
        is_setting = is_apart or row.cells[first].endswith((":", "="))
        return not is_setting and len(row.cells) <= self._width and 2 * values >= len(columns)

    def _is_summary(self, row: Row, is_apart: bool) -> bool:
        label = row.label
        if not SUMMARY.fullmatch(label):
            return False
        if (column := row.cells.index(label)) in self.shape.values:
            return True
        # Among labels, "average" may be a rating, and a word that comes twice is a category.
        is_unique = sum(other.cell(column) == label for other in self.rows) == 1
        return is_unique and (is_apart or bool(TOTAL.fullmatch(label)))

    def _numbers_columns(self, row: Row) -> bool:
        """Whether it is the likes of ",1,2,3" over a plate, which cannot be one of our rows."""
        is_ours = self.shape.kinds[0] == "empty" and row.count([self._lead], *VALUES)
        return row.counts_columns(least=3) and not is_ours

    def _resumes(self, row: Row) -> bool:
        if row.is_comment or not 0 < len(row.cells) <= self._width:
            return False
        if SUMMARY.fullmatch(row.label) or row.cells in self._heading:
            return False
        if row.count([self._lead], "text") or (not row.cells[0] and self._numbers_columns(row)):
            return False
        return row.count(self.shape.values, *VALUES) >= min(2, len(self.shape.values))

    def _judge(self, lines: Sequence[Row], resumed: Row) -> _Gap:
        """What the `lines` are that stand between the table so far and more numbers."""
        filled = [row for row in lines if row.cells and not row.is_comment]
        is_apart = len(filled) < len(lines)
        order = self._order(resumed)
        if not self._titles(lines):
            return _Gap.NEW_TABLE if is_apart and order < 0 and self.header else _Gap.REPEAT
        header = find_header(filled, [resumed], Shape.of([resumed]), self.spaced)
        if header is None:
            if any(map(self._numbers_columns, filled)):
                return _Gap.NEW_TABLE
            is_stray = order > 0 or (len(filled) == 1 and not is_apart)
            is_subtotal = any(SUMMARY.fullmatch(row.label) for row in filled)
            return _Gap.STRAY if is_stray or is_subtotal else _Gap.SEQUEL
        if self.header and set(header.cells) & set(self.header.cells) - {""}:
            return _Gap.NEW_TABLE
        # A remark such as "lamp changed, going on" can pass for names.
        is_alike = len(resumed.cells) == self.shape.width
        is_lone = len(lines) == 1 and self.stop - self.start + bool(self.header) > 1
        return _Gap.STRAY if is_alike and (order > 0 or is_lone) else _Gap.NEW_TABLE

    def _titles(self, lines: Sequence[Row]) -> list[Row]:
        """The lines that are more than the header again, or a page number."""
        filled = (row for row in lines if row.cells and not row.is_comment)
        return [
            row
            for row in filled
            if row.cells not in self._heading and not _PAGE.fullmatch(row.text)
        ]

    def _order(self, resumed: Row) -> int:
        """1 if the first column of values runs on into this row, -1 if it starts again, or 0."""
        if resumed.cell(self._lead) == self.rows[self.start].cell(self._lead):
            return -1
        recent = self.rows[max(self.start, self.stop - _ROWS_FOR_ORDER) : self.stop]
        series = values_of(row.cell(self._lead) for row in recent if not row.is_comment)
        steps = {later > earlier for earlier, later in pairwise(series) if later != earlier}
        following = values_of([resumed.cell(self._lead)])
        if len(steps) != 1 or not following or following[0] == series[-1]:
            return 0
        return 1 if (following[0] > series[-1]) in steps else -1
