"""The commonest call: a few numbers as x and y, with options that are only words.

Its schema and plan depend on those words alone, and take longer to make than the fit itself. So
they are made once, in the usual way, and remembered.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from curvesmith.api.prepare import prepare
from curvesmith.api.spec import FitSpec
from curvesmith.data.block import UNWEIGHTED, Block
from curvesmith.data.census import KEPT_ROWS
from curvesmith.data.discover import LARGEST_EXACT
from curvesmith.data.schema import Schema
from curvesmith.data.source import FewRows
from curvesmith.fitting.plan import Plan
from curvesmith.io import as_column
from curvesmith.kernels.evaluate.survey import survey

WORDS = frozenset({str, bool, type(None)})


def ready(spec: FitSpec) -> tuple[Schema, Plan, FewRows] | None:
    """None for any other call, and for rows that need cleaning or checking."""
    options = spec[2:]  # all but x and y
    if not WORDS.issuperset(map(type, options)):
        return None
    if (x := _few_numbers(spec.x, "x")) is None or (y := _few_numbers(spec.y, "y")) is None:
        return None
    if len(x) != len(y) or (planned := _planned(options)) is None:
        return None
    x = x[np.newaxis]
    bounds, is_finite = survey(x, y)
    if not is_finite or max(abs(x.item(0)), abs(y.item(0))) > LARGEST_EXACT:
        return None
    return *planned, FewRows(Block(x, y, UNWEIGHTED, range(1, len(y) + 1), bounds))


def _few_numbers(values: Any, name: str) -> Any:
    """A copy of them, if that is what they are."""
    if type(values) is list and 0 < len(values) <= KEPT_ROWS and type(values[0]) in (int, float):
        values = as_column(values, name)
    is_vector = type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "fiu"
    return values.astype(float) if is_vector and 0 < len(values) <= KEPT_ROWS else None


@lru_cache(maxsize=256)
def _planned(options: tuple[Any, ...]) -> tuple[Schema, Plan] | None:
    spec = FitSpec(np.empty(0), np.empty(0), *options)
    if any(each is not None for each in (spec.data, spec.where, spec.exclude, spec.categories)):
        return None
    spec, loss = spec.settled()
    schema, _, weighting, _ = prepare(spec, loss)
    return None if schema.roles else (schema, spec.plan(loss, weighting, schema))
