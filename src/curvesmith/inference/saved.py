"""An estimate that was loaded, and remembers what it can no longer work out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from curvesmith.errors import Note
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.covariance.weight_profile import WeightProfile
from curvesmith.inference.estimate import Estimate

SAVED_LEVEL = 0.95


class Remembered(NamedTuple):
    uncertainty: Uncertainty
    notes: tuple[Note, ...]
    log_weights: float | None
    weight_profile: WeightProfile | None
    intervals: Mapping[str, tuple[float, float]]  # by profile, at SAVED_LEVEL


@dataclass
class SavedEstimate(Estimate):
    remembered: Remembered

    @property
    def uncertainty(self) -> Uncertainty:
        return self.remembered.uncertainty

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.remembered.notes

    @property
    def log_weights(self) -> float | None:
        return self.remembered.log_weights

    @property
    def weight_profile(self) -> WeightProfile | None:
        return self.remembered.weight_profile

    def has_profiles(self, level: float) -> bool:
        return level == SAVED_LEVEL and bool(self.remembered.intervals)

    def profile(self, name: str, level: float) -> tuple[float, float]:
        return self.remembered.intervals[name]
