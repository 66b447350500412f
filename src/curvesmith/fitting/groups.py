"""Solve every group of rows, on all threads, whatever becomes of the others."""

from itertools import pairwise

import numpy as np

from curvesmith.data.grouped import GroupedRows
from curvesmith.errors import FitError, InputError
from curvesmith.fitting.batch import Batch, can_batch, solve_batch
from curvesmith.fitting.plan import Task
from curvesmith.kernels.arrays import Indices
from curvesmith.progress import advance
from curvesmith.solvers.problem import Solution
from curvesmith.threads import map_in_order

ROWS_PER_LINEAR_BATCH = 2**15
ROWS_PER_NONLINEAR_BATCH = 2**11


class GroupSolutions:
    """Solutions by group number. Most stay in their batch's arrays until asked for."""

    def __init__(self, task: Task, rows: GroupedRows) -> None:
        self._task, self._rows = task, rows
        self.batches: list[tuple[Indices, Batch]] = []
        self.singles: dict[int, Solution] = {}
        self.errors: dict[int, str] = {}
        self._batch_of, self._place_in_batch = np.full((2, len(rows.keys)), -1)
        if not rows.keys:
            raise InputError("There are no rows, so there is nothing to fit.")
        if None in rows.keys:
            self.errors[rows.keys.index(None)] = (
                "These rows have no group. Fill in the column to use them."
            )
        for group in np.flatnonzero(rows.sizes == 0).tolist():
            self.errors.setdefault(group, "Every row has a missing value or a weight of zero.")
        if can_batch(task):
            self._solve_batches()
        left = [
            group
            for group in np.flatnonzero(self._batch_of < 0).tolist()
            if group not in self.errors
        ]
        for done, (group, outcome) in enumerate(
            zip(left, map_in_order(self._single, left), strict=True)
        ):
            advance("Fitting groups", done / len(left))
            if isinstance(outcome, str):
                self.errors[group] = outcome
            else:
                self.singles[group] = outcome

    def __getitem__(self, group: int) -> Solution:
        if group in self.singles:
            return self.singles[group]
        return self.batches[int(self._batch_of[group])][1].solution(self._place_in_batch[group])

    def _solve_batches(self) -> None:
        sizes = self._rows.sizes
        most = ROWS_PER_LINEAR_BATCH if self._task.model.linear else ROWS_PER_NONLINEAR_BATCH
        is_large = sizes > most
        is_first = np.diff(sizes.cumsum() // most, prepend=-1) > 0
        edges = np.append(
            np.flatnonzero(is_first | is_large | np.roll(is_large, 1)), len(sizes)
        ).tolist()
        spans = [
            range(*ends)
            for ends in pairwise(edges)
            if not is_large[ends[0]] and sizes[slice(*ends)].any()
        ]
        for done, result in enumerate(map_in_order(self._batch, spans)):
            advance("Fitting groups", done / len(spans))
            if result is not None:
                groups, batch = result
                self._batch_of[groups[batch.is_solved]] = len(self.batches)
                self._place_in_batch[groups] = np.arange(len(groups))
                self.batches.append(result)

    def _batch(self, span: range) -> tuple[Indices, Batch] | None:
        groups = span.start + np.flatnonzero(self._rows.sizes[span.start : span.stop])
        try:
            return groups, solve_batch(
                self._task, self._rows.block(span), np.append(0, self._rows.sizes[groups].cumsum())
            )
        except InputError:  # one by one, it will show which group is at fault
            return None

    def _single(self, group: int) -> Solution | str:
        try:
            return self._task.solve(self._rows.rows(group))
        except (InputError, FitError) as error:
            return str(error)
