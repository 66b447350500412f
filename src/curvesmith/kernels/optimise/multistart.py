"""A global search for the least squares of a formula.

A *round* draws candidates and walks downhill from the best. A *chain* starts with a round that
draws every parameter, then redraws a few at a time, keeping what improves, so that one misplaced
peak can move while the others stay. The search ends when several chains in a row find nothing new.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program
from curvesmith.kernels.optimise.draws import LEADER, PARAMETER, Heuristics, pick, redraw, uniform
from curvesmith.kernels.optimise.marquardt import (
    CONVERGED,
    COST,
    FINE_TOLERANCE,
    NOISE,
    ROUGH_TOLERANCE,
    Marquardt,
    new_walk,
)
from curvesmith.kernels.optimise.projection import Workspace, descend, new_workspace, project
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.lanes import LANES, copy_cells, new_tile

IMPROVEMENT = 1e-6
MOST_CHAINS, MOST_ROUNDS = 60, 200


class Effort(NamedTuple):
    draws: int  # candidates in a round, at most
    steps: int  # downhill, in a round
    patience: int  # rounds without progress that end a chain
    chains: int  # chains without progress that end the search
    final_steps: int


class Sampler(NamedTuple):
    """What drawing candidates needs besides the data."""

    cycles: Vector
    probe: Matrix
    chosen: Indices
    seed: Indices


@helper
def _draw_best(
    program: Program,
    heuristics: Heuristics,
    workspace: Workspace,
    walk: Marquardt,
    sampler: Sampler,
    rows: int,
    columns: int,
    draws: int,
) -> None:
    """Replace the chosen parameters of `walk.trial` with the best of some draws."""
    probe, values, best = sampler.probe, workspace.values, np.inf
    copy_cells(walk.trial, values)
    for attempt in range(8 * draws + 32):
        for lane in range(2, LANES):
            row = pick(sampler.seed, rows)
            for column in range(columns):
                probe[column, lane] = workspace.registers[column, row]
            probe[columns, lane] = workspace.work[-2, row]
        redraw(
            heuristics,
            sampler.chosen,
            probe,
            sampler.cycles,
            walk.low,
            walk.high,
            values,
            sampler.seed,
        )
        cost = project(program, workspace)
        if cost < best:
            best = cost
            copy_cells(values[: workspace.nonlinear], walk.trial)
        if attempt + 1 >= draws and best < np.inf:
            return


@inline
def _choose_some(heuristics: Heuristics, sampler: Sampler) -> None:
    """Choose a parameter or two, and those that are drawn about them, like a peak's width."""
    chosen, size = sampler.chosen, len(sampler.chosen)
    chosen.fill(0)
    chosen[pick(sampler.seed, size)] = 1
    while uniform(sampler.seed) < 0.35:
        chosen[pick(sampler.seed, size)] = 1
    for heuristic in heuristics.table:
        if heuristic[LEADER] >= 0 and chosen[heuristic[LEADER]]:
            chosen[heuristic[PARAMETER]] = 1


@inline
def _keep_if_better(walk: Marquardt, cost: float, point: Vector) -> tuple[float, bool]:
    """If the walk ended clearly below `cost`, store where. Returns the new cost, and if it did."""
    if walk.state[COST] * (1 + IMPROVEMENT) + 100 * walk.state[NOISE] < cost:
        copy_cells(walk.point, point)
        return walk.state[COST], True
    return cost, False


@allocating
def _search_rows(
    program: Program,
    heuristics: Heuristics,
    effort: Effort,
    walk: Marquardt,
    sampler: Sampler,
    x: Columns,
    y: Column,
    weight: Column,
    values: Vector,
) -> tuple[float, bool]:
    nonlinear, rows, columns = len(walk.point), len(y), len(x)
    workspace = new_workspace(program, nonlinear, x, y, weight)
    best = values[:nonlinear]
    leader = np.zeros(nonlinear)
    for lane, row in enumerate((np.argmin(x[0]), np.argmax(x[0]))):
        copy_cells(x[:, row], sampler.probe[:, lane])
        sampler.probe[columns, lane] = y[row]

    # The first chain starts from the values that are given, and so wins any tie.
    best_cost, stale_chains = np.inf, 0
    for chain in range(MOST_CHAINS):
        leader_cost, stale_rounds, known = np.inf, 0, 0
        for attempt in range(MOST_ROUNDS):
            copy_cells(leader if attempt else best, walk.trial)
            if leader_cost < np.inf:
                _choose_some(heuristics, sampler)
            else:
                for parameter in range(nonlinear):
                    is_given = chain == attempt == 0 and best[parameter] == best[parameter]
                    sampler.chosen[parameter] = not is_given
                    known += is_given
            # Always taking the best of many draws would always lead into the widest valley.
            draws = effort.draws if chain % 2 == 0 else 1 + pick(sampler.seed, effort.draws)
            _draw_best(program, heuristics, workspace, walk, sampler, rows, columns, draws)
            steps = effort.final_steps if known and attempt == 0 else effort.steps
            descend(program, workspace, walk, steps, ROUGH_TOLERANCE)
            best_cost, is_record = _keep_if_better(walk, best_cost, best)
            leader_cost, progressed = _keep_if_better(walk, leader_cost, leader)
            stale_rounds = 0 if progressed else stale_rounds + 1
            stale_chains = -1 if is_record else stale_chains
            if stale_rounds >= effort.patience:
                break
        stale_chains += 1
        if stale_chains >= effort.chains:
            break

    copy_cells(best, walk.trial)
    status = descend(program, workspace, walk, effort.final_steps, FINE_TOLERANCE)
    if walk.state[COST] < np.inf:
        copy_cells(walk.point, workspace.values)
        project(program, workspace)
        copy_cells(workspace.values, values)
    return 2 * walk.state[COST], status == CONVERGED


@kernel
def search(
    program: Program,
    heuristics: Heuristics,
    effort: Effort,
    low: Vector,
    high: Vector,
    cycles: Vector,
    seed: int,
    x: Columns,
    y: Column,
    weight: Column,
    ends: Indices,
    values: Matrix,
) -> tuple[Vector, Indices]:
    """Search each group of rows between consecutive `ends`, and say its cost and if it converged.

    Each row of `values` holds a group's start, NaN where there is none, and gets its result.
    """
    costs, converged = np.empty(len(values)), np.empty(len(values), np.int64)
    walk, probe = new_walk(low, high), new_tile(heuristics.program.registers, LANES)
    sampler = Sampler(cycles, probe, np.zeros(len(low), np.int64), np.zeros(1, np.int64))
    for group in range(len(values)):
        rows = slice(ends[group], ends[group + 1])
        sampler.seed[0] = 987654321 + 1234567 * seed
        costs[group], converged[group] = _search_rows(
            program,
            heuristics,
            effort,
            walk,
            sampler,
            x[:, rows],
            y[rows],
            weight[rows],
            values[group],
        )
    return costs, converged
