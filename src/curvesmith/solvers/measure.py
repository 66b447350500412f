"""A point of an objective, as a `Solution`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import FitError, Note
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.losses import SQUARES
from curvesmith.models.curves import Curve, FormulaCurve
from curvesmith.models.formula_model import FormulaModel
from curvesmith.solvers.directions import uncorrelated
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Solution, unidentified_note

# A row at the boundary is taken to pin a parameter if it shrinks its error by more than this.
PINNING_RATIO = 10

AT_BOUNDARY = Note(
    "at-bound",
    "The fitted mean reaches the end of its range at some rows, so standard errors and bands "
    "mean little there. The intervals are by profile, and hold. Fix the term that has vanished, "
    "or use a link that keeps the mean in range.",
)
UNDEFINED = (
    "The formula has no value for some rows, at any values of its parameters that were tried. "
    "Look for a log or a root of a negative number, or a division by zero, or give starting "
    "values."
)


class Information(NamedTuple):
    """What the rows say about the parameters at a point."""

    evaluation: Evaluation
    directions: Matrix
    is_flat: NDArray[np.bool_]  # for each parameter
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Information":
        r_factor = evaluation.r_factor / np.sqrt(2 * evaluation.loss.unit_cost)
        return cls(evaluation, *uncorrelated(r_factor, evaluation.units))


class Measured(NamedTuple):
    objective: Objective
    cost: float
    information: Information

    def solution(
        self, curve: Callable[[Vector, Matrix], Curve], method: str, converged: bool
    ) -> Solution:
        evaluation, directions, _, notes = self.information
        fitted = curve(evaluation.point, directions)
        return Solution(
            fitted, self.objective.loss, method, self.cost, *evaluation.spreads, converged, notes
        )

    def of_formula(
        self, model: FormulaModel, method: str, converged: bool, causes: Mapping[int, Note] = {}
    ) -> Solution:
        """`causes` has a note for each parameter that is known to have no slope, and why."""
        solution = self.solution(partial(_formula_curve, model), method, converged)
        flat = [at for at, is_flat in enumerate(self.information.is_flat) if is_flat]
        solution.unidentified = tuple(model.free[at] for at in flat)
        solution.notes += tuple(causes[at] for at in flat if at in causes) + unidentified_note(
            tuple(model.free[at] for at in flat if at not in causes),
            "Fix or remove a parameter, or measure over a wider range.",
        )
        return solution


def measure(objective: Objective, point: Vector, known: Evaluation | None = None) -> Measured:
    """The cost and the information at a point. A `known` evaluation may save a pass."""
    loss, informing = objective.loss, objective.loss.information or SQUARES
    if known is not None and not (known.point == point).all():
        known = None
    evaluation = known
    if evaluation is None or evaluation.loss is not informing:
        evaluation = objective.under(informing).evaluate(point)
    if not evaluation.cost < np.inf:
        raise FitError(UNDEFINED)
    if known is None or known.loss is not loss:
        cost = evaluation.cost if informing is loss else objective.cost(point)
    else:
        cost = known.cost
    information = Information.of(evaluation)
    if (inside := loss.off_boundary(len(objective.rows))) is not None:
        other = Information.of(objective.under(inside).evaluate(point))
        errors, other_errors = (
            np.hypot.reduce(each.directions, initial=0) for each in (information, other)
        )
        if (other_errors > PINNING_RATIO * errors).any():
            information = other._replace(notes=(AT_BOUNDARY,))
    return Measured(objective, cost, information)


def _formula_curve(model: FormulaModel, point: Vector, directions: Matrix) -> Curve:
    return FormulaCurve(model, point, directions[directions.any(axis=1)])
