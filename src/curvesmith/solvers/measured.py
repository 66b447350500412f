"""A formula at a point, as a `Solution`."""

import numpy as np

from curvesmith import losses
from curvesmith.errors import FitError
from curvesmith.kernels.arrays import Vector
from curvesmith.models.curves import FormulaCurve
from curvesmith.solvers.directions import uncorrelated
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Problem, Solution, unidentified_note

UNDEFINED = (
    "The formula has no value for some rows, at any values of its parameters that were tried. "
    "Look for a log or a root of a negative number, or a division by zero, or give starting "
    "values."
)


def solution_at(
    problem: Problem,
    objective: Objective,
    point: Vector,
    method: str,
    converged: bool,
    known: Evaluation | None = None,
) -> Solution:
    """Measure a formula at a point. `known` is an evaluation of the squared loss there."""
    model, loss = problem.model, problem.loss
    evaluation = known or objective.evaluate(loss if model.is_logit else losses.SQUARES, point)
    if not evaluation.cost < np.inf:
        raise FitError(UNDEFINED)
    cost = evaluation.cost if loss.is_squared or model.is_logit else objective.cost(loss, point)
    # The squared loss has curvature 2.
    directions, is_flat = uncorrelated(
        evaluation.r_factor / (1 if model.is_logit else np.sqrt(2)), evaluation.units
    )
    unidentified = tuple(name for name, flat in zip(model.free, is_flat, strict=True) if flat)
    return Solution(
        FormulaCurve(model, point, directions[directions.any(axis=1)]),
        method,
        cost,
        *evaluation.spreads,
        converged,
        unidentified_note(
            unidentified, "Fix or remove a parameter, or measure over a wider range."
        ),
        unidentified,
        loss.rule.bend,
    )
