"""A solution together with all that is known about where it came from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.census import Census
from curvesmith.data.rows import MemoryRows
from curvesmith.data.schema import Schema
from curvesmith.errors import Note
from curvesmith.fitting.plan import Plan
from curvesmith.fitting.reweighting import fitted_mean
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.covariance.weight_profile import WeightProfile
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.losses import Loss
from curvesmith.models.curves import Curve
from curvesmith.models.formula_model import FormulaModel
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.threads import by_stretches


@dataclass
class Estimate(ABC):
    """A `LiveEstimate` works things out from its rows; a `SavedEstimate` remembers them."""

    plan: Plan
    solution: Solution
    schema: Schema
    census: Census
    kept: Block  # a copy of all the rows, or of some of many, or none for a saved model
    source: str  # what was read, for the summary

    @property
    @abstractmethod
    def uncertainty(self) -> Uncertainty: ...

    @property
    @abstractmethod
    def notes(self) -> tuple[Note, ...]: ...

    @property
    @abstractmethod
    def log_weights(self) -> float | None:
        """The sum of the weights' logarithms, which likelihoods need; None if it is not known."""

    @property
    @abstractmethod
    def weight_profile(self) -> WeightProfile | None: ...

    @abstractmethod
    def has_profiles(self, level: float) -> bool:
        """Whether parameters' intervals at this level are by profile."""

    @abstractmethod
    def profile(self, name: str, level: float) -> tuple[float, float]:
        """The values at which the best fit with this parameter held is just significantly worse."""

    @property
    def loss(self) -> Loss:
        return self.solution.loss

    @property
    def curve(self) -> Curve:
        return self.solution.curve

    @property
    def model(self) -> FormulaModel:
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
    def origin(self) -> float | datetime:
        return origin_of(self.schema, self.model)

    @property
    def keeps_all_rows(self) -> bool:
        return len(self.kept) == self.census.used

    @cached_property
    def problem(self) -> Problem:
        """The kept rows as the solver saw them."""
        plan = replace(self.plan, model=self.model, loss=self.loss)
        problem = plan.problem(MemoryRows([self.kept]), fitted_mean(self.solution))
        return replace(problem, rows=MemoryRows([problem.rows.whole()]))

    @cached_property
    def evidence(self) -> Evidence:
        block, curve = self.problem.rows.whole(), self.curve
        ends, x = np.array([0, len(block)]), block.x
        return Evidence(block, curve.values(x), curve.sensitivities(x), ends, self.census.used)


def origin_of(schema: Schema, model: FormulaModel) -> float | datetime:
    """What x is measured from."""
    dated = [each for each in schema.predictors if each.origin is not None]
    return dated[0].decode(0) if dated else model.origin or 0
