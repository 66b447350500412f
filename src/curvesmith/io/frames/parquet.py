"""Polars queries, and Parquet files read through one."""

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

from curvesmith.io import limits
from curvesmith.io.batches import BatchTable
from curvesmith.io.cells.copies import as_written
from curvesmith.io.cells.kinds import kind_of_cells
from curvesmith.io.cells.raw import Cells
from curvesmith.io.conversion import RawChunk
from curvesmith.io.frames.arrays import as_cells
from curvesmith.io.frames.periods import period_starts
from curvesmith.io.names import unique_names
from curvesmith.io.options import ReadOptions
from curvesmith.io.source import ByteSource, reading
from curvesmith.io.table import Kind, Wanted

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
        name_in_file = name if self.description else None  # a query is data in memory
        kind = kind_of_cells(cells, self.options, name_in_file)
        if kind == "empty" and self.fits_in_memory:
            return kind_of_cells(
                self._fetch([(name, "text")], 0, None)[0], self.options, name_in_file
            )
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
        return [self._cells(series, *each) for series, each in zip(frame, wanted, strict=True)]

    def _cells(self, series: Any, name: str, kind: Kind) -> Cells:
        return as_written(series) if kind == "written" else as_cells(series, name)


class ParquetTable(LazyTable):
    """One file, or a folder's, where the likes of year=2024 in their paths are columns too."""

    def __init__(
        self,
        files: Sequence[ByteSource],
        options: ReadOptions,
        name: str,
        is_partitioned: bool = False,
    ) -> None:
        import polars as pl

        options.refuse_layout(name)
        # Polars would otherwise panic on a zone such as +05:30, even in a column that is not used.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        self._files = files
        self.paths = tuple(path for file in files for path in file.paths)
        self.description = f"Parquet, {len(files):,} files" if len(files) > 1 else "Parquet"
        with reading(name):
            contents: Any = [file.for_library() for file in files]
            query = pl.scan_parquet(contents, glob=False, hive_partitioning=is_partitioned)
            self._rows: int = query.select(pl.len()).collect().item()
            pandas = json.loads(pl.read_parquet_metadata(contents[0]).get("pandas", "{}"))
            self._pandas = {column["field_name"]: column for column in pandas.get("columns", ())}
        super().__init__(query, options, name)
        self.size = max(sum(file.size for file in files), self._rows * _ROW_BYTES)
        self.fits_in_memory = self.size <= limits.LARGE_BYTES

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        rows = limits.SLICE_ROWS // (len(wanted) // limits.SLICE_COLUMNS + 1) or 1
        step = self._rows + 1 if self.fits_in_memory else rows
        for start in range(0, max(self._rows, 1), step):
            stop = min(start + step, self._rows)
            self._require_unchanged()
            columns = self._fetch(wanted, start, stop - start)
            self._require_unchanged()
            fraction = stop / self._rows if self._rows else 1.0
            yield RawChunk(columns, range(start + 1, stop + 1), "row", self._source, fraction)

    def _require_unchanged(self) -> None:
        for file in self._files:
            file.require_unchanged()

    def _cells(self, series: Any, name: str, kind: Kind) -> Cells:
        """pandas stores periods and categories as plain numbers, and says beside them which."""
        import polars as pl

        column = self._pandas.get(name, {})
        if (stored := column.get("numpy_type") or "").startswith("period["):
            ordinals = series.ext.storage() if isinstance(series.dtype, pl.Extension) else series
            return period_starts(ordinals, stored.removeprefix("period[")[:-1], name)
        if column.get("pandas_type") == "categorical" and not series.dtype.is_temporal():
            return as_written(series)
        return super()._cells(series, name, kind)
