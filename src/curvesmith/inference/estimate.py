"""A solution together with all that is known about where it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.census import Census
from curvesmith.data.rows import MemoryRows
from curvesmith.data.schema import Schema
from curvesmith.errors import Note
from curvesmith.fitting.plan import Task
from curvesmith.inference.covariance.uncertainty import Uncertainty, estimate_uncertainty
from curvesmith.inference.covariance.weight_profile import WeightProfile
from curvesmith.inference.diagnostics import (
    check_residuals,
    formula_notes,
    plateau_notes,
    skipped_note,
)
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.models.curves import Curve
from curvesmith.models.model import Model
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.threads import by_stretches


class Remembered(NamedTuple):
    """What a saved model keeps in place of the rows."""

    uncertainty: Uncertainty
    notes: tuple[Note, ...]
    log_weights: float | None
    weight_profile: WeightProfile | None
    intervals: Mapping[str, tuple[float, float]]  # by profile, at 95%


@dataclass
class Estimate:
    """Whatever needs the rows is worked out from the owned copy, and only when it is asked for."""

    task: Task
    solution: Solution
    schema: Schema
    census: Census
    owned: Block | Remembered
    source: str = ""  # what was read, for the summary

    @cached_property
    def profiles(self) -> dict[tuple[str, float], tuple[float, float]]:
        """The profile intervals found so far, by parameter and level."""
        return {}

    @property
    def curve(self) -> Curve:
        return self.solution.curve

    @property
    def model(self) -> Model:
        return self.solution.curve.model

    @property
    def params(self) -> dict[str, float]:
        """Every parameter, the fixed ones too."""
        values = dict(zip(self.model.free, self.curve.params.tolist(), strict=True))
        if not self.model.fixed:
            return values
        values.update(self.model.fixed)
        return {name: values[name] for name in self.model.parameters}

    @property
    def stderr(self) -> dict[str, float | None]:
        errors: dict[str, float | None] = dict.fromkeys(self.model.parameters)
        if (directions := self.uncertainty.scaled(self.curve.directions)) is not None:
            errors.update(
                zip(self.model.free, np.hypot.reduce(directions, initial=0).tolist(), strict=True)
            )
            errors.update(dict.fromkeys(self.solution.unidentified))
        return errors

    def predict(self, x: Columns) -> Vector:
        """The response, in its own units, for encoded predictors."""
        predicted: Vector = by_stretches(
            lambda part: self.model.to_response(self.curve.values(part))[np.newaxis], x
        )[0]
        return predicted

    @property
    def owns_all_rows(self) -> bool:
        return isinstance(self.owned, Block) and len(self.owned) == self.census.used

    @cached_property
    def problem(self) -> Problem:
        """The owned rows as the solver saw them."""
        assert isinstance(self.owned, Block)
        task = replace(self.task, model=self.model, loss=self.task.loss.bent(self.solution.bend))
        problem = task.problem(MemoryRows([self.owned]), self.curve)
        return replace(problem, rows=MemoryRows([problem.rows.whole()]))

    @cached_property
    def evidence(self) -> Evidence:
        """The owned rows' weights, fitted values and residuals, on the scale that was fitted."""
        block = self.problem.rows.whole()
        return Evidence(
            block, self.curve.values(block.x), self.curve.sensitivities(block.x), self.census.used
        )

    @cached_property
    def uncertainty(self) -> Uncertainty:
        if isinstance(self.owned, Remembered):
            return self.owned.uncertainty
        return estimate_uncertainty(
            self.task, self.solution, self.census.used, lambda: self.evidence
        )

    @property
    def log_weights(self) -> float | None:
        """The sum of the weights' logarithms, which likelihoods need; None if it is not known."""
        if isinstance(self.owned, Remembered):
            return self.owned.log_weights
        if self.task.weighting is None:
            return 0.0
        return float(np.log(self.evidence.block.weight).sum()) if self.owns_all_rows else None

    @cached_property
    def weight_profile(self) -> WeightProfile | None:
        if isinstance(self.owned, Remembered):
            return self.owned.weight_profile
        return WeightProfile.of(self.owned) if len(self.owned.weight) else None

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        if isinstance(self.owned, Remembered):
            return self.owned.notes
        notes = self.solution.notes + formula_notes(self.model)
        notes += skipped_note(self.census, self.schema.place_word, self.task.weighting is not None)
        if not self.solution.converged or self.solution.exact is not None:
            return notes
        checks = check_residuals(
            self.task.loss, self.solution, self.evidence, self.schema.place_word
        )
        return notes + plateau_notes(self.model, self.params, self.evidence.fitted) + checks
