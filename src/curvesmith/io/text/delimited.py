"""Delimited text files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from curvesmith.io import limits
from curvesmith.io.ahead import map_ahead
from curvesmith.io.batches import RawChunk
from curvesmith.io.cells.raw import Cells, Texts
from curvesmith.io.options import DELIMITER_NAMES, ReadOptions
from curvesmith.io.sheet.grid import GridTable, filled_rows, keep_places
from curvesmith.io.sheet.layout import Layout, find_layout
from curvesmith.io.sheet.totals import Ending
from curvesmith.io.table import Wanted
from curvesmith.io.text.blocks import read_blocks, read_head
from curvesmith.io.text.dialect import find_dialect, find_marks, head_rows
from curvesmith.io.text.fields import Fields, Splitter
from curvesmith.io.text.source import ByteSource

if TYPE_CHECKING:
    import polars as pl

# Polars parallelises within a block; a second block in flight fills the gaps between its stages.
_PARSING_THREADS = 2


class TextTable(GridTable):
    place_word = "line"

    def __init__(self, source: ByteSource, options: ReadOptions) -> None:
        self.options = options
        self._source = source
        line_count = limits.HEAD_ROWS + (options.first_row or options.header or 0)
        self._head = read_head(source, options.encoding, line_count)
        self._dialect = find_dialect(self._head.lines, options)
        self.layout = self._find_layout()
        if self.layout.kind(0) == "text":
            # Among labels, #12 is one more label and not a row that was commented out.
            self._dialect = replace(self._dialect, hash_is_comment=False)
            if any(re.match(r"#\w.*\d", line) for line in self._below_header()):
                self.layout = self._find_layout()
        self.names = self.layout.names
        self._marks = find_marks(self.layout, self._dialect, options)
        self.size = source.size
        self.fits_in_memory = source.size <= limits.LARGE_BYTES
        self.description = self._describe()

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        source, line = self._source, self.layout.first_place
        positions = [self.names.index(name) for name, _ in wanted]
        splitter = self._splitter(wanted)
        blocks = read_blocks(source, self._head, self._dialect.delimiter, line, splitter.header)
        attempts = map_ahead(
            lambda block: (block, splitter.split_regular(block.data)), blocks, _PARSING_THREADS
        )
        ending = Ending(source.name, "line")
        for block, regular in attempts:
            if regular is None:
                fields = splitter.split_irregular(block.data, line)
            else:
                fields = Fields(regular, range(line, line + len(regular)), line + len(regular))
            frame, lines, line = fields.frame, fields.lines, fields.next_line
            if (keep := filled_rows(frame)) is not None:
                frame, lines = frame.filter(keep), keep_places(lines, keep)
            ending.add(frame, lines)
            columns = [self._cells(frame, position) for position in positions]
            yield RawChunk(columns, lines, "line", source.name, block.fraction_read)
        ending.refuse_totals()

    def _find_layout(self) -> Layout:
        name = self._source.name
        rows = head_rows(self._head.lines, self._dialect, self.options, name)
        return find_layout(rows, self.options, name, "line", self._dialect.is_spaced)

    def _below_header(self) -> list[str]:
        return self._head.lines[self.layout.header_place :]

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
        if self.layout.sample and not self._dialect.is_spaced:
            first_row = self._dialect.split(self._head.lines[self.layout.sample[0].place - 1])
            padding = max(0, len(first_row) - len(self.names))
        return Splitter(self._source.name, self._dialect, len(self.names), padding, numeric)

    def _describe(self) -> str:
        delimiter = self._dialect.delimiter
        parts = [f"{DELIMITER_NAMES.get(delimiter, repr(delimiter))}-separated"]
        if self._head.encoding not in ("utf-8", "ascii"):
            parts.append(self._head.encoding)
        if any(marks.decimal == "," for marks in self._marks):
            parts.append("decimal comma")
        parts.append(self.layout.describe("line"))
        if any(map(re.compile(self._dialect.comment).match, self._below_header())):
            parts.append("# lines ignored")
        return ", ".join(parts)
