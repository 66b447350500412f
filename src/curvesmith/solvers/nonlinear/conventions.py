"""Of the parameter values that give the same curve, choose the ones that people expect."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.models.catalogue import Values
from curvesmith.models.formula_model import FormulaModel
from curvesmith.solvers.nonlinear.multistart import LOCAL, SearchPlan, plan_search
from curvesmith.solvers.nonlinear.periodogram import gaps_between
from curvesmith.solvers.nonlinear.symmetries import Family, Symmetries, symmetries_of
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem
from curvesmith.tolerances import ROUNDING

EVEN_SPACING = 1e-6  # of a step: how far an x may be from its place among even steps
SAME_CURVE = 1e-26  # the sum of squared differences, over that of the values


def rewritten(model: FormulaModel, points: Matrix, rewrite: Callable[[Values], Values]) -> Matrix:
    """One point or a stack of them, changed by a rule that knows the parameters by name."""
    values = dict(model.fixed) | dict(zip(model.free, points.T, strict=True))
    changes = rewrite(values)
    if model.fixed and any(
        np.any(changes.get(name, value) != value) for name, value in model.fixed
    ):
        return points
    values |= changes
    return np.ascontiguousarray(np.array([values[name] for name in model.free]).T)


def conventional(problem: Problem, points: Matrix) -> Matrix:
    """One point or a stack of them in the usual form, as far as the bounds allow it."""
    if (rule := problem.model.traits.conventional) is not None:
        return _if_allowed(problem, rewritten(problem.model, points, rule), points)
    symmetries = symmetries_of(plan_search(problem.model))
    if not (symmetries.flips or symmetries.phases or symmetries.families):
        return points
    start = meant_start(problem)
    points = _with_signs(problem, symmetries, points, np.full(len(start), np.nan))
    for family in symmetries.families:
        points = _if_allowed(problem, _in_order(family, points, start), points)
    return _with_signs(problem, symmetries, points, start) if problem.start else points


def meant_start(problem: Problem) -> Vector:
    """The start, with NaN for what it leaves open: everything, if it is as careless as all ones."""
    start, values = problem.starting_point(np.nan), set(problem.start.values())
    is_uniform = values <= {0, 1} or (len(values) == 1 and min(values) > 0)
    return start * np.nan if is_uniform and len(problem.start) > 1 else start


def signed(plan: SearchPlan) -> list[int]:
    """The parameters whose sign means something, as a phase's or a centre's does not."""
    symmetries = symmetries_of(plan)
    places = {each[0] for each in (*symmetries.phases, *symmetries.centres, *plan.switches)}
    return [at for at in range(len(plan.names)) if at not in places]


def _if_allowed(problem: Problem, changed: Matrix, points: Matrix) -> Matrix:
    if not problem.bounds:
        return changed
    is_allowed = (problem.clipped(changed) == changed).all(axis=-1, keepdims=True)
    return np.where(is_allowed, changed, points)


def _with_signs(problem: Problem, symmetries: Symmetries, points: Matrix, start: Vector) -> Matrix:
    """With widths and amplitudes positive and phases within half a turn of zero, or as started."""
    wanted = np.where(start < 0, -1, 1)
    for leader, signs in symmetries.flips:
        is_wrong = points[..., leader, np.newaxis] * wanted[leader] < 0
        points = _if_allowed(problem, np.where(is_wrong, points * signs, points), points)
    for at, signs in symmetries.phases:
        amplitude, turned = int(signs.argmin()), points.copy()
        if signs[amplitude] < 0:
            is_wrong = points[..., amplitude, np.newaxis] * wanted[amplitude] < 0
            turned = np.where(
                is_wrong, points * signs + np.pi * (np.arange(len(signs)) == at), points
            )
        period = 2 * np.pi if signs[amplitude] < 0 else np.pi
        turned[..., at] -= period * np.rint((turned[..., at] - np.nan_to_num(start[at])) / period)
        points = _if_allowed(problem, turned, points)
    return points


def _in_order(family: Family, points: Matrix, start: Vector) -> Matrix:
    """Like terms ascending or, for one point whose start tells them apart, as that names them."""
    terms, named = points[..., family.places], start[family.places]
    order = np.argsort(terms[..., 0], axis=-1, kind="stable")
    for values, given in zip(terms.T, named.T, strict=True) if points.ndim == 1 else ():
        if len(known := np.flatnonzero(given == given)) == len(set(given[known])) > 0:
            order = _nearest(values, given, order)
            break
    ordered = points.copy()
    ordered[..., family.places] = np.take_along_axis(terms, order[..., np.newaxis], axis=-2)
    return ordered


def _nearest(values: Vector, given: Vector, usual: np.ndarray) -> np.ndarray:
    """Which value goes to each place: the nearest to what is given, and the rest as usual."""
    if not np.isnan(given).any():
        return values.argsort()[given.argsort().argsort()]
    distances = np.nan_to_num(np.abs(values - given[:, np.newaxis]), nan=np.inf, posinf=np.inf)
    order = np.full(len(values), -1)
    while distances.min() < np.inf:
        place, taken = divmod(int(distances.argmin()), len(values))
        order[place], distances[place], distances[:, taken] = taken, np.inf, np.inf
    order[order < 0] = [each for each in usual if each not in order]
    return order


def with_usual_signs(problem: Problem, point: Vector) -> Problem | None:
    """If a fit slipped past its bounds by flipping a sign, the problem with that sign forbidden.

    A width of -3 is below a bound of 2, and a negative hill lets top and bottom change places.
    """
    named = problem.model.traits
    if not problem.bounds or named.conventional is None:
        return None
    usual = rewritten(problem.model, point, named.conventional)
    narrowed = dict(problem.bounds)
    for name, value, usual_value in zip(problem.model.free, point, usual, strict=True):
        low, high = narrowed.get(name, (-np.inf, np.inf))
        if value == -usual_value != 0 and low < 0 < high:
            narrowed[name] = (0.0, high) if usual_value > 0 else (low, 0.0)
    return None if narrowed == problem.bounds else replace(problem, bounds=narrowed, start={})


def tidied(
    problem: Problem, objective: Objective, sample: Block, point: Vector, effects: Vector
) -> Vector:
    """The point in conventional form, with zero for a linear parameter that is only rounding."""
    point = point.copy()
    linear = effects[[*objective.linear]].tolist()
    for index, effect in zip(objective.linear, linear, strict=True):
        if effect < ROUNDING * sum(linear):
            point[index] = np.clip(0, objective.low[index], objective.high[index])
    is_whole = len(sample) >= len(problem.rows)
    return conventional(problem, unaliased(problem, sample, point) if is_whole else point)


def unaliased(problem: Problem, block: Block, point: Vector) -> Vector:
    """If x is in even steps, the simplest of the curves that agree with this one at all of them."""
    model = problem.model
    if (unalias := model.traits.on_even_steps) is None or problem.bounds:
        return point
    gaps = gaps_between(block.x[0])
    if not len(gaps):
        return point
    steps = gaps.cumsum() / gaps.min()
    if not np.abs(steps - np.rint(steps)).max() < EVEN_SPACING:
        return point
    low, high = block.bounds[:, 0].tolist()
    step = (high - low) / round(steps[-1])
    return rewritten(model, point, lambda values: unalias(values, low - model.origin, step))


def plainest(
    problem: Problem, plan: SearchPlan, sample: Block, point: Vector, undetermined: list[int]
) -> Vector:
    """The same curve, with undetermined parameters at 0 or 1 if the others can make up for it."""
    exact, limits = sample.having(y=plan.values(point, sample.x)), problem.limits()
    for at in (at for at in plan.nonlinear if at in undetermined):
        for value in (each for each in (0.0, 1.0) if limits[0][at] <= each <= limits[1][at]):
            low, high, start = limits[0].copy(), limits[1].copy(), point.copy()
            low[at] = high[at] = start[at] = value
            found, misfit = plan.run((low, high), exact, start, LOCAL)
            if misfit <= SAME_CURVE * (sample.weights @ exact.y**2):
                point, limits = found, (low, high)
                break
    return point
