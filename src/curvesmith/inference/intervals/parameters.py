"""Intervals for parameters and for expressions of them."""

import math

import numpy as np

from curvesmith.errors import FitError, InputError
from curvesmith.formula.assemble import assemble
from curvesmith.formula.calculus import bind, derivative, expand
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import Node, has, leaves, number, parameter, walk
from curvesmith.formula.tree import replace as replace_leaves
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.saved import SAVED_LEVEL
from curvesmith.kernels.evaluate.machine import evaluate
from curvesmith.models.parameters import check_names

NO_DATA = np.empty((0, 1))


def interval_method(estimate: Estimate, level: float = SAVED_LEVEL) -> str:
    if estimate.uncertainty.mixing is None:
        return "none"
    method = estimate.loss.interval_method(estimate.model.linear is not None)
    if estimate.has_profiles(level):
        return method
    name = "normal" if estimate.uncertainty.df == math.inf else "Student's t"
    return name if method == "exact" else f"{name}, from the covariance"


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
    is_profiled = len(used) == 1 and estimate.has_profiles(level)
    if tree.op == "parameter":
        index = free.index(tree.value)
        critical_value = estimate.uncertainty.critical_value(level)
        if is_profiled:
            return estimate.profile(tree.value, level)
        half_width = critical_value * estimate.uncertainty.errors(estimate.curve.directions)[index]
        low, high = estimate.plan.parameters.bounds.get(tree.value, (-math.inf, math.inf))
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
        low, high = estimate.profile(used[0], level)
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
