"""Write a table's rows back out as CSV with more columns, a chunk at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from curvesmith.io.table import Chunk, Column, Labels, Table, Wanted, unique_names
from curvesmith.progress import advance
from curvesmith.threads import Array

ROWS_AT_ONCE = 2**18
FORMULA = r"^(\s*[-=+@]|[\t\r])"
NUMBER = r"^ *[-+]?[0-9.,]*[0-9][0-9.,]*([eE][-+]?[0-9]+)? *$"


def with_columns(
    table: Table, wanted: Wanted, added: Callable[[Sequence[Column]], Mapping[str, Array]]
) -> Iterator[str]:
    import polars

    asked = [*wanted, *((name, "written") for name in table.names if name not in dict(wanted))]
    for number, chunk in enumerate(_in_pieces(table.chunks(asked))):
        own = {name: column for (name, _), column in zip(asked, chunk.columns, strict=True)}
        more = added(chunk.columns[: len(wanted)])
        names = unique_names(_as_text(polars.Series([*table.names, *more])))
        frame = polars.DataFrame(
            [
                _series(*pair)
                for pair in zip(names, [*map(own.get, table.names), *more.values()], strict=True)
            ]
        )
        yield frame.write_csv(include_header=number == 0, datetime_format="%Y-%m-%d %H:%M:%S%.f")


def _in_pieces(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """A table in memory comes as one chunk, whose text would take many times its space."""
    for chunk in chunks:
        advance("Writing", chunk.fraction_read)
        for start in range(0, max(len(chunk.places), 1), ROWS_AT_ONCE):
            yield _part(chunk, slice(start, start + ROWS_AT_ONCE))


def _part(chunk: Chunk, rows: slice) -> Chunk:
    columns = tuple(
        Labels(column.codes[rows], column.levels) if isinstance(column, Labels) else column[rows]
        for column in chunk.columns
    )
    return Chunk(columns, chunk.places[rows])


def _series(name: str, column: Any) -> Any:
    import polars

    if isinstance(column, Labels):
        return _as_text(polars.Series(name, [*column.levels, None], polars.String)).gather(
            column.codes
        )
    if column.dtype == object:
        return _as_text(polars.Series(name, column.tolist(), polars.String, strict=False))
    series = polars.Series(name, column, nan_to_null=True)
    is_days = column.dtype.kind == "M" and not (column != column.astype("datetime64[D]")).any(
        where=column == column
    )
    return series.dt.date() if is_days else series


def _as_text(cells: Any) -> Any:
    """Cells that a spreadsheet will show, and not run as formulas."""
    is_formula = cells.str.contains(FORMULA) & ~cells.str.contains(NUMBER)
    return ("'" + cells).alias(cells.name).zip_with(is_formula.fill_null(False), cells)
