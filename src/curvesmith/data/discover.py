"""Learn what dates count from and which labels there are, from the rows that will be used."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from curvesmith.data.schema import Schema, Variable
from curvesmith.data.source import Chunks, HeldChunks
from curvesmith.errors import InputError
from curvesmith.io import Chunk, Labels
from curvesmith.io.cells.dates import MOMENT
from curvesmith.io.cells.zones import common_zone, zone_of

MOST_LEVELS = 500
# Of two labels for an outcome, one of these is modelled. Otherwise it is the later in the alphabet.
AFFIRMATIVE = {"yes", "y", "true", "t", "pass", "passed", "present", "positive", "success"}
# Beyond this, float64 rounds whole numbers. By this share of their range, no slope shows it.
LARGEST_EXACT, NEGLIGIBLE_ROUNDING = 2.0**53, 1e-4


def discover(schema: Schema, chunks: Chunks) -> Schema:
    """The schema with its origins and levels. This takes a pass, if there are any to find."""
    variables = (*schema.predictors, schema.response)
    # Rows that are too many to hold span far more than their rounding.
    if isinstance(chunks, HeldChunks):
        _refuse_rounding(variables, chunks.whole)
    if all(variable.kind == "number" for variable in variables):
        return schema
    found: list[set[Any]] = [set() for _ in variables]
    for values in chunks.map(_landmarks):
        for variable, known, more in zip(variables, found, values, strict=False):
            known |= more
            if variable.kind == "text" and len(known) > MOST_LEVELS:
                raise InputError(
                    f"{variable.name!r} is text with more than {MOST_LEVELS} different values, "
                    "too many for a category. Choose another column, or group its values."
                )
    if schema.provenance.sieve and not any(found):
        raise InputError(
            "No row that where and exclude leave has a value in every column. Check them."
        )
    *predictors, response = map(_informed, variables, found)
    if response.kind == "text":
        response = _as_outcome(response)
    return replace(schema, predictors=tuple(predictors), response=response)


def _refuse_rounding(variables: Sequence[Variable], whole: Chunk) -> None:
    """Whole numbers such as Unix nanoseconds may differ by little more than float64 can tell."""
    if not len(whole.places):
        return
    first: Any = whole.columns[0]
    columns: Sequence[Any] = whole.columns
    if getattr(first, "ndim", 1) == 2:
        columns = [*first.T, *columns[1:]]
    for variable, column in zip(variables, columns, strict=False):
        # One ordinary value is enough to clear a column.
        if variable.kind != "number" or abs(float(column[0])) <= LARGEST_EXACT:
            continue
        low, high = np.fmin.reduce(column).item(), np.fmax.reduce(column).item()
        step = math.ulp(high)
        if abs(high) > LARGEST_EXACT and 0 < (high - low) * NEGLIGIBLE_ROUNDING < step:
            raise InputError(
                f"The values of {variable.name!r} are near {high:.3g}, where numbers are rounded "
                f"to steps of {step:g}, but they span only {high - low:g}. Subtract the first from "
                "them all. For Unix nanoseconds, give --dates %s, or in Python datetime64[ns]."
            )


def _landmarks(chunk: Chunk) -> list[set[Any]]:
    """Each column's labels, or its earliest date and its zone, among the complete rows."""
    complete = np.ones(len(chunk.places), bool) if chunk.excluded is None else ~chunk.excluded
    for column in chunk.columns:
        present = column.codes >= 0 if isinstance(column, Labels) else column == column
        complete &= present if present.ndim == 1 else present.all(axis=1)
    landmarks: list[set[Any]] = []
    for column in chunk.columns:
        if isinstance(column, Labels):
            seen = np.flatnonzero(np.bincount(column.codes[complete]))
            landmarks.append({column.levels[code] for code in seen})
        else:
            is_dated = column.dtype.kind == "M" and complete.any()
            landmarks.append({(column[complete].min(), zone_of(column))} if is_dated else set())
    # One two-dimensional array of numbers may stand for several predictors.
    first: Any = chunk.columns[0]
    return [set()] * (first.shape[1] - 1 if getattr(first, "ndim", 1) == 2 else 0) + landmarks


def _informed(variable: Variable, found: set[Any]) -> Variable:
    if variable.kind == "number":
        return variable
    if not found:
        raise InputError("No row has a value in every column of the fit. Check the columns chosen.")
    if variable.kind == "date":
        origins, zones = zip(*found, strict=True)
        return variable._replace(origin=min(origins).astype(MOMENT), zone=common_zone(zones))
    levels = sorted(found, key=lambda level: (level.casefold(), level))
    with suppress(ValueError):
        levels = sorted(levels, key=float)
    return variable.with_levels(levels)


def _as_outcome(response: Variable) -> Variable:
    if len(response.levels) > 2:
        raise InputError(
            f"A yes or no needs two outcomes, but {response.name!r} has {len(response.levels)}: "
            f"{', '.join(map(repr, response.levels[:6]))}. Recode it, or choose another column."
        )
    return response._replace(
        levels=tuple(sorted(response.levels, key=lambda level: level.casefold() in AFFIRMATIVE))
    )
