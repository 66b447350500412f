"""Delimited text files.

The table is found among the first lines. The rest of a long file is searched for its end, and for
other tables, only where reading meets something that is no data, so a clean file is read once.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.ahead import map_ahead
from curvesmith.io.cells.raw import MISSING_VALUES, PLAIN_NUMBER, Cells, Texts
from curvesmith.io.conversion import RawChunk
from curvesmith.io.names import is_position
from curvesmith.io.options import DELIMITER_NAMES, ReadOptions
from curvesmith.io.sheet.choice import choose, listings, names_held, several_tables
from curvesmith.io.sheet.extent import Extent
from curvesmith.io.sheet.grid import GridTable, filled_rows, keep_places
from curvesmith.io.sheet.layout import Layout, find_layouts
from curvesmith.io.sheet.marks import find_marks
from curvesmith.io.sheet.totals import TotalsCheck
from curvesmith.io.source import ByteSource
from curvesmith.io.table import Wanted
from curvesmith.io.text.blocks import Head, read_blocks, read_head
from curvesmith.io.text.dialect import Dialect, find_dialect, head_rows
from curvesmith.io.text.fields import Fields, Splitter
from curvesmith.io.text.pages import Page, numbered, survey

if TYPE_CHECKING:
    import polars as pl

# Polars parallelises within a block; more blocks in flight fill the gaps between its stages.
_PARSING_THREADS = 3


def open_text(source: ByteSource, options: ReadOptions, holding: Sequence[str]) -> GridTable:
    head = read_head(source, options.encoding, limits.HEAD_ROWS + options.lowest_row - 1)
    dialect = find_dialect(head.lines, options)
    delimiter = dialect.delimiter
    form = [f"{DELIMITER_NAMES.get(delimiter, repr(delimiter))}-separated"]
    if head.encoding not in ("utf-8", "ascii"):
        form.append(head.encoding)
    if not options.transpose:
        return TextTable(source, head, dialect, options, holding, form)

    from curvesmith.io.sheet.transposed import transposed_table

    def records() -> Iterator[tuple[int, list[str]]]:
        for page in _pages(source, head, dialect, 1):
            for start, _, fields in dialect.records(page.lines(source.name, dialect)):
                yield page.first_line + start, fields or []

    return transposed_table(records, options, holding, source.name, form, "line", delimiter)


def _pages(source: ByteSource, head: Head, dialect: Dialect, line: int) -> Iterator[Page]:
    blocks = read_blocks(source, head, dialect, line, b"\n")
    return numbered(((block, None) for block in blocks), line)


class TextTable(GridTable):
    place_word = "line"

    def __init__(
        self,
        source: ByteSource,
        head: Head,
        dialect: Dialect,
        options: ReadOptions,
        holding: Sequence[str],
        form: Sequence[str],
    ) -> None:
        self.options, self.size, self.delimiter = options, source.size, dialect.delimiter
        self.fits_in_memory = source.size <= limits.LARGE_BYTES
        self._source, self._head, self._dialect = source, head, dialect
        self._holding, self._form = holding, form
        layouts = self._examine_head()
        if not self._is_surveyed and self._doubts(layouts):
            layouts = self._survey(_pages(source, head, self._dialect, self._rows[-1].place))
        self._choose(layouts)
        self._marks = find_marks(self.layout, dialect.delimiter, options)
        if any(marks.decimal == "," for marks in self._marks):
            self._form = [*form, "decimal comma"]
            self._choose(layouts)

    def advice_on_absent(self, name: str) -> str:
        if self._head.encoding == "cp1252" and not "".join(self.names).isascii():
            return (
                "The file was read as Windows-1252. If these names look garbled, give its "
                "--encoding, such as cp1251, cp1250, shift_jis or gbk."
            )
        return super().advice_on_absent(name)

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        name = self._source.name
        positions = [self.names.index(column) for column, _ in wanted]
        declared = self.declared(wanted)
        if all(kind == "number" for _, kind in wanted) and self._is_short_and_plain():
            # These rows are split already, and importing Polars takes longer than fitting them.
            numbers = [np.array(self.layout.cells(at), np.float64) for at in positions]
            places = np.array([row.place for row in self.layout.sample])
            yield RawChunk(numbers, places, "line", name, 1.0, declared)
            return
        splitter = self._splitter(wanted)
        totals = TotalsCheck(name, "line")
        for page in self._within_table(splitter):
            fields = self._fields(page, splitter)
            frame, lines = fields.frame, fields.lines
            if (keep := filled_rows(frame)) is not None:
                frame, lines = frame.filter(keep), keep_places(lines, keep)
            totals.add(frame, lines)
            columns = [self._cells(frame, position) for position in positions]
            yield RawChunk(columns, lines, "line", name, page.fraction_read, declared)
        if self.options.last_row is None:
            totals.refuse_totals()

    def _is_short_and_plain(self) -> bool:
        """Whether the whole table is among the rows examined, and is all numbers such as -1.5."""
        if not (self._is_short and self.layout.sample) or '"' in "".join(self._head.lines):
            return False
        return all(len(row.cells) == len(self.names) for row in self.layout.sample) and all(
            PLAIN_NUMBER.fullmatch(cell) and (marks.decimal == "." or "." not in cell)
            for column, marks in enumerate(self._marks)
            for cell in self.layout.cells(column)
        )

    def _examine_head(self) -> list[Layout]:
        lines, name = self._head.lines, self._source.name
        self._rows, count = head_rows(lines, self._dialect, self.options, name)
        self._is_short = self._is_surveyed = self._head.is_whole and count == len(lines)
        layouts = self._layouts()
        main = max(layouts, key=lambda layout: layout.length)
        if self._dialect.hash_is_comment and main.kind(0) == "text":
            # Among labels, #12 is one more label and not a row that was commented out.
            self._dialect = replace(self._dialect, hash_is_comment=False)
            below = lines[main.header.place if main.header else 0 :]
            if any(re.match(r"#\w.*\d", line) for line in below):
                return self._examine_head()
        return layouts

    def _layouts(self) -> list[Layout]:
        return find_layouts(self._rows, self.options, self._dialect.is_spaced)

    def _doubts(self, layouts: Sequence[Layout]) -> bool:
        """Whether the first lines leave open which table is meant, or where it ends."""
        (first, *others), named = layouts, sum(not is_position(name) for name in self._holding)
        is_open = first.last_place is None and first.sample and not first.repeats
        is_chosen = self.options.table or self.options.last_row
        held = names_held(self._holding, first.names, first.aliases)
        return bool(others or not is_open or is_chosen or held < named)

    def _survey(self, pages: Iterable[Page]) -> list[Layout]:
        """The file's tables, given the pages that may hold anything but rows of the first."""
        # The last of the first rows may have been cut short.
        known = self._rows[-1].place
        width = max(len(row.cells) for row in self._rows)
        found = survey(pages, self._dialect, width, self.options.last_row)
        later = [
            self._dialect.row(line, text, self.options)
            for line, text in found.items()
            if line >= known
        ]
        self._rows = [*self._rows[: -1 if known in found else None], *later]
        self._is_surveyed = True
        return self._layouts()

    def _choose(self, layouts: Sequence[Layout]) -> None:
        choice = choose(layouts, self._holding, self.options, self._source.name, "line")
        self.adopt(choice, self._form)
        start = self.layout.header.place if self.layout.header else 0
        stop = self.layout.last_place or self._rows[-1].place
        if any(row.is_comment and start < row.place <= stop for row in self._rows):
            self.description += f", {self._dialect.comment_mark} lines ignored"

    def _within_table(self, splitter: Splitter) -> Iterator[Page]:
        line = self.layout.first_place
        blocks = read_blocks(self._source, self._head, self._dialect, line, splitter.header)
        attempts = map_ahead(
            lambda block: (block, splitter.split_regular(block.data)), blocks, _PARSING_THREADS
        )
        pages = numbered(attempts, line)
        for page in pages if self._is_surveyed else self._watched(pages):
            if page.next_line > (self.layout.last_place or page.next_line):
                yield page._replace(fraction_read=1.0)
                return
            yield page

    def _watched(self, pages: Iterator[Page]) -> Iterator[Page]:
        """The same pages, none of them before it is known whether the table ends on it."""
        held: list[Page] = []
        for page in pages:
            held.append(page)
            if page.fraction_read == 1 or not self._is_all_data(page):
                break
            if len(held) > 1:
                yield held.pop(0)
        if held[-1].fraction_read < 1:
            self._review(_pages(self._source, self._head, self._dialect, held[0].first_line))
        else:
            held += pages
            if not self._end_in_data(held):
                self._review(held)
        self._is_surveyed = True
        yield from chain(held, pages)

    def _is_all_data(self, page: Page) -> bool:
        # Names in a comment leave no trace among the rows when they come again.
        header = self.layout.header
        lines = self._head.lines[header.place - 1 :] if header and header.is_comment else []
        is_named_again = bool(lines) and lines[0].encode() in page.data
        return not is_named_again and page.is_all_data(self.layout.shape.values)

    def _end_in_data(self, pages: Sequence[Page]) -> bool:
        """Whether the table plainly runs to the end of these, the last pages."""
        shape, dialect = self.layout.shape, self._dialect
        if not all(map(self._is_all_data, pages)):
            return False
        lines = [line for page in pages for line in page.last_lines()]
        rows = [dialect.row(place, text, self.options) for place, text in lines]
        if not rows or not shape.fits(rows[0]):
            return False
        extent = Extent(rows, 0, shape, self.layout.header, dialect.is_spaced, self.options)
        return not extent.repeats and all(row.is_blank for row in rows[extent.stop :])

    def _review(self, rest: Iterable[Page]) -> None:
        """Find where the table ends, and whether it is still the only one that could be meant."""
        begun, layouts = self.layout, self._survey(rest)
        self._choose(layouts)
        if (self.layout.first_place, self.names) != (begun.first_place, begun.names):
            if len(layouts) > 1:
                raise several_tables(listings(layouts, "line"), self._source.name)
            raise InputError(
                f"The first lines of {self._source.name} do not show where its table starts. "
                "Give --header and --first-row."
            )

    def _fields(self, page: Page, splitter: Splitter) -> Fields:
        data, frame = page.data, page.frame
        layout = self.layout
        if layout.repeats or page.next_line > (layout.last_place or page.next_line) + 1:
            repeats = set(layout.repeats)
            headings = {row.cells for row in self._rows if row.place in repeats}
            data = page.without(repeats, headings, layout.last_place, self._dialect)
            frame = splitter.split_regular(data)
        if frame is None:
            return splitter.split_irregular(data, page.first_line)
        return Fields(frame, range(page.first_line, page.first_line + len(frame)))

    def _cells(self, frame: pl.DataFrame, position: int) -> Cells:
        series = frame.to_series(position)
        if series.dtype.is_float():
            return series.to_numpy()
        return Texts(series, marks=self._marks[position])

    def _splitter(self, wanted: Wanted) -> Splitter:
        as_written = {name for name, kind in wanted if kind != "number"}
        positions = [self.names.index(name) for name, _ in wanted if name not in as_written]
        numeric = {position: self._marks[position].decimal for position in positions}
        padding = 0
        if not self._dialect.is_spaced:
            first_row = self._head.lines[self.layout.first_place - 1 :][:1]
            padding = max(0, len(self._dialect.split("".join(first_row))) - len(self.names))
        gaps = {position: self._usual_gap(position) for position in numeric}
        name, shape = self._source.name, self.layout.shape
        return Splitter(name, self._dialect, len(self.names), padding, numeric, gaps, shape)

    def _usual_gap(self, position: int) -> str:
        gaps = Counter(cell for cell in self.layout.cells(position) if cell in MISSING_VALUES)
        return max(gaps.keys() - {""}, key=gaps.__getitem__, default="NA")
