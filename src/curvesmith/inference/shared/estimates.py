"""Each group's estimate, with errors from all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvesmith.data.census import kept_rows
from curvesmith.data.rows import MemoryRows
from curvesmith.errors import Note
from curvesmith.fitting.shared import SharedSolutions
from curvesmith.inference import diagnostics
from curvesmith.inference.assumptions import examine
from curvesmith.inference.covariance.scatter import Scatter
from curvesmith.inference.covariance.uncertainty import Uncertainty, critical_value
from curvesmith.inference.covariance.variance_function import scatter_of, weight_course
from curvesmith.inference.departures import Finding
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.groups import GroupEstimates
from curvesmith.inference.intervals.profile import FARTHEST, distance_to
from curvesmith.inference.live import LiveEstimate
from curvesmith.inference.shared.errors import JointErrors, evidence_of, joint_errors
from curvesmith.kernels.arrays import Matrix
from curvesmith.solvers.shared.joint import Joint, minimise
from curvesmith.tolerances import EXACT_FIT

# Each point of a profile refits every group, so those of many groups would take quadratic time.
MOST_PROFILED_GROUPS = 32
JUDGED_TOGETHER = ("unequal-scatter", "autocorrelation", "overdispersed")


class SharedEstimates(GroupEstimates):
    solved: SharedSolutions

    @cached_property
    def errors(self) -> JointErrors:
        return joint_errors(self.solved.solution, self.schema, self.plan.errors)

    @cached_property
    def error_notes(self) -> tuple[Note, ...]:
        if self.plan.errors != "auto" or (kind := self.errors.kind) == "classical":
            return ()
        message = (
            f"The residuals of all groups contradict the textbook's errors, so {kind} errors are "
            "used; --errors classical gives the textbook's."
        )
        return (Note("autocorrelation" if kind == "serial" else kind, message),)

    @cached_property
    @np.errstate(all="ignore")
    def findings(self) -> list[Finding]:
        """What each group's residuals show, apart from what is judged for all groups at once."""
        solution, evidence = self.solved.solution, evidence_of(self.solved.solution)
        plan = replace(self.plan, loss=solution.joint.loss, errors="classical")
        assumptions = examine(plan.loss, self.schema, evidence, solution.spreads, plan.errors)
        found = list(
            diagnostics.findings(plan, self.schema, solution.points, evidence, assumptions)
        )
        plateaus = [name for name in plan.model.traits.plateaus if name in plan.model.free]
        for at, name in enumerate(plateaus):
            if name in self.solved.shared and not found[at].is_found.all():
                found[at].is_found[:] = False
        return [
            each._replace(is_found=each.is_found & solution.is_converged)
            for each in found
            if each.code not in JUDGED_TOGETHER
        ]

    @cached_property
    def has_profiles(self) -> bool:
        solution, model = self.solved.solution, self.plan.model
        squares, total_squares, _ = solution.spreads.sum(axis=0)
        return bool(
            solution.joint.loss.interval_method(model.linear is not None).startswith("profile")
            and len(solution.points) <= MOST_PROFILED_GROUPS
            and model.traits.is_profiled
            and self.errors.textbook.mixing is not None
            and squares > EXACT_FIT * total_squares
        )

    def __getitem__(self, group: int) -> Estimate:
        schema, block = self.solved.schema(group), self.solved.alone(group)
        rows, solution = MemoryRows([block]), self.solved[group]
        census, place = self.rows.census(group, schema, rows), int(self.solved.place_of[group])
        fitted = self.plan, solution, schema, census, kept_rows(rows), self.source
        return SharedEstimate(*fitted, at_hand=block, whole=self, place=place)

    @np.errstate(all="ignore")
    def profile(
        self,
        held_at: Callable[[float, Matrix], tuple[Joint, Matrix]],
        goal: float,
        inflation: float,
        room: float = FARTHEST,
    ) -> float:
        """How many standard errors out the best fit is `goal` of them worse.

        `held_at` gives the problem at such a distance, and its start, given the last optimum.
        """
        solution, unit = self.solved.solution, self.errors.unit_cost * inflation
        last = solution.points

        def worsening(distance: float) -> float:
            nonlocal last
            found = minimise(*held_at(distance, last))
            worse = max(found.total() - solution.cost, 0) / unit
            last = found.points if worse < 1.01 * goal**2 else last
            return float(worse**0.5)

        distance = distance_to(worsening, goal, room, 0.0)
        return np.inf if distance == FARTHEST else distance


@dataclass(kw_only=True)
class SharedEstimate(LiveEstimate):
    whole: SharedEstimates
    place: int  # its row in the joint solution

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return self.whole.errors.of_group(self.whole.solved.solution, self.place)

    @cached_property
    def scatter(self) -> Scatter:
        """That of all the groups, unless their residuals have shown that they do not share one."""
        textbook, witness = self.whole.errors.textbook, self.witness
        if witness.df > 0 and (self.whole.errors.mixings is not None or not self.loss.information):
            return scatter_of(witness)
        assert isinstance(textbook.df, float) and isinstance(textbook.mixing, float | None)
        weights = weight_course(witness.evidence) if len(self.at_hand.weight) else None
        return Scatter(textbook.mixing or 0.0, textbook.df, weights=weights)

    def residual_notes(self) -> tuple[Note, ...]:
        own = tuple(
            Note(each.code, each.message(self.place))
            for each in self.whole.findings
            if each.is_found[self.place]
        )
        return own + self.whole.error_notes

    @cached_property
    def backtest(self) -> None:
        return None

    @property
    def has_profiles(self) -> bool:
        return (
            self.whole.has_profiles and self.solution.converged and not self.solution.unidentified
        )

    def profile_ends(self, name: str, level: float) -> tuple[float, float]:
        return self._end(name, level, -1), self._end(name, level, 1)

    def _end(self, name: str, level: float, side: int) -> float:
        solution, at = self.whole.solved.solution, self.model.free.index(name)
        joint, value = solution.joint, float(self.curve.params[at])
        error, df = self.uncertainty.error(self.curve.directions[:, at])
        cells = np.zeros(solution.points.shape, bool)
        cells[slice(None) if joint.factors[0, at] else self.place, at] = True

        def held_at(distance: float, last: Matrix) -> tuple[Joint, Matrix]:
            start = np.where(cells, value + side * distance * error, last)
            return joint.holding(cells, start), start

        bound = float((joint.low if side < 0 else joint.high)[at])
        room = min(abs(bound - value) / error, FARTHEST)
        inflation = self.whole.errors.inflation(solution, (self.place, [at]))
        return value + side * error * self.whole.profile(
            held_at, critical_value(level, df), inflation, room
        )
