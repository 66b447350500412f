"""Gradient descent that scales the features and picks its own rate.

It descends in coordinates where the features, as the loss weighs them, are uncorrelated and of
equal size. There the cost is a round bowl, and one rate suits every direction.
"""

import math

import numpy as np

from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.loss import GRADIENT
from curvesmith.progress import advance
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.teaching.reduced import rough_start
from curvesmith.solvers.teaching.trace import Trace
from curvesmith.tolerances import ROUNDING

MOST_EPOCHS = 10_000
FULL_RATE, LEAST_RATE = 0.5, 1e-9


def tuned_descent(
    problem: Problem, objective: Objective, best: Solution, epochs: int | None
) -> Trace:
    start = rough_start(problem)
    most = MOST_EPOCHS if epochs is None else min(int(epochs), MOST_EPOCHS)
    path = [start]
    for stage, settled in problem.loss.stages(objective.cost(start), best.cost, best.total_weight):
        path += _descend(objective.under(stage), path[-1], settled, most + 1 - len(path))
    evaluations = [objective.evaluate(point, GRADIENT) for point in path]
    gradients = np.array([each.gradient / each.units for each in evaluations]) / best.total_weight
    losses = np.array([each.cost for each in evaluations]) / best.total_weight
    return Trace(
        "descent", problem.model.free, np.arange(len(path)), np.array(path), gradients, losses
    )


def _descend(objective: Objective, start: Vector, settled: float, epochs: int) -> list[Vector]:
    """The point after each epoch. The rate is halved whenever a step would go uphill."""
    path: list[Vector] = []
    evaluation, rate, last_gain = objective.evaluate(start), FULL_RATE, math.inf
    while len(path) < epochs and rate >= LEAST_RATE:
        advance("Descending", None)
        step = _downhill(objective, evaluation)
        gain = -float(step / evaluation.units @ evaluation.gradient)
        is_rounding = last_gain < gain <= 10 * ROUNDING * evaluation.cost
        if is_rounding or not settled < gain < math.inf:
            break
        trial = objective.evaluate(
            np.clip(evaluation.point + rate * step, objective.low, objective.high)
        )
        if (trial.point == evaluation.point).all():
            break
        if trial.cost <= evaluation.cost * (1 + ROUNDING):
            evaluation, rate, last_gain = trial, min(2 * rate, FULL_RATE), gain
            path.append(evaluation.point)
        else:
            rate /= 2
    return path


def _downhill(objective: Objective, evaluation: Evaluation) -> Vector:
    at_low, at_high = evaluation.point <= objective.low, evaluation.point >= objective.high
    free = np.flatnonzero(~np.where(evaluation.gradient > 0, at_low, at_high))
    return evaluation.newton_step(free) if len(free) else np.zeros_like(evaluation.point)
