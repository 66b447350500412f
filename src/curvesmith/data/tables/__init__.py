"""Files, frames and dicts as tables of numbers, dates and labels."""

from curvesmith.data.tables.columns import as_column
from curvesmith.data.tables.opening import open_table
from curvesmith.data.tables.options import ReadOptions
from curvesmith.data.tables.table import Chunk, Column, Kind, Labels, Table, Wanted, kind_of

__all__ = [
    "Chunk",
    "Column",
    "Kind",
    "Labels",
    "ReadOptions",
    "Table",
    "Wanted",
    "as_column",
    "kind_of",
    "open_table",
]
