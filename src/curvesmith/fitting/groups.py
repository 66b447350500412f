"""Solve every group of rows, on all threads, whatever becomes of the others."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from curvesmith.data.census import KEPT_ROWS
from curvesmith.data.grouped import GroupedRows
from curvesmith.data.rows import MemoryRows
from curvesmith.data.schema import Schema
from curvesmith.errors import FitError, InputError
from curvesmith.fitting import single
from curvesmith.fitting.plan import Plan
from curvesmith.kernels.arrays import Indices
from curvesmith.progress import advance
from curvesmith.solvers import dispatch
from curvesmith.solvers.batch import Batch
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.threads import map_in_order

# So many groups, of fewer rows than this on average, come of grouping by a measurement or an ID.
MOST_LONE_ROWS, LONE_ROWS = 1000, 1.1
ROWS_PER_LINEAR_BATCH = 2**15
ROWS_PER_NONLINEAR_BATCH = 2**11


class GroupBatch(NamedTuple):
    span: range
    groups: Indices  # those in the span that have rows
    ends: Indices
    solved: Batch


class GroupSolutions:
    """Solutions by group number. Most stay in their batch's arrays until asked for."""

    shared: tuple[str, ...] = ()  # the parameters that the groups have in common

    def __init__(self, plan_for: Callable[[Schema], Plan], rows: GroupedRows) -> None:
        """A group has its own schema, as it would alone, and so its own plan."""
        self.plan_for, self.plan, self.rows = plan_for, plan_for(rows.schema), rows
        self.batches: list[GroupBatch] = []
        self.singles: dict[int, Solution] = {}
        self._schemas: dict[int, Schema] = {}  # of those that were solved singly
        self.errors: dict[int, str] = {}
        self._batch_of, self._place_in_batch = np.full((2, len(rows.keys)), -1)
        if not rows.keys:
            raise InputError("There are no rows, so there is nothing to fit.")
        if len(rows.keys) > MOST_LONE_ROWS and rows.sizes.mean() < LONE_ROWS:
            raise InputError(
                f"There are {len(rows.keys):,} groups, and nearly every one has a single row. "
                "Group by a column whose values repeat."
            )
        if None in rows.keys:
            self.errors[rows.keys.index(None)] = (
                "These rows have no group. Fill in the column to use them."
            )
        for group in np.flatnonzero(rows.sizes == 0).tolist():
            self.errors.setdefault(group, "Every row has a missing value or a weight of zero.")
        self.solve_all()

    def solve_all(self) -> None:
        # Errors that need a column, or an order that a group may lack, take one group at a time.
        if (
            self.plan.is_plain
            and self.plan.model.free
            and self.plan.errors not in ("cluster", "serial")
        ):
            self._solve_batches()
        unsolved = np.flatnonzero(self._batch_of < 0).tolist()
        left = [group for group in unsolved if group not in self.errors]
        for done, outcome in enumerate(map_in_order(self._single, left)):
            advance("Fitting groups", done / len(left))
            if isinstance(outcome, str):
                self.errors[left[done]] = outcome
            else:
                self.singles[left[done]] = outcome

    def __getitem__(self, group: int) -> Solution:
        if group in self.singles:
            return self.singles[group]
        return self.batches[int(self._batch_of[group])].solved.solution(self._place_in_batch[group])

    @property
    def cost(self) -> float:
        """Summed over the groups that have a fit."""
        batched = (each.solved.spreads[each.solved.is_accepted, 0].sum() for each in self.batches)
        return float(sum(batched) + sum(solution.cost for solution in self.singles.values()))

    def doubted(self) -> list[int]:
        """The groups whose solutions may have notes."""
        return list(self.singles)

    def schema(self, group: int) -> Schema:
        return self._schemas.get(group) or self.rows.dated(group)

    def problem(self, span: range) -> Problem:
        """The rows of consecutive groups, as their solver sees them."""
        return self.plan.problem(MemoryRows([self.rows.block(span)]))

    def _solve_batches(self) -> None:
        sizes = self.rows.sizes
        most = ROWS_PER_LINEAR_BATCH if self.plan.model.linear else ROWS_PER_NONLINEAR_BATCH
        is_large = sizes > min(most, KEPT_ROWS)
        is_first = np.diff(sizes.cumsum() // most, prepend=-1) > 0
        edges = [*np.flatnonzero(is_first | is_large | np.roll(is_large, 1)).tolist(), len(sizes)]
        spans = [
            range(*ends)
            for ends in pairwise(edges)
            if not is_large[ends[0]] and sizes[slice(*ends)].any()
        ]
        for done, batch in enumerate(map_in_order(self._batch, spans)):
            advance("Fitting groups", done / len(spans))
            if batch is not None:
                self._batch_of[batch.groups[batch.solved.is_accepted]] = len(self.batches)
                self._place_in_batch[batch.groups] = np.arange(len(batch.groups))
                self.batches.append(batch)

    def _batch(self, span: range) -> GroupBatch | None:
        groups = span.start + np.flatnonzero(self.rows.sizes[span.start : span.stop])
        ends = np.append(0, self.rows.sizes[groups].cumsum())
        try:
            problem = self.problem(span)
            if (solved := dispatch.solve_groups(problem, ends)) is None:
                return None
        except InputError:  # one by one, it will show which group is at fault
            return None
        if single.refusal_of_yes_or_no(self.plan):
            y = problem.rows.whole().y
            solved.is_accepted[np.logical_and.reduceat((y == 0) | (y == 1), ends[:-1])] = False
        return GroupBatch(span, groups, ends, solved)

    def _single(self, group: int) -> Solution | str:
        try:
            schema, rows = self.rows.alone(group)
            self._schemas[group] = schema
            return single.solve(
                self.plan if schema is self.rows.schema else self.plan_for(schema), rows
            )
        except (InputError, FitError) as error:
            return str(error)
