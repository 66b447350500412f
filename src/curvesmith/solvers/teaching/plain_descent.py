"""Gradient descent by the book: a given rate, no scaling, and all rows or mini-batches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import InputError
from curvesmith.kernels.arrays import Indices, Vector
from curvesmith.kernels.evaluate.loss import GRADIENT
from curvesmith.kernels.optimise import epochs as kernels
from curvesmith.progress import advance
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution, listed
from curvesmith.solvers.teaching.reduced import is_quadratic
from curvesmith.solvers.teaching.trace import Moves, Trace

MOST_RECORDED = 10_000
ROWS_IN_ONE_KERNEL = 100_000
MOST_SHUFFLED_CELLS = 2 * 10**7  # an epoch's shuffled copy, and its kernel call, stay small
OPERATIONS_PER_CALL = 10**8  # keeps Ctrl-C prompt


@dataclass
class PlainDescent:
    problem: Problem
    objective: Objective
    best: Solution
    epochs: int
    batch: int | None
    seed: int

    @cached_property
    def stable_rate(self) -> float:
        """2 over the top eigenvalue of the mean loss's Hessian at the answer."""
        evaluation = self.objective.evaluate(self.best.curve.params)
        root = np.nan_to_num(evaluation.r_factor / evaluation.units)
        return float(2 * self.best.total_weight / np.linalg.norm(root, 2) ** 2)

    @property
    def batches(self) -> int:
        return -(-len(self.problem.rows) // self.batch) if self.batch else 1

    def run(self, rate: float) -> Trace:
        problem, objective = self.problem, self.objective
        # Above the stable rate a parabola's descent is lost, however slowly that shows.
        is_lost = is_quadratic(problem) and not problem.bounds and rate >= self.stable_rate
        marks = _marks(min(self.epochs, MOST_RECORDED - 1) if is_lost else self.epochs)
        records = np.zeros((len(marks), 1 + kernels.RECORD_PARTS * len(self._start)))
        counters, limits = np.zeros(2, np.int64), (objective.low, objective.high)
        descent = kernels.Descent(
            self._start.copy(), *limits, rate, self.best.total_weight, marks, records, counters
        )
        status = self._in_batches(descent) if self.batches > 1 else self._all_at_once(descent)
        if status == kernels.DIVERGED:
            last = counters[kernels.RECORDED]
            marks[last] = counters[kernels.EPOCH]
            count = last + (not last or np.isfinite(records[last]).all())
            marks, records = marks[:count], records[:count]
        points, gradients, followed, reached = np.split(records[:, 1:], kernels.RECORD_PARTS, 1)
        names, rates = problem.model.free, np.full(len(marks), rate)
        moves = Moves(names, points, followed, rates, reached, self.batches)
        diverged = is_lost or status == kernels.DIVERGED
        return Trace(
            "descent", names, marks, points, gradients, records[:, 0], moves, rate, diverged
        )

    @cached_property
    def _start(self) -> Vector:
        problem = self.problem
        start = problem.clipped(problem.starting_point(0.0))
        if problem.model.linear is None:
            evaluation = self.objective.evaluate(start, GRADIENT)
            has_value = evaluation.cost < np.inf
            if not has_value or not (evaluation.gradient.any() or problem.start):
                cause = "the gradient is zero" if has_value else "the formula has no value"
                raise InputError(
                    f"Gradient descent cannot leave {listed(problem.model.free, start)}, because "
                    f"{cause} there. Give a start, as in start={{...}} or --start NAME=VALUE."
                )
        return start

    def _all_at_once(self, descent: kernels.Descent) -> int:
        objective, status = self.objective, kernels.RUNNING
        count = len(objective.rows)
        block = objective.rows.whole() if count <= ROWS_IN_ONE_KERNEL else None
        program = objective.model.compiled(descent.point[np.newaxis], np.empty((0, 0)))[0]
        loss = self.problem.loss.compiled
        cost = (count + 50) * (len(program.code) + len(loss.program.code))
        burst = OPERATIONS_PER_CALL // cost + 1
        while status == kernels.RUNNING:
            self._tell_progress(descent)
            if block is None:
                evaluation = objective.evaluate(descent.point, GRADIENT)
                evaluation.gradient[:] /= evaluation.units
                status = kernels.step(descent, evaluation.sums)
            else:
                status = kernels.run_epochs(
                    descent, burst, program, loss, block.x, block.y, block.weight
                )
        return status

    def _in_batches(self, descent: kernels.Descent) -> int:
        assert self.batch is not None
        rows, generator, status = self._rows, np.random.default_rng(self.seed), kernels.RUNNING
        program = self.problem.model.compiled(descent.point[np.newaxis], np.empty((0, 0)))[0]
        loss = self.problem.loss.compiled
        while status == kernels.RUNNING:
            self._tell_progress(descent)
            block = rows.take(generator.permutation(len(rows)))
            status = kernels.run_batches(
                descent, self.batch, program, loss, block.x, block.y, block.weight
            )
        return status

    @cached_property
    def _rows(self) -> Block:
        rows = self.problem.rows
        most = MOST_SHUFFLED_CELLS // (len(self.problem.model.predictors) + 1)
        if len(rows) > most:
            raise InputError(
                f"Mini-batches shuffle the rows in memory, and take at most {most:,} of these. "
                "Use fewer rows, or leave the batch out."
            )
        return rows.whole()

    def _tell_progress(self, descent: kernels.Descent) -> None:
        advance("Descending", descent.counters[kernels.EPOCH] / max(self.epochs, 1))


def _marks(epochs: int) -> Indices:
    """Every epoch or, of too many, the first thousand, the last two, and a spread of the rest."""
    if epochs < MOST_RECORDED:
        return np.arange(epochs + 1)
    spread = np.concatenate([np.geomspace(1000, epochs, 4000), np.linspace(0, epochs, 4001)])
    within = np.minimum(spread.astype(np.int64), epochs)
    return np.unique(np.concatenate([np.arange(1000), within, [epochs - 1, epochs]]))
