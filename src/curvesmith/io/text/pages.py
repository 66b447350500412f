"""Blocks of text whose line numbers are known, and the search through them for tables."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.io import limits
from curvesmith.io.cells.raw import MISSING_VALUES, Texts
from curvesmith.io.options import AUTOMATIC
from curvesmith.io.sheet.outline import VALUE_START, Outline
from curvesmith.io.text.blocks import TextBlock, checked_lines, unify_line_ends
from curvesmith.io.text.dialect import Dialect

if TYPE_CHECKING:
    import polars as pl


class Page(NamedTuple):
    # A line that stands in for the header, then whole records.
    data: bytes
    first_line: int
    next_line: int
    # A row for each line, if the page was regular enough to be split so.
    frame: pl.DataFrame | None
    fraction_read: float

    @property
    def body(self) -> bytes:
        return unify_line_ends(self.data[self.data.index(b"\n") + 1 :])

    def lines(self, source: str, dialect: Dialect) -> list[str]:
        return checked_lines(self.body, self.first_line, source, dialect)

    def is_all_data(self, columns: Sequence[int]) -> bool:
        """Whether no row starts these columns of values with a word, unless numbers follow."""
        import polars as pl

        if self.frame is None:
            return False
        cells = [self.frame.to_series(at) for at in columns if at < self.frame.width]
        texts = [column for column in cells if column.dtype == pl.String]
        if numbers := [column for column in cells if column.dtype != pl.String]:
            # One full column of numbers answers without a look at any text.
            if not all(column.has_nulls() for column in numbers):
                return True
            lacks = reduce(and_, (column.is_null() for column in numbers))
            texts = [column.gather(lacks.arg_true()) for column in texts[:1]]
        if not texts:
            return True
        others = texts[0].filter(~texts[0].str.contains("^-?[0-9]"))  # the quick test first
        if others.is_empty():
            return True
        words = others.filter(~others.str.contains(f"^{VALUE_START}"))
        return not Texts(words).without(MISSING_VALUES).count()

    def last_lines(self) -> list[tuple[int, str]]:
        """The last few of a regular page, with their numbers."""
        start = len(self.data) - 1
        count = min(limits.CONTEXT_ROWS, self.next_line - self.first_line)
        for _ in range(count):
            start = self.data.rfind(b"\n", 0, start)
        lines = self.data[start + 1 :].decode(errors="replace").split("\n")[:count]
        return list(enumerate((line.rstrip("\r") for line in lines), self.next_line - count))

    def without(
        self,
        repeats: Collection[int],
        headings: Collection[tuple[str, ...]],
        last_line: int | None,
        dialect: Dialect,
    ) -> bytes:
        """The data down to `last_line`, with blank lines in place of repeated headers."""
        header = self.data[: self.data.index(b"\n") + 1]
        count = min(self.next_line, (last_line or self.next_line) + 1) - self.first_line
        lines = self.body.split(b"\n")[: max(count, 0)]
        # A long file repeats its header more often than is examined.
        starts = {cells[0].encode() for cells in headings if cells[0]}
        openings = tuple(quote + start for start in starts for quote in (b"", b'"'))
        for at, line in enumerate(lines if repeats else ()):
            if self.first_line + at in repeats or (
                line.lstrip().startswith(openings)
                and dialect.row(0, line.decode(errors="replace"), AUTOMATIC).cells in headings
            ):
                lines[at] = b""
        return header + b"\n".join([*lines, b""])


def numbered(blocks: Iterable[tuple[TextBlock, pl.DataFrame | None]], line: int) -> Iterator[Page]:
    for block, frame in blocks:
        count = unify_line_ends(block.data).count(b"\n") - 1 if frame is None else len(frame)
        yield Page(block.data, line, line + count, frame, block.fraction_read)
        line += count


def survey(
    pages: Iterable[Page], dialect: Dialect, width: int, marked: int | None
) -> dict[int, str]:
    """By line, the records near which a table may start or end."""
    outline = Outline(dialect.delimiter, width)
    for page in pages:
        if page.next_line > page.first_line:
            outline.add(*_records(page, dialect), marked)
    return outline.rows


def _records(page: Page, dialect: Dialect) -> tuple[NDArray[np.int64], pl.Series]:
    import polars as pl

    body = page.body
    # A byte that is not text is reported if it is in the table, when that is read.
    body = body if body.isascii() else body.decode(errors="replace").encode()
    # The first line keeps the rest from being taken for a compressed file.
    texts = pl.read_lines(b"\n" + body).to_series()[1:]
    if b'"' not in body or not (texts.str.count_matches('"', literal=True) % 2).sum():
        return np.arange(len(texts)) + page.first_line, texts
    lines = texts.to_list()
    spans = [(start, end) for start, end, _ in dialect.records(lines)]
    joined = ["\n".join(lines[start : end + 1]) for start, end in spans]
    return np.array(spans)[:, 0] + page.first_line, pl.Series(joined)
