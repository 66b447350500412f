"""A solution with the rows that can testify to its errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows, Rows, Summary
from curvesmith.data.schema import Schema
from curvesmith.fitting.plan import Plan
from curvesmith.fitting.reweighting import fitted_mean, is_empty
from curvesmith.inference.assumptions import Assumptions, examine
from curvesmith.inference.evidence import Evidence
from curvesmith.losses import Loss
from curvesmith.models.curves import Curve
from curvesmith.models.formula_model import RESPONSE
from curvesmith.solvers.problem import Problem, Solution

CACHED_ROWS = 16_008  # whose evidence stays in the cache, where a power of two would collide


@dataclass
class Witness:
    """Tests look at the block `at_hand`, and sums run over `rows`. Either may be a sample."""

    plan: Plan
    solution: Solution
    schema: Schema
    count: int  # of the rows that were fitted
    at_hand: Block
    rows: Rows

    @property
    def loss(self) -> Loss:
        return self.solution.loss.stand_in

    @property
    def df(self) -> float:
        return float(self.count - self.solution.empty_rows - self.solution.rank)

    @property
    def share(self) -> float:
        """Of all the rows, that sums run over."""
        return len(self.rows) / self.count

    def problem_of(self, rows: Rows) -> Problem:
        """Rows as the solver saw them."""
        plan = replace(self.plan, model=self.solution.curve.model, loss=self.solution.loss)
        return plan.problem(rows, fitted_mean(self.solution))

    def evidence_of(self, block: Block) -> Evidence:
        is_as_given = self.plan.weighting is None and self.plan.model.left == RESPONSE
        seen = block if is_as_given else self.problem_of(MemoryRows([block])).rows.whole()
        return Evidence.of(self.solution.curve, self.count, seen)

    @cached_property
    def evidence(self) -> Evidence:
        evidence = self.evidence_of(self.at_hand)
        if (counts := self.solution.equivalent) is None:
            return evidence
        # Rows that are empty in both y and the curve show nothing of the scatter.
        block = evidence.block.take(
            np.flatnonzero(~is_empty(counts, evidence.block.y, evidence.fitted))
        )
        return Evidence.of(self.solution.curve, self.count - self.solution.empty_rows, block)

    @property
    def spreads(self) -> np.ndarray:
        """As in a `Batch` of one. A fit of no cost has no scatter, whatever rounding left."""
        solution = self.solution
        return np.array([[solution.cost and solution.squares, solution.total_squares]])

    @cached_property
    def assumptions(self) -> Assumptions:
        return examine(self.loss, self.schema, self.evidence, self.spreads, self.plan.errors)

    def fold(
        self,
        summarise: Callable[[Loss, Evidence], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        if len(self.at_hand) == len(self.rows):
            return summarise(self.loss, self.evidence)
        visit = partial(
            _visit, partial(summarise, self.loss), merge, self.solution.curve, self.count
        )
        return self.problem_of(self.rows).rows.fold(visit, merge)


def _visit(
    summarise: Callable[[Evidence], Summary],
    merge: Callable[[Summary, Summary], Summary],
    curve: Curve,
    count: int,
    block: Block,
) -> Summary:
    firsts = range(0, len(block), CACHED_ROWS)
    stretches = (block.take(slice(first, first + CACHED_ROWS)) for first in firsts)
    return reduce(merge, (summarise(Evidence.of(curve, count, each)) for each in stretches))
