"""Polars queries, and Parquet files read through one."""

from collections.abc import Iterator
from typing import Any

from curvesmith.io import limits
from curvesmith.io.batches import BatchTable, RawChunk
from curvesmith.io.cells.kinds import kind_of_cells
from curvesmith.io.cells.raw import Cells
from curvesmith.io.frames.arrays import as_cells
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Kind, Wanted, unique_names
from curvesmith.io.text.source import ByteSource, reading

# What two columns of a row take in memory, however well the file is compressed.
_ROW_BYTES = 16


class LazyTable(BatchTable):
    """A Polars query, run for the wanted columns together so that their rows stay aligned."""

    def __init__(self, query: Any, options: ReadOptions, source: str = "the query") -> None:
        self.options = options
        self._query = query
        self._source = source
        with reading(source):
            self.names = unique_names(query.collect_schema().names())

    def kind(self, name: str) -> Kind:
        name = self.find(name)
        (cells,) = self._fetch([(name, "text")], 0, limits.HEAD_ROWS)
        kind = kind_of_cells(cells, self.options)
        if kind == "empty" and self.fits_in_memory:
            return kind_of_cells(self._fetch([(name, "text")], 0, None)[0], self.options)
        return kind

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        columns = self._fetch(wanted, 0, None)
        yield RawChunk(columns, range(1, len(columns[0]) + 1 if columns else 1))

    def _fetch(self, wanted: Wanted, start: int, length: int | None) -> list[Cells]:
        import polars as pl

        # By position, as Polars takes some names for patterns.
        selected = [
            pl.nth(self.names.index(name)).alias(str(index))
            for index, (name, _) in enumerate(wanted)
        ]
        with reading(self._source):
            frame = self._query.slice(start, length).select(selected).collect()
        return [as_cells(series, name) for series, (name, _) in zip(frame, wanted, strict=True)]


class ParquetTable(LazyTable):
    description = "Parquet"

    def __init__(self, source: ByteSource, options: ReadOptions) -> None:
        import polars as pl

        self._file = source
        with reading(source.name):
            query = pl.scan_parquet(source.for_library(), glob=False, hive_partitioning=False)
            self._rows: int = query.select(pl.len()).collect().item()
        super().__init__(query, options, source.name)
        self.size = max(source.size, self._rows * _ROW_BYTES)
        self.fits_in_memory = self.size <= limits.LARGE_BYTES

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        step = self._rows + 1 if self.fits_in_memory else limits.SLICE_ROWS
        for start in range(0, max(self._rows, 1), step):
            stop = min(start + step, self._rows)
            self._file.require_unchanged()
            columns = self._fetch(wanted, start, stop - start)
            self._file.require_unchanged()
            fraction = stop / self._rows if self._rows else 1.0
            yield RawChunk(columns, range(start + 1, stop + 1), "row", self._source, fraction)
