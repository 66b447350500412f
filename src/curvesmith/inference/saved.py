"""An estimate that remembers what it can no longer work out: a loaded one, or one of many rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from curvesmith.errors import Note
from curvesmith.inference.backtest import Backtest
from curvesmith.inference.covariance.scatter import Scatter
from curvesmith.inference.covariance.uncertainty import Uncertainty, critical_value
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.spacing import Spacing
from curvesmith.kernels.arrays import Matrix

SAVED_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99, 0.999)


class Remembered(NamedTuple):
    uncertainty: Uncertainty
    scatter: Scatter
    backtest: Backtest | None
    spacing: Spacing | None
    notes: tuple[Note, ...]
    log_weights: float | None
    profiles: Mapping[str, Matrix]  # ascending levels, and below them the lows and the highs

    @classmethod
    def of(
        cls,
        estimate: Estimate,
        profiled: Iterable[str],
        levels: Sequence[float] = SAVED_LEVELS,
        notes: tuple[Note, ...] | None = None,
    ) -> "Remembered":
        if isinstance(estimate, SavedEstimate):
            return estimate.remembered
        ends = {name: [estimate.profile(name, level) for level in levels] for name in profiled}
        return cls(
            estimate.uncertainty,
            estimate.scatter,
            estimate.backtest,
            estimate.spacing,
            estimate.notes if notes is None else notes,
            estimate.log_weights,
            {
                name: np.column_stack([levels, np.array(own)]).T
                for name, own in ends.items()
                if own[0]
            },
        )


@dataclass
class SavedEstimate(Estimate):
    remembered: Remembered

    @property
    def uncertainty(self) -> Uncertainty:
        return self.remembered.uncertainty

    @property
    def scatter(self) -> Scatter:
        return self.remembered.scatter

    @property
    def backtest(self) -> Backtest | None:
        return self.remembered.backtest

    @property
    def spacing(self) -> Spacing | None:
        return self.remembered.spacing

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.remembered.notes

    @property
    def log_weights(self) -> float | None:
        return self.remembered.log_weights

    @property
    def has_profiles(self) -> bool:
        return bool(self.remembered.profiles)

    @np.errstate(invalid="ignore")
    def profile(self, name: str, level: float) -> tuple[float, float] | None:
        """Between the remembered levels, and beyond them, in a straight line in Student's t."""
        if (known := self.remembered.profiles.get(name)) is None:
            return None
        levels, index = known[0].tolist(), self.model.free.index(name)
        if level in levels:
            low, high = known[1:, levels.index(level)].tolist()
            return low, high
        df = self.uncertainty.error(self.curve.directions[:, index])[1]
        goal, knots = critical_value(level, df), [0, *(critical_value(at, df) for at in levels)]
        ends = np.column_stack([[self.curve.params[index]] * 2, known[1:]])
        above = min(int(np.searchsorted(knots, goal)), len(levels))
        inner, outer = ends[:, above - 1], ends[:, above]
        between = inner + (outer - inner) * (goal - knots[above - 1]) / (
            knots[above] - knots[above - 1]
        )
        bounds = self.plan.parameters.bounds.get(name, (-np.inf, np.inf))
        low, high = np.clip(np.where(np.isinf(outer), outer, between), *bounds).tolist()
        return low, high
