"""Everything that a fit is asked to do, apart from the rows to do it on."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import Rows
from curvesmith.errors import InputError, Note
from curvesmith.fitting.validate import check_outcomes
from curvesmith.kernels.evaluate.objective import VALUE
from curvesmith.losses import Loss
from curvesmith.models.curves import Curve
from curvesmith.models.model import RESPONSE, Model
from curvesmith.models.weighting import Weighting
from curvesmith.solvers import dispatch
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution

MOST_REWEIGHTINGS = 100
WEIGHTS_UNSETTLED = Note(
    "not-converged",
    "The weights, which depend on the fitted y, did not settle. This happens when the curve passes "
    "near zero. Use weights in x, or a column of weights.",
)


class Solver(Protocol):
    def solve(self, problem: Problem) -> Solution: ...


@dataclass(slots=True)
class Task:
    model: Model
    loss: Loss
    weighting: Weighting | None = None
    solver: Solver | None = None  # None for the exact one
    start: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    is_warm: bool = False

    @property
    def needs_one_pass(self) -> bool:
        """Whether this is plain linear least squares, which as a rule reads the rows only once."""
        reweights = self.weighting is not None and self.weighting.uses_response
        return (
            self.loss.is_squared
            and self.model.linear is not None
            and not (self.solver or reweights or self.bounds or self.model.linear.has_offset)
        )

    def warm_from(self, curve: Curve) -> "Task":
        """For rows or weights so like those behind `curve` that no wide search is needed."""
        start = dict(zip(curve.model.free, curve.params, strict=True))
        return replace(self, model=curve.model, start=start, is_warm=True)

    def solve(self, rows: Rows) -> Solution:
        check_outcomes(self.model, rows)
        if self.weighting is None or not self.weighting.uses_response:
            return self._solve(self.problem(rows, None))
        settled = self._reweighted(rows)
        return settled if self.solver is None else self._solve(self.problem(rows, settled.curve))

    def _solve(self, problem: Problem) -> Solution:
        if self.solver is not None:
            if not self.model.free:
                raise InputError(
                    "The model has no free parameter, so there is nothing to search for. Use the "
                    "default solver."
                )
            return self.solver.solve(problem)
        solution = dispatch.solve(problem)
        if (
            self.model.linear
            and self.model.linear.has_offset
            and self.model.linear.has_intercept
            and not self.model.is_logit
        ):
            # The solver saw y less the offset, but R² is about y itself.
            objective = Objective.of(problem, float(problem.rows.sample(1000).y[0]))
            evaluation = objective.evaluate(self.loss, solution.curve.params, VALUE)
            solution.total_squares = evaluation.spreads[1]
        return solution

    def problem(self, rows: Rows, curve: Curve | None) -> Problem:
        """The rows as the solver sees them. `curve` gives the y of a weight formula."""
        if self.weighting is not None and self.weighting.is_formula:
            rows = rows.through(partial(self.weighting.applied, curve))
        if self.model.left != RESPONSE:
            rows = rows.through(partial(on_fitted_scale, self.model))
        return Problem(self.model, self.loss, rows, self.start, self.bounds, self.is_warm)

    def _reweighted(self, rows: Rows) -> Solution:
        """Weight by the fitted y until that stops changing. Observed y would bias the fit."""
        solution = None
        with suppress(InputError):  # an observed y may be zero where no fitted one is
            solution = dispatch.solve(self.problem(rows, None))
        solution = solution or dispatch.solve(replace(self, weighting=None).problem(rows, None))
        sample = rows.sample(1000)
        x = sample.x
        fitted = solution.curve.values(x)
        for _ in range(MOST_REWEIGHTINGS):
            curve, before = solution.curve, fitted
            solution = dispatch.solve(self.warm_from(curve).problem(rows, curve))
            fitted = solution.curve.values(x)
            if (
                np.abs(fitted - before) <= 1e-10 * np.abs(fitted) + 1e-13 * np.abs(fitted).max()
            ).all():
                break
        else:
            return _unsettled(solution)
        # A curve that has dived towards zero gives some rows all the weight.
        has_dived = (np.abs(sample.y) > 1e4 * np.abs(curve.model.to_response(fitted))).any()
        return _unsettled(solution) if has_dived else solution


def _unsettled(solution: Solution) -> Solution:
    others = tuple(note for note in solution.notes if note.code != WEIGHTS_UNSETTLED.code)
    return replace(solution, converged=False, notes=(*others, WEIGHTS_UNSETTLED))


def on_fitted_scale(model: Model, block: Block) -> Block:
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
