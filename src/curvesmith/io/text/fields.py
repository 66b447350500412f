"""A block of text as a frame of fields, by the quickest method that is safe for it.

Polars parses a clean block straight to numbers, and a block with other cells to text. What it
refuses or cannot number (stray quotes, ragged rows, line ends inside a cell) is first rewritten
as regular rows, which is also where a malformed row is found and named.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.table import Places
from curvesmith.io.text.blocks import line_too_long, unify_line_ends, whole_records, wrong_encoding
from curvesmith.io.text.dialect import Dialect

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Fields:
    frame: pl.DataFrame
    lines: Places
    next_line: int


@dataclass(frozen=True)
class Splitter:
    source: str
    dialect: Dialect
    width: int
    # Blank fields that every line ends with.
    padding: int
    # The decimal mark, if known, of each column that is wanted as numbers alone.
    numeric: Mapping[int, str | None]

    @property
    def header(self) -> bytes:
        """Heads each block, or Polars would take the width, and any compression, from the data."""
        return self.dialect.delimiter.join(self._keys).encode() + b"\n"

    @property
    def _keys(self) -> list[str]:
        letter = "b" if self.dialect.delimiter == "a" else "a"
        return [f"{letter}{column}" for column in range(self.width + self.padding)]

    def split_regular(self, data: bytes) -> pl.DataFrame | None:
        """A row for each line, or `None` if the block needs `split_irregular`."""
        if b"#" in data:
            data = self._without_comments(data)
        if self.dialect.is_spaced:
            data = _single_spaced(data)
        decimals = set(self.numeric.values())
        frame = None
        # Polars reads a point as decimal even when told that the comma is.
        if decimals == {"."} or (decimals and b"." not in data):
            has_commas = decimals == {","} and self.dialect.delimiter != ","
            frame = self._parse(data, self.numeric, has_commas)
        if frame is None:
            frame = self._parse(data, {}, decimal_comma=False)
        if frame is None or not self._is_regular(frame, data):
            return None
        return frame[:, : self.width] if self.padding else frame

    def _parse(
        self, data: bytes, numeric: Mapping[int, object], decimal_comma: bool
    ) -> pl.DataFrame | None:
        import polars as pl

        schema = {
            key: pl.Float64 if column in numeric else pl.String
            for column, key in enumerate(self._keys)
        }
        try:
            # Every column is read: with a selection, Polars lets a row with extra fields pass.
            return pl.read_csv(
                data, schema=schema, separator=self.dialect.delimiter, decimal_comma=decimal_comma
            )
        except pl.exceptions.PolarsError:
            return None

    def _is_regular(self, frame: pl.DataFrame, data: bytes) -> bool:
        import polars as pl

        columns = frame.get_columns()
        if any(column.null_count() < len(frame) for column in columns[self.width :]):
            return False
        if (
            self.dialect.is_spaced
            and columns[self.width - 1].null_count() > columns[0].null_count()
        ):
            return False
        has_quotes = b'"' in data
        if has_quotes and data.count(b"\n") != len(frame) + 1:
            return False
        texts = [column for column in columns if column.dtype == pl.String]
        if texts and len(data) > limits.MAX_LINE_BYTES and _has_long_line(data):
            return False
        # A bare CR that ends a line, or a quote that opens after a space, was missed.
        return not (
            (has_quotes or b"\r" in data)
            and any(column.str.contains('^ +"|\r').any() for column in texts)
        )

    def split_irregular(self, data: bytes, first_line: int) -> Fields:
        import polars as pl

        data = self._without_comments(unify_line_ends(data.removeprefix(self.header)))
        lines = self._checked_lines(data, first_line)
        rows, places = [], []
        for start, end, fields in self.dialect.records(lines):
            self._require_width(fields, first_line + start)
            if end > start and self._looks_like_row(lines[end]):
                raise InputError(
                    f"{self.source}, line {first_line + start}: a quote opens here and swallows "
                    f"the rows down to line {first_line + end}. Remove it, or close it."
                )
            cells = [field or None for field in fields[: self.width]]
            rows.append(cells + [None] * (self.width - len(cells)))
            places.append(first_line + start)
        schema = dict.fromkeys(self._keys[: self.width], pl.String)
        frame = pl.DataFrame(rows, schema=schema, orient="row")
        return Fields(frame, np.array(places, np.int64), first_line + len(lines))

    def _without_comments(self, data: bytes) -> bytes:
        """Comments are blanked and not removed, so that lines keep their numbers."""
        return re.sub(self.dialect.comment.encode(), b"", data, flags=re.MULTILINE)

    def _checked_lines(self, data: bytes, first_line: int) -> list[str]:
        def line_at(offset: int) -> int:
            return first_line + data.count(b"\n", 0, offset)

        for number, line in enumerate(data.split(b"\n"), first_line):
            if len(line) > limits.MAX_LINE_BYTES:
                raise line_too_long(self.source, number)
        end = whole_records(data, self.dialect.delimiter)
        if end < len(data):
            raise InputError(
                f"{self.source}, line {line_at(end)}: a quote opens here and is never closed. "
                "Remove it, or close it."
            )
        try:
            return data.decode().split("\n")[:-1]
        except UnicodeDecodeError as error:
            raise wrong_encoding(f"{self.source}, line {line_at(error.start)}", "UTF-8") from None

    def _require_width(self, fields: list[str], line: int) -> None:
        count = len(fields)
        while count > self.width and not fields[count - 1].strip():
            count -= 1
        if count > self.width:
            raise InputError(
                f"{self.source}, line {line} has {count} fields, but the table has {self.width} "
                f"columns: {fields[count - 1][:60]!r} belongs to none. Quote any cell that holds "
                "the delimiter, name every column, or give --delimiter or --header."
            )
        if self.dialect.is_spaced and 0 < count < self.width:
            raise InputError(
                f"{self.source}, line {line} has {count} of the {self.width} fields, and spaces do "
                "not show which is missing. Write NA in each gap, or delete the line."
            )

    def _looks_like_row(self, line: str) -> bool:
        """Whether what precedes a closing quote is a whole row, as with two ditto marks."""
        fields = line.partition('"')[0].split(self.dialect.delimiter)
        return len(fields) >= max(self.width, 2) and any(
            re.fullmatch(r"[-+.,\d ]*\d", field) for field in fields
        )


def _has_long_line(data: bytes) -> bool:
    start = 0
    while len(data) - start > limits.MAX_LINE_BYTES:
        start = data.rfind(b"\n", start, start + limits.MAX_LINE_BYTES + 1) + 1
        if not start:
            return True
    return False


def _single_spaced(data: bytes) -> bytes:
    """One space between fields, and none at either end of a line."""
    codes = np.frombuffer(data.replace(b"\t", b" ").replace(b"\r\n", b"\n"), np.uint8)
    is_space = codes == ord(" ")
    keep = np.ones(len(codes), bool)
    keep[1:] = ~(is_space[1:] & (is_space[:-1] | (codes[:-1] == ord("\n"))))
    return codes[keep].tobytes().replace(b" \n", b"\n")
