"""JSON: a list of records, an object of columns, or a record on each line."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from json import JSONDecodeError, JSONDecoder, loads
from typing import TYPE_CHECKING

import numpy as np

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.batches import BatchTable
from curvesmith.io.cells.copies import as_written
from curvesmith.io.cells.kinds import kind_of_cells
from curvesmith.io.cells.raw import Cells
from curvesmith.io.conversion import RawChunk
from curvesmith.io.frames.arrays import as_cells
from curvesmith.io.names import listed
from curvesmith.io.options import ReadOptions
from curvesmith.io.source import ByteSource, reading
from curvesmith.io.table import Kind, Places, Wanted

if TYPE_CHECKING:
    import polars as pl

# Python writes these, which JSON does not have. Strings are matched so as to be left alone.
_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+")|(NaN|-?Infinity)')


def open_json(source: ByteSource, options: ReadOptions) -> BatchTable | None:
    """`None` where a line of JSON is only the preamble of a text table."""
    head = source.start(limits.MAX_LINE_BYTES).decode("utf-8-sig", "replace").lstrip()
    try:
        rest = head[JSONDecoder().raw_decode(head)[1] :].lstrip()
    except (ValueError, RecursionError):
        rest = ""  # A long document, or a broken one, which its reader will report.
    if rest and not rest.startswith("{"):
        return None
    options.refuse_layout(source.name)
    return _JsonTable(source, options, has_lines=bool(rest))


class _JsonTable(BatchTable):
    def __init__(self, source: ByteSource, options: ReadOptions, has_lines: bool) -> None:
        self.options, self.size = options, source.size
        self._source, self._has_lines = source, has_lines
        self.description = "JSON Lines" if has_lines else "JSON"
        self.place_word = "line" if has_lines else "record"
        self.fits_in_memory = not has_lines or source.size <= limits.LARGE_BYTES
        self._first = next(self._lines())[0] if has_lines else _document(source)
        self.names = tuple(self._first.columns)

    def kind(self, name: str) -> Kind:
        name = self.find(name)
        return kind_of_cells(_cells(self._first, name, "text"), self.options, name)

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        whole = [(self._first, range(1, len(self._first) + 1), 1.0)]
        for frame, places, fraction in self._lines() if self._has_lines else whole:
            columns = [_cells(frame, *each) for each in wanted]
            yield RawChunk(columns, places, self.place_word, self._source.name, fraction)

    def _lines(self) -> Iterator[tuple[pl.DataFrame, Places, float]]:
        import polars as pl

        line = 1
        for data, fraction in self._blocks():
            lines = data.split(b"\n")
            places = np.flatnonzero([bool(text.strip()) for text in lines]) + line
            if len(places):
                with _parsing(self._source.name, enumerate(lines, line)):
                    frame = pl.read_ndjson(_standard(data), infer_schema_length=None)
                yield _flat(frame), places, fraction
            line += len(lines)

    def _blocks(self) -> Iterator[tuple[bytes, float]]:
        rest = b""
        for piece, fraction in self._source.pieces(limits.BLOCK_BYTES):
            data, is_ended, rest = (rest + piece).rpartition(b"\n")
            if is_ended:
                yield data, fraction
        yield rest, 1.0


def _cells(frame: pl.DataFrame, name: str, kind: Kind) -> Cells:
    if name not in frame:
        return np.full(len(frame), np.nan)
    return as_written(frame[name]) if kind == "written" else as_cells(frame[name], name)


def _standard(data: bytes) -> bytes:
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"NaN" not in data and b"Infinity" not in data:
        return data
    return _NOT_FINITE.sub(lambda match: match[1] or b'"%b"' % match[2], data)


@contextmanager
def _parsing(source: str, documents: Iterable[tuple[int, bytes]]) -> Iterator[None]:
    """Polars does not say where JSON is broken, so Python's parser is asked, by first line."""
    try:
        with reading(f"{source} as a table"):
            yield
    except InputError:
        for line, document in documents:
            try:
                loads(document if document.strip() else b"0")
            except JSONDecodeError as error:
                raise InputError(
                    f"{source}, line {line + error.lineno - 1} is not valid JSON at character "
                    f"{error.colno}: {error.msg.lower()}. Correct it, or save the file again."
                ) from None
            except (ValueError, RecursionError):
                break
        raise


def _document(source: ByteSource) -> pl.DataFrame:
    import polars as pl

    content = _standard(source.content())
    if re.match(rb"\s*\[\s*\[", content):
        raise InputError(
            f"{source.name} is a list of lists, with no names. Save it as records, such as "
            '[{"x": 1, "y": 2}, ...], or as CSV.'
        )
    with _parsing(source.name, [(1, content)]):
        frame = pl.read_json(content, infer_schema_length=None)
    return _flat(frame if content.lstrip().startswith(b"[") else _table_within(frame, source.name))


def _table_within(whole: pl.DataFrame, source: str) -> pl.DataFrame:
    """An object's longest list of records, or else its longest lists as columns."""
    import polars as pl

    if all(_is_numbered(dtype) for dtype in whole.dtypes):
        return pl.DataFrame({each.name: list(each[0].values()) for each in whole}, strict=False)
    lists = {each.name: each[0] for each in _flat(whole) if each.dtype == pl.List and each.count()}
    length = max(map(len, lists.values()), default=0)
    longest = {name: values for name, values in lists.items() if len(values) == length}
    records = [name for name, values in longest.items() if values.dtype == pl.Struct]
    if len(records) == 1:
        table: pl.DataFrame = longest[records[0]].struct.unnest()
        return table
    if records or len(longest) < 2:
        raise InputError(
            f"{source} must hold one list of records, or a list for each column, but holds "
            f"{listed(list(lists) or whole.columns)}. Save the table alone, as JSON or CSV."
        )
    return pl.DataFrame(longest)


def _is_numbered(dtype: pl.DataType) -> bool:
    """Whether it is a column as pandas writes one: {"0": 1.5, "1": 2.5}."""
    import polars as pl

    return isinstance(dtype, pl.Struct) and all(field.name.isdecimal() for field in dtype.fields)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Each member of a nested object as a column, such as `sensor.level`."""
    import polars as pl

    def leaves(series: pl.Series, name: str) -> Iterator[tuple[str, pl.Series]]:
        if series.dtype != pl.Struct:
            yield name, series
            return
        for member in series.struct.fields:
            yield from leaves(series.struct.field(member), f"{name}.{member}")

    return pl.DataFrame(dict(leaf for series in frame for leaf in leaves(series, series.name)))
