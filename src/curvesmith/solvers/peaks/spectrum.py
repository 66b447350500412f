"""The rows as the search for peaks sees them: sorted, few, and in units in which all is near 1."""

from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.solvers.problem import Problem

MOST_POINTS = 8192  # more rows are averaged in bins, which keep a peak that a sample would lose
SPIKE_ROWS = 2  # a robust loss looks for no peak this narrow
SCALE_RATIO = 1.6  # between the widths that are tried


class Bump(NamedTuple):
    gain: float  # in the sum of squares, roughly
    height: float
    center: float
    half_width: float


class Spectrum(NamedTuple):
    """x runs from -1 to 1. The data's x is `middle + reach*x`, and its y is `level + size*y`."""

    x: Vector
    y: Vector
    weight: Vector
    middle: float
    reach: float
    level: float
    size: float

    @classmethod
    def of(cls, problem: Problem) -> "Spectrum":
        rows, loss = problem.rows, problem.loss
        ends = np.concatenate(list(rows.map(_ends)))
        low, high = float(ends.min()), float(ends.max())
        if len(rows) <= MOST_POINTS:
            whole = loss.working_rows(rows.whole())
            x, which = np.unique(whole.x[0], return_inverse=True)
            weight = np.bincount(which, whole.weights)
            y = np.bincount(which, whole.weights * whole.y) / weight
        else:
            sums: Matrix = rows.through(loss.working_rows).fold(partial(_binned, low, high), add)
            weight, x, y = sums[:, sums[0] > 0]
            x, y = x / weight + low, y / weight
        if loss.information is None:
            padded = np.pad(y, SPIKE_ROWS, mode="reflect")
            y = np.median(sliding_window_view(padded, 2 * SPIKE_ROWS + 1), axis=1)
        middle, reach = (low + high) / 2, (high - low) / 2
        level, size = float(np.median(y)), float(np.ptp(y)) or 1.0
        scaled = (x - middle) / reach, (y - level) / size, weight / weight.mean()
        return cls(*scaled, middle, reach, level, size)

    @property
    def step(self) -> float:
        """The spacing of x where it is close."""
        steps = np.sort(np.diff(self.x))
        return float(steps[len(steps) // 10])

    def bumps(self, misses: Vector, count: int) -> list[Bump]:
        """The stretches, apart from each other, that stand highest above those on either side."""
        x, size = self.x, len(self.x)
        scales = SCALE_RATIO ** np.arange(np.log(max(size / 3, 2)) / np.log(SCALE_RATIO))
        halves = np.unique(scales.astype(int)) - 1
        margin = 3 * int(halves[-1]) + 2
        sums = np.zeros((2, size + 2 * margin))
        sums[:, margin : margin + size] = self.weight, self.weight * misses
        sums = sums.cumsum(axis=1)

        def within(half: int) -> Matrix:
            return sums[:, margin + half :][:, :size] - sums[:, margin - half - 1 :][:, :size]

        gains, heights = np.empty((2, len(halves), size))
        for row, half in enumerate(halves.tolist()):
            inner = within(half)
            outer = within(3 * half + 1) - inner
            heights[row] = inner[1] / inner[0] - outer[1] / outer[0]
            gains[row] = np.fmax(heights[row], 0) ** 2 / (1 / inner[0] + 1 / outer[0])
        found = []
        for _ in range(count):
            row, at = divmod(int(gains.argmax()), size)
            first, last = max(at - halves[row] - 1, 0), min(at + halves[row] + 1, size - 1)
            found.append(Bump(gains[row, at], heights[row, at], x[at], (x[last] - x[first]) / 2.5))
            gains[:, first : last + 1] = 0
        return found


def _ends(block: Block) -> Vector:
    return block.bounds[:, 0]


def _binned(low: float, high: float, block: Block) -> Matrix:
    along, weights = block.x[0] - low, block.weights
    bins = np.minimum((along * (MOST_POINTS / (high - low))).astype(np.int64), MOST_POINTS - 1)
    return np.array(
        [np.bincount(bins, weights * each, MOST_POINTS) for each in (1, along, block.y)]
    )
