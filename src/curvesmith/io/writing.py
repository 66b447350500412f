"""Write a table's rows back out as CSV with more columns, a chunk at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from curvesmith.io.names import FORMULA, unique_names
from curvesmith.io.sieve import Sieve
from curvesmith.io.table import Chunk, Table, Wanted
from curvesmith.progress import advance

if TYPE_CHECKING:
    import polars as pl

ROWS_AT_ONCE = 2**18
# These start as formulas do, but are only a number or a sign.
_HARMLESS = r"^ *(?:[-+]?[0-9.,]*[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)? ?%?|-+|\+) *$"


def with_columns(
    table: Table,
    wanted: Wanted,
    added: Callable[[Chunk], Mapping[str, NDArray[Any]]],
    sieve: Sieve | None = None,
) -> Iterator[bytes]:
    """Every cell as it was written, and the columns that `added` makes of the `wanted` ones."""
    import polars as pl

    chunks = table.chunks([*wanted, *((name, "written") for name in table.names)], sieve)
    for number, chunk in enumerate(_in_pieces(chunks)):
        more = added(chunk)
        columns = [*chunk.written, *(pl.Series(each, nan_to_null=True) for each in more.values())]
        yield as_csv([*table.names, *more], columns, has_header=number == 0)


def as_csv(
    names: Sequence[str],
    columns: Sequence[pl.Series],
    has_header: bool = True,
    separator: str = ",",
) -> bytes:
    import polars as pl

    names = unique_names(_as_text(pl.Series(names)))
    columns = [_as_text(each) if each.dtype == pl.String else each for each in columns]
    # Unquoted, a line that starts with # would read back as a comment.
    has_hash = names[0].startswith("#") or columns[0].str.starts_with("#").any()
    text = BytesIO()
    pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(
        text,
        include_header=has_header,
        separator=separator,
        quote_style="non_numeric" if has_hash else "necessary",
    )
    return text.getvalue()


def _in_pieces(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """A table in memory comes as one chunk, whose text would take many times its space."""
    for chunk in chunks:
        advance("Writing", chunk.fraction_read)
        for start in range(0, max(len(chunk.places), 1), ROWS_AT_ONCE):
            yield chunk.take(slice(start, start + ROWS_AT_ONCE))


def _as_text(cells: pl.Series) -> pl.Series:
    """Cells that a spreadsheet will show, and not run as formulas."""
    # Comparisons are far quicker than patterns, and clear whatever starts with a digit or a letter.
    doubted = cells.filter(~(cells.is_between("0", ":") | cells.is_between("A", "{")))
    if not _are_formulas(doubted).any():
        return cells
    return ("'" + cells).zip_with(_are_formulas(cells).fill_null(False), cells)


def _are_formulas(cells: pl.Series) -> pl.Series:
    return cells.str.contains(f"^{FORMULA}") & ~cells.str.contains(_HARMLESS)
