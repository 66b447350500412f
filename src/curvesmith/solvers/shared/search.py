"""The joint optimum with no start: guess the common values, and search each group given those."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from curvesmith.data.rows import MemoryRows
from curvesmith.errors import FitError, InputError
from curvesmith.formula import tree
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.losses import SQUARES, Huber
from curvesmith.models.formula_model import FormulaModel
from curvesmith.solvers import dispatch
from curvesmith.solvers.directions import effects_of
from curvesmith.solvers.measure import UNDEFINED
from curvesmith.solvers.nonlinear.conventions import conventional
from curvesmith.solvers.nonlinear.multistart import SearchPlan, plan_search
from curvesmith.solvers.nonlinear.search import FEW_ROWS, is_single_run
from curvesmith.solvers.problem import Problem
from curvesmith.solvers.shared.joint import Evaluations, Joint, Mask, minimise, minimise_in_stages
from curvesmith.threads import map_in_order

FEW_GROUPS = 24  # for which several guesses are followed, and every group is searched again
GROUPS_ASKED, OWN_GUESSES, POOLED_ROWS = 9, 3, 2000
GROUPS_PER_BATCH = 50
ROUGH_SEARCH = 1e-2  # of a group's cost, which its first search may leave
SUSPECT = 2.0  # times the usual cost of a row: such a group may be in a false minimum
SHARP = 4.0  # standard errors from zero; a group with a vaguer parameter may be in one too
MOST_ROUNDS, PROGRESS = 4, 1e-6
MOST_SCALINGS, SETTLED_SCALE = 50, 1e-9


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def search(problem: Problem, joint: Joint, known: Matrix | None = None) -> Evaluations:
    """Whole columns are tied. `known` is the answer to a like problem, and is one more start."""
    is_shared, count = joint.is_shared, len(joint.factors)
    # A corner is slow to descend on, so a robust loss starts from least squares.
    smooth = joint if joint.loss.information else replace(joint, loss=SQUARES)
    asked = joint.only(np.unique(np.linspace(0, count - 1, GROUPS_ASKED).astype(int)))
    alone = _searched(problem, asked, np.zeros_like(is_shared), np.zeros(len(is_shared)))
    alone = alone[np.isfinite(alone).all(axis=1)]
    guesses = [np.median(alone, axis=0)] if len(alone) else []
    if count <= FEW_GROUPS or not guesses:
        guesses += [*_pooled(problem), *alone[:: len(alone) // OWN_GUESSES + 1]]
    starts = [
        _filled(problem, smooth, guess) for guess in guesses[: None if is_shared.any() else 1]
    ]
    if known is not None:
        starts.append(np.where(is_shared, np.median(known, axis=0), known))
    best = min((minimise(smooth, start) for start in starts), key=Evaluations.total, default=None)
    if best is None or not best.total() < np.inf:
        raise FitError(UNDEFINED)
    if smooth is not joint and isinstance(joint.loss, Huber):
        return _in_usual_form(problem, smooth, best)
    if smooth is not joint:
        best = minimise_in_stages(joint, best.points)
    return _in_usual_form(problem, joint, _searched_again(problem, joint, best))


def with_scale(joint: Joint, points: Matrix) -> tuple[Joint, Evaluations]:
    """The optimum near the points. Huber's delta comes from the residuals of all the groups."""
    loss, block = joint.loss, joint.block
    for _ in range(MOST_SCALINGS if isinstance(loss, Huber) else 0):
        assert isinstance(loss, Huber)
        delta = loss.delta_for(np.median(loss.sizes(block.y - joint.values(points), block.weights)))
        if not delta:
            raise FitError("Half of the rows lie exactly on their curves. Use the absolute loss.")
        if abs(delta - loss.delta) <= SETTLED_SCALE * delta:
            break
        loss = loss.with_delta(delta)
        joint = replace(joint, loss=loss)
        points = minimise(joint, points).points
    return joint, minimise_in_stages(joint, points)


def _pooled(problem: Problem) -> list[Vector]:
    """The one curve that suits all the rows, if there is one."""
    with suppress(FitError, InputError):
        rows = MemoryRows([problem.rows.sample(POOLED_ROWS)])
        curve = dispatch.solve(replace(problem, rows=rows)).curve
        if curve.model.origin == problem.model.origin:
            return [curve.params]
    return []


def _filled(problem: Problem, joint: Joint, guess: Vector) -> Matrix:
    """Each group's best, given the common values. Where that fails, the guess itself."""
    points = _searched(problem, joint, joint.is_shared, guess)
    return np.where(np.isfinite(joint.evaluate(points).costs)[:, np.newaxis], points, guess)


def _searched_again(problem: Problem, joint: Joint, best: Evaluations) -> Evaluations:
    """With the common values now known, a group may have a better minimum than its first."""
    is_shared = joint.is_shared
    for _ in range(0 if joint.model.linear or is_shared.all() else MOST_ROUNDS):
        each = best.costs / joint.sizes
        # How far each parameter's whole value moves the curve, in standard errors of a row.
        effects = effects_of(best.points, np.ones(1), best.r_factors)[:, ~is_shared]
        is_vague = (effects**2 < 2 * SHARP**2 * np.median(each)).any(axis=1)
        is_dear = each > SUSPECT * np.median(each)
        doubted = np.flatnonzero(is_dear | is_vague | (len(each) <= FEW_GROUPS))
        if not len(doubted):
            break
        some = joint.only(doubted)
        found = some.evaluate(_searched(problem, some, is_shared, best.points[0], is_thorough=True))
        if not (is_better := found.costs < best.costs[doubted] * (1 - PROGRESS)).any():
            break
        points = best.points.copy()
        points[doubted[is_better]] = found.points[is_better]
        best = minimise_in_stages(joint, points)
    return best


def _searched(
    problem: Problem, joint: Joint, is_held: Mask, values: Vector, is_thorough: bool = False
) -> Matrix:
    """Each group by itself, with some parameters held at values. NaN where there is no fit."""
    model, points = joint.model, np.tile(values, (len(joint.factors), 1))
    held = {name: float(values[at]) for at, name in enumerate(model.free) if is_held[at]}
    if is_held.all():
        return points
    is_batched = type(model) not in dispatch.OWN_SOLVERS and joint.sizes.max() <= FEW_ROWS
    if is_batched and is_single_run(plan := _plan_given(model, tuple(held))):
        block = joint.loss.working_rows(joint.block)
        constants = np.broadcast_to(values[is_held, np.newaxis], (len(held), len(block)))
        starts = np.tile(problem.starting_point(np.nan)[~is_held], (len(points), 1))
        low, high = (ends[~is_held] for ends in problem.limits())
        effort = plan.effort(is_thorough or bool(problem.bounds))
        if held and not is_thorough:  # the joint walk will finish these
            chains = 0 if model.traits.is_monotone and len(points) > FEW_GROUPS else effort.chains
            effort = effort._replace(chains=chains, final_steps=0, tolerance=ROUGH_SEARCH)
        block = block.having(x=np.vstack([block.x, constants]))

        def batch(span: tuple[int, int]) -> Matrix:
            ends = joint.ends[span[0] : span[1] + 1]
            rows = block.take(slice(ends[0], ends[-1]))
            return plan.run_groups((low, high), rows, ends - ends[0], starts[slice(*span)], effort)[
                0
            ]

        spans = list(pairwise([*range(0, len(points), GROUPS_PER_BATCH), len(points)]))
        points[:, ~is_held] = np.concatenate(list(map_in_order(batch, spans)))
        return points if held else conventional(problem, points)
    alone = replace(
        problem,
        model=replace(model, fixed=(*model.fixed, *held.items())),
        start={name: value for name, value in problem.start.items() if name not in held},
        bounds={name: ends for name, ends in problem.bounds.items() if name not in held},
    )
    points[:, ~is_held] = np.nan
    for point, block in zip(points, joint.blocks, strict=True):
        with suppress(FitError, InputError):
            curve = dispatch.solve(replace(alone, rows=MemoryRows.of(block))).curve
            point[~is_held] = curve.params if curve.model.origin == model.origin else np.nan
    return points


@lru_cache(maxsize=64)
def _plan_given(model: FormulaModel, held: tuple[str, ...]) -> SearchPlan:
    """The held parameters are further columns of data, so that one plan serves all their values."""
    if not held:
        return plan_search(model)
    columns = len(model.predictors)
    as_data = {tree.parameter(name): tree.data(columns + at) for at, name in enumerate(held)}
    names = [name for name in model.free if name not in held]
    return SearchPlan(
        tree.replace(model.expanded, as_data), names, columns + len(held), model.traits
    )


def _in_usual_form(problem: Problem, joint: Joint, best: Evaluations) -> Evaluations:
    """As far as that leaves the common values alike."""
    if type(joint.model) in dispatch.OWN_SOLVERS or joint.model.linear:
        return best
    usual, is_shared = conventional(problem, best.points), joint.is_shared
    if np.ptp(usual[:, is_shared], axis=0).any():
        is_kept = (usual == best.points)[:, is_shared].all(axis=1, keepdims=True)
        usual = np.where(is_kept, usual, best.points)
    return best if (usual == best.points).all() else joint.evaluate(usual)
