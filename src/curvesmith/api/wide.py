"""Several columns as y: by a list of names or by a pattern, pooled or each on its own."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from curvesmith.api.spec import FitSpec
from curvesmith.data.inputs import find_if_there, is_table
from curvesmith.errors import InputError
from curvesmith.io import Table, open_table
from curvesmith.io.names import columns_like, listed


def as_list(given: Any) -> list[Any]:
    """The names or positions that `x` or `y` gives, when there is a table."""
    is_listing = isinstance(given, list | tuple | range) or type(given).__name__ == "Index"
    asked = list(given) if is_listing else [] if given is None else [given]
    if not all(isinstance(each, str | int | np.integer) for each in asked):
        raise InputError(
            "With data=, x and y are the names or positions of its columns, not arrays."
        )
    return asked


def find_columns(table: Table, asked: Sequence[Any], taken: Collection[str | None]) -> list[str]:
    """A pattern such as S* stands for the columns that match it, but for those `taken`."""
    found: list[str] = []
    for each in asked:
        is_name = not isinstance(each, str) or find_if_there(table, each)
        like = [] if is_name else columns_like(each, table.names)
        found += [name for name in like if name not in taken] or [table.find(each)]
    return list(dict.fromkeys(found))


def responses_of(spec: FitSpec, table: Table, taken: Collection[str | None]) -> list[str]:
    """Where several are expected and none is named, they are all the other columns of numbers."""
    if spec.pool and spec.each:
        raise InputError("--pool makes one fit of all the columns, and --each one of each. Choose.")
    if (spec.pool or spec.each) and not as_list(spec.y):
        if not as_list(spec.x):
            raise InputError("Name the x that the other columns share, with -x (in Python, x).")
        names = (name for name in table.names if name not in taken)
        return [name for name in names if table.kind(name) == "number"]
    responses = find_columns(table, as_list(spec.y), taken)
    if len(responses) > 1 and not spec.pool and spec.each is False:
        raise InputError(
            f"There are several y columns: {listed(responses, 6)}. Give --pool (in Python, "
            "pool=True) to fit them as replicates, or --each (in Python, fit_groups) for a fit of "
            "each."
        )
    return responses


def is_wide(y: Any) -> bool:
    """Whether an array or a table has several columns."""
    shape = getattr(y, "shape", None)
    if isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple | np.ndarray):
        shape = len(y), len(y[0])
    return len(shape) == 2 and shape[1] > 1 if shape is not None else is_table(y)


def with_table(spec: FitSpec) -> FitSpec:
    """The same request with its arrays as the columns of a table, for what needs their names."""
    x, y = _named_columns(spec.x, "x"), _named_columns(spec.y, "y")
    if x.keys() & y.keys():
        y = {f"y{place if len(y) > 1 else ''}": each for place, each in enumerate(y.values(), 1)}
    return spec._replace(data=x | y, x=list(x), y=list(y))


def _named_columns(values: Any, letter: str) -> dict[str, Any]:
    if is_table(values):
        names = open_table(values).names
        return {name: values[key] for name, key in zip(names, _keys(values), strict=True)}
    if is_wide(values):
        columns = values.T if isinstance(values, np.ndarray) else zip(*values, strict=False)
        if not isinstance(values, np.ndarray) and len(set(map(len, values))) > 1:
            raise InputError(
                f"The rows of {letter} have different lengths. Fill the gaps with None."
            )
        return {f"{letter}{place}": column for place, column in enumerate(columns, 1)}
    name = getattr(values, "name", None)
    return {name if isinstance(name, str) and name else letter: values}


def _keys(table: Any) -> Any:
    if isinstance(table, np.ndarray):
        return table.dtype.names
    return getattr(table, "column_names", None) or getattr(table, "columns", table)
