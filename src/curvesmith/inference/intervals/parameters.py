"""Intervals for parameters and for expressions of them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from curvesmith.errors import FitError, InputError
from curvesmith.formula.assemble import assemble, function_of_data
from curvesmith.formula.calculus import bind, derivative, expand
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import Node, data, has, leaves, number, parameter, walk
from curvesmith.formula.tree import replace as replace_leaves
from curvesmith.inference.covariance.uncertainty import critical_value
from curvesmith.inference.estimate import Estimate
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.evaluate.machine import evaluate
from curvesmith.models.parameters import check_names

NO_DATA = np.empty((0, 1))
STEPS = 257  # at which an expression of one parameter is tried, on each side
LARGEST = 1e300


class Derived(NamedTuple):
    """An expression of the parameters. An end that the data do not bound is infinite."""

    value: float
    stderr: float | None  # None for a ratio of groups that the data do not determine
    low: float
    high: float


def interval_method(estimate: Estimate) -> str:
    if estimate.uncertainty.mixing is None:
        return "none"
    method = estimate.loss.interval_method(estimate.model.linear is not None)
    if estimate.has_profiles:
        return method
    name = "normal" if np.isinf(estimate.uncertainty.df).all() else "Student's t"
    return name if method == "exact" else f"{name}, from the covariance"


def interval(estimate: Estimate, text: str, level: float) -> tuple[float, float]:
    return derive(estimate, text, level)[2:]


def derive(estimate: Estimate, text: str, level: float) -> Derived:
    """An expression of one parameter maps that one's interval; any other is by the delta method."""
    tree = _expression(estimate, text)
    used = leaves(tree, "parameter")
    if not used:
        raise InputError(f"{text} holds no fitted parameter, so it has no interval.")
    if undetermined := [name for name in used if name in estimate.solution.unidentified]:
        raise FitError(
            f"The data do not determine {undetermined[0]}, so it has no interval. Fix or remove a "
            "parameter."
        )
    found = _derived(estimate, tree, text, level)
    divisors = (_derived(estimate, each, text, level) for each in _divisors(tree))
    if len(used) > 1 and any(each.low <= 0 <= each.high for each in divisors):
        return found._replace(low=-math.inf, high=math.inf)
    return found


def _divisors(tree: Node) -> list[Node]:
    """The fitted parts of an expression that make it infinite where they are zero."""
    found = [node.args[1] for node in walk(tree) if node.op == "/"]
    found += [
        node.args[0]
        for node in walk(tree)
        if node.op == "^" and node.args[1].op == "number" and node.args[1].value < 0
    ]
    return [node for node in found if has(node, "parameter")]


def _derived(estimate: Estimate, tree: Node, text: str, level: float) -> Derived:
    free, point, directions = estimate.model.free, estimate.curve.params, estimate.curve.directions
    if tree.op == "parameter":
        index = free.index(tree.value)
        found = _symmetric(estimate, float(point[index]), directions[:, index], level)
        bounds = {**estimate.model.traits.bounds, **estimate.plan.parameters.bounds}
        low, high = bounds.get(tree.value, (-math.inf, math.inf))
        ends = estimate.profile(tree.value, level) or (max(found.low, low), min(found.high, high))
        return Derived(*found[:2], *ends)
    program = assemble([[tree, *(derivative(tree, parameter(name)) for name in free)]], 0, free)
    evaluated = evaluate(program, np.ascontiguousarray(point), NO_DATA)[:, 0]
    if not np.isfinite(evaluated).all():
        raise FitError(f"{text} has no value at the fitted parameters.")
    found = _symmetric(estimate, float(evaluated[0]), directions @ evaluated[1:], level)
    if len(used := leaves(tree, "parameter")) > 1:
        return found
    own = _derived(estimate, parameter(used[0]), text, level)
    function = function_of_data([replace_leaves(tree, {parameter(used[0]): data(0)})], 1)
    poles = [replace_leaves(each, {parameter(used[0]): data(0)}) for each in _divisors(tree)]
    values = np.concatenate([_reached(function, poles, own.value, end) for end in own[2:]])
    return found._replace(low=float(values.min()), high=float(values.max()))


def _symmetric(estimate: Estimate, value: float, direction: Vector, level: float) -> Derived:
    error, df = estimate.uncertainty.error(direction)
    half_width = critical_value(level, df) * error if error else 0.0
    return Derived(value, error, value - half_width, value + half_width)


@np.errstate(all="ignore")
def _reached(
    function: Callable[[Columns], Matrix], poles: list[Node], start: float, end: float
) -> Vector:
    """A function's values on the way to an end. A pole, or an edge of its domain, ends the way.

    So the half-life of a rate that may be zero has no upper limit, but keeps its lower one.
    """
    along = np.linspace(start, np.clip(end, -LARGEST, LARGEST), STEPS)[np.newaxis]
    values: Vector = function(along)[0]
    is_lost = np.isnan(values)
    for divisor in function_of_data(poles, 1)(along) if poles else ():
        is_lost |= np.sign(divisor) != np.sign(divisor[0])
    if not is_lost.any():
        return np.where(np.abs(values) < LARGEST**0.5, values, np.copysign(np.inf, values))
    nearby = function(start + (along[:, 1:2] - start) * 1e-6)[0, 0]
    return np.append(values[: is_lost.argmax()], math.copysign(math.inf, nearby - values[0]))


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
