"""An estimate that has its rows, and works out from them whatever is first asked for."""

from functools import cached_property

import numpy as np

from curvesmith.errors import Note
from curvesmith.inference import diagnostics
from curvesmith.inference.covariance.methods import uncertainty_of
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.covariance.weight_profile import WeightProfile
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.profile import profile_ends
from curvesmith.tolerances import EXACT_FIT


class LiveEstimate(Estimate):
    @cached_property
    def uncertainty(self) -> Uncertainty:
        return uncertainty_of(self)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        solution, word = self.solution, self.schema.place_word
        notes = solution.notes + diagnostics.formula_notes(self.model)
        notes += diagnostics.skipped_note(self.census, word, bool(self.schema.roles))
        if not solution.converged or solution.exact is not None:
            return notes
        spreads = np.array([[solution.cost and solution.squares, solution.total_squares]])
        findings = diagnostics.findings(
            self.model, self.loss, self.curve.params[np.newaxis], spreads, self.evidence, word
        )
        return (
            *notes,
            *(Note(code, words(0)) for code, is_found, words in findings if is_found[0]),
        )

    @property
    def log_weights(self) -> float | None:
        if self.plan.weighting is None:
            return 0.0
        return float(np.log(self.evidence.block.weight).sum()) if self.keeps_all_rows else None

    @cached_property
    def weight_profile(self) -> WeightProfile | None:
        return WeightProfile.of(self.kept) if len(self.kept.weight) else None

    def has_profiles(self, level: float) -> bool:
        solution = self.solution
        return (
            self.loss.interval_method(self.model.linear is not None).startswith("profile")
            and solution.converged
            and solution.exact is None
            and not solution.unidentified
            and self.uncertainty.mixing is not None
            and solution.squares > EXACT_FIT * solution.total_squares
            and self.keeps_all_rows
        )

    def profile(self, name: str, level: float) -> tuple[float, float]:
        if (name, level) not in self._profiles:
            self._profiles[name, level] = profile_ends(self, name, level)
        return self._profiles[name, level]

    @cached_property
    def _profiles(self) -> dict[tuple[str, float], tuple[float, float]]:
        return {}
