"""Gradient descent: by the book when given a rate, and self-tuning when not."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from curvesmith.errors import FitError, InputError, Note
from curvesmith.kernels import epochs as kernels
from curvesmith.kernels.runtime import Indices, Vector
from curvesmith.kernels.slope import GRADIENT
from curvesmith.progress import advance
from curvesmith.solvers import exact
from curvesmith.solvers.problem import Problem, Solution, listed
from curvesmith.solvers.reduced import like_exact, measured_against, reduced_surface, rough_start
from curvesmith.solvers.smooth import Reading, Surface
from curvesmith.solvers.trace import Trace

DEFAULT_EPOCHS = 1000
MOST_RECORDED = 10_000
ROWS_IN_ONE_KERNEL = 100_000
OPERATIONS_PER_CALL = 10**8  # keeps Ctrl-C prompt
TUNED_RATE = 0.5


@dataclass(frozen=True)
class GradientDescent:
    """Full-batch gradient descent on the mean loss.

    With a `rate` it takes exactly `epochs` plain steps (1,000 by default). Without one it scales
    the features, picks its own rate and runs until it converges, or for at most `epochs`.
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
        best = exact.solve(problem)
        problem = like_exact(problem, best)
        surface = reduced_surface(problem, best)
        if self.rate is None:
            trace = _tuned(
                problem,
                surface,
                best,
                MOST_RECORDED if self.epochs is None else min(int(self.epochs), MOST_RECORDED),
            )
            method = f"gradient descent on scaled features, {trace.epochs[-1]:,} epochs"
        else:
            trace = _textbook(
                problem,
                surface,
                best,
                float(self.rate),
                DEFAULT_EPOCHS if self.epochs is None else int(self.epochs),
            )
            method = f"gradient descent at rate {self.rate:g}, {trace.epochs[-1]:,} epochs"
        solution = measured_against(problem, best, surface, trace.points[-1].copy(), method)
        solution.trace = trace
        if not solution.converged:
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
    problem: Problem, surface: Surface, best: Solution, rate: float, epochs: int
) -> Trace:
    start = np.clip(problem.starting_point(0.0), surface.low, surface.high)
    if problem.model.linear is None:
        _require_a_way_down(problem, surface, start)
    elif (
        problem.loss.is_squared
        and not problem.bounds
        and rate >= _stable_rate(problem, surface, best)
    ):
        raise _divergence(problem, surface, best, rate)
    marks, size = _marks(epochs), len(start)
    records, counters = np.zeros((len(marks), 1 + 2 * size)), np.zeros(2, np.int64)
    descent = kernels.Descent(
        start, surface.low, surface.high, rate, best.total_weight, marks, records, counters
    )

    count, status = len(surface.rows), kernels.RUNNING
    block = surface.rows.sample(count) if count <= ROWS_IN_ONE_KERNEL else None
    burst = OPERATIONS_PER_CALL // ((count + 50) * len(surface.program.code)) + 1
    while status == kernels.RUNNING:
        advance("Descending", counters[kernels.EPOCH] / max(epochs, 1))
        if block is None:
            reading = surface.read(problem.loss, descent.point, GRADIENT)
            reading.gradient[:] /= reading.units
            status = kernels.step(descent, reading.sums)
        else:
            status = kernels.run_epochs(
                descent, burst, surface.program, problem.loss.rule, block.x, block.y, block.weight
            )
    if status == kernels.DIVERGED:
        raise _divergence(problem, surface, best, rate)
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


def _require_a_way_down(problem: Problem, surface: Surface, start: Vector) -> None:
    reading = surface.read(problem.loss, start, GRADIENT)
    is_stationary = not reading.gradient.any() and not problem.start
    if is_stationary or not reading.cost < np.inf:
        raise InputError(
            f"Gradient descent cannot leave {listed(problem.model.free, start)}, because "
            f"{'the gradient is zero' if reading.cost < np.inf else 'the formula has no value'} "
            "there. Give a start, as in start={...} or --start NAME=VALUE."
        )


def _stable_rate(problem: Problem, surface: Surface, best: Solution) -> float:
    """2 over the top eigenvalue of the mean loss's Hessian at the answer."""
    reading = surface.read(problem.loss, best.curve.params)
    with np.errstate(all="ignore"):
        root = np.nan_to_num(reading.triangle / reading.units)
        return float(2 * best.total_weight / np.linalg.norm(root, 2) ** 2)


def _divergence(problem: Problem, surface: Surface, best: Solution, rate: float) -> FitError:
    advice = "Lower the rate"
    if not problem.loss.is_pinball and rate >= (limit := _stable_rate(problem, surface, best)):
        where = "" if problem.model.linear and problem.loss.is_squared else " near the answer"
        advice = f"The largest stable rate{where} is {limit:.4g}. Use less than that"
    return FitError(
        f"Gradient descent diverges at rate {rate:g}. {advice}, or leave the rate out to have one "
        "chosen."
    )


def _tuned(problem: Problem, surface: Surface, best: Solution, epochs: int) -> Trace:
    """Descend in coordinates where the features, as the loss weighs them, are uncorrelated.

    There the cost is a round bowl, and one rate suits every direction. It is halved whenever a
    step would go uphill. A pinball's corner is rounded, by less each time the descent settles.
    """
    loss, steps = problem.loss, []
    point, rate = rough_start(problem), TUNED_RATE
    bend = surface.read(loss, point, depth=0).cost / best.total_weight if loss.is_pinball else 0.0
    smallest_bend, previous_gain = 1e-9 * best.cost / best.total_weight + 1e-15 * bend, math.inf
    reading = surface.read(working := loss.bent(bend) if bend else loss, point)
    for epoch in range(epochs + 1):
        advance("Descending", None)
        shown = surface.read(loss, reading.point, GRADIENT) if bend else reading
        steps.append(np.concatenate([[shown.cost], shown.point, shown.gradient / shown.units]))
        step = _downhill(surface, reading)
        gain = -float(step / reading.units @ reading.gradient)
        at_rounding = previous_gain <= gain <= 1e-13 * reading.cost
        if epoch == epochs or not gain < math.inf:
            break
        if bend > smallest_bend and (gain <= 1e-3 * bend * best.total_weight or rate < 1e-9):
            bend, rate = bend / 5, TUNED_RATE
            reading = surface.read(working := loss.bent(bend), reading.point)
            continue
        if gain <= 1e-24 * (reading.cost + 1e-6 * steps[0][0]) or at_rounding or rate < 1e-9:
            break
        previous_gain = gain
        while rate >= 1e-9:
            trial = surface.read(
                working, np.clip(reading.point + rate * step, surface.low, surface.high)
            )
            if trial.cost <= reading.cost * (1 + 1e-14):
                reading, rate = trial, min(2 * rate, TUNED_RATE)
                break
            rate /= 2
    table, size, numbers = np.array(steps), len(point), np.arange(len(steps))
    mean = table / best.total_weight
    return Trace(
        "descent",
        problem.model.free,
        numbers,
        table[:, 1 : 1 + size],
        mean[:, 1 + size :],
        mean[:, 0],
    )


def _downhill(surface: Surface, reading: Reading) -> Vector:
    held = np.where(
        reading.gradient > 0, reading.point <= surface.low, reading.point >= surface.high
    )
    return (
        reading.newton_step(np.flatnonzero(~held))
        if not held.all()
        else np.zeros_like(reading.point)
    )
