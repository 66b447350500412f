"""Anything that a user may give as `data`, as a table."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from curvesmith.errors import InputError
from curvesmith.io.forks import table_with_polars
from curvesmith.io.frames.arrays import library_of
from curvesmith.io.frames.memory import MemoryTable
from curvesmith.io.options import AUTOMATIC, ReadOptions
from curvesmith.io.table import Table

_BOOKKEEPING = re.compile(r"[._][^=]*$")


def open_table(
    data: Any, options: ReadOptions = AUTOMATIC, holding: Sequence[str | int] = ()
) -> Table:
    """A path, a glob, "-" for standard input, a dict of columns, a frame or a structured array.

    `holding` are names that the user has given for columns, which pick among a file's tables.
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return table_with_polars(_open_path, os.fsdecode(data), options, tuple(map(str, holding)))
    options.refuse_layout("data in memory")
    library = library_of(data)
    if library == "dask" and hasattr(data, "columns"):
        from curvesmith.io.frames.partitions import DaskTable

        return DaskTable(data, options)
    if library == "polars" and hasattr(data, "collect"):
        from curvesmith.io.frames.parquet import LazyTable

        return table_with_polars(LazyTable, data, options)
    return MemoryTable(data, options)


def _open_path(pattern: str, options: ReadOptions, holding: Sequence[str]) -> Table:
    from curvesmith.io.files import PARQUET, JoinedTable, open_file
    from curvesmith.io.source import ByteSource

    sources = [ByteSource(path) for path in files_of(pattern)]
    if _is_folder(pattern):
        from curvesmith.io.frames.parquet import ParquetTable

        parts = [source for source in sources if source.start(len(PARQUET)) == PARQUET]
        if not parts:
            raise InputError(
                f"{pattern} is a directory with no Parquet files. Give one file, or a pattern in "
                f"quotes, such as '{Path(pattern) / '*.csv'}'."
            )
        # A part that was cut short while it was written must not be passed over.
        parts += [each for each in sources if each.name.endswith(".parquet") and each not in parts]
        return ParquetTable(parts, options, pattern, is_partitioned=True)
    if len(sources) > 1:
        return JoinedTable(sources, options, holding)
    return open_file(sources[0], options, holding)


def files_of(pattern: str) -> list[str]:
    """The files that a path, a folder or a glob stands for."""
    return _within(pattern) if _is_folder(pattern) else _expand(pattern)


def _is_folder(pattern: str) -> bool:
    return pattern not in ("", "-") and os.path.isdir(os.path.expanduser(pattern))  # noqa: PTH111, PTH112


def _within(folder: str) -> list[str]:
    """The files in a folder, but for those that writers keep beside their data, like _SUCCESS."""
    root = Path(folder).expanduser()
    paths = (
        str(path)
        for path in root.rglob("*")
        if path.is_file() and not any(map(_BOOKKEEPING.match, path.relative_to(root).parts))
    )
    return sorted(paths, key=_natural_order)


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
