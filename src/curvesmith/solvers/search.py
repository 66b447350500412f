"""The global search: a formula's best least-squares fit to a few rows, from nothing."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.formula.assemble import Assembler
from curvesmith.formula.calculus import derivative, linear_parameters
from curvesmith.formula.tree import ZERO, has, parameter, replace, simplify
from curvesmith.kernels import search as kernels
from curvesmith.kernels.draws import KIND, WAVE, Recipes
from curvesmith.kernels.machine import Program
from curvesmith.kernels.runtime import Indices, Matrix, Vector
from curvesmith.kernels.search import IMPROVEMENT, Effort
from curvesmith.models.model import Model
from curvesmith.progress import advance
from curvesmith.solvers.problem import Problem
from curvesmith.solvers.recipes import plan_draws

FINAL_STEPS = 400
LOCAL = Effort(draws=1, steps=FINAL_STEPS, patience=0, chains=0, final_steps=FINAL_STEPS)
UNPOLISHED = Effort(draws=200, steps=0, patience=0, chains=4, final_steps=0)
PEAKS_HINTED = 8


@dataclass(frozen=True)
class Plan:
    """How to search a model. It holds nothing of the data."""

    program: Program
    recipes: Recipes
    order: Indices  # the model's free parameters, with the nonlinear ones first
    nonlinear: int
    effort: Effort
    amplitudes: tuple[int, ...]  # the linear parameters that multiply something nonlinear

    def runs_off(self, effects: Matrix, y_length: Any) -> Any:
        """Whether huge terms cancel, as when an ever taller, slower sine imitates a parabola.

        The optimum then lies at infinity, and only rounding has stopped the walk to it.
        """
        return effects[..., self.amplitudes].max(axis=-1, initial=0) > 1e5 * y_length

    @property
    def linear(self) -> tuple[int, ...]:
        return tuple(self.order[self.nonlinear :].tolist())

    @property
    def has_waves(self) -> bool:
        return WAVE in self.recipes.table[:, KIND]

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
            self.recipes,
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
def plan_search(model: Model, bounded: frozenset[str] = frozenset()) -> Plan:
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
    recipes = plan_draws(
        model.curve, nonlinear, linear, columns, model.named.positive if model.named else ()
    )

    size, draws = len(nonlinear), 64 if WAVE in recipes.table[:, KIND] else 16
    effort = Effort(
        draws,
        steps=40,
        patience=min(3 * size, 24) * (size > 1),
        chains=8 if size > 1 else 20,
        final_steps=FINAL_STEPS,
    )
    if model.named and model.named.is_monotone and not bounded:
        effort = Effort(
            draws=10, steps=25, patience=0, chains=3 if size > 1 else 8, final_steps=FINAL_STEPS
        )
    amplitudes = tuple(
        model.free.index(name)
        for name, slope in zip(names, slopes, strict=True)
        if name in linear and has(slope, "parameter")
    )
    order = np.array([model.free.index(name) for name in names], np.int64)
    return Plan(
        assembler.program([*slopes, offset]),
        recipes,
        order,
        size,
        effort if size else LOCAL,
        amplitudes,
    )


def search(
    problem: Problem, plan: Plan, sample: Block, effort: Effort | None = None
) -> tuple[Vector, float]:
    """The best point for the sample, and its sum of squares."""
    ends, start = np.array([0, len(sample)]), problem.starting_point(np.nan)[np.newaxis]
    cycles = _cycles(problem) if plan.has_waves and not problem.is_warm else np.ones(1)
    effort = effort or (LOCAL if problem.is_warm else plan.effort)
    points, costs, _ = plan.run(problem, sample, ends, start, cycles, effort)
    stale = 0
    for seed in range(1, 6 * plan.sweeps + 1 if effort == plan.effort else 0):
        advance("Searching", stale / plan.sweeps)
        before = costs[0]
        points, costs, _ = plan.run(problem, sample, ends, points, cycles, effort, seed)
        stale = 0 if costs[0] < before * (1 - IMPROVEMENT) else stale + 1
        if stale == plan.sweeps:
            break
    return points[0], float(costs[0])


def _cycles(problem: Problem) -> Vector:
    """The most turns across the data that its spacing resolves, then the periodogram's peaks."""
    block = problem.rows.sample(2**17)
    x = np.unique(block.x[0])
    if len(block.x) > 1 or len(x) < 4:
        return np.array([max(len(block) ** (1 / len(block.x)) / 2, 1)])
    most = min((x[-1] - x[0]) / np.median(np.diff(x)) / 2, 20 * len(x), 2**17)
    position = (block.x[0] - x[0]) / (x[-1] - x[0])
    centred = position - position.mean()
    detrended = (
        block.y
        - block.y.mean()
        - centred * np.einsum("i,i", centred, block.y) / np.einsum("i,i", centred, centred)
    )
    bins = 2 ** int(np.ceil(np.log2(4 * most + 1)))
    padding = 4
    binned = np.bincount(np.rint(position * bins).astype(np.int64), detrended)
    strength = np.abs(np.fft.rfft(binned, padding * bins))[: int(padding * most) + 2]
    peaks = 1 + np.flatnonzero((strength[1:-1] > strength[:-2]) & (strength[1:-1] >= strength[2:]))
    return np.append(max(most, 1), peaks[np.argsort(-strength[peaks])[:PEAKS_HINTED]] / padding)
