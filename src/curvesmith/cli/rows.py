"""The columns that the command adds to a table's rows: residuals and predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.api.groups import GroupFits
from curvesmith.data.block import SIZE
from curvesmith.data.inputs import wanted_from
from curvesmith.data.keys import keys_of, parts_of
from curvesmith.data.schema import Schema
from curvesmith.errors import Note
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.bands import band, band_kinds, extrapolation_note
from curvesmith.io import Chunk, Column, Kind, Table, Wanted
from curvesmith.io.writing import with_columns
from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.result import Fit


def residual_rows(table: Table, result: Fit | GroupFits) -> Iterator[bytes]:
    if isinstance(result, Fit):
        estimate = result.estimate
        return _with_residuals(table, estimate.schema, [], lambda x, _: estimate.predict(x))
    estimates = result.estimates
    by = estimates.rows.by
    example = parts_of(next(iter(estimates.fitted), None), len(by))
    kinds: list[Kind] = ["key" if isinstance(part, datetime) else "text" for part in example]

    def predict(x: Columns, columns: Sequence[Column]) -> Vector:
        keys, groups = keys_of(columns)
        fitted = np.empty(len(groups))
        members = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum())
        for key, rows in zip(keys, members, strict=False):
            fitted[rows] = estimates.predict(key, x[:, rows])
        return fitted

    return _with_residuals(table, estimates.schema, list(zip(by, kinds, strict=True)), predict)


def _with_residuals(
    table: Table, schema: Schema, by: Wanted, predict: Callable[[Columns, Sequence[Column]], Vector]
) -> Iterator[bytes]:
    """In y's own units, so counts where it has trials or an exposure. Each y gets its own pair."""
    _, sieve, stack, _ = schema.provenance
    wanted, count = [*schema.wanted, *by], len(schema.wanted)
    prefixes = [f"{name}_" for name in stack.columns] if stack else [""]

    def added(rows: Chunk) -> Mapping[str, NDArray[Any]]:
        chunk = stack.apply(wanted, rows) if stack else rows
        with np.errstate(all="ignore"):  # an excluded row may hold anything
            block = schema.encode(replace(chunk, columns=chunk.columns[:count]))
            fitted, size = predict(block.x, chunk.columns[count:]), block.roles.get(SIZE, 1.0)
            residuals = {"fitted": fitted * size, "residual": (block.y - fitted) * size}
        columns: dict[str, NDArray[Any]] = {
            prefix + name: values[at :: len(prefixes)]
            for at, prefix in enumerate(prefixes)
            for name, values in residuals.items()
        }
        return columns if rows.excluded is None else columns | {"excluded": rows.excluded}

    return with_columns(table, stack.unstacked(wanted) if stack else wanted, added, sieve)


def predicted_rows(
    table: Table, estimate: Estimate, level: float, notes: list[Note]
) -> Iterator[bytes]:
    """Adds to `notes` the first extrapolation, if there is any."""

    def added(chunk: Chunk) -> Mapping[str, Vector]:
        x = estimate.schema.encode_predictors(chunk.columns, strict=True)
        notes.extend(() if notes else extrapolation_note(estimate, x))
        result = {"predicted": estimate.predict(x)}
        for kind in band_kinds(estimate):
            result[f"{kind}_low"], result[f"{kind}_high"] = band(estimate, x, kind, level)
        return result

    return with_columns(table, wanted_from(estimate.schema, table), added)
