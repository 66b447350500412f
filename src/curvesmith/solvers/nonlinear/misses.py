"""Where along x a curve misses something: its residuals summed over windows of every width."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Column, Indices, Vector
from curvesmith.kernels.optimise.multistart import Hints
from curvesmith.solvers.nonlinear import periodogram
from curvesmith.solvers.nonlinear.multistart import SearchPlan

# Of n windows of pure noise, the largest squared sum is about 2*log(n) variances. This much more
# happens by chance about once in 200 times.
BEYOND_CHANCE = 7.0
ANCHORS = 64
WORTH_A_LOOK = 0.15  # of the largest surprise


class Misses(NamedTuple):
    firsts: Indices
    stops: Indices
    surprises: Vector  # each window's squared sum of residuals, over its variance if they are noise

    @classmethod
    def of(cls, sums: Vector, weights: Column, variance: float) -> "Misses":
        """Given weighted residuals in the order of x, of single rows or summed over cells."""
        firsts, stops = _windows(len(sums))
        running = np.zeros((2, len(sums) + 1))
        np.cumsum(sums, out=running[0, 1:])
        np.cumsum(weights, out=running[1, 1:])
        total, weight = running.take(stops, axis=1) - running.take(firsts, axis=1)
        surprises = total * total / (weight * variance)
        return cls(firsts, stops, np.where(surprises < np.inf, surprises, 0.0))

    @classmethod
    def of_rows(cls, residuals: Vector, weights: Column) -> "Misses":
        sums = residuals * weights
        return cls.of(sums, weights, float(sums @ residuals) / len(sums))

    @property
    def chance(self) -> float:
        """The surprise that noise alone seldom exceeds."""
        return 2 * math.log(len(self.surprises)) + BEYOND_CHANCE

    @property
    def are_noise(self) -> bool:
        return bool(self.surprises.max() <= self.chance)

    def anchors(self) -> Indices:
        """Rows at the middles of windows, the more often the more surprising those are."""
        running = np.maximum(self.surprises - WORTH_A_LOOK * self.surprises.max(), 0).cumsum()
        picks = running.searchsorted((np.arange(ANCHORS) + 0.5) * (running[-1] / ANCHORS))
        return (self.firsts[picks] + self.stops[picks] - 1) // 2  # type: ignore[no-any-return]


def hints_from(plan: SearchPlan, block: Block, cycles: Vector, residuals: Vector) -> Hints:
    """Where the residuals of sorted rows say to look."""
    anchors = Misses.of_rows(residuals, block.weights).anchors()
    if plan.has_waves:
        most = min(cycles[0], periodogram.CYCLES_PER_ROW * len(block))
        x = block.x[plan.structure.wave_columns[0]]
        likely = periodogram.likely_cycles(x, residuals, block.weights, most)
        # The highest peaks count twice. The first hints came from more rows, if there are any.
        cycles = np.concatenate([cycles[:1], likely, likely[:2], cycles[1:][cycles[1:] > most]])
    return Hints(cycles, anchors)


@lru_cache(maxsize=4)
def _windows(count: int) -> tuple[Indices, Indices]:
    """Widths of 1, 2, 4 and so on, with each window half over the last."""
    widths = [2**power for power in range(max(count.bit_length() - 1, 1))]
    firsts = [np.arange(0, count, max(width // 2, 1)) for width in widths]
    stops = [first + width for first, width in zip(firsts, widths, strict=True)]
    return np.concatenate(firsts), np.minimum(np.concatenate(stops), count)
