"""Minimise any objective by Levenberg-Marquardt, with one pass over the rows for each step."""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.errors import Note
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.objective import WEIGHT
from curvesmith.kernels.optimise import marquardt
from curvesmith.kernels.optimise.marquardt import FINE_TOLERANCE, ROUGH_TOLERANCE
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.tolerances import SAME_COST

MOST_STEPS = 200
STEPS_WATCHED = 24  # over which a walk must lower its cost, or what it has left to gain
FAR = 1e-3  # that is, if it has more than this share of its cost left to gain
PATIENT_STEPS = 48  # after which a slow, steady approach is extrapolated to its limit


class Optimum(NamedTuple):
    """The evaluation is at the very point returned, so that errors come from there too."""

    evaluation: Evaluation
    converged: bool
    # What tells the better of two optima, where that is not the cost.
    scale: float | None = None
    notes: tuple[Note, ...] = ()

    @property
    def point(self) -> Vector:
        return self.evaluation.point

    @property
    def misfit(self) -> float:
        return self.evaluation.cost if self.scale is None else self.scale


def minimise(
    objective: Objective, start: Vector, tolerance: float = FINE_TOLERANCE, steps: int = MOST_STEPS
) -> Optimum:
    """The lowest point near the start. It ends when under `tolerance` of the cost is left."""
    low, high = objective.low, objective.high
    walk = marquardt.begin(np.ascontiguousarray(start), low, high)
    best = trial = objective.evaluate(walk.trial)
    if not len(start):
        return Optimum(best, True)
    offset = abs(objective.centre) * math.sqrt(best.sums[WEIGHT])
    watched_cost, watched_gain = best.cost, math.inf
    # At the bottom of a kink the slope is never zero, yet no step leads down.
    has_kinks = objective.model.has_kinks
    for step in range(steps):
        if step % STEPS_WATCHED == STEPS_WATCHED - 1:
            left = walk.state[marquardt.GAIN]
            is_stalled = best.cost > watched_cost * (1 - SAME_COST)
            if is_stalled and (has_kinks or left > max(watched_gain / 2, FAR * best.cost)):
                return Optimum(best, has_kinks)
            watched_cost, watched_gain = best.cost, left
        if objective.linear and walk.state[marquardt.COST] < trial.cost < np.inf:
            # In a curved valley a good step looks bad until the linear parameters catch up.
            caught_up = trial.point + trial.newton_step(np.array(objective.linear))
            walk.trial[:] = np.clip(caught_up, low, high)
            trial = objective.evaluate(walk.trial)
        gain = walk.state[marquardt.GAIN]
        moved, status = marquardt.advance(
            walk, trial.cost, trial.units, trial.gradient, trial.r_factor, offset, tolerance
        )
        best = trial if moved else best
        if status != marquardt.WALKING:
            return Optimum(
                best, status == marquardt.CONVERGED or (has_kinks and best.cost < np.inf)
            )
        if moved and step >= PATIENT_STEPS and step % 3 == 0:
            _extrapolate(objective, walk, walk.state[marquardt.GAIN] / gain)
        trial = objective.evaluate(walk.trial)
    return Optimum(best, marquardt.give_up(walk) == marquardt.CONVERGED)


def _extrapolate(objective: Objective, walk: marquardt.Marquardt, ratio: float) -> None:
    """Where gains shrink by a steady ratio, most of the way to go is their geometric sum."""
    if 0.5 < ratio < 1:
        further = walk.point + (walk.trial - walk.point) * (0.9 / (1 - ratio))
        if objective.holds(further) and objective.cost(further) < objective.cost(walk.trial):
            walk.trial[:] = further


def minimise_in_stages(
    objective: Objective, start: Vector, tolerance: float = FINE_TOLERANCE, steps: int = MOST_STEPS
) -> Optimum:
    """If a direct walk fails, as from a negative mean, follow the loss's smoother forms."""
    direct = minimise(objective, start, tolerance, steps)
    if direct.converged or not (smoother := objective.loss.stages(np.inf, 0, 1)[:-1]):
        return direct
    for stage in smoother:
        start = minimise(objective.under(stage.loss), start, ROUGH_TOLERANCE, steps).point
    staged = minimise(objective, start, tolerance, steps)
    return direct if direct.misfit < staged.misfit else staged
