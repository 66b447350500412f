"""Everything that a fit is to do, apart from the rows to do it on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Protocol

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import Rows
from curvesmith.errors import InputError
from curvesmith.kernels.arrays import Column
from curvesmith.kernels.evaluate.loss import VALUE
from curvesmith.losses import Loss
from curvesmith.models.curves import Curve
from curvesmith.models.flexible import SHAPED_BY_ROWS
from curvesmith.models.formula_model import RESPONSE, FormulaModel
from curvesmith.models.parameters import Parameters
from curvesmith.models.weighting import Weighting
from curvesmith.solvers import dispatch
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution

Mean = Callable[[Block], Column]


class Solver(Protocol):
    def solve(self, problem: Problem) -> Solution: ...


@dataclass(slots=True)
class Plan:
    model: FormulaModel
    loss: Loss
    weighting: Weighting | None = None
    solver: Solver | None = None  # None for the exact one
    parameters: Parameters = Parameters()  # noqa: RUF009  (it is immutable)
    errors: str = "auto"  # the kind of standard errors
    is_series: bool = False  # whether the user means to forecast, so that bands need backtests
    is_warm: bool = False

    @property
    def reweights(self) -> bool:
        """Whether the weights depend on the fitted y."""
        return self.weighting is not None and self.weighting.uses_response

    @property
    def is_plain(self) -> bool:
        """Whether one call of the exact solver, with no bounds, is all that it takes."""
        is_shaped = self.model.name in SHAPED_BY_ROWS
        return not (self.solver or self.reweights or self.parameters.bounds or is_shaped)

    @property
    def needs_one_pass(self) -> bool:
        form, method = self.model.linear, self.loss.choose(dispatch.METHODS)
        return method.is_one_pass and form is not None and self.is_plain and not form.has_offset

    def warm_from(self, curve: Curve) -> "Plan":
        """For rows or weights so like those behind `curve` that no wide search is needed."""
        start = dict(zip(curve.model.free, curve.params, strict=True))
        parameters = self.parameters._replace(start=start)
        return replace(self, model=curve.model, parameters=parameters, is_warm=True)

    def problem(self, rows: Rows, mean: Mean = attrgetter("y")) -> Problem:
        """The rows as the solver sees them. `mean` gives the y of a weight formula."""
        if self.weighting is not None and self.weighting.is_formula:
            rows = rows.through(partial(self.weighting.applied, mean))
        if self.model.left != RESPONSE:
            rows = rows.through(partial(_on_fitted_scale, self.model))
        start, _, bounds = self.parameters
        return Problem(self.model, self.loss, rows, start, bounds, self.is_warm)

    def solve(self, problem: Problem) -> Solution:
        """By the chosen solver."""
        if self.solver is not None:
            if self.model.name in SHAPED_BY_ROWS:
                raise InputError(f"Only the default solver can shape a {self.model.name} curve.")
            if not self.model.free:
                raise InputError(
                    "The model has no free parameter, so there is nothing to search for. Use the "
                    "default solver."
                )
            return self.solver.solve(problem)
        solution, form = dispatch.solve(problem), self.model.linear
        if form and form.has_offset and form.has_intercept:
            # The solver saw y less the offset, but R² is about y itself.
            objective = Objective.of(problem, float(problem.rows.sample(1000).y[0]))
            solution.total_squares = objective.evaluate(solution.curve.params, VALUE).spreads[1]
        return solution


def _on_fitted_scale(model: FormulaModel, block: Block) -> Block:
    y = model.to_fitted_scale(block.y)
    with np.errstate(invalid="ignore"):
        # A square, for one, cannot be undone for a negative y.
        works = np.isfinite(y) & (model.to_response(y) * block.y >= 0)
    if not works.all():
        raise InputError(
            f"The left side has no value, or cannot be undone, where {model.response} is "
            f"{block.y[works.argmin()]:g}. Leave such rows out, or fit {model.response} itself."
        )
    return block.having(y=y)
