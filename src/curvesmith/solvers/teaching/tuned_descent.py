"""Gradient descent that rescales the features once, and then picks each epoch's rate.

At the start, the features are made uncorrelated and of unit size; for a line, that is standardising
x. Every step then goes straight down the gradient in those coordinates. Only a nonlinear
model can leave that scale so far behind that descent stalls, and is then rescaled where it stands.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.loss import GRADIENT
from curvesmith.losses import SQUARES
from curvesmith.progress import advance
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.teaching.reduced import is_quadratic, rough_start
from curvesmith.solvers.teaching.trace import Moves, Trace
from curvesmith.tolerances import ROUNDING

MOST_EPOCHS = 10_000
MOST_HALVINGS = 60
# The epochs in which a nonlinear model must settle before it is rescaled: at first, and after that.
FIRST_PATIENCE, LATER_PATIENCE = 1000, 20
# A feature with less than this share of its length left, beside the earlier ones, repeats them.
REDUNDANT = 1e-14
# The long rate is tried where the short one is at least this share of it: the way is then clear.
CLEAR_WAY = 0.8
SHORT_RATES_KEPT = 5
NOT_WORTH_RESCALING = 1e-12  # of the cost, which rounding can hide

Flags = NDArray[np.bool_]


class Move(NamedTuple):
    values: Vector
    gradient: Vector
    rate: float
    reached: Vector
    point: Vector  # the parameters that were reached


class Rescaling(NamedTuple):
    """Coordinates u, with the parameters at `origin + matrix @ u`, in which bounds are a box."""

    origin: Vector
    matrix: Matrix
    low: Vector
    high: Vector
    total_weight: float

    @classmethod
    def at(cls, objective: Objective, total_weight: float, first: Flags, start: Vector) -> Self:
        """By Gram-Schmidt on the curve's derivatives, which for a linear model are its features."""
        evaluation = objective.under(SQUARES).evaluate(start)
        features = np.nan_to_num(evaluation.r_factor) / math.sqrt(2 * total_weight)
        matrix, lengths = np.diag(evaluation.units), np.hypot.reduce(features)
        is_bounded = np.isfinite(objective.low) | np.isfinite(objective.high)
        done: list[int] = []
        for at in np.lexsort((~first, is_bounded)).tolist():
            for _ in range(2):  # once more, for what rounding left
                shares = features[:, at] @ features[:, done]
                features[:, at] -= features[:, done] @ shares
                matrix[:, at] -= matrix[:, done] @ shares
            if (length := math.hypot(*features[:, at])) > REDUNDANT * lengths[at]:
                features[:, at] /= length
                matrix[:, at] /= length
                done += [at] * (not is_bounded[at])  # a bounded parameter moves with no other
        low, high = ((end - start) / matrix.diagonal() for end in (objective.low, objective.high))
        return cls(start, matrix, low, high, total_weight)

    def params(self, u: Vector, objective: Objective) -> Vector:
        point = np.where(u <= self.low, objective.low, self.origin + self.matrix @ u)
        return np.where(u >= self.high, objective.high, point)

    def gradient(self, evaluation: Evaluation) -> Vector:
        return (evaluation.gradient / evaluation.units) @ self.matrix / self.total_weight

    def is_free(self, u: Vector, gradient: Vector) -> Flags:
        """Whether no bound stands in each one's way down."""
        return ~np.where(gradient > 0, u <= self.low, u >= self.high)

    def curvature_rate(self, evaluation: Evaluation, gradient: Vector) -> float:
        """The rate that would reach the lowest point along the gradient, were it a parabola."""
        rise = evaluation.r_factor @ (self.matrix @ gradient / evaluation.units)
        return float(self.total_weight * (gradient @ gradient) / (rise @ rise))


def _constants(problem: Problem, start: Vector) -> Flags:
    """The parameters that only lift the curve. Taking them first centres the other features."""
    spreads: Vector = np.ptp(problem.model.jacobian(start, problem.rows.sample(100).x), axis=1)
    return np.equal(spreads, 0)


def tuned_descent(
    problem: Problem, objective: Objective, best: Solution, epochs: int | None
) -> Trace:
    start, weight = rough_start(problem), best.total_weight
    most = MOST_EPOCHS if epochs is None else min(int(epochs), MOST_EPOCHS)
    rescale = partial(Rescaling.at, objective, weight, _constants(problem, start))
    run = _Run(problem, rescale, most, first := rescale(start), np.zeros_like(start))
    stages = problem.loss.stages(objective.cost(start), best.cost, weight)
    for stage, settled in stages:
        run.settle(objective.under(stage), settled)
    points = np.array([start, *(move.point for move in run.moves)])
    evaluations = [objective.evaluate(point, GRADIENT) for point in points]
    last = Move(run.u, run.frame.gradient(evaluations[-1]), math.nan, run.u, points[-1])
    values, followed, rates, reached, _ = map(np.array, zip(*run.moves, last, strict=True))
    names = tuple(f"u{place}" for place in range(1, len(start) + 1))
    moves = Moves(
        names,
        values,
        followed,
        rates,
        reached,
        1,
        first.matrix,
        tuple(run.rescaled),
        len(stages) > 1,
    )
    return Trace(
        "descent",
        problem.model.free,
        np.arange(len(points)),
        points,
        np.array([each.gradient / each.units for each in evaluations]) / weight,
        np.array([each.cost for each in evaluations]) / weight,
        moves,
    )


@dataclass
class _Run:
    problem: Problem
    rescale: Callable[[Vector], Rescaling]
    most_epochs: int
    frame: Rescaling
    u: Vector
    moves: list[Move] = field(default_factory=list)
    rescaled: list[int] = field(default_factory=list)  # the epochs that began in a new frame

    def settle(self, objective: Objective, settled: float) -> None:
        """Descend until no more than this is left to gain, or a fresh scale gains nothing."""
        is_linear, cost = self.problem.model.linear is not None, math.inf
        # A round bowl would take one step, with nothing to watch. Half the way each time shows it.
        by_halves = is_quadratic(self.problem) and not self.problem.bounds
        while (epochs := self.most_epochs - len(self.moves)) > 0:
            patience = epochs if is_linear else LATER_PATIENCE if self.rescaled else FIRST_PATIENCE
            descent = _descend(objective, self.frame, self.u, settled, by_halves)
            for move in islice(descent, min(patience, epochs)):
                advance("Descending", None)
                self.moves.append(move)
                self.u = move.reached
            here = objective.evaluate(self.frame.params(self.u, objective))
            left = _gain_left(here, self.frame.is_free(self.u, self.frame.gradient(here)))
            is_stuck = max(settled, NOT_WORTH_RESCALING * here.cost) < left < math.inf
            if (
                is_linear
                or not is_stuck
                or here.cost >= cost
                or len(self.moves) == self.most_epochs
            ):
                return
            self.frame, self.u, cost = self.rescale(here.point), np.zeros_like(self.u), here.cost
            self.rescaled.append(len(self.moves))


def _descend(
    objective: Objective, frame: Rescaling, u: Vector, settled: float, by_halves: bool
) -> Iterator[Move]:
    """Each rate comes from how the last step changed the gradient (Barzilai and Borwein's two
    rates, chosen between adaptively), and is halved until the step goes downhill.
    """
    here, rate, least_left = objective.evaluate(frame.params(u, objective)), math.nan, math.inf
    gradient = frame.gradient(here)
    short_rates: deque[float] = deque(maxlen=SHORT_RATES_KEPT)
    while True:
        is_free = frame.is_free(u, gradient)
        left = _gain_left(here, is_free)
        is_rounding = least_left <= left <= 10 * ROUNDING * here.cost
        if is_rounding or not settled < left < math.inf:
            return
        least_left = min(left, least_left)
        if by_halves or not 0 < rate < math.inf:
            rate = frame.curvature_rate(here, gradient * is_free) / 2
        for _ in range(MOST_HALVINGS):
            reached = np.clip(u - rate * gradient, frame.low, frame.high)
            there = objective.evaluate(frame.params(reached, objective))
            if there.cost <= here.cost * (1 + ROUNDING):
                break
            rate /= 2
        else:
            return
        if (there.point == here.point).all():
            return
        yield Move(u, gradient, rate, reached, there.point)
        step, change = reached - u, (frame.gradient(there) - gradient) * is_free
        u, here, gradient = reached, there, frame.gradient(there)
        if step @ change > 0:
            long_rate = float(step @ step / (step @ change))
            short_rates.append(float(step @ change / (change @ change)))
            rate = long_rate if short_rates[-1] >= CLEAR_WAY * long_rate else min(short_rates)
        else:  # the slope grew steeper on the way down
            rate *= 2


def _gain_left(evaluation: Evaluation, is_free: Flags) -> float:
    """By the local parabola. This only says when to stop."""
    if not is_free.any():
        return 0.0
    step = evaluation.newton_step(np.flatnonzero(is_free))
    return -float(step / evaluation.units @ evaluation.gradient)
