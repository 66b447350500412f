"""A block of text as a frame of fields, by the quickest method that is safe for it.

Polars parses a clean block straight to numbers, and a block with other cells to text. What it
refuses or cannot number (stray quotes, ragged rows, line ends inside a cell) is first rewritten
as regular rows, which is also where a malformed row is found and named.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.options import AUTOMATIC
from curvesmith.io.sheet.rows import Shape
from curvesmith.io.table import Places
from curvesmith.io.text.blocks import checked_lines, unify_line_ends
from curvesmith.io.text.dialect import Dialect

if TYPE_CHECKING:
    import polars as pl


class Fields(NamedTuple):
    frame: pl.DataFrame
    lines: Places


@dataclass(frozen=True)
class Splitter:
    source: str
    dialect: Dialect
    width: int
    # Blank fields that every line ends with.
    padding: int
    # The decimal mark, if known, of each column that is wanted as numbers alone.
    numeric: Mapping[int, str | None]
    # How each of those mostly writes a missing value, which then keeps no block from the quick way.
    gaps: Mapping[int, str]
    shape: Shape

    @property
    def header(self) -> bytes:
        """Heads each block, or Polars would take the width, and any compression, from the data."""
        return self.dialect.delimiter.join(self._keys).encode() + b"\n"

    @cached_property
    def _keys(self) -> list[str]:
        letter = "b" if self.dialect.delimiter == "a" else "a"
        return [f"{letter}{column}" for column in range(self.width + self.padding)]

    def split_regular(self, data: bytes) -> pl.DataFrame | None:
        """A row for each line, or `None` if the block needs `split_irregular`."""
        if b"#" in data or self.dialect.comment_mark != "#":
            # Blanked and not removed, so that lines keep their numbers.
            data = re.sub(b"\n" + self.dialect.comment.encode(), b"\n", data)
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
        # To compare every field with a marker takes far longer than to look for its first letter.
        markers = {marker for marker in set(self.gaps.values()) if marker.encode()[:1] in data}
        gaps = {self._keys[at]: self.gaps[at] for at in numeric if self.gaps[at] in markers}
        try:
            # Every column is read: with a selection, Polars lets a row with extra fields pass.
            return pl.read_csv(
                data,
                schema=schema,
                separator=self.dialect.delimiter,
                decimal_comma=decimal_comma,
                null_values=gaps or None,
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

        data = unify_line_ends(data.removeprefix(self.header))
        lines = checked_lines(data, first_line, self.source, self.dialect)
        rows, places = [], []
        for start, end, fields in self.dialect.records(lines):
            if not fields:
                continue
            self._require_width(fields, first_line + start)
            if end > start and self._are_rows(lines[start + 1 : end + 1]):
                raise InputError(
                    f"{self.source}, line {first_line + start}: a quote opens here and swallows "
                    f"the rows down to line {first_line + end}. Remove it, or close it."
                )
            cells = [field or None for field in fields[: self.width]]
            rows.append(cells + [None] * (self.width - len(cells)))
            places.append(first_line + start)
        schema = dict.fromkeys(self._keys[: self.width], pl.String)
        return Fields(pl.DataFrame(rows, schema=schema, orient="row"), np.array(places, np.int64))

    def _require_width(self, fields: list[str], line: int) -> None:
        count = len(fields)
        while count > self.width and not fields[count - 1].strip():
            count -= 1
        if count > self.width:
            raise InputError(
                f"{self.source}, line {line} has {count} fields, but the table has {self.width} "
                f"columns: {fields[count - 1][:60]!r} belongs to none. Quote any cell that holds "
                "the delimiter, name every column, or give --delimiter."
            )
        if self.dialect.is_spaced and 0 < count < self.width:
            raise InputError(
                f"{self.source}, line {line} has {count} of the {self.width} fields, and spaces do "
                "not show which is missing. Write NA in each gap, or # before a remark."
            )

    def _are_rows(self, lines: Sequence[str]) -> bool:
        """Whether the later lines of a quoted cell are whole rows, as between two ditto marks."""
        rows = [self.dialect.row(0, line.replace('"', "'"), AUTOMATIC) for line in lines]
        if not all(self.shape.fits(row) and len(row.cells) <= self.width for row in rows):
            return False
        # One such line can be chance, if its quote stands where a closing one should.
        before, _, after = lines[-1].replace('""', "").partition('"')
        is_closing = not before.endswith(self.dialect.delimiter) and (
            after[:1] in ("", self.dialect.delimiter)
        )
        return len(lines) > 1 or not is_closing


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
