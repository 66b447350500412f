"""Gradient descent as users ask for it, and what it says about where it ended."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from curvesmith.errors import FitError, InputError, Note
from curvesmith.solvers import dispatch
from curvesmith.solvers.problem import Problem, Solution, listed
from curvesmith.solvers.teaching.reduced import (
    is_quadratic,
    like_exact,
    measured_against,
    reduced_objective,
)
from curvesmith.solvers.teaching.trace import Trace

if TYPE_CHECKING:
    from curvesmith.solvers.teaching.plain_descent import PlainDescent

DEFAULT_EPOCHS = 1000
MOST_RATES = 7  # as many as a plot has colours for


class Divergence(FitError):
    """A descent that blew up. Its steps are in `trace`."""

    trace: Trace
    solution: Solution  # the exact one, with the steps that ran away from it
    estimate: Any = None  # that with its rows, where a single fit was asked for


@dataclass(frozen=True)
class GradientDescent:
    """Gradient descent on the mean loss.

    With a `rate` it takes exactly `epochs` plain steps (1,000 by default). With several, it runs
    each and keeps the one that ends lowest. Without one it rescales the features, picks its own
    rates and runs until it converges, or for at most `epochs` and never more than 10,000.

    With `batch`, each epoch shuffles the rows, as `seed` decides, and steps once for every so many.
    """

    rate: float | Sequence[float] | None = None
    epochs: int | None = None
    batch: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.rate, Iterable) and not isinstance(self.rate, str):
            object.__setattr__(self, "rate", tuple(self.rate) or None)
        for rate in self.rates:
            if not (isinstance(rate, Real) and 0 < float(rate) < math.inf):
                raise InputError(
                    f"The rate must be a number above zero, not {rate!r}. Leave it out to have "
                    "one chosen."
                )
        if len(self.rates) > MOST_RATES:
            raise InputError(f"At most {MOST_RATES} rates can be compared. Give fewer.")
        _require_whole("epochs", 0 if self.epochs is None else self.epochs, 0)
        _require_whole("batch", 1 if self.batch is None else self.batch, 1)
        _require_whole("seed", self.seed, 0)
        if self.batch is not None and not self.rates:
            raise InputError(
                "Mini-batches need a rate, because their noise hides which one suits. Give one, "
                "or leave the batch out."
            )

    @property
    def rates(self) -> tuple[Any, ...]:
        return self.rate if isinstance(self.rate, tuple) else (self.rate,) * (self.rate is not None)

    @np.errstate(all="ignore")  # divergence is judged by the cost
    def solve(self, problem: Problem) -> Solution:
        from curvesmith.solvers.teaching.plain_descent import PlainDescent
        from curvesmith.solvers.teaching.tuned_descent import tuned_descent

        best = dispatch.solve(problem)
        problem = like_exact(problem, best)
        objective = reduced_objective(problem, best)
        if self.rates:
            epochs = DEFAULT_EPOCHS if self.epochs is None else int(self.epochs)
            batch = self.batch and int(self.batch)
            plain = PlainDescent(problem, objective, best, epochs, batch, int(self.seed))
            trace = _lowest([plain.run(float(rate)) for rate in dict.fromkeys(self.rates)])
            method = f"gradient descent at rate {trace.rate:g}"
            method += f" in batches of {batch:,}" if batch else ""
            if trace.diverged:
                raise _divergence(plain, trace, method)
            advice = _advice(trace, plain.stable_rate)
        else:
            trace = tuned_descent(problem, objective, best, self.epochs)
            method = "gradient descent on scaled features"
            advice = "Allow more epochs, give a start nearer the answer, or use the default solver"
        epochs_run = f"{trace.epochs[-1]:,} epochs"
        point = trace.points[-1].copy()
        solution = measured_against(problem, best, objective, point, f"{method}, {epochs_run}")
        solution.trace = trace
        if best.converged and not solution.converged:
            message = (
                f"Gradient descent stopped short after {epochs_run}. The exact answer is "
                f"{listed(problem.model.free, best.curve.params)}, with a cost that is "
                f"{solution.cost - best.cost:.3g} lower. {advice}."
            )
            solution.notes += (Note("not-converged", message),)
        return solution


def _require_whole(name: str, value: Any, least: int) -> None:
    if not (isinstance(value, Real) and least <= float(value) < 2**62 and value % 1 == 0):
        raise InputError(
            f"The {name} must be a whole number of {least or 'zero'} or more, not {value!r}."
        )


def _lowest(runs: Sequence[Trace]) -> Trace:
    """The run that ends lowest or, if all diverge, that of the lowest rate."""
    chosen = min(runs, key=lambda run: (run.diverged, run.rate if run.diverged else run.losses[-1]))
    return replace(chosen, runs=tuple(runs)) if len(runs) > 1 else chosen


def _advice(trace: Trace, stable_rate: float) -> str:
    assert trace.rate is not None and trace.moves is not None
    if trace.overshoots and trace.moves.batches > 1:
        return "The batches' noise keeps it from settling: lower the rate, or use larger batches"
    if trace.overshoots:
        return "It is stepping over the minimum: lower the rate, or leave it out"
    if 2 * trace.rate > stable_rate:  # steps already cross the valley's narrowest way
        return "Run more epochs, or leave the rate out"
    return "Run more epochs, raise the rate, or leave the rate out"


def _divergence(plain: "PlainDescent", trace: Trace, method: str) -> Divergence:
    assert trace.rate is not None
    advice = "Lower the rate"
    if trace.rate >= plain.stable_rate:
        where = "" if is_quadratic(plain.problem) else " near the answer"
        advice = f"The largest stable rate{where} is {plain.stable_rate:.4g}. Use less than that"
    rates = ", ".join(f"{run.rate:g}" for run in trace.runs or [trace])
    message = (
        f"Gradient descent diverges at rate{'s' * bool(trace.runs)} {rates}. {advice}, or leave "
        "the rate out to have one chosen."
    )
    error = Divergence(message)
    error.trace = trace
    error.solution = replace(
        plain.best,
        method=method,
        converged=False,
        notes=(Note("not-converged", message),),
        trace=trace,
        exact=plain.best,
    )
    return error
