"""Cells on their way from one table to another, changed as little as they can be."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from curvesmith.io.cells.numbers import NumberReader, values_of
from curvesmith.io.cells.raw import Cells, Texts, texts_of
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Kind

if TYPE_CHECKING:
    import polars as pl


def as_written(series: pl.Series) -> Texts:
    """Typed values as the shortest text that loses nothing of them."""
    import polars as pl

    dtype = series.dtype
    if dtype.is_float():
        strings = series.cast(pl.String).str.strip_suffix(".0")
    elif isinstance(dtype, pl.Datetime):
        strings = _moments_as_text(series, dtype)
    elif dtype == pl.Duration:
        strings = series.dt.to_string("iso").str.replace("D$", "DT0S")
    elif dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        strings = texts_of(
            [None if cell is None else str(cell) for cell in series.to_list()]
        ).strings
    else:
        strings = series.cast(pl.String)
    return Texts(strings, is_category=True)


def _moments_as_text(moments: pl.Series, dtype: pl.Datetime) -> pl.Series:
    import polars as pl

    form, zone = "%Y-%m-%d %H:%M:%S%.f", dtype.time_zone
    if zone is None:
        is_days = (moments == moments.dt.truncate("1d")).all()
        return moments.dt.to_string("%Y-%m-%d" if is_days else form)
    if zone[0] not in "+-":
        return moments.dt.to_string(f"{form}%:z")
    # Polars has no rules for a bare offset.
    utc = moments.to_physical().cast(pl.Datetime(dtype.time_unit))
    return (utc + datetime.strptime(zone, "%z").utcoffset()).dt.to_string(form + zone)


class Copier:
    """Gives a column as text, without what only made sense in the file that it came from."""

    def __init__(self, kind: Kind, options: ReadOptions) -> None:
        self._numbers = NumberReader(options) if kind in ("number", "empty") else None

    def copy(self, cells: Cells, declared: Sequence[str]) -> pl.Series:
        """Decimal commas become points, and markers that a preamble declared become blanks."""
        import polars as pl

        if not isinstance(cells, Texts):
            return as_written(pl.Series(cells, nan_to_null=True)).strings
        if self._numbers is None or cells.is_category:
            return cells.strings
        strings = self._numbers.with_points(cells)
        if not declared:
            return strings
        bare = strings.str.strip_chars()
        values = bare.cast(pl.Float64, strict=False)
        is_marker = bare.is_in(list(declared)) | values.is_in(values_of(declared))
        return strings.set(is_marker.fill_null(False), None)
