"""Follow the best fit as one parameter is held ever further from its estimate."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from curvesmith.data.rows import MemoryRows
from curvesmith.fitting.reweighting import equivalent_problem
from curvesmith.inference.estimate import Estimate
from curvesmith.kernels.arrays import Vector
from curvesmith.solvers.iterate import minimise_in_stages
from curvesmith.solvers.nonlinear.multistart import plan_search
from curvesmith.solvers.objective import Objective
from curvesmith.tolerances import ROUNDING

MOST_STEPS = 100
REFIT_TOLERANCE, REFIT_STEPS = 1e-11, 50
NEAR_GOAL = 1e-6
FARTHEST = 1e8  # standard errors, beyond which a profile counts as unbounded


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def profile_ends(estimate: Estimate, name: str, level: float) -> tuple[float, float]:
    """The values, below the estimate and above it, at which the fit is just significantly worse."""
    model, problem = estimate.model, estimate.problem
    if (equivalent := estimate.solution.equivalent) is not None:
        plan = replace(estimate.plan, model=model)
        problem = equivalent_problem(plan, MemoryRows([estimate.kept]), equivalent)
    index, goal = model.free.index(name), estimate.uncertainty.critical_value(level)
    linear = () if model.linear else tuple(set(plan_search(model).linear) - {index})
    objective = Objective.of(problem, linear=linear)
    low, high = (_end(_Path(estimate, objective, index, side, goal)) for side in (-1, 1))
    return low, high


def _end(path: "_Path") -> float:
    if not (0 < path.error < math.inf and path.unit_cost):
        return path.value_at(path.goal)
    bound = float((path.objective.low if path.side < 0 else path.objective.high)[path.index])
    room = min(abs(bound - path.value_at(0)) / path.error, FARTHEST)
    distance = _distance_to(path.worsening, path.goal, room)
    return bound if distance == room else path.value_at(distance)


class _Path:
    """Distances along it, and how much worse the fit is there, are both in standard errors."""

    def __init__(
        self, estimate: Estimate, objective: Objective, index: int, side: int, goal: float
    ) -> None:
        self.estimate, self.index, self.side, self.goal = estimate, index, side, goal
        self.objective, directions = objective, estimate.curve.directions
        self.least_cost = objective.cost(estimate.curve.params)
        self.error = float(estimate.uncertainty.errors(directions)[index])
        self.unit_cost = objective.loss.unit_cost * estimate.uncertainty.noise**2
        # The other parameters are expected to go on as they last did, at first by the covariance.
        length = np.hypot.reduce(directions[:, index])
        self.drift = side * (directions[:, index] / length) @ directions * (self.error / length)
        self.last_distance, self.last_point = 0.0, estimate.curve.params

    def value_at(self, distance: float) -> float:
        return float(self.estimate.curve.params[self.index] + self.side * distance * self.error)

    def worsening(self, distance: float) -> float:
        ahead = distance - self.last_distance
        worse, point = self._refit(distance, self.last_point + ahead * self.drift)
        if worse > 1.5 * self.goal:  # the drift may have overshot into another valley
            worse, point = min(
                (worse, point), self._refit(distance, self.last_point), key=lambda found: found[0]
            )
        if worse < self.goal and ahead:
            self.drift = (point - self.last_point) / ahead
            self.last_distance, self.last_point = distance, point
        return worse

    def _refit(self, distance: float, start: Vector) -> tuple[float, Vector]:
        low, high = self.objective.low.copy(), self.objective.high.copy()
        low[self.index] = high[self.index] = self.value_at(distance)
        held = replace(self.objective, low=low, high=high)
        evaluation = minimise_in_stages(held, start, REFIT_TOLERANCE, REFIT_STEPS).evaluation
        excess = (evaluation.cost - self.least_cost) / self.unit_cost
        return math.sqrt(max(excess, 0)) if excess < math.inf else math.inf, evaluation.point


def _distance_to(rising: Callable[[float], float], goal: float, room: float) -> float:
    """Where a function that starts out like the identity reaches `goal`, or else `room`."""
    short, far = 0.0, math.inf
    last, last_value, at = 0.0, 0.0, min(goal, room)
    for _ in range(MOST_STEPS):
        value = rising(at)
        if abs(value - goal) < NEAR_GOAL * goal or (value < goal and at == room):
            return at
        short, far = (at, far) if value < goal else (short, at)
        secant = math.inf
        if value < 3 * goal and at != last:  # any higher, a line through it says nothing
            slope = (value - last_value) / (at - last)
            secant = at + (goal - value) / slope if slope > 0 else math.inf
            last, last_value = at, value
        if far == math.inf:
            at = min(secant, 4 * at, room)
        elif far - short <= 10 * ROUNDING * far:
            break
        else:
            at = secant if short < secant < far else (short + far) / 2
    return room if far == math.inf else short
