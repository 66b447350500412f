"""The columns that the command adds to a table's rows: residuals and predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime

import numpy as np

from curvesmith.api.groups import GroupFits
from curvesmith.data.grouped import factorise
from curvesmith.data.inputs import wanted_from
from curvesmith.data.schema import Schema
from curvesmith.errors import Note
from curvesmith.inference.answers import band_kinds
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.bands import band, extrapolation_note
from curvesmith.io import Column, Kind, Table
from curvesmith.io.writing import with_columns
from curvesmith.kernels.arrays import Columns, Vector


def residual_rows(table: Table, estimate: Estimate) -> Iterator[str]:
    schema = estimate.schema
    return with_columns(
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

    return with_columns(table, [*schema.wanted, (fits._by, kind)], added)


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

    return with_columns(table, wanted_from(estimate.schema, table), added)
