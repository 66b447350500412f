"""The tidy table of fits by group, built a batch at a time."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from curvesmith.data.grouped import GroupedRows
from curvesmith.data.schema import Schema
from curvesmith.fitting.groups import GroupSolutions
from curvesmith.fitting.plan import Task
from curvesmith.inference.answers import predictions
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.inverse import invert
from curvesmith.inference.measures import r_squared
from curvesmith.kernels.arrays import Columns

CLOSING_COLUMNS = 7  # from r_squared to error


def tabulate(
    by: str,
    task: Task,
    rows: GroupedRows,
    solved: GroupSolutions,
    order: Sequence[int],
    estimate: Callable[[int], Estimate],
) -> list[tuple[str, Any]]:
    """Named columns: lists of text, and arrays of numbers with NaN where a group has none."""
    free, count = task.model.free, len(rows.keys)
    values, errors = np.full((2, count, len(free)), np.nan)
    cost, explained, origin = np.full((3, count), np.nan)
    converged = np.zeros(count, bool)
    notes: list[str | None] = [None] * count
    for groups, batch in solved.batches:
        squares, total_squares, _ = batch.spreads.T
        with np.errstate(all="ignore"):
            df = np.where(rows.sizes[groups] > len(free), rows.sizes[groups] - len(free), np.nan)
            noise = (
                np.ones(len(groups))
                if task.weighting and task.weighting.is_sigma
                else np.sqrt(squares / df)
            )
            errors[groups] = np.hypot.reduce(batch.directions, axis=1) * noise[:, np.newaxis]
            explained[groups] = np.where(total_squares > 0, 1 - squares / total_squares, np.nan)
        values[groups], cost[groups], converged[groups], origin[groups] = (
            batch.params,
            squares,
            True,
            0,
        )
    for group, solution in solved.singles.items():
        single = estimate(group)
        stderr = single.stderr
        values[group], errors[group] = solution.curve.params, [stderr[name] for name in free]
        cost[group], explained[group], origin[group] = (
            solution.cost,
            r_squared(single),
            single.model.origin,
        )
        converged[group], notes[group] = (
            solution.converged,
            ", ".join(note.code for note in solution.notes) or None,
        )
    failed = list(solved.errors)
    values[failed] = errors[failed] = cost[failed] = explained[failed] = np.nan
    converged[failed] = False

    picked, fixed = np.array(order), dict(task.model.fixed)
    columns: list[tuple[str, Any]] = [(by, [rows.keys[group] for group in order])]
    for name in task.model.parameters:
        if name in fixed:
            columns.append((name, np.where(np.isnan(cost), np.nan, fixed[name])[picked]))
        else:
            columns += [
                (name, values[picked, free.index(name)]),
                (f"{name}_stderr", errors[picked, free.index(name)]),
            ]
    columns += [("origin", origin[picked])] if np.nan_to_num(origin).any() else []
    columns += [
        ("r_squared", explained[picked]),
        ("cost", cost[picked]),
        ("rows_used", rows.sizes[picked]),
        ("rows_skipped", rows.skipped[picked]),
        ("converged", converged[picked]),
        ("notes", [notes[group] for group in order]),
        ("error", [solved.errors.get(group) for group in order]),
    ]
    return columns


def tabulate_answers(
    schema: Schema,
    estimates: Iterable[Estimate | None],
    x: Columns | None,
    measured: Sequence[float],
    level: float,
) -> list[tuple[str, Any]]:
    """Each prediction with its confidence band, and each y's lone crossing with its interval."""
    first, count = schema.predictors[0], 0 if x is None else x.shape[1]
    names = [
        f"{schema.response.name} at {', '.join(map(first.spelled, row))}"
        for row in ([] if x is None else x.T)
    ]
    names += [f"{first.name} at {y:g}" for y in measured]
    columns: list[tuple[str, Any]] = [
        (name + end, []) for name in names for end in ("", " low", " high")
    ]
    for estimate in estimates:
        cells: list[Any] = [None] * len(columns)
        if estimate is not None:
            for index, each in enumerate(() if x is None else predictions(estimate, x, level)):
                cells[3 * index : 3 * index + 3] = each.y, *(each.confidence or (None, None))
            for index, y in enumerate(measured, count):
                if len(crossings := invert(estimate, y, level, 1)) == 1:
                    cells[3 * index : 3 * index + 3] = (
                        None if end is None else first.decode(end) for end in crossings[0]
                    )
        for (_, column), cell in zip(columns, cells, strict=True):
            column.append(cell)
    return columns
