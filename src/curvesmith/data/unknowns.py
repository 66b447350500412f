"""The measurements of samples whose x is to be read off a curve."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from curvesmith.data.inputs import find_if_there, is_table
from curvesmith.data.keys import factorise, keys_of
from curvesmith.data.schema import Schema
from curvesmith.data.stacked import StackedTable
from curvesmith.errors import InputError
from curvesmith.io import Chunk, Table, Wanted, open_table
from curvesmith.io.table import place_array
from curvesmith.kernels.arrays import Vector

MOST_SAMPLES = 100_000


class Sample(NamedTuple):
    name: Any  # its label or, if there are none, its row
    signals: Vector
    dilution: float
    group: Any = None  # whose curve it is read off


def given_samples(schema: Schema, signal: Any, data: Any, by: Any, dilution: Any) -> list[Sample]:
    """From columns of `data` or, without it, from values. A dilution may be one number for all."""
    if data is None and is_table(signal):
        signal, data = None, signal
    factor = 1.0
    if isinstance(dilution, int | float):
        factor, dilution = float(dilution), None
    if data is None:
        if signal is None or any(isinstance(each, str) for each in (signal, by, dilution)):
            raise InputError("Give the signals as values, or give data= with its columns' names.")
        given = {"signal": np.ravel(signal), "sample": by, "dilution": dilution}
        data = {name: values for name, values in given.items() if values is not None}
        signal, by, dilution = (name if name in data else None for name in given)
    if not all(isinstance(each, str | None) for each in (signal, by, dilution)):
        raise InputError("With data=, give the names of the signal, sample and dilution columns.")
    table = open_table(data)
    signal = table.find(signal or find_if_there(table, "y") or schema.response.name)
    chunks = table.chunks([(signal, "number"), *_wanted(table, by, dilution)])
    if not (samples := _gathered(chunks, bool(by), bool(dilution), factor)):
        raise InputError(f"There is no value of {signal!r} to read off. Check the column.")
    return samples


def blank_samples(
    schema: Schema, table: Table, by: str | None, dilution: str | None, groups: Iterable[str] = ()
) -> list[Sample]:
    """The rows of a fit's own table that have a y but no x, and were not left out."""
    _, sieve, stack, *_ = schema.provenance
    table = StackedTable(table, stack.columns) if stack else table
    x, y = schema.predictors[0], schema.response.name
    keys: Wanted = [(name, "key") for name in groups]
    wanted: Wanted = [(y, "number"), *_wanted(table, by, dilution), *keys, (x.name, x.kind)]

    def blanks(chunk: Chunk) -> Chunk:
        is_blank = np.isnan(x.encode(chunk.columns[-1])[0])
        return chunk.take(
            np.flatnonzero(is_blank if chunk.excluded is None else is_blank & ~chunk.excluded)
        )

    chunks = map(blanks, table.chunks(wanted, sieve))
    if not (samples := _gathered(chunks, bool(by), bool(dilution), 1.0, len(keys))):
        raise InputError(
            f"There are no unknowns: no row has a {y!r} and a blank {x.name!r}. Leave their x "
            "blank, and see that --where keeps them."
        )
    return samples


def _wanted(table: Table, by: str | None, dilution: str | None) -> Wanted:
    asked: list[tuple[str | None, Any]] = [(by, "key"), (dilution, "number")]
    return [(table.find(name), kind) for name, kind in asked if name]


def _gathered(
    chunks: Iterable[Chunk], has_names: bool, has_dilutions: bool, factor: float, groups: int = 0
) -> list[Sample]:
    """The columns are the signal, then any names, dilutions and groups. Replicates share those."""
    found: dict[tuple[Any, Any, float], list[float]] = {}
    for chunk in (chunk for chunk in chunks if len(chunk.places)):
        columns, places = iter(chunk.columns), place_array(chunk.places).tolist()
        signals = np.asarray(next(columns), np.float64)
        names = _each(*factorise(next(columns))) if has_names else places
        factors = (
            np.asarray(next(columns), np.float64) if has_dilutions else np.full(len(places), factor)
        )
        factors = np.where(np.isnan(factors), 1.0, factors)  # a sample that was not diluted
        keys = (
            _each(*keys_of([next(columns) for _ in range(groups)]))
            if groups
            else [None] * len(places)
        )
        for row in np.flatnonzero(~np.isnan(signals)).tolist():
            if not (0 < factors[row] < np.inf and np.isfinite(signals[row])):
                raise InputError(
                    f"Row {places[row]} needs a finite signal, and a dilution above zero, such as "
                    "10 for one part in ten."
                )
            # Rows that have no name are not replicates of each other.
            name = f"row {places[row]}" if names[row] is None else names[row]
            found.setdefault((keys[row], name, float(factors[row])), []).append(signals[row])
            if len(found) > MOST_SAMPLES:
                raise InputError(f"There are over {MOST_SAMPLES:,} unknowns. Read them in parts.")
    return [Sample(name, np.array(own), by, key) for (key, name, by), own in found.items()]


def _each(keys: list[Any], places: Any) -> list[Any]:
    return [keys[place] for place in places.tolist()]
