"""A global search for the least squares of a formula.

A *round* draws candidates and walks downhill from the best. A *chain* starts with a round that
draws every parameter, then redraws a few at a time, keeping what improves, so that one misplaced
peak can move while the others stay. The search ends when several chains in a row find nothing new.

Most data leave no doubt, so a search may begin with *scouts*: chains of one round. It ends at once
if enough of them agree on a fit that is far better than chance, and none finds a rival to it.
"""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.optimise.draws import (
    LEADER,
    MODULUS,
    PARAMETER,
    Heuristics,
    pick,
    redraw,
    uniform,
)
from curvesmith.kernels.optimise.marquardt import (
    COST,
    FINE_TOLERANCE,
    GAIN,
    NOISE,
    ROUGH_TOLERANCE,
    Marquardt,
    new_walk,
)
from curvesmith.kernels.optimise.projection import (
    IMPROVEMENT,
    Subproblem,
    Workspace,
    descend,
    new_workspace,
    project,
    set_walked,
)
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.lanes import LANES, copy_cells, new_tile

MOST_CHAINS, MOST_ROUNDS = 60, 200
LOCAL_SHARE = 0.75  # of the draws, if there are rows to draw about
# Far better than chance: it leaves at most this share of y's spread, and is this much likelier.
MOST_UNEXPLAINED, LEAST_ODDS = 0.1, 1e12
SAME_VALLEY, RIVAL_VALLEY = 1.001, 10.0  # where a walk is heading, over the best cost
SCOUTS_PER_WITNESS = 3
CONTESTED = -1  # in place of a count of scouts that agree


class Effort(NamedTuple):
    draws: int  # candidates in a round, at most
    steps: int  # downhill, in a round
    patience: int  # rounds without progress that end a chain
    chains: int  # chains without progress that end the search
    final_steps: int
    tolerance: float = ROUGH_TOLERANCE  # of a round's walk
    witnesses: int = 0  # scouts that must agree with the best; with none, there are no scouts


class Hints(NamedTuple):
    """What is known of where to look."""

    cycles: Vector  # for waves: the most turns across the data, and then some likely numbers
    anchors: Indices  # rows about which the curve misses something; the rows must then be sorted
    rival: float = np.inf  # a sum of squares that is not worth pursuing if it cannot be beaten


class Sampler(NamedTuple):
    """What drawing candidates needs besides the data."""

    heuristics: Heuristics
    hints: Hints
    low: Vector
    high: Vector
    probe: Matrix
    chosen: Indices
    ends: Indices  # the rows with the least and the greatest x
    seed: Indices


@inline
def _fill_probe(sampler: Sampler, x: Columns, y: Column) -> bool:
    """Two end rows and some between: of all the data or, and then true, of a window onto it."""
    anchors, seed, rows = sampler.hints.anchors, sampler.seed, len(y)
    is_local = len(anchors) > 0 and uniform(seed) < LOCAL_SHARE
    anchor, reach = 0, 0.0
    if is_local:
        anchor = anchors[pick(seed, len(anchors))]
        reach = 3 * math.exp(uniform(seed) * math.log(max(rows / 6, 1.0)))
    for lane in range(LANES):
        if is_local:
            away = 2.0 * lane - 1 if lane < 2 else (uniform(seed) - 0.5) * 0.6
            row = min(max(int(anchor + 0.5 + away * reach), 0), rows - 1)
        else:
            row = sampler.ends[lane] if lane < 2 else pick(seed, rows)
        for column in range(len(x)):
            sampler.probe[column, lane] = x[column, row]
        sampler.probe[len(x), lane] = y[row]
    return is_local


@helper
def _draw_best(
    sub: Subproblem,
    workspace: Workspace,
    walk: Marquardt,
    sampler: Sampler,
    x: Columns,
    y: Column,
    draws: int,
) -> None:
    """Replace the chosen parameters of `walk.trial` with the best of some draws."""
    values, best = workspace.values, np.inf
    set_walked(sub, walk.trial, values)
    for attempt in range(8 * draws + 32):
        is_local = _fill_probe(sampler, x, y)
        redraw(
            sampler.heuristics, sampler.chosen, sampler.probe, is_local, sampler.hints.cycles,
            sampler.low, sampler.high, values, sampler.seed,
        )  # fmt: skip
        cost = project(sub, workspace)
        if cost < best:
            best = cost
            for row in range(sub.nonlinear):
                walk.trial[row] = values[sub.places[row]]
        if attempt + 1 >= draws and best < np.inf:
            return


@inline
def _choose_some(sub: Subproblem, sampler: Sampler) -> None:
    """Choose a parameter or two, and those that are drawn about them, like a peak's width."""
    chosen, walked = sampler.chosen, sub.places[: sub.nonlinear]
    chosen.fill(0)
    chosen[walked[pick(sampler.seed, len(walked))]] = 1
    while uniform(sampler.seed) < 0.35:
        chosen[walked[pick(sampler.seed, len(walked))]] = 1
    for heuristic in sampler.heuristics.table:
        if heuristic[LEADER] >= 0 and chosen[heuristic[LEADER]]:
            for place in walked:
                chosen[place] |= place == heuristic[PARAMETER]


@inline
def _keep_if_better(walk: Marquardt, cost: float, point: Vector) -> tuple[float, bool]:
    """If the walk ended clearly below `cost`, store where. Returns the new cost, and if it did."""
    if walk.state[COST] * (1 + IMPROVEMENT) + 100 * walk.state[NOISE] < cost:
        copy_cells(walk.point, point)
        return walk.state[COST], True
    return cost, False


@helper
def _clear_cost(y: Column, weight: Column, parameters: int) -> float:
    """The cost below which a fit is far better than chance."""
    mass, mean, squares = 0.0, 0.0, 0.0
    for row, value in enumerate(y):
        share = weight[row] if len(weight) else 1.0
        mass += share
        mean += share * value
    for row, value in enumerate(y):
        squares += (weight[row] if len(weight) else 1.0) * (value - mean / mass) ** 2
    df = len(y) - parameters
    return squares / 2 * min(MOST_UNEXPLAINED, LEAST_ODDS ** (-2 / df)) if df > 0 else 0.0


@inline
def _witnessed(walk: Marquardt, best_cost: float, agreeing: int) -> int:
    """How many scouts agree with the best after this one, or CONTESTED if it has a rival."""
    cost = heading = walk.state[COST]
    if best_cost < cost < np.inf:  # it was stopped early, but it knows what it could still gain
        heading = max(cost - walk.state[GAIN], cost / 2, best_cost)
    if not heading < np.inf:
        return agreeing
    ratio = max(heading, best_cost) / min(heading, best_cost)
    if ratio <= SAME_VALLEY:
        return agreeing + 1
    return CONTESTED if ratio < RIVAL_VALLEY else agreeing * (best_cost < heading)


@allocating
def _search_rows(
    sub: Subproblem,
    effort: Effort,
    walk: Marquardt,
    sampler: Sampler,
    x: Columns,
    y: Column,
    weight: Column,
    values: Vector,
) -> tuple[float, bool]:
    workspace = new_workspace(sub, values.copy(), sampler.low, sampler.high, x, y, weight)
    best, leader = np.zeros(sub.nonlinear), np.zeros(sub.nonlinear)
    for row in range(sub.nonlinear):
        best[row] = values[sub.places[row]]
    axis = x[sampler.heuristics.axis]
    sampler.ends[0], sampler.ends[1] = np.argmin(axis), np.argmax(axis)

    # The first chain starts from the values that are given, and so wins any tie.
    best_cost, stale_chains, is_clear = np.inf, 0, False
    agreeing, clear_cost = 0, _clear_cost(y, weight, len(values)) if effort.witnesses else 0.0
    for chain in range(MOST_CHAINS):
        is_scout = agreeing != CONTESTED and chain < SCOUTS_PER_WITNESS * effort.witnesses
        is_scout &= best_cost < clear_cost or chain < effort.witnesses
        leader_cost, stale_rounds, patience = np.inf, 0, 0 if is_scout else effort.patience
        for attempt in range(MOST_ROUNDS):
            copy_cells(leader if attempt else best, walk.trial)
            known = 0
            if leader_cost < np.inf:
                _choose_some(sub, sampler)
            else:
                for row in range(sub.nonlinear):
                    is_given = chain == attempt == 0 and best[row] == best[row]
                    sampler.chosen[sub.places[row]] = not is_given
                    known += is_given
            if known < sub.nonlinear:
                # Always taking the best of many draws would always lead into the widest valley.
                draws = effort.draws if chain % 2 == 0 else 1 + pick(sampler.seed, effort.draws)
                _draw_best(sub, workspace, walk, sampler, x, y, draws)
            steps = max(effort.final_steps if known else 0, effort.steps)
            rival = min(leader_cost if patience else best_cost, sampler.hints.rival / 2)
            descend(sub, workspace, walk, steps, effort.tolerance, rival)
            agreeing = _witnessed(walk, best_cost, agreeing) if is_scout else CONTESTED
            best_cost, is_record = _keep_if_better(walk, best_cost, best)
            leader_cost, progressed = _keep_if_better(walk, leader_cost, leader)
            stale_rounds = 0 if progressed else stale_rounds + 1
            stale_chains = -1 if is_record else stale_chains
            if stale_rounds >= patience:
                break
        stale_chains += patience == effort.patience  # a scout counts only if it is a whole chain
        is_clear = is_scout and agreeing >= effort.witnesses and best_cost < clear_cost
        if is_clear or stale_chains >= effort.chains:
            break

    if best_cost < np.inf:
        if effort.final_steps:
            copy_cells(best, walk.trial)
            descend(sub, workspace, walk, effort.final_steps, FINE_TOLERANCE, np.inf)
            copy_cells(walk.point, best)
        set_walked(sub, best, workspace.values)
        best_cost = project(sub, workspace)
        copy_cells(workspace.values, values)
    return 2 * best_cost, is_clear


@kernel
def search(
    sub: Subproblem,
    heuristics: Heuristics,
    effort: Effort,
    hints: Hints,
    low: Vector,
    high: Vector,
    seed: int,
    x: Columns,
    y: Column,
    weight: Column,
    ends: Indices,
    values: Matrix,
) -> tuple[Vector, Indices]:
    """Search each group of rows between consecutive `ends`, and say its cost and if it was clear.

    Each row of `values` holds a group's start, NaN where there is none, and gets its result.
    """
    costs, are_clear = np.empty(len(values)), np.empty(len(values), np.int64)
    walk = new_walk(np.empty(sub.nonlinear), np.empty(sub.nonlinear))
    for row in range(sub.nonlinear):
        walk.low[row], walk.high[row] = low[sub.places[row]], high[sub.places[row]]
    probe, chosen = new_tile(heuristics.program.registers, LANES), np.zeros(len(low), np.int64)
    sampler = Sampler(
        heuristics, hints, low, high, probe, chosen, np.zeros(2, np.int64), np.zeros(1, np.int64)
    )
    for group in range(len(values)):
        rows = slice(ends[group], ends[group + 1])
        sampler.seed[0] = 1 + (987654320 + 1234567 * seed) % (MODULUS - 1)
        costs[group], are_clear[group] = _search_rows(
            sub, effort, walk, sampler, x[:, rows], y[rows], weight[rows], values[group]
        )
    return costs, are_clear
