"""Follow the best fit as one parameter is held ever further from its estimate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.reweighting import equivalent_problem, in_memory
from curvesmith.inference.covariance.uncertainty import Uncertainty, critical_value
from curvesmith.inference.witness import Witness
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.objective import COST
from curvesmith.models.function import FunctionModel
from curvesmith.solvers.iterate import minimise
from curvesmith.solvers.objective import Evaluation, Objective

MOST_STEPS = 100
REFIT_TOLERANCE, NEAR_GOAL = 1e-11, 1e-6
NEARLY = 0.9  # of the goal: a refit further below it need not be exact
# A refit walks in bursts, until one closes under this share of the gap to the goal's cost.
BURST_STEPS, MOST_BURSTS, STALLED = 14, 5, 0.03
FARTHEST = 1e8  # standard errors, beyond which a profile counts as unbounded
WEAK = 0.3  # a parameter whose error is over this share of it may have run off to infinity
BEYOND_A_KINK = (1.15, 1.35, 1.6, 2.0, 2.5)  # multiples of the distance to the first crossing
MOST_RESTARTS = 8
EXACT_STEPS, NEAR_ENOUGH = 8, 1e-4  # a search that takes more is fighting the refits' own noise
# Where a step closes under this share of the gap to the goal, the profile jumps past it instead,
# and the jump is placed to this share of its distance.
LEVEL, AT_A_JUMP = 0.1, 1e-3
# A point that failed is tried again from ten times closer, unless the goal is all but reached.
CLOSER, NEARLY_THERE = 0.1, 0.999
LOPSIDED = 0.03  # how far from a parabola a profile must be, for many rows, to be followed


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def profile_ends(
    witness: Witness, uncertainty: Uncertainty, name: str, level: float
) -> tuple[float, float]:
    """The values, below the estimate and above it, at which the fit is just significantly worse."""
    objective, index = _objective(witness), witness.solution.curve.model.free.index(name)
    low, high = (
        _Path(_Line.of(witness, uncertainty, index), objective, side, level).end()
        for side in (-1, 1)
    )
    return low, high


@np.errstate(all="ignore")
def lopsided(witness: Witness, uncertainty: Uncertainty) -> list[str]:
    """The parameters whose cost, two standard errors out, is not what the covariance predicts."""
    curve = witness.solution.curve
    lines = [_Line.of(witness, uncertainty, index) for index in range(len(curve.params))]
    points = [curve.params + reach * line.drift for line in lines for reach in (-2, 2)]
    least, *costs = _objective(witness).sums_at(np.array([curve.params, *points]))[:, COST]
    worsenings = np.sqrt(
        (np.array(costs) - least) / np.repeat([line.unit_cost for line in lines], 2)
    )
    is_off = ~(np.abs(worsenings[::2] - worsenings[1::2]) < 4 * LOPSIDED)
    is_off |= ~(np.abs(worsenings[::2] - 2) < 8 * LOPSIDED)
    return [name for name, is_lopsided in zip(curve.model.free, is_off, strict=True) if is_lopsided]


def _objective(witness: Witness) -> Objective:
    from curvesmith.solvers.nonlinear.multistart import plan_search

    model, equivalent = witness.solution.curve.model, witness.solution.equivalent
    problem = witness.problem_of(witness.rows)
    if equivalent is not None:
        problem = equivalent_problem(replace(witness.plan, model=model), witness.rows, equivalent)
    is_searched = not (model.linear or isinstance(model, FunctionModel))
    return Objective.of(in_memory(problem), linear=plan_search(model).linear if is_searched else ())


class _Line(NamedTuple):
    """What the covariance expects of one parameter's profile."""

    at: int
    best: Vector
    errors: Vector  # of all the parameters
    df: float
    unit_cost: float  # how far the cost has risen one standard error out
    drift: Vector  # how far each parameter has moved there
    is_convex: bool  # so that there is only one valley

    @classmethod
    def of(cls, witness: Witness, uncertainty: Uncertainty, at: int) -> "_Line":
        curve, errors = (
            witness.solution.curve,
            uncertainty.errors(witness.solution.curve.directions)[0],
        )
        own, loss = curve.directions[:, at], witness.solution.equivalent or witness.solution.loss
        # Whatever widened the standard error flattens the cost by as much.
        length = np.hypot.reduce(own)
        widening = errors[at] / length
        drift = (own / length) @ curve.directions * widening
        df = uncertainty.error(own)[1]
        return cls(
            at,
            curve.params,
            errors,
            df,
            loss.unit_cost * widening**2,
            drift,
            bool(curve.model.linear),
        )


class _Path:
    """Distances along it, and how much worse the fit is there, are both in standard errors."""

    def __init__(self, line: _Line, objective: Objective, side: int, level: float) -> None:
        self.index, self.best, self.errors, df, self.unit_cost, drift, self.is_convex = line
        self.side, self.error = side, float(self.errors[self.index])
        self.objective = replace(objective, linear=tuple(set(objective.linear) - {self.index}))
        self.goal, self.least_cost = critical_value(level, df), objective.cost(self.best)
        # The other parameters are expected to go on as they last did, at first by the covariance.
        self.last_distance, self.last_point, self.drift = 0.0, self.best, side * drift

    def value_at(self, distance: float) -> float:
        return float(self.best[self.index] + self.side * distance * self.error)

    def end(self) -> float:
        if not (0 < self.error < math.inf and self.unit_cost):
            return self.value_at(self.goal)
        bound = float((self.objective.low if self.side < 0 else self.objective.high)[self.index])
        room = min(abs(bound - self.value_at(0)) / self.error, FARTHEST)
        to_zero = -0.999 * self.side * self.value_at(0) / self.error
        for _ in range(MOST_RESTARTS):
            # Poles may lie just past zero, and a long step would land beyond them.
            limit = to_zero if self.last_distance < to_zero < min(room, 4 * self.goal) else room
            distance = distance_to(self._worsening, self.goal, limit, self.last_distance)
            if distance == limit < room:
                continue
            if distance == room or not self._restarted(distance, room):
                break
        return bound if distance == room else self.value_at(distance)

    def _restarted(self, distance: float, room: float) -> bool:
        """Look for a fit, here or further out, that is good enough but out of a descent's reach."""
        for further, start in self._other_starts(distance):
            worse, point = self._refit(within := min(further, room), start)
            if worse < self.goal * (1 - 1000 * NEAR_GOAL):
                self.last_distance, self.last_point, self.drift = within, point, 0 * point
                return True
        return False

    def _other_starts(self, distance: float) -> Iterator[tuple[float, Vector]]:
        if self.is_convex:
            return
        point, has_kinks = self.last_point, self.objective.model.has_kinks
        walked = set(range(len(point))) - {self.index, *self.objective.linear}
        for other, unit in ((at, np.eye(len(point))[at]) for at in sorted(walked)):
            size = abs(self.best[other])
            if self.errors[other] > WEAK * size and abs(point[other]) > 2 * size:
                # It is running off, and past infinity lies the other sign.
                yield distance, np.where(unit, -3 * self.best, point)
            for shift in (-2, 2) if has_kinks else ():
                yield distance, point + unit * shift * self.errors[other]
        for multiple in BEYOND_A_KINK if has_kinks else ():
            yield multiple * distance, point

    def _worsening(self, distance: float) -> float:
        ahead = distance - self.last_distance
        drifted = self.last_point + ahead * self.drift
        # A parameter that divides would cross a pole on its way to the other sign.
        start = np.where(self.is_convex | (drifted * self.last_point > 0), drifted, self.last_point)
        worse, point = self._refit(distance, start)
        if worse > 1.5 * self.goal and not self.is_convex:  # it may have found another valley
            worse, point = min(
                (worse, point), self._refit(distance, self.last_point), key=itemgetter(0)
            )
        if worse < self.goal * (1 + NEAR_GOAL) and ahead:
            self.drift = (point - self.last_point) / ahead
            self.last_distance, self.last_point = distance, point
        return worse

    def _refit(self, distance: float, start: Vector) -> tuple[float, Vector]:
        low, high = self.objective.low.copy(), self.objective.high.copy()
        low[self.index] = high[self.index] = self.value_at(distance)
        held = replace(self.objective, low=low, high=high)
        best, smoother = self._walked(held, start), held.loss.stages(math.inf, 0, 1)[:-1]
        # A walk sticks where the mean meets the end of its range, but smoother losses lead past.
        if (
            smoother
            and self._worse_by(best.cost) > NEARLY * self.goal
            and not math.isclose(held.under(smoother[-1].loss).cost(best.point), best.cost)
        ):
            held = replace(held, linear=())  # Newton's step in those would only hit the end again
            for stage in smoother:
                start = self._walked(held.under(stage.loss), start).point
            best = min(best, self._walked(held, start), key=lambda each: self._worse_by(each.cost))
        return self._worse_by(best.cost), best.point

    def _walked(self, objective: Objective, start: Vector) -> Evaluation:
        """Downhill, only as exactly as it takes to place the cost beside the goal's."""
        goal_cost, before = self.least_cost + self.unit_cost * self.goal**2, math.inf
        enough = NEAR_GOAL * self.unit_cost / 10
        for _ in range(MOST_BURSTS):
            found = minimise(objective, start, REFIT_TOLERANCE, BURST_STEPS)
            start, cost = found.point, found.misfit
            if found.converged or not before - cost > STALLED * abs(cost - goal_cost) + enough:
                break
            before = cost
        return found.evaluation

    def _worse_by(self, cost: float) -> float:
        excess = (cost - self.least_cost) / self.unit_cost
        return math.sqrt(max(excess, 0)) if excess < math.inf else math.inf


def distance_to(rising: Callable[[float], float], goal: float, room: float, short: float) -> float:
    """Where, past `short`, a function that starts like the identity reaches `goal`; or `room`."""
    far, tried_from = math.inf, 0.0
    last, last_value, at = 0.0, 0.0, min(1.1 * short or goal, room)
    for step in range(MOST_STEPS):
        value, near = rising(at), NEAR_GOAL if step < EXACT_STEPS else NEAR_ENOUGH
        if abs(value - goal) < near * goal or (value < goal and at == room):
            return at
        if value < goal:
            short, far = at, far if at < far else math.inf
        else:
            far, tried_from = at, short
        is_level = abs(value - last_value) < LEVEL * (goal - value)
        secant = math.inf
        if value < 3 * goal and at != last:  # any higher, a line through it says nothing
            slope = (value - last_value) / (at - last)
            secant = at + (goal - value) / slope if slope > 0 else math.inf
            last, last_value = at, value
        if far == math.inf:
            at = min(secant, 4 * at, room)
        elif far - short <= (AT_A_JUMP if is_level else NEAR_GOAL) * far:
            break
        elif far - short < CLOSER * (far - tried_from) and value < NEARLY_THERE * goal:
            at = far  # its refit may have gone astray
        else:
            at = secant if short < secant < far else (short + far) / 2
    return room if far == math.inf else short
