"""An estimate that has its rows, and works out from them whatever is first asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows, Rows
from curvesmith.errors import Note
from curvesmith.inference import diagnostics
from curvesmith.inference.backtest import REFUTING_RATIO, Backtest
from curvesmith.inference.covariance.methods import uncertainty_of
from curvesmith.inference.covariance.scatter import Scatter
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.covariance.variance_function import scatter_of
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.profile import profile_ends
from curvesmith.inference.spacing import Spacing, spacing_of
from curvesmith.inference.witness import Witness
from curvesmith.tolerances import EXACT_FIT


@dataclass
class LiveEstimate(Estimate):
    at_hand: Block  # a copy of all the rows, unless they are too many
    passable: Rows | None = None  # all of too many, for as long as they can still be passed over

    @property
    def held(self) -> Block:
        return self.at_hand

    @cached_property
    def witness(self) -> Witness:
        rows = MemoryRows([self.at_hand]) if self.passable is None else self.passable
        return Witness(self.plan, self.solution, self.schema, self.census.used, self.at_hand, rows)

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return uncertainty_of(self.witness, lambda: self.scatter)

    @cached_property
    def scatter(self) -> Scatter:
        is_known = self.witness.df > 0 or self.loss.known_dispersion
        return scatter_of(self.witness) if is_known else Scatter()

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        schema = self.schema
        skipped = diagnostics.skipped_note(self.census, schema.place_word, bool(schema.roles))
        formula = diagnostics.formula_notes(self.model)
        return self.solution.notes + formula + skipped + self.residual_notes()

    def residual_notes(self) -> tuple[Note, ...]:
        return diagnostics.residual_notes(self.witness)

    @cached_property
    def backtest(self) -> Backtest | None:
        assumptions = self.witness.assumptions
        if self.plan.errors == "classical" or not assumptions.has_scatter[0] or not self.trials:
            return None
        is_refuted = assumptions.is_serial[0] or assumptions.has_pattern[0]
        is_series = self.plan.is_series or is_refuted or self.trials.ratio > REFUTING_RATIO
        return self.trials.backtest if is_series else None

    @cached_property
    def spacing(self) -> Spacing | None:
        return spacing_of(self.schema, self.census, self.at_hand)

    @property
    def log_weights(self) -> float | None:
        if self.plan.weighting is None:
            return 0.0
        evidence = self.witness.evidence_of(self.at_hand)
        return float(np.log(evidence.block.weight).sum()) if evidence.is_whole else None

    @property
    def has_profiles(self) -> bool:
        solution = self.solution
        return (
            self.loss.interval_method(self.model.linear is not None).startswith("profile")
            and self.model.traits.is_profiled
            and solution.converged
            and solution.exact is None
            and not solution.effective_parameters  # a refit would drop the penalty
            and not solution.unidentified
            and self.uncertainty.mixing is not None
            and solution.squares > EXACT_FIT * solution.total_squares
            and self.witness.share == 1
        )

    def profile(self, name: str, level: float) -> tuple[float, float] | None:
        if (name, level) not in self._profiles and self.has_profiles:
            self._profiles[name, level] = self.profile_ends(name, level)
        return self._profiles.get((name, level))

    def profile_ends(self, name: str, level: float) -> tuple[float, float]:
        return profile_ends(self.witness, self.uncertainty, name, level)

    @cached_property
    def _profiles(self) -> dict[tuple[str, float], tuple[float, float]]:
        return {}
