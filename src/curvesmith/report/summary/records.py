"""What reports are given for things other than a single fit, which comes as `Answers`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from curvesmith.data.block import Block
from curvesmith.data.census import Census
from curvesmith.data.schema import Schema
from curvesmith.inference.estimate import Estimate


class Points(NamedTuple):
    """Data with no model yet."""

    schema: Schema
    census: Census
    owned: Block
    source: str


class GroupTable(NamedTuple):
    """Fits by group. `columns` is the tidy table, with None for what a row does not have."""

    by: str
    model: str
    schema: Schema
    parameters: tuple[str, ...]
    columns: Mapping[str, Sequence[Any]]
    estimate: Callable[[int], Estimate | None]  # of a row; None if its fit failed
    source: str
