"""Intervals for parameters and for expressions of them."""

import math
from dataclasses import replace

import numpy as np

from curvesmith.errors import FitError, InputError
from curvesmith.formula.assemble import assemble
from curvesmith.formula.calculus import derivative, expand
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import Node, leaves, number, parameter
from curvesmith.formula.tree import replace as replace_leaves
from curvesmith.inference.estimate import Estimate, Remembered
from curvesmith.kernels.machine import evaluate
from curvesmith.kernels.runtime import Vector
from curvesmith.models.build import bind, check_names
from curvesmith.solvers.search import plan_search
from curvesmith.solvers.smooth import Surface

SAVED_LEVEL = 0.95
MOST_PROFILE_STEPS = 100
FARTHEST = 1e8  # standard errors, beyond which a profile counts as unbounded
NO_DATA = np.empty((0, 1))


def uses_profile(estimate: Estimate, level: float = SAVED_LEVEL) -> bool:
    if isinstance(estimate.owned, Remembered):
        return level == SAVED_LEVEL and bool(estimate.owned.intervals)
    model, solution = estimate.model, estimate.solution
    is_curved = model.is_logit or (model.linear is None and estimate.task.loss.is_squared)
    is_optimum = solution.converged and solution.exact is None and not solution.unidentified
    has_scatter = (
        estimate.uncertainty.mixing is not None
        and solution.squares > 1e-20 * solution.total_squares
    )
    return is_curved and is_optimum and has_scatter and estimate.owns_all_rows


def interval_method(estimate: Estimate) -> str:
    if estimate.uncertainty.mixing is None:
        return "none"
    if uses_profile(estimate):
        return "profile likelihood" if estimate.model.is_logit else "profile"
    is_exact = estimate.model.linear is not None and estimate.task.loss.is_squared
    name = "normal" if estimate.uncertainty.freedom == math.inf else "Student's t"
    return name if is_exact else f"{name}, from the covariance"


def interval(estimate: Estimate, text: str, level: float) -> tuple[float, float]:
    """By profile for a curved model's parameter, or a monotone function of it; else by delta."""
    model, point = estimate.model, estimate.curve.params
    tree = _expression(estimate, text)
    used = leaves(tree, "parameter")
    if not used:
        raise InputError(f"{text} holds no fitted parameter, so it has no interval.")
    slopes = [derivative(tree, parameter(name)) for name in model.free]
    program = assemble([[tree, *slopes]], 0, model.free)
    evaluated = evaluate(program, np.ascontiguousarray(point), NO_DATA)[:, 0]
    if not np.isfinite(evaluated).all():
        raise FitError(f"{text} has no value at the fitted parameters.")
    if undetermined := [name for name in used if name in estimate.solution.unidentified]:
        raise FitError(
            f"The data do not determine {undetermined[0]}, so it has no interval. Fix or remove a "
            "parameter."
        )
    error = float(
        estimate.uncertainty.errors(estimate.curve.directions @ evaluated[1:, np.newaxis])[0]
    )
    reach = estimate.uncertainty.multiplier(level) * error
    if len(used) == 1 and uses_profile(estimate, level):
        index, ends = model.free.index(used[0]), profile(estimate, used[0], level)
        if tree.op == "parameter":
            return ends
        along = np.tile(point, (33, 1))
        along[:, index] = np.linspace(max(ends[0], -1e300), min(ends[1], 1e300), len(along))
        values = np.array([evaluate(program, each, NO_DATA)[0, 0] for each in along])
        if (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all():
            return float(values.min()), float(values.max())
    return float(evaluated[0] - reach), float(evaluated[0] + reach)


def _expression(estimate: Estimate, text: str) -> Node:
    model = estimate.model
    if not isinstance(text, str):
        raise InputError(f"Give a parameter's name, or an expression of them, not {text!r}.")
    if text in model.parameters:
        tree = parameter(text)
    else:
        tree = bind(parse(text).right, {})
        constants = {Node("constant", (), name): parameter(name) for name in model.parameters}
        tree = replace_leaves(tree, constants)
        check_names(leaves(tree, "parameter"), model.parameters, "The expression")
    return expand(
        replace_leaves(tree, {parameter(name): number(value) for name, value in model.fixed})
    )


def profile(estimate: Estimate, name: str, level: float) -> tuple[float, float]:
    """The values at which the best fit with this parameter held is just significantly worse."""
    if isinstance(estimate.owned, Remembered):
        return estimate.owned.intervals[name]
    if (name, level) not in estimate.profiles:
        index = estimate.model.free.index(name)
        estimate.profiles[name, level] = (
            _profile_end(estimate, index, level, -1),
            _profile_end(estimate, index, level, 1),
        )
    return estimate.profiles[name, level]


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def _profile_end(estimate: Estimate, index: int, level: float, side: int) -> float:
    problem, best, uncertainty = estimate.problem, estimate.curve.params, estimate.uncertainty
    linear = () if estimate.model.is_logit else plan_search(estimate.model).linear
    surface = Surface.of(problem, linear=tuple(other for other in linear if other != index))
    directions = estimate.curve.directions
    error, goal = float(uncertainty.errors(directions)[index]), uncertainty.multiplier(level)
    unit_cost = 0.5 if estimate.model.is_logit else uncertainty.noise**2
    if not (0 < error < math.inf and unit_cost):
        return float(best[index] + side * goal * error)
    bound = (surface.low if side < 0 else surface.high)[index]
    room = min(abs(bound - best[index]) / error, FARTHEST)

    def worsening(distance: float, start: Vector) -> tuple[float, Vector]:
        """How far the fit is from the best, in standard errors, with the parameter held."""
        low, high = surface.low.copy(), surface.high.copy()
        low[index] = high[index] = best[index] + side * distance * error
        reading = replace(surface, low=low, high=high).minimise(
            problem.loss, start, 1e-11, steps=50
        )[0]
        excess = (reading.cost - estimate.solution.cost) / unit_cost
        return math.sqrt(max(excess, 0)) if excess == excess else math.inf, reading.point

    # The other parameters follow along the last known slope, at first that of the covariance.
    column = directions[:, index] / np.hypot.reduce(directions[:, index])
    drift = side * column @ directions * (error / np.hypot.reduce(directions[:, index]))
    inside, at_inside, outside = (0.0, 0.0), best, None
    latest, distance = inside, min(goal, room)
    for _ in range(MOST_PROFILE_STEPS):
        if not distance:
            break
        worse, point = worsening(distance, at_inside + (distance - inside[0]) * drift)
        if worse > goal * 1.5:  # the drift may have overshot into another valley
            worse, point = min(
                (worse, point), worsening(distance, at_inside), key=lambda found: found[0]
            )
        if abs(worse - goal) < 1e-6 * goal:
            return float(point[index])
        if worse < goal:
            if distance == room:
                return float(bound)
            drift, inside, at_inside = (
                (point - at_inside) / (distance - inside[0]),
                (distance, worse),
                point,
            )
        else:
            outside = distance
            if worse > 3 * goal:  # too far off for a line through it to say anything
                distance = (inside[0] + outside) / 2
                continue
        slope = (worse - latest[1]) / (distance - latest[0])
        latest, secant = (
            (distance, worse),
            distance + (goal - worse) / slope if 0 < slope < math.inf else math.inf,
        )
        if outside is None:
            distance = min(secant, 4 * distance, room)
        elif outside - inside[0] < 1e-13 * outside:
            break
        else:
            distance = secant if inside[0] < secant < outside else (inside[0] + outside) / 2
    return float(at_inside[index]) if outside is not None or not room else float(bound)
