"""What reports are given for things other than a single fit, which comes as a `Summary`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from curvesmith.data.block import Block
from curvesmith.data.census import Census
from curvesmith.data.schema import Schema
from curvesmith.inference.calibration import Unknown
from curvesmith.inference.groups import GroupEstimates
from curvesmith.inference.hypotheses import Test


class Points(NamedTuple):
    """Data with no model yet."""

    schema: Schema
    census: Census
    kept: Block
    source: str


class GroupRatio(NamedTuple):
    """One group's parameter over another's."""

    parameter: str
    group: Any
    to: Any
    value: float
    stderr: float | None
    low: float
    high: float


class GroupTable(NamedTuple):
    """Fits by group. `columns` is the tidy table, with None for what a row does not have."""

    estimates: GroupEstimates
    columns: Mapping[str, Sequence[Any]]
    questions: Mapping[str, Any]  # the arguments of `summarise` that gave the answers' columns
    tests: Mapping[str, Test] = {}  # that these parameters are the same in every group
    ratios: Sequence[GroupRatio] = ()
    unknowns: Mapping[Any, Sequence[Unknown]] = {}  # by group
