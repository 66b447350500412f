"""The columns that the command adds to a table's rows: residuals and predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime

import numpy as np

from curvesmith.data.block import SIZE
from curvesmith.data.grouped import factorise
from curvesmith.data.inputs import wanted_from
from curvesmith.data.schema import Schema
from curvesmith.errors import Note
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.groups import GroupEstimates
from curvesmith.inference.intervals.bands import band, band_kinds, extrapolation_note
from curvesmith.io import Chunk, Column, Kind, Table
from curvesmith.io.writing import with_columns
from curvesmith.kernels.arrays import Columns, Vector


def residual_rows(table: Table, estimate: Estimate) -> Iterator[str]:
    schema = estimate.schema
    return with_columns(
        table, schema.wanted, lambda columns: _misses(schema, columns, estimate.predict)
    )


def group_residual_rows(table: Table, estimates: GroupEstimates) -> Iterator[str]:
    schema = estimates.schema
    kind: Kind = "date" if any(isinstance(key, datetime) for key in estimates.fitted) else "text"

    def added(columns: Sequence[Column]) -> Mapping[str, Vector]:
        keys, groups = factorise(columns[-1])

        def predict(x: Columns) -> Vector:
            fitted = np.empty(len(groups))
            members = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum())
            for key, rows in zip(keys, members, strict=False):
                fitted[rows] = estimates.predict(key, x[:, rows])
            return fitted

        return _misses(schema, columns[:-1], predict)

    return with_columns(table, [*schema.wanted, (estimates.by, kind)], added)


def _misses(
    schema: Schema, columns: Sequence[Column], predict: Callable[[Columns], Vector]
) -> Mapping[str, Vector]:
    """In y's own units, so counts where it has trials or an exposure."""
    block = schema.encode(Chunk(tuple(columns), range(len(columns[0]))))
    fitted, size = predict(block.x), block.roles.get(SIZE, 1.0)
    return {"fitted": fitted * size, "residual": (block.y - fitted) * size}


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

    return with_columns(table, wanted_from(estimate.schema, table), added)
