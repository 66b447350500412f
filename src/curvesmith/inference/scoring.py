"""A fit against rows that have their own y: its residuals there, and how well it predicts them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from curvesmith.data.block import SIZE, Block
from curvesmith.data.inputs import find_if_there, wanted_from
from curvesmith.data.schema import Role
from curvesmith.errors import InputError
from curvesmith.formula.assemble import function_of_data
from curvesmith.formula.calculus import bind, expand
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import leaves
from curvesmith.inference.estimate import Estimate
from curvesmith.io import Labels, Table, open_table
from curvesmith.kernels.arrays import Vector

SUREST = 1e-15  # a probability is kept this far from 0 and 1, so that one miss is not infinite


class Score(NamedTuple):
    rows: int
    measures: dict[str, float | None]
    confusion: dict[str, dict[str, int]] | None = None  # by the observed label, then the predicted


def residuals(estimate: Estimate, data: Any) -> Vector:
    """In y's own units. With no data, those of the rows that were used; else NaN where blank."""
    if data is not None:
        return np.concatenate([_misses(estimate, block) for block in _blocks(estimate, data)])
    if len(estimate.held) < estimate.census.used:
        raise InputError("This fit does not hold all its rows, so give them: residuals(data).")
    return _misses(estimate, estimate.held)


def _misses(estimate: Estimate, block: Block) -> Vector:
    return (block.y - estimate.predict(block.x)) * block.roles.get(SIZE, 1.0)


def _blocks(estimate: Estimate, data: Any) -> Iterator[Block]:
    table, schema = open_table(data), estimate.schema
    response = find_if_there(table, schema.response.name) or find_if_there(table, "y")
    wanted = [
        *wanted_from(schema, table),
        (response or table.find(schema.response.name), schema.response.kind),
    ]
    size = schema.size and _size_in(table, schema.size)
    schema = replace(schema, weights=None, size=size, clusters=None)
    for chunk in table.chunks(wanted + [(name, "number") for name in schema.role_columns]):
        for variable, column in zip(
            (*schema.predictors, schema.response), chunk.columns, strict=False
        ):
            if isinstance(column, Labels):
                variable.encode(column, strict=True)  # refuses a label that the fit never saw
        yield schema.encode(chunk)


def _size_in(table: Table, role: Role) -> Role:
    if not role.text.strip().isdigit() and (column := find_if_there(table, role.text)):
        return role._replace(columns=(column,), combine=None)
    try:
        tree = parse(role.text).right
    except InputError:
        raise InputError(
            f"The {role.name} was an array. To score new rows, fit with a column."
        ) from None
    names = [table.find(name) for name in leaves(tree, "name")]
    bound = bind(tree, {name: at for at, name in enumerate(leaves(tree, "name"))})
    return role._replace(
        columns=tuple(names), combine=function_of_data([expand(bound)], len(names))
    )


def score(estimate: Estimate, data: Any) -> Score:
    parts = [
        np.array([block.y, estimate.predict(block.x), block.roles.get(SIZE, np.ones(len(block)))])[
            :, np.isfinite(block.x).all(axis=0) & np.isfinite(block.y)
        ]
        for block in _blocks(estimate, data)
    ]
    y, predicted, size = np.hstack(parts)
    if not len(y):
        raise InputError("No row has a value in every column of the fit, so none can be scored.")
    if not np.isfinite(predicted).all():
        raise InputError("The curve has no value at some of these rows. Leave those out.")
    if estimate.loss.takes_labels:
        return _classified(estimate, y * size, (1 - y) * size, predicted)
    y, misses = y * size, (y - predicted) * size
    spread = float(np.sum((y - y.mean()) ** 2))
    measures = {
        "rmse": float(np.sqrt(np.mean(misses**2))),
        "mae": float(np.mean(np.abs(misses))),
        "r_squared": 1 - float(misses @ misses) / spread if spread else None,
    }
    return Score(len(y), measures)


def _classified(estimate: Estimate, yes: Vector, no: Vector, chances: Vector) -> Score:
    if yes.min() < 0 or no.min() < 0:
        raise InputError("The rows to score must hold outcomes of 0 and 1, as the fitted ones did.")
    cases, says_yes = float(yes.sum() + no.sum()), chances > 0.5
    ranks = np.unique(chances, return_inverse=True)[1]
    yeses, noes = np.bincount(ranks, yes), np.bincount(ranks, no)
    pairs, chances = float(yes.sum() * no.sum()), chances.clip(SUREST, 1 - SUREST)
    measures = {
        "accuracy": float(yes @ says_yes + no @ ~says_yes) / cases,
        "auc": float(yeses @ (noes.cumsum() - noes / 2)) / pairs if pairs else None,
        "log_loss": -float(yes @ np.log(chances) + no @ np.log1p(-chances)) / cases,
    }
    labels = estimate.schema.response.levels or ("0", "1")
    confusion = {
        observed: {
            labels[0]: round(counts[~says_yes].sum()),
            labels[1]: round(counts[says_yes].sum()),
        }
        for observed, counts in zip(labels, (no, yes), strict=True)
    }
    return Score(len(yes), measures, confusion)
