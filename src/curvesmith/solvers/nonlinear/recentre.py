"""When x lies far from zero, as years and timestamps do, an exponential's amplitude is extreme."""

from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import InputError
from curvesmith.formula.tree import has, walk
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.optimise.projection import IMPROVEMENT
from curvesmith.models.catalogue import CURVES
from curvesmith.solvers.anchoring import is_far
from curvesmith.solvers.measure import measure
from curvesmith.solvers.nonlinear.conventions import conventional, rewritten
from curvesmith.solvers.nonlinear.multistart import SearchPlan
from curvesmith.solvers.nonlinear.search import search
from curvesmith.solvers.nonlinear.verdict import EXTREME, is_extreme
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution

# Moving x's zero back may cost this share of y's squared spread, and no more.
MOST_LOST = 1e-10


def moved_near(problem: Problem, low: float, high: float) -> Problem | None:
    """The problem with x measured from nearby, if it is far off and the model can be moved back."""
    model = problem.model
    if not is_far(low, high) or model.traits.from_zero is None or model.origin or problem.is_warm:
        return None
    moving = model.traits.from_zero(dict.fromkeys(model.parameters, 1.0), 0.0).keys()
    if not moving.isdisjoint([*problem.bounds, *dict(model.fixed)]):
        return None
    start = {name: value for name, value in problem.start.items() if name not in moving}
    return replace(problem, model=replace(model, origin=_round_near(low, high)), start=start)


def moved_back(problem: Problem, moved: Solution, centre: float) -> Solution:
    """The solution with x measured from zero, if float64 can hold that."""
    model = problem.model
    origin = moved.curve.model.origin
    params = moved.curve.params
    assert model.traits.from_zero is not None
    from_zero = model.traits.from_zero
    with np.errstate(all="ignore"):
        point = conventional(problem, rewritten(model, params, lambda p: from_zero(p, origin)))
        sizes = np.abs([point, point / params])[:, params != 0]
    if not ((sizes > 1 / EXTREME) & (sizes < EXTREME)).all():
        return moved
    objective = Objective.of(problem, centre).under(moved.loss)
    at_zero = measure(objective, point).of_formula(model, moved.method, moved.converged)
    keeps_digits = at_zero.squares <= moved.squares + MOST_LOST * moved.total_squares
    if not (keeps_digits and at_zero.unidentified == moved.unidentified):
        return moved
    others = tuple(
        each._replace(params={**each.params, **from_zero(dict(each.params), origin)})
        for each in moved.alternatives
    )
    return replace(at_zero, notes=moved.notes, alternatives=others)


def refuse_if_at_limit(problem: Problem, sample: Block, point: Vector) -> None:
    """Raise if float64's range stopped a parameter, and x's distance from zero is why."""
    if not is_extreme(point):
        return
    offsets = _far_offsets(sample)
    if offsets.any() and any(
        node.op == "^" and has(node.args[1], "parameter") for node in walk(problem.model.curve)
    ):
        column = int(np.flatnonzero(offsets)[0])
        name = problem.model.predictors[column]
        raise InputError(
            f"{name} is so far from zero that a parameter would leave the range of float64. "
            f"Type a formula with ({name}/{offsets[column]:.15g}) in place of {name}."
        )


def refuse_if_out_of_range(problem: Problem, plan: SearchPlan, sample: Block) -> None:
    """Raise if a typed formula fits better from a nearer origin, but overflows from this one."""
    model = problem.model
    if model.name in CURVES or problem.is_warm or not (offsets := _far_offsets(sample)).any():
        return
    if not any(
        node.op in ("exp", "expm1", "^") and has(node.args[-1], "data")
        for node in walk(model.expanded)
    ):
        return
    point, nearer_cost = search(
        replace(problem, start={}), plan, sample.having(x=sample.x - offsets[:, np.newaxis])
    )
    here = model.values(point, sample.x)
    overflows = not (np.isfinite(here).all() and np.ptp(here) > 0)
    if overflows and nearer_cost < search(problem, plan, sample)[1] * (1 - IMPROVEMENT):
        column = int(np.flatnonzero(offsets)[0])
        name, offset = model.predictors[column], offsets[column]
        raise InputError(
            f"{name} is so far from zero that a parameter would leave the range of float64. "
            f"Write ({name} {'-' if offset > 0 else '+'} {abs(offset):.15g}) in place of {name}."
        )


def _far_offsets(sample: Block) -> Vector:
    """For each column, a round number near it if it lies far from zero, else zero."""
    low, high = sample.bounds[:, :-1]
    return np.array(
        [
            _round_near(a, b) if is_far(a, b, spans=20) else 0.0
            for a, b in zip(low, high, strict=True)
        ]
    )


def _round_near(low: float, high: float) -> float:
    return round(float(low), -int(np.floor(np.log10(high - low))))
