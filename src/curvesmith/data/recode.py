"""The schema that part of the rows would have alone, and the way from one encoding to another."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.data.rows import Rows
from curvesmith.data.schema import DAY, Schema
from curvesmith.kernels.arrays import Columns, Vector


def moved(schema: Schema, days: Iterable[float]) -> Schema:
    """With each date's origin so many days later."""
    shifts = iter(days)
    predictors = tuple(
        each
        if each.origin is None
        else each._replace(origin=each.origin + round(next(shifts) * int(DAY.astype(int))))
        for each in schema.predictors
    )
    return replace(schema, predictors=predictors)


def with_labels_seen(schema: Schema, rows: Rows) -> Schema:
    """Without the labels that no row has. The same object if there are none."""
    if not any(each.levels for each in schema.predictors):
        return schema
    seen = iter(np.sum(list(rows.map(partial(_labels_seen, schema))), axis=0))
    predictors = tuple(
        each.with_levels([level for level in each.levels if next(seen)]) if each.levels else each
        for each in schema.predictors
    )
    return schema if predictors == schema.predictors else replace(schema, predictors=predictors)


def _labels_seen(schema: Schema, block: Block) -> NDArray[np.bool_]:
    along = zip(schema.predictors, positions(schema, block.x), strict=True)
    return np.concatenate([np.isin(np.arange(len(each.levels)), own) for each, own in along])


def positions(schema: Schema, x: Columns) -> list[Vector]:
    """Each predictor's values from encoded columns: days for dates, 0, 1, 2, ... for labels."""
    ends = np.cumsum([len(each.encoded_names) for each in schema.predictors])
    return [
        np.arange(1.0, len(each.levels)) @ own if each.levels else own[0]
        for each, own in zip(schema.predictors, np.split(x, ends[:-1]), strict=True)
    ]


def recoded(old: Schema, new: Schema, x: Columns) -> Columns:
    """Encoded predictors under another schema, with NaN for a label that it lacks."""
    if old.predictors == new.predictors:
        return x
    parts = []
    for before, after, own in zip(old.predictors, new.predictors, positions(old, x), strict=True):
        if after.levels:
            matches = own == np.array([[before.levels.index(level)] for level in after.levels])
            parts.append(np.where(matches.any(axis=0), matches[1:], np.nan))
        else:
            parts.append(own[np.newaxis] - after.days_after(before))
    return np.concatenate(parts)
