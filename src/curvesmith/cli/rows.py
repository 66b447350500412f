"""Write a table's rows back out as CSV with more columns, a chunk at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from curvesmith.api.groups import GroupFits
from curvesmith.data.grouped import factorise
from curvesmith.data.inputs import wanted_from
from curvesmith.data.schema import Schema, slice_chunk
from curvesmith.errors import Note
from curvesmith.inference.answers import band_kinds
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.bands import band, extrapolation_note
from curvesmith.io import Chunk, Column, Kind, Labels, Table, Wanted
from curvesmith.io.table import unique_names
from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.progress import advance

ROWS_AT_ONCE = 2**18
FORMULA = r"^(\s*[-=+@]|[\t\r])"
NUMBER = r"^ *[-+]?[0-9.,]*[0-9][0-9.,]*([eE][-+]?[0-9]+)? *$"


def residual_rows(table: Table, estimate: Estimate) -> Iterator[str]:
    schema = estimate.schema
    return _with_columns(
        table, schema.wanted, lambda columns: _misses(schema, columns, estimate.predict)
    )


def group_residual_rows(table: Table, fits: GroupFits) -> Iterator[str]:
    schema = fits._schema
    kind: Kind = "date" if any(isinstance(key, datetime) for key in fits) else "text"

    def added(columns: Sequence[Column]) -> Mapping[str, Vector]:
        keys, groups = factorise(columns[-1])

        def predict(x: Columns) -> Vector:
            fitted = np.full(len(groups), np.nan)
            members = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum())
            for key, rows in zip(keys, members, strict=False):
                if (curve := fits._curve(key)) is not None:
                    fitted[rows] = curve.model.to_response(curve.values(x[:, rows]))
            return fitted

        return _misses(schema, columns, predict)

    return _with_columns(table, [*schema.wanted, (fits._by, kind)], added)


def _misses(
    schema: Schema, columns: Sequence[Column], predict: Callable[[Columns], Vector]
) -> Mapping[str, Vector]:
    fitted = predict(schema.encode_predictors(columns))
    return {
        "fitted": fitted,
        "residual": schema.response.encode(columns[len(schema.predictors)])[0] - fitted,
    }


def predicted_rows(
    table: Table, estimate: Estimate, level: float, notes: list[Note]
) -> Iterator[str]:
    """Adds to `notes` the first extrapolation, if there is any."""

    def added(columns: Sequence[Column]) -> Mapping[str, Vector]:
        x = estimate.schema.encode_predictors(columns, strict=True)
        notes.extend(() if notes else extrapolation_note(estimate, x))
        result = {"predicted": estimate.predict(x)}
        for kind in band_kinds(estimate):
            result[f"{kind}_low"], result[f"{kind}_high"] = band(estimate, x, kind, level)
        return result

    return _with_columns(table, wanted_from(estimate.schema, table), added)


def _with_columns(
    table: Table, wanted: Wanted, added: Callable[[Sequence[Column]], Mapping[str, Vector]]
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
            yield slice_chunk(chunk, slice(start, start + ROWS_AT_ONCE))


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
