"""A solution together with all that is known about where it came from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.census import Census
from curvesmith.data.rows import MemoryRows
from curvesmith.data.schema import Schema
from curvesmith.errors import Note
from curvesmith.fitting.plan import Plan
from curvesmith.fitting.reweighting import in_memory
from curvesmith.inference.backtest import Backtest, Trials, run_backtests
from curvesmith.inference.covariance.scatter import Scatter
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.distributions import two_sided_p
from curvesmith.inference.evidence import Evidence
from curvesmith.inference.spacing import Spacing
from curvesmith.inference.witness import Witness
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
    def scatter(self) -> Scatter: ...

    @property
    @abstractmethod
    def backtest(self) -> Backtest | None:
        """The model's errors in forecasting its own rows, if bands beyond them need those."""

    @property
    @abstractmethod
    def spacing(self) -> Spacing | None: ...

    @property
    @abstractmethod
    def has_profiles(self) -> bool: ...

    @abstractmethod
    def profile(self, name: str, level: float) -> tuple[float, float] | None:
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

    @property
    def p_values(self) -> dict[str, float | None]:
        """The chance of an estimate so far from zero, if the parameter were zero."""
        found = self.stderr
        for index, name in enumerate(self.model.free):
            if found[name] is not None:
                error, df = self.uncertainty.error(self.curve.directions[:, index])
                found[name] = two_sided_p(float(self.curve.params[index]), error, df)
        return found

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
    def held(self) -> Block:
        """As many of the rows as it has."""
        return self.kept

    @property
    def keeps_all_rows(self) -> bool:
        return len(self.kept) == self.census.used

    @cached_property
    def _sampled(self) -> Witness:
        rows = MemoryRows([self.kept])
        return Witness(self.plan, self.solution, self.schema, self.census.used, self.kept, rows)

    @cached_property
    def trials(self) -> Trials | None:
        """Rolling backtests on the kept rows."""
        return run_backtests(self._sampled)

    @cached_property
    def problem(self) -> Problem:
        """The kept rows as the solver saw them."""
        return in_memory(self._sampled.problem_of(self._sampled.rows))

    @cached_property
    def evidence(self) -> Evidence:
        return self._sampled.evidence_of(self.kept)


def origin_of(schema: Schema, model: FormulaModel) -> float | datetime:
    """What x is measured from."""
    dated = [each for each in schema.predictors if each.origin is not None]
    return dated[0].decode(0) if dated else model.origin or 0
