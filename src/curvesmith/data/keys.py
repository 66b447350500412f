"""The keys of groups: a column's different values, or tuples of several columns' values."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.io import Column, Labels


def keys_of(columns: Sequence[Column]) -> tuple[list[Any], NDArray[np.integer]]:
    """The different keys, and each row's place among them. A row with a gap has the key None."""
    if len(columns) == 1:
        return factorise(columns[0])
    keys: list[Any] = [()]
    places: NDArray[np.integer] = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, own = factorise(column)
        pairs, places = factorise(places * len(values) + own)
        keys = [(*keys[pair // len(values)], values[pair % len(values)]) for pair in pairs]
    numbers: dict[Hashable, int] = {}
    merged = [numbers.setdefault(None if None in key else key, len(numbers)) for key in keys]
    return list(numbers), np.array(merged, np.int64)[places]


def parts_of(key: Hashable, count: int) -> tuple[Any, ...]:
    """A key's value in each of its `count` columns."""
    return key if isinstance(key, tuple) else (key,) * count


def columns_of(keys: Sequence[Hashable], count: int) -> list[list[Any]]:
    """The keys' values in each of their `count` columns."""
    if count == 1:
        return [list(keys)]
    return list(map(list, zip(*(parts_of(key, count) for key in keys), strict=True)))


def with_numbers(keys: Sequence[Hashable], count: int) -> list[Hashable]:
    """A column's labels become numbers only if that loses nothing: 007 and 1.10 stay."""
    columns = []
    for values in columns_of(keys, count):
        numbers = [as_number(each) if isinstance(each, str) else each for each in values]
        columns.append(numbers if numbers.count(None) == values.count(None) else values)
    rows = zip(*columns, strict=True)
    return [row[0] if count == 1 or row[0] is None else row for row in rows]


def spelled(key: Hashable) -> tuple[str, ...]:
    """The same for 1 and "1", as a file does not say which it means."""
    return tuple(map(str, parts_of(key, 1)))


def in_order(keys: Sequence[Hashable], count: int) -> list[int]:
    """Numbers and dates ascend, labels stay as they were met, and None comes last."""
    named = [group for group, key in enumerate(keys) if key is not None]
    columns = columns_of([keys[group] for group in named], count) if named else []
    order = list(range(len(named)))
    for values in reversed(columns):
        met: dict[str, int] = {}
        is_text = isinstance(values[0], str)
        ranks = [met.setdefault(each, len(met)) for each in values] if is_text else values
        order.sort(key=ranks.__getitem__)
    unnamed = [keys.index(None)] if len(named) < len(keys) else []
    return [named[at] for at in order] + unnamed


def as_number(label: str) -> float | None:
    """The number that would be written exactly as this label, if there is one."""
    for kind in (int, float):
        with suppress(ValueError):
            if str(number := kind(label)) == label and abs(number) < 2**53:
                return number
    return None


def factorise(column: Column) -> tuple[list[Any], NDArray[np.integer]]:
    """The different values, with None for a missing one, and each row's place among them."""
    if isinstance(column, Labels):
        codes, places = factorise(column.codes)
        return [column.levels[code] if code >= 0 else None for code in codes], places
    values: Any = column
    if (
        values.dtype.kind in "iu"
        and len(values)
        and int(values.max()) - int(values.min()) <= len(values)
    ):
        offsets = values.astype(np.int64, copy=False) - values.min().astype(np.int64)
        is_present = np.bincount(offsets) > 0
        present = np.flatnonzero(is_present) + int(values.min())
        return present.tolist(), (is_present.cumsum() - 1)[offsets]
    if (
        values.dtype.kind == "f"
        and np.abs(values).max(initial=0) < 2**53
        and (values == np.rint(values)).all()
    ):
        return factorise(values.astype(np.int64))
    distinct, places = np.unique(values, return_inverse=True)
    return [_as_key(value) for value in distinct.tolist()], places


def _as_key(value: Any) -> Any:
    if isinstance(value, float):
        return None if value != value else int(value) if value.is_integer() else value
    return value
