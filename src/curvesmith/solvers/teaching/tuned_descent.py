"""Gradient descent that scales the features and picks its own rate.

It descends in coordinates where the features, as the loss weighs them, are uncorrelated and of
equal size. There the cost is a round bowl, and one rate suits every direction.
"""

import math

import numpy as np

from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.objective import GRADIENT
from curvesmith.losses import Loss
from curvesmith.progress import advance
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.teaching.reduced import rough_start
from curvesmith.solvers.teaching.trace import Trace

MOST_EPOCHS = 10_000
FULL_RATE, LEAST_RATE = 0.5, 1e-9


def tuned_descent(
    problem: Problem, objective: Objective, best: Solution, epochs: int | None
) -> Trace:
    loss, start = problem.loss, rough_start(problem)
    most = MOST_EPOCHS if epochs is None else min(int(epochs), MOST_EPOCHS)
    path = [start]
    for stage, settled in _stages(loss, objective.cost(loss, start), best):
        path += _descend(objective, stage, path[-1], settled, most + 1 - len(path))
    evaluations = [objective.evaluate(loss, point, GRADIENT) for point in path]
    gradients = np.array([each.gradient / each.units for each in evaluations]) / best.total_weight
    losses = np.array([each.cost for each in evaluations]) / best.total_weight
    return Trace(
        "descent", problem.model.free, np.arange(len(path)), np.array(path), gradients, losses
    )


def _stages(loss: Loss, first_cost: float, best: Solution) -> list[tuple[Loss, float]]:
    """Each loss to descend on in turn, and the gain below which that descent has settled.

    A pinball's corner would stall a descent, so it is rounded, by less at each stage.
    """
    if not (loss.is_pinball and 0 < first_cost < math.inf):
        return [(loss, 1e-24 * best.cost + 1e-30 * first_cost)]
    finest = min(1e-9 * best.cost + 1e-15 * first_cost, first_cost)
    roundings = np.geomspace(first_cost, finest, int(math.log(first_cost / finest, 5)) + 2)
    return [(loss.bent(each / best.total_weight), 1e-3 * each) for each in roundings]


def _descend(
    objective: Objective, loss: Loss, start: Vector, settled: float, epochs: int
) -> list[Vector]:
    """The point after each epoch. The rate is halved whenever a step would go uphill."""
    path: list[Vector] = []
    evaluation, rate, last_gain = objective.evaluate(loss, start), FULL_RATE, math.inf
    while len(path) < epochs and rate >= LEAST_RATE:
        advance("Descending", None)
        step = _downhill(objective, evaluation)
        gain = -float(step / evaluation.units @ evaluation.gradient)
        is_rounding = last_gain < gain <= 1e-13 * evaluation.cost
        if is_rounding or not settled < gain < math.inf:
            break
        trial = objective.evaluate(
            loss, np.clip(evaluation.point + rate * step, objective.low, objective.high)
        )
        if (trial.point == evaluation.point).all():
            break
        if trial.cost <= evaluation.cost * (1 + 1e-14):
            evaluation, rate, last_gain = trial, min(2 * rate, FULL_RATE), gain
            path.append(evaluation.point)
        else:
            rate /= 2
    return path


def _downhill(objective: Objective, evaluation: Evaluation) -> Vector:
    at_low, at_high = evaluation.point <= objective.low, evaluation.point >= objective.high
    free = np.flatnonzero(~np.where(evaluation.gradient > 0, at_low, at_high))
    return evaluation.newton_step(free) if len(free) else np.zeros_like(evaluation.point)
