"""New values of the predictors, in any of the forms that users give them."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from curvesmith.data.schema import Schema
from curvesmith.errors import InputError
from curvesmith.io import Table, Wanted, as_column, open_table
from curvesmith.kernels.arrays import Columns


def encode_inputs(schema: Schema, x: Any) -> tuple[Columns, tuple[int, ...]]:
    """Encoded predictors, and the shape that an answer for them should have: () for a scalar."""
    predictors = schema.predictors
    if isinstance(x, float) and len(predictors) == 1 and predictors[0].kind == "number":
        return np.array([[x]]), ()  # as in a loop, where the checks below would take longest
    if isinstance(x, Mapping) and all(_is_scalar(value) for value in x.values()):
        return encode_inputs(schema, {name: [value] for name, value in x.items()})[0], ()
    if is_table(x) or (isinstance(x, str) and len(predictors) > 1):
        table = open_table(x)
        chunks = table.chunks(wanted_from(schema, table))
        encoded = np.concatenate(
            [schema.encode_predictors(chunk.columns, strict=True) for chunk in chunks], axis=1
        )
        return encoded, encoded.shape[1:]
    if len(predictors) == 1:
        return _encode_lone(schema, x)
    if hasattr(x, "keys"):  # one row of a frame
        return encode_inputs(schema, {name: x[name] for name in x.keys()})  # noqa: SIM118
    rows = x if isinstance(x, np.ndarray) else np.array(x, dtype=object)
    if rows.ndim not in (1, 2) or rows.shape[-1] != len(predictors):
        raise InputError(
            f"The fit has {len(predictors)} predictors, "
            f"{', '.join(each.name for each in predictors)}. Give a table with those columns, or "
            f"an array of rows with that many values each, not one of shape {rows.shape}."
        )
    if (
        type(rows) is np.ndarray
        and rows.dtype.kind in "fiub"
        and all(each.kind == "number" for each in predictors)
    ):
        return np.asarray(np.atleast_2d(rows).T, np.float64), rows.shape[:-1]
    columns = [
        as_column(values, each.name, each.kind)
        for each, values in zip(predictors, np.atleast_2d(rows).T, strict=True)
    ]
    return schema.encode_predictors(columns, strict=True), rows.shape[:-1]


def _encode_lone(schema: Schema, x: Any) -> tuple[Columns, tuple[int, ...]]:
    """Values of the only predictor: a scalar, a column, or an array of any shape."""
    (only,) = schema.predictors
    shape: tuple[int, ...] | None = None
    if _is_scalar(x):
        x, shape = [x], ()
    elif isinstance(x, np.ndarray) and x.ndim > 1 and x.shape[1:] != (1,):
        x, shape = x.ravel(), x.shape
    column = as_column(x, only.name, only.kind)
    encoded = schema.encode_predictors([column], strict=True)
    return encoded, (len(column),) if shape is None else shape


def encode_questions(
    schema: Schema, predict: Any, invert: Any
) -> tuple[Columns | None, list[float]]:
    """The encoded x to predict at, if any, and each y to invert."""
    x = None if predict is None else encode_inputs(schema, predict)[0]
    if invert is None:
        return x, []
    measured = as_column([invert] if _is_scalar(invert) else invert, schema.response.name, "number")
    return x, np.asarray(measured, float).tolist()


def wanted_from(schema: Schema, table: Table) -> Wanted:
    """The table's column for each predictor. A lone one may be called x, or be the only column."""
    if len(schema.predictors) > 1:
        return [(table.find(each.name), each.kind) for each in schema.predictors]
    (only,) = schema.predictors
    if len(table.names) == 1:
        return [(table.names[0], only.kind)]
    return [
        (
            find_if_there(table, only.name) or find_if_there(table, "x") or table.find(only.name),
            only.kind,
        )
    ]


def find_if_there(table: Table, name: str) -> str | None:
    try:
        return table.find(name)
    except InputError:
        return None


def is_table(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    return isinstance(value, Mapping | os.PathLike) or hasattr(type(value), "columns")


def _is_scalar(value: Any) -> bool:
    return (
        isinstance(value, str)
        or getattr(value, "shape", None) == ()
        or not hasattr(value, "__iter__")
    )
