"""Anything that a user may give as `data`, as a table."""

import glob
import os
import re
from pathlib import Path
from typing import Any

from curvesmith.errors import InputError
from curvesmith.io.frames.arrays import library_of
from curvesmith.io.frames.memory import MemoryTable
from curvesmith.io.options import AUTOMATIC, ReadOptions
from curvesmith.io.table import Table


def open_table(data: Any, options: ReadOptions = AUTOMATIC) -> Table:
    """A path, a glob, "-" for standard input, a dict of columns, a frame or a structured array."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        from curvesmith.io.files import JoinedTable, open_file
        from curvesmith.io.text.source import ByteSource

        paths = _expand(os.fsdecode(data))
        if len(paths) > 1:
            return JoinedTable(paths, options)
        return open_file(ByteSource(paths[0]), options)
    library = library_of(data)
    if library == "dask" and hasattr(data, "columns"):
        from curvesmith.io.frames.partitions import DaskTable

        return DaskTable(data, options)
    if library == "polars" and hasattr(data, "collect"):
        from curvesmith.io.frames.parquet import LazyTable

        return LazyTable(data, options)
    return MemoryTable(data, options)


def _expand(pattern: str) -> list[str]:
    path = os.path.expanduser(pattern)  # noqa: PTH111
    if not re.search(r"[*?[]", path) or os.path.lexists(path) or "\0" in path:
        return [pattern]
    paths = [match for match in glob.glob(path, recursive=True) if not Path(match).is_dir()]  # noqa: PTH207
    if not paths:
        raise InputError(f"No file matches {pattern}.")
    return sorted(paths, key=_natural_order)


def _natural_order(path: str) -> tuple[list[str | int], str]:
    """Puts part2 before part10."""
    parts = re.split(r"([0-9]+)", path)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
