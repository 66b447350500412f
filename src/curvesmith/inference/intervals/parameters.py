"""Intervals for parameters and for expressions of them."""

import math

import numpy as np

from curvesmith.errors import FitError, InputError
from curvesmith.formula.assemble import assemble
from curvesmith.formula.calculus import derivative, expand
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import Node, has, leaves, number, parameter, walk
from curvesmith.formula.tree import replace as replace_leaves
from curvesmith.inference.estimate import Estimate, Remembered
from curvesmith.inference.intervals.profile import profile_end
from curvesmith.kernels.evaluate.machine import evaluate
from curvesmith.models.build import bind, check_names

SAVED_LEVEL = 0.95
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
    name = "normal" if estimate.uncertainty.df == math.inf else "Student's t"
    return name if is_exact else f"{name}, from the covariance"


def interval(estimate: Estimate, text: str, level: float) -> tuple[float, float]:
    """By profile for a curved model's parameter, or a monotone function of it; else by delta."""
    tree = _expression(estimate, text)
    used = leaves(tree, "parameter")
    if not used:
        raise InputError(f"{text} holds no fitted parameter, so it has no interval.")
    if undetermined := [name for name in used if name in estimate.solution.unidentified]:
        raise FitError(
            f"The data do not determine {undetermined[0]}, so it has no interval. Fix or remove a "
            "parameter."
        )
    for divisor in _divisors(tree):
        low, high = _interval_of(estimate, divisor, text, level)
        if low <= 0 <= high:
            return -math.inf, math.inf
    return _interval_of(estimate, tree, text, level)


def _divisors(tree: Node) -> list[Node]:
    """The fitted parts of an expression that make it infinite where they are zero."""
    found = [node.args[1] for node in walk(tree) if node.op == "/"]
    found += [
        node.args[0]
        for node in walk(tree)
        if node.op == "^" and node.args[1].op == "number" and node.args[1].value < 0
    ]
    return [node for node in found if has(node, "parameter")]


def _interval_of(estimate: Estimate, tree: Node, text: str, level: float) -> tuple[float, float]:
    free = estimate.model.free
    point = estimate.curve.params
    used = leaves(tree, "parameter")
    is_profiled = len(used) == 1 and uses_profile(estimate, level)
    if tree.op == "parameter":
        index = free.index(tree.value)
        critical_value = estimate.uncertainty.critical_value(level)
        if is_profiled:
            return profile(estimate, tree.value, level)
        half_width = critical_value * estimate.uncertainty.errors(estimate.curve.directions)[index]
        low, high = estimate.task.bounds.get(tree.value, (-math.inf, math.inf))
        return max(float(point[index] - half_width), low), min(
            float(point[index] + half_width), high
        )

    program = assemble([[tree, *(derivative(tree, parameter(name)) for name in free)]], 0, free)
    evaluated = evaluate(program, np.ascontiguousarray(point), NO_DATA)[:, 0]
    if not np.isfinite(evaluated).all():
        raise FitError(f"{text} has no value at the fitted parameters.")
    error = estimate.uncertainty.errors(estimate.curve.directions @ evaluated[1:, np.newaxis])[0]
    half_width = estimate.uncertainty.critical_value(level) * error
    if is_profiled:
        along = np.tile(point, (33, 1))
        low, high = profile(estimate, used[0], level)
        along[:, free.index(used[0])] = np.linspace(max(low, -1e300), min(high, 1e300), len(along))
        values = np.array([evaluate(program, each, NO_DATA)[0, 0] for each in along])
        if (values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all():
            return float(values.min()), float(values.max())
    return float(evaluated[0] - half_width), float(evaluated[0] + half_width)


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
            profile_end(estimate, index, level, -1),
            profile_end(estimate, index, level, 1),
        )
    return estimate.profiles[name, level]
