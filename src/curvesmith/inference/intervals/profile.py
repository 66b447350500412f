"""Follow the best fit as one parameter is held ever further from its estimate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from curvesmith.fitting.reweighting import equivalent_problem
from curvesmith.inference.covariance.uncertainty import Uncertainty, critical_value
from curvesmith.inference.witness import Witness
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.objective import COST
from curvesmith.models.function import FunctionModel
from curvesmith.solvers.iterate import minimise_in_stages
from curvesmith.solvers.nonlinear.multistart import plan_search
from curvesmith.solvers.objective import Objective

MOST_STEPS = 100
REFIT_TOLERANCE, REFIT_STEPS = 1e-11, 50
NEAR_GOAL = 1e-6
FARTHEST = 1e8  # standard errors, beyond which a profile counts as unbounded
WEAK = 0.3  # a parameter whose error is over this share of it may have run off to infinity
BEYOND_A_KINK = (1.15, 1.35, 1.6, 2.0, 2.5)  # multiples of the distance to the first crossing
MOST_RESTARTS = 8
LOPSIDED = 0.03  # how far from a parabola a profile must be, for many rows, to be followed


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def profile_ends(
    witness: Witness, uncertainty: Uncertainty, name: str, level: float
) -> tuple[float, float]:
    """The values, below the estimate and above it, at which the fit is just significantly worse."""
    objective, index = _objective(witness), witness.solution.curve.model.free.index(name)
    low, high = (_Path(witness, uncertainty, objective, index, side).end(level) for side in (-1, 1))
    return low, high


@np.errstate(all="ignore")
def lopsided(witness: Witness, uncertainty: Uncertainty) -> list[str]:
    """The parameters whose cost, two standard errors out, is not what the covariance predicts."""
    objective, free = _objective(witness), witness.solution.curve.model.free
    paths = [
        _Path(witness, uncertainty, objective, index, side)
        for index in range(len(free))
        for side in (-1, 1)
    ]
    points = [paths[0].best, *(path.best + 2 * path.drift for path in paths)]
    least, *costs = objective.sums_at(np.array(points))[:, COST]
    worsenings = np.sqrt((np.array(costs) - least) / [path.unit_cost for path in paths])
    is_off = ~(np.abs(worsenings[::2] - worsenings[1::2]) < 4 * LOPSIDED)
    is_off |= ~(np.abs(worsenings[::2] - 2) < 8 * LOPSIDED)
    return [name for name, is_lopsided in zip(free, is_off, strict=True) if is_lopsided]


def _objective(witness: Witness) -> Objective:
    model, equivalent = witness.solution.curve.model, witness.solution.equivalent
    problem = witness.problem_of(witness.rows)
    if equivalent is not None:
        problem = equivalent_problem(replace(witness.plan, model=model), witness.rows, equivalent)
    is_searched = not (model.linear or isinstance(model, FunctionModel))
    return Objective.of(problem, linear=plan_search(model).linear if is_searched else ())


class _Path:
    """Distances along it, and how much worse the fit is there, are both in standard errors."""

    def __init__(
        self,
        witness: Witness,
        uncertainty: Uncertainty,
        objective: Objective,
        index: int,
        side: int,
    ) -> None:
        self.index, self.side = index, side
        self.objective = replace(objective, linear=tuple(set(objective.linear) - {index}))
        self.best, directions = witness.solution.curve.params, witness.solution.curve.directions
        self.errors = uncertainty.errors(directions)[0]
        self.error, self.df = uncertainty.error(directions[:, index])
        # Whatever widened the standard error flattens the cost by as much.
        length = np.hypot.reduce(directions[:, index])
        self.unit_cost = objective.loss.unit_cost * (self.error / length) ** 2
        # The other parameters are expected to go on as they last did, at first by the covariance.
        self.drift = side * (directions[:, index] / length) @ directions * (self.error / length)
        self.last_distance, self.last_point = 0.0, self.best

    def value_at(self, distance: float) -> float:
        return float(self.best[self.index] + self.side * distance * self.error)

    def end(self, level: float) -> float:
        goal = critical_value(level, self.df)
        if not (0 < self.error < math.inf and self.unit_cost):
            return self.value_at(goal)
        bound = float((self.objective.low if self.side < 0 else self.objective.high)[self.index])
        room = min(abs(bound - self.value_at(0)) / self.error, FARTHEST)
        to_zero = -0.999 * self.side * self.value_at(0) / self.error
        for _ in range(MOST_RESTARTS):
            # Poles may lie just past zero, and a long step would land beyond them.
            limit = to_zero if self.last_distance < to_zero < min(room, 4 * goal) else room
            distance = distance_to(partial(self._worsening, goal), goal, limit, self.last_distance)
            if distance == limit < room:
                continue
            if distance == room or not self._restarted(goal, distance, room):
                break
        return bound if distance == room else self.value_at(distance)

    def _restarted(self, goal: float, distance: float, room: float) -> bool:
        """Look for a fit, here or further out, that is good enough but out of a descent's reach."""
        for further, start in self._other_starts(distance):
            worse, point = self._refit(min(further, room), start)
            if worse < goal * (1 - 1000 * NEAR_GOAL):
                self.last_distance, self.last_point, self.drift = (
                    min(further, room),
                    point,
                    0 * point,
                )
                return True
        return False

    def _other_starts(self, distance: float) -> Iterator[tuple[float, Vector]]:
        point, has_kinks = self.last_point, self.objective.model.has_kinks
        walked = set(range(len(point))) - {self.index, *self.objective.linear}
        for other, unit in ((at, np.eye(len(point))[at]) for at in sorted(walked)):
            if self.errors[other] > WEAK * abs(self.best[other]) < WEAK * abs(point[other]) / 2:
                # Past infinity lies the other sign.
                yield distance, np.where(unit, -3 * self.best, point)
            for shift in (-2, 2) if has_kinks else ():
                yield distance, point + unit * shift * self.errors[other]
        for multiple in BEYOND_A_KINK if has_kinks else ():
            yield multiple * distance, point

    def _worsening(self, goal: float, distance: float) -> float:
        ahead = distance - self.last_distance
        drifted = self.last_point + ahead * self.drift
        # A parameter that divides would cross a pole on its way to the other sign.
        start = np.where(drifted * self.last_point > 0, drifted, self.last_point)
        worse, point = self._refit(distance, start)
        if worse > 1.5 * goal:  # the drift may have overshot into another valley
            worse, point = min(
                (worse, point), self._refit(distance, self.last_point), key=lambda found: found[0]
            )
        if worse < goal * (1 + NEAR_GOAL) and ahead:
            self.drift = (point - self.last_point) / ahead
            self.last_distance, self.last_point = distance, point
        return worse

    @cached_property
    def _least_cost(self) -> float:
        return self.objective.cost(self.best)

    def _refit(self, distance: float, start: Vector) -> tuple[float, Vector]:
        low, high = self.objective.low.copy(), self.objective.high.copy()
        low[self.index] = high[self.index] = self.value_at(distance)
        held = replace(self.objective, low=low, high=high)
        evaluation = minimise_in_stages(held, start, REFIT_TOLERANCE, REFIT_STEPS).evaluation
        excess = (evaluation.cost - self._least_cost) / self.unit_cost
        return math.sqrt(max(excess, 0)) if excess < math.inf else math.inf, evaluation.point


def distance_to(rising: Callable[[float], float], goal: float, room: float, short: float) -> float:
    """Where, past `short`, a function that starts like the identity reaches `goal`; or `room`."""
    far = math.inf
    last, last_value, at = 0.0, 0.0, min(1.1 * short or goal, room)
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
        elif far - short <= NEAR_GOAL * far:
            break
        else:
            at = secant if short < secant < far else (short + far) / 2
    return room if far == math.inf else short
