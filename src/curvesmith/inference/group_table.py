"""The tidy table of fits by group, built a batch at a time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from curvesmith.data.keys import columns_of
from curvesmith.data.recode import recoded
from curvesmith.data.schema import Schema
from curvesmith.errors import FitError
from curvesmith.fitting.groups import GroupBatch
from curvesmith.inference import diagnostics
from curvesmith.inference.assumptions import examine, series_column
from curvesmith.inference.covariance.methods import Remedies, group_mixings
from curvesmith.inference.covariance.textbook import classical_noise
from curvesmith.inference.estimate import Estimate, origin_of
from curvesmith.inference.evidence import Evidence
from curvesmith.inference.groups import GroupEstimates
from curvesmith.inference.intervals.inverse import invert
from curvesmith.inference.intervals.parameters import derive
from curvesmith.inference.measures import measures
from curvesmith.inference.summary import predictions
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.linalg.lengths import lengths
from curvesmith.threads import map_in_order

if TYPE_CHECKING:
    from curvesmith.inference.shared.estimates import SharedEstimates

NamedColumn = tuple[str, Any]  # a list of text, or an array with NaN where a group has no number


class FitColumns(NamedTuple):
    estimates: list[NamedColumn]  # the group, its parameters, and what they are measured from
    closing: list[NamedColumn]  # from the share explained to the error


class _Cells:
    """By group number."""

    def __init__(self, estimates: GroupEstimates) -> None:
        self.estimates, self.free = estimates, estimates.plan.model.free
        count = len(estimates.rows.keys)
        self.values, self.errors = np.full((2, count, len(self.free)), np.nan)
        self.cost, self.explained = np.full((2, count), np.nan)
        self.converged = np.zeros(count, bool)
        self.notes, self.failures = np.full((2, count), None)
        self.failures[list(estimates.solved.errors)] = list(estimates.solved.errors.values())

    @np.errstate(all="ignore")
    def add_batch(self, batch: GroupBatch) -> None:
        plan, solved, rows = self.estimates.plan, batch.solved, self.estimates.rows
        squares, df = solved.spreads[:, 0], np.diff(batch.ends) - len(self.free)
        noise = np.full(len(df), classical_noise(plan.loss, squares, np.where(df > 0, df, np.nan)))
        block = self.estimates.solved.problem(batch.span).rows.whole()
        evidence = Evidence(block, *solved.linearise(block), batch.ends, len(block))
        assumptions = examine(plan.loss, rows.schema, evidence, solved.spreads, plan.errors)
        remedies = Remedies.of(plan.errors, assumptions, solved.is_accepted & (df > 0))
        column = series_column(rows.schema)
        mixings = group_mixings(plan, column, evidence, noise, assumptions, remedies)
        scaled = (mixings @ solved.directions).swapaxes(0, 1)
        errors = lengths(scaled.reshape(len(scaled), -1)).reshape(solved.params.shape)
        taken, groups = solved.is_accepted, batch.groups[solved.is_accepted]
        self.values[groups], self.errors[groups] = solved.params[taken], errors[taken]
        self.cost[groups], self.explained[groups] = (
            squares[taken],
            _r_squared(solved.spreads)[taken],
        )
        self.converged[groups] = True

        found = [(note.code, taken) for note in diagnostics.formula_notes(plan.model)]
        found.append((diagnostics.SKIPPED, rows.skipped[batch.groups] > 0))
        checks = diagnostics.findings(plan, rows.schema, solved.params, evidence, assumptions)
        for code, is_found in found + [each[:2] for each in checks]:
            self._note(batch.groups[taken & is_found].tolist(), code)

    @np.errstate(all="ignore")
    def add_shared(self, estimates: "SharedEstimates") -> None:
        solution, groups = estimates.solved.solution, estimates.solved.groups
        self.values[groups] = solution.points
        self.errors[groups] = estimates.errors.stderr(solution)
        self.cost[groups], self.converged[groups] = solution.costs, solution.is_converged
        if (headline := solution.joint.loss.headline_measure) == "r_squared":
            self.explained[groups] = _r_squared(solution.spreads)
        else:
            self.explained[groups] = [measures(estimates[int(at)])[headline].value for at in groups]
        self._note(groups[solution.is_flat.any(axis=1)].tolist(), "not-identifiable")
        self._note(groups[~solution.is_converged].tolist(), "not-converged")
        self._note(groups[estimates.rows.skipped[groups] > 0].tolist(), diagnostics.SKIPPED)
        for each in estimates.findings:
            self._note(groups[each.is_found].tolist(), each.code)
        for note in diagnostics.formula_notes(estimates.plan.model) + estimates.error_notes:
            self._note(groups.tolist(), note.code)

    def add_single(self, group: int) -> None:
        estimate = self.estimates[group]
        params, stderr = estimate.params, estimate.stderr
        self.values[group] = [params.get(name) for name in self.free]
        self.errors[group] = [stderr.get(name) for name in self.free]
        self.cost[group] = estimate.solution.cost
        self.converged[group] = estimate.solution.converged
        self.explained[group] = measures(estimate)[estimate.loss.headline_measure].value
        for note in estimate.notes:
            self._note([group], note.code)

    def _note(self, groups: Iterable[int], code: str) -> None:
        for group in groups:
            earlier = self.notes[group]
            self.notes[group] = f"{earlier}, {code}" if earlier else code


def _r_squared(spreads: Matrix) -> Vector:
    squares, total_squares, _ = spreads.T
    return np.where(total_squares > 0, 1 - squares / total_squares, np.nan)


def tabulate(estimates: GroupEstimates) -> FitColumns:
    cells, solved, rows = _Cells(estimates), estimates.solved, estimates.rows
    list(map_in_order(cells.add_batch, solved.batches))
    for group in solved.singles:
        cells.add_single(group)
    if solved.shared:
        cells.add_shared(cast("SharedEstimates", estimates))
    order, model = estimates.order, estimates.plan.model
    picked, fixed = np.array(order), dict(model.fixed)
    keys = columns_of(list(map(rows.keys.__getitem__, order)), len(rows.by))
    columns: list[NamedColumn] = list(zip(rows.by, keys, strict=True))
    for name in model.parameters if model.traits.has_plain_parameters else ():
        if name in fixed:
            columns.append((name, np.where(np.isnan(cells.cost), np.nan, fixed[name])[picked]))
        else:
            at = model.free.index(name)
            columns += [
                (name, cells.values[picked, at]),
                (f"{name}_stderr", cells.errors[picked, at]),
            ]
    closing: list[NamedColumn] = [
        (estimates.plan.loss.headline_measure, cells.explained[picked]),
        ("cost", cells.cost[picked]),
        ("rows_used", rows.sizes[picked]),
        ("rows_skipped", rows.skipped[picked]),
        ("converged", cells.converged[picked]),
        ("notes", cells.notes[picked].tolist()),
        ("error", cells.failures[picked].tolist()),
    ]
    return FitColumns(columns + _references(estimates), closing)


def _references(estimates: GroupEstimates) -> list[NamedColumn]:
    """What each group's x is measured from, and its baselines, where the groups differ."""
    solved, shared, model = estimates.solved, estimates.schema, estimates.plan.model
    is_dated = shared.is_dated
    own = estimates.fitted.values() if is_dated or model.origin else solved.singles
    origins = {
        group: origin_of(solved.schema(group), model if is_dated else solved[group].curve.model)
        for group in own
    }
    columns: list[tuple[str, Any, Any]] = (
        [("origin", origins, 0.0)] if any(origins.values()) else []
    )
    for name, usual in shared.baselines.items():
        labels = {group: solved.schema(group).baselines[name] for group in solved.singles}
        if any(label != usual for label in labels.values()):
            columns.append((f"{name}_baseline", labels, usual))
    return [
        (name, [None if at in solved.errors else cells.get(at) or usual for at in estimates.order])
        for name, cells, usual in columns
    ]


def tabulate_answers(
    estimates: GroupEstimates,
    x: Columns | None,
    measured: Sequence[float],
    expressions: Mapping[str, str],
    level: float,
) -> list[NamedColumn]:
    """Each prediction with its confidence band, and each y's lone crossing with its interval."""
    schema = estimates.schema
    first = schema.predictors[0]
    names = [
        f"{schema.response.name} at {', '.join(map(first.spelled, row))}"
        for row in ([] if x is None else x.T)
    ]
    names += [f"{first.name} at {y:g}" for y in measured]
    columns: list[NamedColumn] = [
        (name + end, []) for name in names for end in ("", " low", " high")
    ]
    columns += [
        (name + end, []) for name in expressions for end in ("", "_stderr", " low", " high")
    ]
    for estimate in map(estimates.in_row, range(len(estimates.order))):
        cells = estimate and _answers(estimate, schema, x, measured, level)
        for text in expressions.values():
            cells = estimate and [*(cells or ()), *_derived(estimate, text, level)]
        for (_, column), cell in zip(columns, cells or [None] * len(columns), strict=True):
            column.append(cell)
    return columns


def _derived(estimate: Estimate, text: str, level: float) -> Sequence[float | None]:
    try:
        return derive(estimate, text, level)
    except FitError:  # this group does not determine it
        return [None] * 4


def _answers(
    estimate: Estimate, shared: Schema, x: Columns | None, measured: Sequence[float], level: float
) -> list[Any]:
    cells: list[Any] = []
    if x is not None:
        for each in predictions(estimate, recoded(shared, estimate.schema, x), level):
            cells += each.y, *(each.confidence or (None, None))
    for y in measured:
        crossings = invert(estimate, y, level, 1)
        ends = crossings[0] if len(crossings) == 1 else [None] * 3
        cells += (
            None if end is None else estimate.schema.predictors[0].decode(end) for end in ends
        )
    return cells
