"""Grid search: the point that trying every one would find, usually without trying every one."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, partial

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows, Rows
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
from curvesmith.solvers.teaching.reduced import (
    is_quadratic,
    parabola,
    reduced_objective,
    rough_start,
)
from curvesmith.solvers.teaching.trace import Trace
from curvesmith.tolerances import ROUNDING

MOST_PRUNED_POINTS = 10**15
MOST_EVALUATIONS = 10**11  # points times rows, where none can be pruned
EVALUATIONS_PER_PASS = 2 * 10**7  # keeps Ctrl-C prompt
MOST_ZOOMS = 300
NARROWEST_START, FINEST_ZOOM = 1e-3, 1e-10  # of the widest span that a parameter could need
MOST_RECORDED = 10_000
SAMPLE_ROWS = 1000
HALVINGS = 0.5 ** np.arange(30)[:, np.newaxis]  # of a step that overshoots

Found = tuple[Indices, float]
Walk = Callable[[Matrix, Indices, Indices], Iterator[Found]]  # over axes, their sizes and order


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
        sample = self.objective.rows.sample(SAMPLE_ROWS)
        rounding = ROUNDING * np.abs(sample.y).max()
        self.noise = float(sample.weights.mean() * self.rows * rounding**problem.loss.degree)

    def best_of(
        self, axes: Sequence[GridAxis], order: Sequence[int], walk: Walk | None = None
    ) -> Indices:
        """The indices of the best point. `order` lists the axes from the outermost loop inward."""
        table = np.array([axis[:3] for axis in axes], np.float64).T.copy()
        sizes, found = np.array([axis.size for axis in axes]), None
        walk = walk or (self._pruning if self.problem.model.linear else self._exhausting)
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

    @cached_property
    def _terms(self) -> Rows:
        model, size = self.objective.model, len(self.problem.model.free)
        terms = self.objective.rows.through(partial(_as_terms, model, self.problem.loss, size))
        return MemoryRows([terms.whole()]) if self.rows <= SAMPLE_ROWS else terms

    def _pruning(self, table: Matrix, sizes: Indices, order: Indices) -> Iterator[Found]:
        return _pruned(self._terms, self.problem.loss, self.noise, table, sizes, order)

    def _by_parabola(
        self, centre: Vector, table: Matrix, sizes: Indices, order: Indices
    ) -> Iterator[Found]:
        """Prune by the parabola that fits the cost at the centre, which takes no pass for a box."""
        here = self.objective.evaluate(centre)
        step = here.newton_step()
        lowest = next(
            (end for end in centre + HALVINGS * step if self.objective.cost(end) <= here.cost),
            centre,
        )
        rows = parabola(here.r_factor / here.units, lowest, 2 * here.cost)
        terms = MemoryRows([rows.having(x=np.vstack([rows.x, 0 * rows.y, rows.y]))])
        for found, _ in _pruned(terms, SQUARES, self.noise, table, sizes, order):
            yield found, self.objective.cost(_points(table, found))

    def _exhausting(self, table: Matrix, sizes: Indices, order: Indices) -> Iterator[Found]:
        points, cost = int(sizes.prod()), math.inf
        batch = max(EVALUATIONS_PER_PASS // (self.rows + 300), 1)
        for first in range(0, points, batch):
            advance("Searching the grid", first / points)
            indices = np.empty((min(batch, points - first), len(sizes)), np.int64)
            indices.T[order] = np.unravel_index(
                np.arange(first, first + len(indices)), sizes[order]
            )
            costs = self.objective.sums_at(_points(table, indices))[:, COST]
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
        is_rounded = problem.model.linear and problem.loss.is_smooth and not is_quadratic(problem)
        for _ in range(MOST_ZOOMS):
            axes = [
                GridAxis.around(centre, round_step(span / half_width), half_width)
                for centre, span in zip(point, spans, strict=True)
            ]
            before = len(self.improvements)
            walk = partial(self._by_parabola, point) if is_rounded else None
            indices = self.best_of(axes, range(len(axes)), walk)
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


def _points(table: Matrix, indices: Indices) -> Matrix:
    numerators = table[kernels.FIRST] + indices * table[kernels.STRIDE]
    return np.divide(numerators, table[kernels.DIVISOR])  # type: ignore[no-any-return]


def _pruned(
    terms: Rows, loss: Loss, noise: float, table: Matrix, sizes: Indices, order: Indices
) -> Iterator[Found]:
    """Branch and bound, giving the best point whenever a batch of boxes has changed it."""
    best, cost = sizes.copy(), math.inf
    term_sizes = np.abs(terms.sample(SAMPLE_ROWS).x[:-2]).mean(axis=1) + np.finfo(float).tiny
    influence = term_sizes * table[kernels.STRIDE] / table[kernels.DIVISOR]
    batch = min(max(EVALUATIONS_PER_PASS // len(terms), 8), 4096)
    waiting = [np.concatenate([0 * sizes, sizes - 1])[np.newaxis]]
    while waiting:
        advance("Searching the grid", None)
        boxes, before = waiting.pop(), best.tolist()
        sums = terms.fold(partial(_assess, boxes, table, loss.compiled), operator.add)
        pieces, cost = kernels.branch(boxes, sums, table, influence, order, noise, best, cost)
        firsts = reversed(range(0, len(pieces), batch))
        waiting += [pieces[first : first + batch] for first in firsts]
        if best.tolist() != before:
            yield best, cost


def _as_terms(model: Model, loss: Loss, size: int, block: Block) -> Block:
    """With the columns that `assess` takes."""
    program, (values,), x = model.compiled(np.zeros((1, size)), block.x)
    offset, *terms = evaluate(program, values, x)
    return block.having(x=np.array([*terms, offset, loss.ideal(block.y)]))


def _assess(boxes: IndexTable, table: Matrix, loss: CompiledLoss, block: Block) -> Matrix:
    return kernels.assess(boxes, table, loss, block.x, block.y, block.weight)
