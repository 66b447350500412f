"""The global search: a formula's best least-squares fit to a few rows, from nothing."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.formula.assemble import Assembler
from curvesmith.formula.calculus import derivative, linear_parameters
from curvesmith.formula.tree import ZERO, has, parameter, replace, simplify
from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program
from curvesmith.kernels.optimise import multistart as kernels
from curvesmith.kernels.optimise.draws import KIND, MATCH, WAVE, Heuristics
from curvesmith.kernels.optimise.multistart import IMPROVEMENT, Effort
from curvesmith.models.formula_model import FormulaModel
from curvesmith.progress import advance
from curvesmith.solvers.nonlinear.periodogram import likely_cycles
from curvesmith.solvers.nonlinear.starts import plan_draws
from curvesmith.solvers.problem import Problem

FINAL_STEPS = 400
LOCAL = Effort(draws=1, steps=FINAL_STEPS, patience=0, chains=0, final_steps=FINAL_STEPS)
UNPOLISHED = Effort(draws=200, steps=0, patience=0, chains=4, final_steps=0)
NO_CYCLES = np.ones(1)


class Found(NamedTuple):
    point: Vector
    cost: float

    def by_cost(self) -> float:
        return self.cost


@dataclass(frozen=True)
class SearchPlan:
    """How to search a model. It holds nothing of the data."""

    program: Program
    heuristics: Heuristics
    order: Indices  # the model's free parameters, with the nonlinear ones first
    nonlinear: int
    effort: Effort
    amplitudes: tuple[int, ...]  # the linear parameters that multiply something nonlinear
    may_be_narrow: bool  # whether a parameter is a place along x, as a peak's is

    @property
    def linear(self) -> tuple[int, ...]:
        return tuple(self.order[self.nonlinear :].tolist())

    @property
    def has_waves(self) -> bool:
        return WAVE in self.heuristics.table[:, KIND]

    @property
    def sweeps(self) -> int:
        """How many runs in a row, each with its own seed, must find nothing better."""
        return self.nonlinear // 3

    @property
    def sample_rows(self) -> int:
        return 4096 if self.nonlinear <= 2 else 1024

    def run(
        self,
        problem: Problem,
        block: Block,
        ends: Indices,
        starts: Matrix,
        cycles: Vector,
        effort: Effort,
        seed: int = 0,
    ) -> tuple[Matrix, Vector, NDArray[np.bool_]]:
        """For each group of rows, the best point, its cost, and whether it converged."""
        low, high = (limit[self.order[: self.nonlinear]] for limit in problem.limits())
        values = np.ascontiguousarray(starts[:, self.order])
        costs, converged = kernels.search(
            self.program,
            self.heuristics,
            effort,
            low,
            high,
            cycles,
            seed,
            block.x,
            block.y,
            block.weight,
            ends,
            values,
        )
        return np.ascontiguousarray(values[:, np.argsort(self.order)]), costs, converged > 0


@lru_cache(maxsize=128)
def plan_search(model: FormulaModel, bounded: frozenset[str] = frozenset()) -> SearchPlan:
    """A bounded parameter is walked like a nonlinear one, since solving for it ignores bounds."""
    linear = linear_parameters(model.curve, [name for name in model.free if name not in bounded])
    nonlinear = [name for name in model.free if name not in linear]
    names, columns = [*nonlinear, *linear], len(model.predictors)
    slopes = [derivative(model.curve, parameter(name)) for name in names]
    offset = simplify(replace(model.curve, {parameter(name): ZERO for name in linear}))

    assembler = Assembler(columns, names)
    assembler.hoist([*slopes, offset], free_of="parameter")
    assembler.segment([*slopes[len(nonlinear) :], offset])
    assembler.segment(slopes[: len(nonlinear)])
    heuristics = plan_draws(model.expanded, nonlinear, linear, columns, model.traits.positive)

    size, draws = len(nonlinear), 64 if WAVE in heuristics.table[:, KIND] else 16
    effort = Effort(
        draws,
        steps=40,
        patience=min(3 * size, 24) * (size > 1),
        chains=8 if size > 1 else 20,
        final_steps=FINAL_STEPS,
    )
    is_monotone = model.traits.is_monotone
    if is_monotone and not (bounded or model.fixed):
        effort = Effort(
            draws=10, steps=25, patience=0, chains=3 if size > 1 else 8, final_steps=FINAL_STEPS
        )
    amplitudes = tuple(
        model.free.index(name)
        for name, slope in zip(names, slopes, strict=True)
        if name in linear and has(slope, "parameter")
    )
    order = np.array([model.free.index(name) for name in names], np.int64)
    return SearchPlan(
        assembler.program([*slopes, offset]),
        heuristics,
        order,
        size,
        effort if size else LOCAL,
        amplitudes,
        may_be_narrow=MATCH in heuristics.table[:, KIND] and not is_monotone,
    )


def search(
    problem: Problem, plan: SearchPlan, sample: Block, effort: Effort | None = None
) -> Found:
    """The best point for the sample, and its sum of squares."""
    effort = effort or (LOCAL if problem.is_warm else plan.effort)
    if not plan.has_waves or problem.is_warm:
        return _sweep(problem, plan, sample, effort, NO_CYCLES)
    usual, *faster = likely_cycles(problem.rows)
    point, cost = _sweep(problem, plan, sample, effort, usual)
    df = len(sample) - len(point)
    for cycles in faster if effort == plan.effort and df > 0 else ():
        # Of many fast waves some will fit by chance, so one must be far likelier to be believed.
        other, other_cost = _sweep(problem.starting_at(point), plan, sample, effort, cycles)
        if other_cost * (100 * cycles[0]) ** (2 / df) < cost:
            return Found(other, other_cost)
    return Found(point, cost)


def _sweep(
    problem: Problem, plan: SearchPlan, sample: Block, effort: Effort, cycles: Vector
) -> Found:
    ends = np.array([0, len(sample)])
    start = problem.starting_point(np.nan)[np.newaxis]
    points, costs, _ = plan.run(problem, sample, ends, start, cycles, effort)
    stale = seed = 0
    while effort == plan.effort and stale < plan.sweeps and seed < 6 * plan.sweeps:
        advance("Searching", stale / plan.sweeps)
        before, seed = costs[0], seed + 1
        points, costs, _ = plan.run(problem, sample, ends, points, cycles, effort, seed)
        stale = 0 if costs[0] < before * (1 - IMPROVEMENT) else stale + 1
    return Found(points[0], float(costs[0]))
