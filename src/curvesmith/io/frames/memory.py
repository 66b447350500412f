"""Dicts of columns, data frames and structured arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from curvesmith.errors import InputError
from curvesmith.io.batches import BatchTable
from curvesmith.io.cells.columns import is_read_as_text
from curvesmith.io.cells.kinds import kind_of_cells
from curvesmith.io.cells.raw import Cells
from curvesmith.io.conversion import Converter, RawChunk
from curvesmith.io.forks import with_polars
from curvesmith.io.frames.arrays import as_cells, column_names, library_of
from curvesmith.io.names import unique_names
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Chunk, Kind, Wanted


class MemoryTable(BatchTable):
    """Converts a column only when it is asked for."""

    def __init__(self, data: Any, options: ReadOptions) -> None:
        self.options = options
        self._data = data
        self._library = library_of(data)
        keys = self._keys()
        self.names = unique_names(keys)
        # pandas and Arrow allow the same name twice, so their columns are fetched by position.
        # Where names are plain and distinct, pandas is twice as quick by name.
        are_plain = all(type(key) is str for key in keys) and len(set(keys)) == len(keys)
        self._by_position = self._library in ("pandas", "pyarrow") and not are_plain
        places = range(len(keys)) if self._by_position else keys
        self._key_of = dict(zip(self.names, places, strict=True))
        self._cached: dict[str, Cells] = {}

    def kind(self, name: str) -> Kind:
        return kind_of_cells(self._cells(self.find(name)), self.options)

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        columns = [self._cells(name) for name, _ in wanted]
        lengths = {name: len(cells) for (name, _), cells in zip(wanted, columns, strict=True)}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
            raise InputError(f"The columns must have the same number of rows, but {listed}.")
        yield RawChunk(columns, range(1, max(lengths.values(), default=0) + 1))

    def convert(self, converter: Converter, batch: RawChunk) -> Chunk:
        kinds = (kind for _, kind in converter.needed)
        if any(map(is_read_as_text, batch.columns, kinds)):
            return with_polars(converter.convert, batch)
        return converter.convert(batch)

    def _keys(self) -> list[Any]:
        data = self._data
        if isinstance(data, Mapping):
            return list(data)
        if isinstance(data, np.ndarray) and data.dtype.names:
            return list(data.dtype.names)
        if self._library and hasattr(data, "columns"):
            return column_names(data)
        raise InputError(
            "data must be a path, a dict of columns, a structured array, or a pandas, Polars, "
            f"Arrow or Dask table, not a {type(data).__name__}."
        )

    def _cells(self, name: str) -> Cells:
        if name not in self._cached:
            key = self._key_of[name]
            values = (
                self._data.iloc[:, key]
                if self._by_position and self._library == "pandas"
                else self._data[key]
            )
            self._cached[name] = as_cells(values, name)
        return self._cached[name]
