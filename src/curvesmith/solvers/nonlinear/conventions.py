"""Of the parameter values that give the same curve, choose the ones that people expect."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.models.catalogue import Values
from curvesmith.models.formula_model import FormulaModel
from curvesmith.solvers.nonlinear.multistart import SearchPlan, search
from curvesmith.solvers.objective import Evaluation, Objective
from curvesmith.solvers.problem import Problem
from curvesmith.tolerances import ROUNDING

EVEN_SPACING = 1e-6  # of a step: how far an x may be from its place among even steps
SAME_CURVE = 1e-26  # the sum of squared differences, over that of the values


def rewritten(model: FormulaModel, points: Matrix, rewrite: Callable[[Values], Values]) -> Matrix:
    """One point or a stack of them, changed by a rule that knows the parameters by name."""
    values = dict(model.fixed) | dict(zip(model.free, points.T, strict=True))
    changes = rewrite(values)
    if any(np.any(changes.get(name, value) != value) for name, value in model.fixed):
        return points
    return np.ascontiguousarray(np.array([(values | changes)[name] for name in model.free]).T)


def conventional(problem: Problem, points: Matrix) -> Matrix:
    """The same curves in their named model's usual form, where the bounds allow it."""
    named = problem.model.traits
    if named.conventional is None:
        return points
    usual = rewritten(problem.model, points, named.conventional)
    low, high = problem.limits()
    return np.where(((low <= usual) & (usual <= high)).all(axis=-1, keepdims=True), usual, points)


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


def tidied(problem: Problem, objective: Objective, sample: Block, evaluation: Evaluation) -> Vector:
    """The point in conventional form, with zero for a linear parameter that is only rounding."""
    point = evaluation.point.copy()
    effects = evaluation.effects
    named = problem.model.traits
    for index in objective.linear:
        if effects[index] < ROUNDING * effects[list(objective.linear)].sum():
            point[index] = np.clip(0, objective.low[index], objective.high[index])
    if named.on_even_steps and not problem.bounds and len(sample) >= len(problem.rows):
        x = np.unique(sample.x[0]) - problem.model.origin
        unalias = named.on_even_steps
        steps = (x - x[0]) / np.diff(x).min(initial=np.inf)
        if len(x) > 1 and np.abs(steps - np.rint(steps)).max() < EVEN_SPACING:
            point = rewritten(
                problem.model,
                point,
                lambda p: unalias(p, x[0], (x[-1] - x[0]) / np.rint(steps[-1])),
            )
    return conventional(problem, point)


def plainest(
    problem: Problem, plan: SearchPlan, sample: Block, point: Vector, undetermined: tuple[str, ...]
) -> Vector:
    """The same curve, with undetermined parameters at 0 or 1 if the others can make up for it."""
    model, (low, high) = problem.model, problem.limits()
    fitted = model.values(point, sample.x)
    exact, held = sample.having(y=fitted), dict(problem.bounds)
    for index in plan.order[: plan.nonlinear]:
        name = model.free[index]
        for value in (0.0, 1.0) if name in undetermined else ():
            start = dict(zip(model.free, point, strict=True)) | {name: value}
            pinned = replace(
                problem, start=start, bounds=held | {name: (value, value)}, is_warm=True
            )
            found, misfit = search(pinned, plan, exact)
            if (
                misfit <= SAME_CURVE * (sample.weights @ fitted**2)
                and ((low <= found) & (found <= high)).all()
            ):
                point, held = found, dict(pinned.bounds)
                break
    return point
