"""The global search: a formula's best least-squares fit to a few rows, from nothing."""

from typing import Any

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.census import GOLDEN
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.machine import evaluate
from curvesmith.kernels.optimise.multistart import Effort, Hints
from curvesmith.kernels.optimise.projection import IMPROVEMENT
from curvesmith.solvers.nonlinear import breaks, periodogram
from curvesmith.solvers.nonlinear.misses import Misses, hints_from
from curvesmith.solvers.nonlinear.multistart import LOCAL, NO_HINTS, Found, Limits, SearchPlan
from curvesmith.solvers.nonlinear.terms import PROGRESS, TermSearch
from curvesmith.solvers.problem import Problem

FEW_ROWS = 200  # among these, draws across all the data are near enough to any feature
SCOUTED_ROWS, BORNE_OUT = 96, 2.0  # and how much worse all the rows may fit than those
FEWEST_INFORMING = 6  # of those rows, in effect, for each nonlinear parameter
RESOLVING_ROWS = 1000  # from these, the periodogram is so good a guide that redrawing adds nothing
SEVERAL = 3  # with this many nonlinear parameters, one run is not enough
MOST_SWEEPS = 4  # times as many as must find nothing
HOPPING = LOCAL._replace(draws=24, steps=40, final_steps=0)
ALIASES, MOST_HOPS = 24, 10
RIVAL_PEAK = 0.6  # of the periodogram's highest: a faster wave is sought only at a peak above this
FALSE_ALARMS = 100  # one fit of noise in this many may take a wave faster than the usual spacing


def search(
    problem: Problem, plan: SearchPlan, sample: Block, effort: Effort | None = None
) -> Found:
    """The best point for the sample, and its sum of squares. An `effort` makes it a single run."""
    limits, start = problem.limits(), problem.starting_point(np.nan)
    if problem.is_warm:
        return plan.run(limits, sample, start, effort or LOCAL)
    usual, *faster = _cycles(problem, plan)
    if effort:
        return plan.run(limits, sample, start, effort, NO_HINTS._replace(cycles=usual))
    is_constrained = bool(problem.bounds or problem.model.fixed)
    found = search_rows(plan, limits, sample, start, usual, is_constrained)
    df = len(sample) - len(start)
    for cycles in faster if df > 0 else ():
        # Of many fast waves some will fit by chance, so one must be far likelier to be believed.
        other = search_rows(plan, limits, sample, found.point, cycles, is_constrained)
        if other.cost * (FALSE_ALARMS * cycles[0]) ** (2 / df) < found.cost:
            return other
    return found


def is_single_run(plan: SearchPlan) -> bool:
    """Whether, on few rows, the search is one call of the kernel, which can take many groups."""
    is_special = plan.has_waves or plan.switches or plan.inside_log
    return len(plan.nonlinear) < SEVERAL and not is_special


def may_hide_more(plan: SearchPlan, rows: Any, squares: Any, total: Any) -> Any:
    """Whether a feature that draws across all the data would miss could make a better fit.

    A curve with one feature would have to give up all that it now explains. It takes the numbers
    of one fit, or arrays of them.
    """
    return (rows > FEW_ROWS) & ((not plan.has_one_feature) | (2 * squares > total))


def _cycles(problem: Problem, plan: SearchPlan) -> list[Vector]:
    """For each limit on a wave's turns across the data, that limit and then likely numbers."""
    if not plan.has_waves:
        return [NO_HINTS.cycles]
    block, columns = problem.rows.sample(periodogram.MOST_ROWS), plan.structure.wave_columns
    limits = periodogram.most_cycles(block, columns)
    if plan.has_one_feature and limits[-1] <= periodogram.FEW_CYCLES:
        return [np.array([most], float) for most in limits]
    strength = periodogram.periodogram(block.x[columns[0]], block.y, block.weights, limits[-1])
    usual = strength[: int(periodogram.PADDING * limits[0]) + 2]
    if plan.has_one_feature and strength[len(usual) :].max(initial=0) < RIVAL_PEAK * usual.max():
        limits = limits[:1]
    parts = zip(limits, (usual, strength), strict=False)
    return [np.append(float(most), periodogram.highest_peaks(part)) for most, part in parts]


def _sorted(plan: SearchPlan, block: Block) -> Block:
    return block.take(np.argsort(block.x[plan.heuristics.axis], kind="stable"))


def search_rows(
    plan: SearchPlan,
    limits: Limits,
    block: Block,
    start: Vector,
    cycles: Vector,
    is_constrained: bool,
) -> Found:
    """The search itself. For waves, `cycles` has the most turns across the rows, then hints."""
    if plan.is_by_terms:
        block = _sorted(plan, block)
        return TermSearch(plan, limits, block, cycles).best(start)
    effort, hints = plan.effort(is_constrained), Hints(cycles, NO_HINTS.anchors)
    if plan.has_waves and plan.has_one_feature and len(block) > RESOLVING_ROWS:
        effort = effort._replace(patience=0)
    has_aliases = plan.has_waves and periodogram.has_long_gaps(
        block, plan.structure.wave_columns[0]
    )
    if has_aliases:  # scouts can all agree on the wrong one
        effort = effort._replace(witnesses=0)
    if plan.inside_log:
        start = _start_from_inside(plan, limits, block, start, cycles)
    may_scout = effort.witnesses and len(block) > FEW_ROWS and np.isnan(start).all()
    if may_scout and (clear := _from_few_rows(plan, limits, block, start, effort, hints)):
        return clear
    found = plan.run(limits, block, start, effort, hints)
    if has_aliases and plan.has_one_feature and found.cost < np.inf:
        found = _best_alias(plan, limits, block, found, cycles[0])
    if len(plan.nonlinear) >= SEVERAL:
        found = _swept(plan, limits, block, found, effort, cycles)
    elif (
        found.cost < np.inf
        and plan.nonlinear
        and (len(block) > FEW_ROWS or (plan.has_waves and not plan.has_one_feature))
    ):
        found = _second_look(plan, limits, block, found, effort, cycles)
    return breaks.placed(plan, limits, block, found) if plan.switches else found


def _from_few_rows(
    plan: SearchPlan, limits: Limits, block: Block, start: Vector, effort: Effort, hints: Hints
) -> Found | None:
    """A fit that is clear on a few of the rows, and that fits all of them about as well."""
    places = np.arange(SCOUTED_ROWS)
    few = block.take(((places + places * GOLDEN % 1) * (len(block) / SCOUTED_ROWS)).astype(int))
    ends, starts = np.array([0, SCOUTED_ROWS]), start[np.newaxis]
    (point,), (cost,), (is_clear,) = plan.run_groups(limits, few, ends, starts, effort, hints)
    if not is_clear:
        return None
    # A steep rise can fall between the few rows, where it looks like a step of any steepness.
    squares = evaluate(plan.slope_program, point, few.x)[[*plan.nonlinear]] ** 2 * few.weights
    shares = squares / squares.sum(axis=1, keepdims=True)
    if not (shares**2).sum(axis=1).max() < 1 / FEWEST_INFORMING:
        return None
    found = plan.run(limits, block, point, LOCAL)
    return found if found.cost / len(block) < BORNE_OUT * cost / SCOUTED_ROWS else None


def _best_alias(plan: SearchPlan, limits: Limits, block: Block, found: Found, most: float) -> Found:
    """A wave's own periodogram has a peak at each of its nearest aliases, so climb along those."""
    x = block.x[plan.structure.wave_columns[0]]
    unknown = np.full(len(found.point), np.nan)
    for _ in range(MOST_HOPS):
        before, fitted = found, plan.values(found.point, block.x)
        strength = periodogram.periodogram(x, fitted, block.weights, most)
        for seed, alias in enumerate(periodogram.highest_peaks(strength, ALIASES).tolist()):
            hints = Hints(np.array([most, alias]), NO_HINTS.anchors, found.cost)
            other = plan.run(limits, block, unknown, HOPPING, hints, seed)
            found = other if other.cost < found.cost * (1 - PROGRESS) else found
        if found is before:
            break
    return plan.run(limits, block, found.point, LOCAL)


def _swept(
    plan: SearchPlan, limits: Limits, block: Block, found: Found, effort: Effort, cycles: Vector
) -> Found:
    """More runs, until several in a row find nothing better.

    They look by turns where y stands out and where the best curve so far misses it.
    """
    block, stale = _sorted(plan, block), 0
    wanted = 1 + len(plan.nonlinear) // 2
    for seed in range(1, MOST_SWEEPS * wanted + 1):
        level = np.median(block.y) if seed % 2 else plan.values(found.point, block.x)
        hints = hints_from(plan, block, cycles, np.nan_to_num(block.y - level))
        if plan.has_waves:
            hints = hints._replace(anchors=NO_HINTS.anchors)
        before, found = found, plan.run(limits, block, found.point, effort, hints, seed)
        stale = 0 if found.cost < before.cost * (1 - PROGRESS) else stale + 1
        if stale >= wanted:
            break
    return found


def _second_look(
    plan: SearchPlan, limits: Limits, block: Block, found: Found, effort: Effort, cycles: Vector
) -> Found:
    """Search again where the residuals show a narrow feature, or at the frequencies they show."""
    weights = block.weights
    total = weights @ (block.y - weights @ block.y / weights.sum()) ** 2
    if len(plan.nonlinear) == len(plan.switches) or not may_hide_more(
        plan, np.inf, found.cost, total
    ):
        return found
    block = _sorted(plan, block)
    residuals = block.y - plan.values(found.point, block.x)
    hints = hints_from(plan, block, cycles, residuals)
    if plan.has_waves:
        hints = hints._replace(anchors=NO_HINTS.anchors)
    elif 2 * found.cost < total and Misses.of_rows(residuals, block.weights).are_noise:
        return found
    effort = effort._replace(patience=min(effort.patience, 2), witnesses=0)
    return plan.run(limits, block, found.point, effort, hints, -1)


def _start_from_inside(
    plan: SearchPlan, limits: Limits, block: Block, start: Vector, cycles: Vector
) -> Vector:
    """Fitting c*log(u) to y is nearly fitting u to exp(y/c) by relative error, in any units."""
    assert plan.inside_log is not None
    inner, scale = plan.inside_log
    y = np.exp(block.y / scale)
    weight = block.weights / (y * y)
    if not (weight.min() > 0 and weight.max() < np.inf):
        return start
    inside = search_rows(inner, limits, block.having(y=y, weight=weight), start, cycles, True)
    walks = [plan.run(limits, block, point, LOCAL) for point in (start, inside.point)]
    is_better = walks[1].cost < walks[0].cost * (1 - IMPROVEMENT) or np.isnan(start).all()
    return walks[1].point if is_better and walks[1].cost < np.inf else start
