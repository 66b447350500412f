"""The rows that a global search looks at, when there are too many to look at all.

A scattered sample comes first. It can lose a narrow or a weak feature, so one pass then sums the
residuals in fine cells along x. Whatever stands out there is searched for again, on rows that are
each the mean of many, and so have the strength of all the data.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block, join
from curvesmith.data.rows import Rows
from curvesmith.kernels.arrays import Column, Indices, Matrix, Vector
from curvesmith.losses import Loss
from curvesmith.models.model import Model
from curvesmith.solvers.nonlinear.misses import BEYOND_CHANCE, Misses
from curvesmith.solvers.nonlinear.multistart import SearchPlan
from curvesmith.solvers.objective import Evaluation, residuals
from curvesmith.solvers.problem import Problem

MOST_CELLS, MOST_WAVE_CELLS = 2**18, 2**21
KNOTS, UNEVEN = 64, 4.0  # cells follow x's quantiles if some are this much closer than even
COARSE_ROWS, ROWS_PER_WINDOW, MOST_WINDOWS = 256, 48, 12
NARROW, MOST_RAW_ROWS = 8, 2048  # a window of this few cells is searched on its own rows
CLIPPED_AT = 3.0  # median sizes of a residual, for losses that doubt outliers
RIVAL = 0.3  # of what the curve explains: a miss this large may be the better feature
WEIGHT, RESIDUAL, FIRST_X = range(3)


def sample_with_ends(rows: Rows, size: int) -> Block:
    """A curve that is undefined for some rows is nearly always so at an end, so include those."""
    if len(rows) <= size:
        return rows.whole()
    return join([rows.sample(size), _ends(join(list(rows.map(_ends))))])


def _ends(block: Block) -> Block:
    return block.take(np.concatenate([block.x.argmin(axis=1), block.x.argmax(axis=1)]))


class Missed(NamedTuple):
    """Rows whose least-squares fit may be a better curve, and for waves their likely cycles."""

    rows: Block
    cycles: Vector
    least_gain: float = 0.0  # in their sum of squares, for another curve to be worth polishing


class _Cells(NamedTuple):
    axis: int
    knots: Vector
    size: int

    def of(self, block: Block) -> Indices:
        x, knots = block.x[self.axis], self.knots
        if len(knots) > 2:
            place = np.interp(x, knots, np.linspace(0, self.size - 1, len(knots)))
        else:
            place = (x - knots[0]) * ((self.size - 1) / (knots[1] - knots[0] or 1))
        return (place + 0.5).astype(np.int64)


def missed(problem: Problem, plan: SearchPlan, best: Evaluation, sample: Block) -> list[Missed]:
    """What all the rows show that a curve leaves out. It takes a pass, or two."""
    point, rows, axis = best.point, problem.rows, plan.heuristics.axis
    most = MOST_WAVE_CELLS if plan.has_waves else MOST_CELLS
    knots = np.quantile(sample.x[axis], np.linspace(0, 1, KNOTS + 1))
    if plan.has_waves or np.diff(knots).min() * KNOTS * UNEVEN > np.ptp(knots):
        knots = knots[[0, -1]]
    cells = _Cells(axis, knots, min(most, 2 ** len(rows).bit_length()))
    misfits = _misfits(problem, point, sample)
    sums, squares = np.zeros((FIRST_X + len(sample.x), cells.size)), 0.0
    for places, parts, more in rows.map(partial(_by_cell, misfits, cells)):
        squares += more
        for total, part in zip(sums, parts, strict=True):
            total += part if places is None else np.bincount(places, part, cells.size)
    variance, found = squares / len(rows), []
    if not 0 < variance < np.inf:
        return []
    left, total, _ = best.spreads
    rival = RIVAL * max(total - left, 0) / (left / len(rows))
    if plan.has_waves and (wave := _wave(sums, variance, min(len(rows), cells.size) / 2, rival)):
        cycles, amplitude = wave
        position = (sample.x[axis] - knots[0]) / np.ptp(knots) * (1 - 1 / cells.size)
        y = plan.values(point, sample.x) + (amplitude * np.exp(2j * np.pi * cycles * position)).real
        hints = np.array([max(1.01 * cycles, 1.0), cycles * (1 - 1 / cells.size)])
        found.append(Missed(sample.having(y=y, weight=misfits(sample)[0]), hints))
    if plan.has_waves and all(term.has_waves for term in plan.structure.terms):
        return found
    occupied = np.flatnonzero(sums[WEIGHT])
    sums = sums[:, occupied]
    misses = Misses.of(sums[RESIDUAL], sums[WEIGHT], variance)
    if misses.surprises.max() > min(misses.chance, rival) or plan.switches:
        windows = _most_surprising(misses)
        narrow = [each for each in windows if len(each) <= NARROW]
        is_raw = _raw_cells(narrow, len(occupied), len(rows) / len(occupied))
        parts = [_means(plan, point, sums * ~is_raw, windows)]
        if is_raw.any():
            wanted = np.zeros(cells.size, bool)
            wanted[occupied[is_raw]] = True
            raw = join(list(rows.map(partial(_in_cells, cells, wanted))))
            weights, left_over = misfits(raw)
            parts.append(_block(raw.x, plan.values(point, raw.x) + left_over, weights))
        found.append(Missed(join(parts), np.array([COARSE_ROWS / 2]), variance))
    return found


def _misfits(
    problem: Problem, point: Vector, sample: Block
) -> Callable[[Block], tuple[Column, Vector]]:
    """What gives each row the weight and the residual of one least-squares step under the loss."""
    model, loss = problem.model, problem.loss
    if loss.information is not None:
        return partial(_scored, model, point, loss)
    misses = residuals(model, point, sample)
    middle = float(np.median(misses))
    reach = CLIPPED_AT * float(np.median(np.abs(misses - middle))) or np.inf
    return partial(_clipped, model, point, middle, reach)


def _scored(model: Model, point: Vector, loss: Loss, block: Block) -> tuple[Column, Vector]:
    with np.errstate(all="ignore"):
        scores, roots = loss.scores(block.y, model.values(point, block.x), block.weights)
        return roots * roots, -scores / roots


def _clipped(
    model: Model, point: Vector, middle: float, reach: float, block: Block
) -> tuple[Column, Vector]:
    return block.weights, np.clip(residuals(model, point, block) - middle, -reach, reach)


def _by_cell(
    misfits: Callable[[Block], tuple[Column, Vector]], cells: _Cells, block: Block
) -> tuple[Indices | None, list[Vector], float]:
    """Weighted sums for each cell or, if that is less, each row's cell and its part of those."""
    weights, misses = misfits(block)
    places, parts = cells.of(block), [weights, weights * misses, *(weights * block.x)]
    squares = float(np.einsum("i,i", parts[RESIDUAL], misses))
    if len(block) < cells.size:
        return places, parts, squares
    return None, [np.bincount(places, part, cells.size) for part in parts], squares


def _in_cells(cells: _Cells, is_wanted: np.ndarray, block: Block) -> Block:
    return block.take(np.flatnonzero(is_wanted[cells.of(block)]))


def _wave(sums: Matrix, variance: float, most: float, rival: float) -> tuple[float, complex] | None:
    """The turns across the cells, and the complex amplitude, of a wave that stands out."""
    spectrum = np.fft.rfft(sums[RESIDUAL], 2 * sums.shape[1])[: int(2 * most)]
    peak, weight = 1 + int(np.abs(spectrum[1:]).argmax()), sums[WEIGHT].sum()
    surprise = 2 * abs(spectrum[peak]) ** 2 / (weight * variance)
    if surprise <= min(2 * math.log(most) + 2 * BEYOND_CHANCE, rival):
        return None
    return peak / 2, 2 * spectrum[peak] / weight


def _most_surprising(misses: Misses) -> list[range]:
    """Windows of cells, from the most surprising down, none of them touching a like one."""
    count = min(100 * MOST_WINDOWS, len(misses.surprises) - 1)
    top = np.argpartition(-misses.surprises, count)[:count]
    windows: list[range] = []
    for index in top[np.argsort(-misses.surprises[top])]:
        new = range(misses.firsts[index], misses.stops[index])
        is_apart = all(
            abs(new.start - old.start) > 2 * max(len(new), len(old)) or len(new) * NARROW < len(old)
            for old in windows
        )
        windows += [new] * is_apart
        if len(windows) >= MOST_WINDOWS:
            break
    return windows


def _raw_cells(windows: list[range], size: int, rows_per_cell: float) -> np.ndarray:
    """The cells in and beside narrow windows, as far as there is room for their rows."""
    is_raw, room = np.zeros(size, bool), MOST_RAW_ROWS / rows_per_cell
    for window in windows if rows_per_cell > 1 else ():
        if (room := room - 3 * len(window)) >= 0:
            is_raw[max(window.start - len(window), 0) : window.stop + len(window)] = True
    return is_raw


def _means(plan: SearchPlan, point: Vector, sums: Matrix, windows: list[range]) -> Block:
    """Merged cells as rows: fine about the windows and where the curve moves, else coarse."""
    size = sums.shape[1]
    moves = np.abs(np.diff(plan.values(point, sums[FIRST_X:] / sums[WEIGHT])))
    travelled = np.where(np.isfinite(moves), moves, 0).cumsum()
    shares = np.linspace(0, 1, COARSE_ROWS, endpoint=False)
    # Close together within a window, and ever further apart beyond it.
    spread = np.sinh(np.linspace(-3, 3, ROWS_PER_WINDOW)) / 2 + 0.5
    edges = [shares * size, travelled.searchsorted(shares * moves[np.isfinite(moves)].sum())]
    edges += [window.start + len(window) * spread for window in windows]
    firsts = np.unique(np.clip(np.concatenate(edges), 0, size - 1).astype(np.int64))
    merged = np.add.reduceat(sums, firsts, axis=1)
    merged = merged[:, merged[WEIGHT] > 0]
    x = merged[FIRST_X:] / merged[WEIGHT]
    return _block(x, plan.values(point, x) + merged[RESIDUAL] / merged[WEIGHT], merged[WEIGHT])


def _block(x: Matrix, y: Vector, weights: Column) -> Block:
    return Block(x, y, weights, range(len(y))).take(np.flatnonzero(np.isfinite(y) & (weights > 0)))
