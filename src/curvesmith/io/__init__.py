"""Files, frames and dicts as tables of numbers, dates and labels."""

from curvesmith.io.cells.columns import as_column
from curvesmith.io.opening import open_table
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Chunk, Column, Kind, Labels, Table, Wanted, kind_of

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
