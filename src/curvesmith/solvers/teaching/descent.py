"""Gradient descent: by the book when given a rate, and self-tuning when not."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from curvesmith.errors import FitError, InputError, Note
from curvesmith.kernels.arrays import Indices, Vector
from curvesmith.kernels.evaluate.loss import GRADIENT
from curvesmith.kernels.optimise import epochs as kernels
from curvesmith.progress import advance
from curvesmith.solvers import dispatch
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution, listed
from curvesmith.solvers.teaching.reduced import (
    is_quadratic,
    like_exact,
    measured_against,
    reduced_objective,
)
from curvesmith.solvers.teaching.trace import Trace
from curvesmith.solvers.teaching.tuned_descent import tuned_descent

DEFAULT_EPOCHS = 1000
MOST_RECORDED = 10_000
ROWS_IN_ONE_KERNEL = 100_000
OPERATIONS_PER_CALL = 10**8  # keeps Ctrl-C prompt


@dataclass(frozen=True)
class GradientDescent:
    """Full-batch gradient descent on the mean loss.

    With a `rate` it takes exactly `epochs` plain steps (1,000 by default). Without one it scales
    the features, picks its own rate and runs until it converges, or for at most `epochs`
    and never more than 10,000.
    """

    rate: float | None = None
    epochs: int | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not (isinstance(self.rate, Real) and 0 < self.rate < math.inf):
            raise InputError(
                f"The rate must be a number above zero, not {self.rate!r}. Leave it out to have "
                "one chosen."
            )
        if self.epochs is not None and not (
            isinstance(self.epochs, Real) and 0 <= self.epochs < 2**62 and self.epochs % 1 == 0
        ):
            raise InputError(
                f"The epochs must be a whole number of zero or more, not {self.epochs!r}."
            )

    @np.errstate(all="ignore")  # divergence is judged by the cost
    def solve(self, problem: Problem) -> Solution:
        best = dispatch.solve(problem)
        problem = like_exact(problem, best)
        objective = reduced_objective(problem, best)
        if self.rate is None:
            trace = tuned_descent(problem, objective, best, self.epochs)
            method = f"gradient descent on scaled features, {trace.epochs[-1]:,} epochs"
        else:
            trace = _textbook(
                problem,
                objective,
                best,
                float(self.rate),
                DEFAULT_EPOCHS if self.epochs is None else int(self.epochs),
            )
            method = f"gradient descent at rate {self.rate:g}, {trace.epochs[-1]:,} epochs"
        solution = measured_against(problem, best, objective, trace.points[-1].copy(), method)
        solution.trace = trace
        if best.converged and not solution.converged:
            solution.notes += (self._stopped_short(problem, solution, best, trace),)
        return solution

    def _stopped_short(
        self, problem: Problem, solution: Solution, best: Solution, trace: Trace
    ) -> Note:
        if self.rate is None:
            advice = "Allow more epochs, give a start nearer the answer, or use the default solver"
        elif (np.diff(trace.losses[-10:]) > 0).any():
            advice = "It is stepping over the minimum: lower the rate, or leave it out"
        else:
            advice = "Run more epochs, raise the rate, or leave the rate out"
        return Note(
            "not-converged",
            f"Gradient descent stopped short after {trace.epochs[-1]:,} epochs. The exact answer "
            f"is {listed(problem.model.free, best.curve.params)}, with a cost that is "
            f"{solution.cost - best.cost:.3g} lower. {advice}.",
        )


def _textbook(
    problem: Problem, objective: Objective, best: Solution, rate: float, epochs: int
) -> Trace:
    start = np.clip(problem.starting_point(0.0), objective.low, objective.high)
    if problem.model.linear is None:
        _require_a_way_down(problem, objective, start)
    elif (
        is_quadratic(problem)
        and not problem.bounds
        and rate >= _stable_rate(problem, objective, best)
    ):
        raise _divergence(problem, objective, best, rate)
    marks, size = _marks(epochs), len(start)
    records, counters = np.zeros((len(marks), 1 + 2 * size)), np.zeros(2, np.int64)
    descent = kernels.Descent(
        start, objective.low, objective.high, rate, best.total_weight, marks, records, counters
    )

    count, status = len(objective.rows), kernels.RUNNING
    block = objective.rows.whole() if count <= ROWS_IN_ONE_KERNEL else None
    program = objective.model.compiled(start[np.newaxis], np.empty((0, 0)))[0]
    loss = problem.loss.compiled
    burst = OPERATIONS_PER_CALL // ((count + 50) * (len(program.code) + len(loss.program.code))) + 1
    while status == kernels.RUNNING:
        advance("Descending", counters[kernels.EPOCH] / max(epochs, 1))
        if block is None:
            evaluation = objective.evaluate(descent.point, GRADIENT)
            evaluation.gradient[:] /= evaluation.units
            status = kernels.step(descent, evaluation.sums)
        else:
            status = kernels.run_epochs(
                descent, burst, program, loss, block.x, block.y, block.weight
            )
    if status == kernels.DIVERGED:
        raise _divergence(problem, objective, best, rate)
    return Trace(
        "descent",
        problem.model.free,
        marks,
        records[:, 1 : 1 + size],
        records[:, 1 + size :],
        records[:, 0],
    )


def _marks(epochs: int) -> Indices:
    """Every epoch or, of too many, the first thousand and others spread evenly and by ratio."""
    if epochs < MOST_RECORDED:
        return np.arange(epochs + 1)
    spread = np.concatenate(
        [np.geomspace(1000, epochs, 4000), np.linspace(0, epochs, 4001)]
    ).astype(np.int64)
    return np.unique(np.concatenate([np.arange(1000), np.minimum(spread, epochs), [epochs]]))


def _require_a_way_down(problem: Problem, objective: Objective, start: Vector) -> None:
    evaluation = objective.evaluate(start, GRADIENT)
    is_stationary = not evaluation.gradient.any() and not problem.start
    if is_stationary or not evaluation.cost < np.inf:
        raise InputError(
            f"Gradient descent cannot leave {listed(problem.model.free, start)}, because "
            f"{'the gradient is zero' if evaluation.cost < np.inf else 'the formula has no value'} "
            "there. Give a start, as in start={...} or --start NAME=VALUE."
        )


def _stable_rate(problem: Problem, objective: Objective, best: Solution) -> float:
    """2 over the top eigenvalue of the mean loss's Hessian at the answer."""
    evaluation = objective.evaluate(best.curve.params)
    with np.errstate(all="ignore"):
        root = np.nan_to_num(evaluation.r_factor / evaluation.units)
        return float(2 * best.total_weight / np.linalg.norm(root, 2) ** 2)


def _divergence(problem: Problem, objective: Objective, best: Solution, rate: float) -> FitError:
    advice = "Lower the rate"
    if rate >= (limit := _stable_rate(problem, objective, best)):
        where = "" if is_quadratic(problem) else " near the answer"
        advice = f"The largest stable rate{where} is {limit:.4g}. Use less than that"
    return FitError(
        f"Gradient descent diverges at rate {rate:g}. {advice}, or leave the rate out to have one "
        "chosen."
    )
