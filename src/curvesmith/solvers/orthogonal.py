"""Orthogonal distance regression: least squares where x has errors too."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.data.block import SIGMA_X, Block
from curvesmith.data.rows import MemoryRows
from curvesmith.data.schema import Schema
from curvesmith.errors import FitError, InputError
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.optimise.marquardt import ROUGH_TOLERANCE
from curvesmith.losses import Loss, Squared
from curvesmith.models.curves import Curve
from curvesmith.models.flexible import SHAPED_BY_ROWS
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.function import FunctionModel
from curvesmith.models.weighting import Weighting
from curvesmith.solvers import dispatch
from curvesmith.solvers.feet import at_feet, with_exact_x
from curvesmith.solvers.iterate import minimise
from curvesmith.solvers.measure import measure
from curvesmith.solvers.nonlinear.conventions import conventional
from curvesmith.solvers.nonlinear.subsample import sample_with_ends
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import NOT_CONVERGED, Problem, Solution

METHOD = "orthogonal distance regression"
SAMPLE_ROWS = 2000
# Of the cost. The feet are found to about this, and it leaves a thousandth of a standard error.
TOLERANCE = 1e-12
SLOPES = np.tan(np.linspace(-1.5, 1.5, 30))  # of a line, in the data's own spread


@dataclass(frozen=True)
class Orthogonal:
    """The `Objective` moves each row to its foot, so all that is left to do here is to start it."""

    @np.errstate(all="ignore")  # trial points may overflow, and are then refused
    def solve(self, problem: Problem) -> Solution:
        sample = sample_with_ends(problem.rows, SAMPLE_ROWS)
        first = _ordinary(problem, with_exact_x(sample))
        model = first.model
        if isinstance(model, FunctionModel) and model.only_x is not None:
            model.refuse("Errors in x need its value at any x")
        problem = replace(problem, model=model)
        on_sample = Objective.of(replace(problem, rows=MemoryRows([sample])), sample.y[0])
        starts = [first.params, *(() if problem.is_warm else _others(problem, first, sample))]
        walks = [minimise(on_sample, start, ROUGH_TOLERANCE) for start in starts]
        start = min(walks, key=lambda each: np.nan_to_num(each.misfit, nan=np.inf)).point
        if model.traits.conventional:
            start = conventional(problem, start)
        objective = Objective.of(problem, sample.y[0])
        best = minimise(objective, start, TOLERANCE)
        solution = measure(objective, best.point, best.evaluation).of_formula(
            model, METHOD, best.converged
        )
        solution.notes += (NOT_CONVERGED,) * (not best.converged) + dispatch.bound_notes(
            problem, best.point
        )
        return solution


def check_request(
    model: FormulaModel, loss: Loss, schema: Schema, weighting: Weighting | None, has_solver: bool
) -> None:
    if not schema.has_one_axis or model.name in SHAPED_BY_ROWS:
        raise InputError(
            "sigma_x needs a named curve or a formula of one x. Leave it out, or use one."
        )
    if not isinstance(loss, Squared) or has_solver:
        raise InputError(
            "sigma_x needs least squares by the default solver. Leave out loss and solver."
        )
    if weighting is None:
        raise InputError(
            "sigma_x is weighed against y's error, so give sigma too. If only their ratio is "
            "known, give weights=1, and that ratio as sigma_x."
        )
    if weighting.uses_response:
        raise InputError(
            "With sigma_x, y's error cannot depend on the fitted y. Give it as a column, a number "
            "or a formula in x."
        )


def _ordinary(problem: Problem, block: Block) -> Curve:
    return dispatch.solve(replace(problem, rows=MemoryRows([block]))).curve


def _others(problem: Problem, first: Curve, sample: Block) -> list[Vector]:
    """Further starts: by the first curve's effective variances, and from a fan of lines."""
    starts, exact, model = [], with_exact_x(sample), first.model
    weight = at_feet(model, first.params, sample).weight
    with suppress(FitError):
        if np.isfinite(weight).all():
            starts.append(_ordinary(problem, exact.having(weight=weight)).params)
    if model.linear is not None and len(model.free) <= 2:
        x, y = sample.x[0], sample.y
        slopes = SLOPES[:, np.newaxis] * (y.std() / x.std())
        weights = 1 / (1 / sample.weights + (slopes * sample.roles[SIGMA_X]) ** 2)
        heights = y - slopes * x
        levels = (weights * heights).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        line = (levels + slopes * x)[(weights * (heights - levels) ** 2).sum(axis=1).argmin()]
        if np.isfinite(line).all():
            starts.append(_ordinary(problem, exact.having(y=line)).params)
    return starts
