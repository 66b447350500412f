"""Grid search: the point that trying every one would find, usually without trying every one."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows
from curvesmith.errors import FitError, InputError
from curvesmith.kernels.arrays import IndexTable, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.loss import CompiledLoss
from curvesmith.kernels.evaluate.machine import evaluate
from curvesmith.kernels.evaluate.objective import COST
from curvesmith.kernels.optimise import branch_and_bound as kernels
from curvesmith.losses import SQUARES, Loss
from curvesmith.models.model import Model
from curvesmith.progress import advance
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.teaching.grid_axis import GridAxis, round_step
from curvesmith.solvers.teaching.reduced import reduced_objective, rough_start
from curvesmith.solvers.teaching.trace import Trace
from curvesmith.tolerances import ROUNDING

MOST_PRUNED_POINTS = 10**15
MOST_EVALUATIONS = 10**11  # points times rows, where none can be pruned
EVALUATIONS_PER_PASS = 2 * 10**7  # keeps Ctrl-C prompt
MOST_ZOOMS = 300
NARROWEST_START, FINEST_ZOOM = 1e-3, 1e-10  # of the widest span that a parameter could need
MOST_RECORDED = 10_000

Found = tuple[Indices, float]


def refuse_if_too_large(problem: Problem, points: int) -> None:
    most = (
        MOST_PRUNED_POINTS
        if problem.model.linear
        else MOST_EVALUATIONS // (len(problem.rows) + 100)
    )
    if points > most:
        size = f"{points:,}" if points < 10**30 else f"{Decimal(points):.2e}"
        raise InputError(
            f"The grid has {size} points; for this model and data the limit is {most:,}. "
            "Use larger steps, narrower ranges or fewer parameters, or the default solver."
        )


class GridSearch:
    """Searches grids for one problem, and remembers each improvement."""

    def __init__(self, problem: Problem, best: Solution) -> None:
        self.problem, self.best = problem, best
        self.objective = reduced_objective(problem, best)
        self.rows = len(self.objective.rows)
        self.improvements: list[list[float]] = []
        # Costs that differ by what rounding y would cause are ties.
        sample = self.objective.rows.sample(1000)
        rounding = ROUNDING * np.abs(sample.y).max()
        self.noise = float(sample.weights.mean() * self.rows * rounding**problem.loss.degree)
        if problem.model.linear:
            as_terms = partial(
                _as_terms, self.objective.model, problem.loss, len(problem.model.free)
            )
            self.terms, terms = self.objective.rows.through(as_terms), as_terms(sample)
            self.term_sizes = np.abs(terms.x[:-2]).mean(axis=1) + np.finfo(float).tiny
            if len(sample) == self.rows:
                self.terms = MemoryRows([terms])

    def best_of(self, axes: Sequence[GridAxis], order: Sequence[int]) -> Indices:
        """The indices of the best point. `order` lists the axes from the outermost loop inward."""
        table = np.array([axis[:3] for axis in axes], np.float64).T.copy()
        sizes, found = np.array([axis.size for axis in axes]), None
        walk = self._pruning if self.problem.model.linear else self._exhausting
        for found, cost in walk(table, sizes, np.array(order)):
            if not self.improvements or cost < self.improvements[-1][0]:
                del self.improvements[MOST_RECORDED - 1 :]
                self.improvements.append([])
            elif cost > self.improvements[-1][0]:
                continue
            # An equal point that comes earlier in the grid takes the place of the last one.
            self.improvements[-1] = [cost, *map(GridAxis.at, axes, found)]
        if found is None:
            raise FitError(
                "The formula has no value at any point of the grid. Choose other ranges."
            )
        return found

    def _pruning(self, table: Matrix, sizes: Indices, order: Indices) -> Iterator[Found]:
        best, cost = sizes.copy(), math.inf
        influence = self.term_sizes * table[kernels.STRIDE] / table[kernels.DIVISOR]
        batch = min(max(EVALUATIONS_PER_PASS // self.rows, 8), 4096)
        waiting = [np.concatenate([0 * sizes, sizes - 1])[np.newaxis]]
        while waiting:
            advance("Searching the grid", None)
            boxes = waiting.pop()
            sums = self.terms.fold(
                partial(_assess, boxes, table, self.problem.loss.compiled), operator.add
            )
            pieces, cost = kernels.branch(
                boxes, sums, table, influence, order, self.noise, best, cost
            )
            firsts = reversed(range(0, len(pieces), batch))
            waiting += [pieces[first : first + batch] for first in firsts]
            if cost < math.inf:
                yield best, cost

    def _exhausting(self, table: Matrix, sizes: Indices, order: Indices) -> Iterator[Found]:
        points, cost = int(sizes.prod()), math.inf
        batch = max(EVALUATIONS_PER_PASS // (self.rows + 300), 1)
        for first in range(0, points, batch):
            advance("Searching the grid", first / points)
            indices = np.empty((min(batch, points - first), len(sizes)), np.int64)
            indices.T[order] = np.unravel_index(
                np.arange(first, first + len(indices)), sizes[order]
            )
            numerators = table[kernels.FIRST] + indices * table[kernels.STRIDE]
            values = numerators / table[kernels.DIVISOR]
            costs = self.objective.sums_at(values)[:, COST]
            records = np.fmin.accumulate(np.append(cost, costs))
            for index in np.flatnonzero(records[1:] < records[:-1]):
                if costs[index] * (1 + kernels.TIE) + self.noise < cost:
                    cost = float(costs[index])
                    yield indices[index], cost

    def zoom(self) -> Vector:
        """Search around the best point so far, with finer steps once it is no longer at an edge."""
        problem, point = self.problem, rough_start(self.problem)
        budget = 10**9 if problem.model.linear else max(3 * 10**6 // (self.rows + 30), 100)
        half_width = int(min(max((budget ** (1 / len(point)) - 1) / 2, 2), 50))
        refuse_if_too_large(problem, (2 * half_width + 1) ** len(point))
        # No coefficient of a fit to y can be much larger than y's length times its unit error.
        working = self.objective.rows.through(problem.loss.working_rows)
        y_length = math.sqrt(
            replace(self.objective, loss=SQUARES, rows=working).cost(0 * point)
            if problem.model.linear
            else self.best.total_squares
        )
        spans = (y_length or 1) * np.array(
            [math.hypot(*column) or 1 for column in self.best.curve.directions.T]
        )
        if problem.model.linear is None:
            spans = np.minimum(spans, np.abs(point) + NARROWEST_START * spans)
        finest = FINEST_ZOOM * spans
        for _ in range(MOST_ZOOMS):
            axes = [
                GridAxis.around(centre, round_step(span / half_width), half_width)
                for centre, span in zip(point, spans, strict=True)
            ]
            before = len(self.improvements)
            indices = self.best_of(axes, range(len(axes)))
            point = np.array(self.improvements[-1][1:])
            if (
                len(self.improvements) == before
                or np.abs(indices - half_width).max() < 0.7 * half_width
            ):
                spans = spans / max(half_width / 8, 1.6)
            if (spans < finest).all():
                break
        return point

    def trace(self) -> Trace:
        steps = np.array(self.improvements)
        numbers = np.arange(1, len(steps) + 1)
        return Trace(
            "grid",
            self.problem.model.free,
            numbers,
            steps[:, 1:],
            None,
            steps[:, 0] / self.best.total_weight,
        )


def _as_terms(model: Model, loss: Loss, size: int, block: Block) -> Block:
    """With the columns that `assess` takes."""
    program, (values,), x = model.compiled(np.zeros((1, size)), block.x)
    offset, *terms = evaluate(program, values, x)
    return block.having(x=np.array([*terms, offset, loss.ideal(block.y)]))


def _assess(boxes: IndexTable, table: Matrix, loss: CompiledLoss, block: Block) -> Matrix:
    return kernels.assess(boxes, table, loss, block.x, block.y, block.weight)
