"""In-memory tables and clean CSV files."""

import os

import numpy as np

from curvesmith.data.tables.options import AUTOMATIC
from curvesmith.data.tables.table import Chunk, Labels, Table, kind_of
from curvesmith.errors import InputError


def as_column(values, name, kind=None):
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if kind != "text":
        if array.dtype.kind in "fiu":
            return array
        for wanted, dtype in (("number", "float64"), ("date", "datetime64[us]")):
            if kind in (None, wanted) and (wanted == "date" or array.dtype.kind != "M"):
                try:
                    return array.astype(dtype)
                except (TypeError, ValueError) as error:
                    if kind:
                        raise InputError(f"Column {name!r}: {error}") from None
    levels, codes = np.unique(array.astype(str), return_inverse=True)
    return Labels(codes, tuple(levels.tolist()))


class MemoryTable(Table):
    def __init__(self, columns):
        self._columns = columns
        self.names = tuple(columns)

    def kind(self, name):
        return kind_of(as_column(self._columns[name], name))

    def chunks(self, wanted):
        columns = tuple(as_column(self._columns[name], name, kind) for name, kind in wanted)
        yield Chunk(columns, range(1, len(columns[0]) + 1))


def open_table(data, options=AUTOMATIC):
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        import polars as pl

        data = pl.read_csv(data, null_values=["NA"], infer_schema_length=None)
    names = data if isinstance(data, dict) else getattr(data, "column_names", data.columns)
    return MemoryTable({str(name): data[name] for name in names})
