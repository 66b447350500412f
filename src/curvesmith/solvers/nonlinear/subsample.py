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

Misfits = Callable[[Block], tuple[Column, Vector]]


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
        return np.asarray(place + 0.5, np.int64)


class _Sums(NamedTuple):
    """What a pass finds of the residuals of a curve."""

    cells: _Cells
    table: Matrix  # for each cell: the WEIGHT, and the weighted sums of the RESIDUAL and of each x
    variance: float  # of a row of unit weight
    rival: float  # a surprise that could be a better feature than the curve has, even if by chance


def missed(problem: Problem, plan: SearchPlan, best: Evaluation, sample: Block) -> list[Missed]:
    """What all the rows show that a curve leaves out. It takes a pass, or two."""
    rows, axis = problem.rows, plan.heuristics.axis
    knots = np.quantile(sample.x[axis], np.linspace(0, 1, KNOTS + 1))
    if plan.has_waves or np.diff(knots).min() * KNOTS * UNEVEN > np.ptp(knots):
        knots = knots[[0, -1]]
    most = MOST_WAVE_CELLS if plan.has_waves else MOST_CELLS
    cells = _Cells(axis, knots, min(most, 2 ** len(rows).bit_length()))
    misfits = _misfits(problem, best.point, sample)
    table, squares = np.zeros((FIRST_X + len(sample.x), cells.size)), 0.0
    for places, parts, more in rows.map(partial(_by_cell, misfits, cells)):
        squares += more
        for row, part in zip(table, parts, strict=True):
            row += part if places is None else np.bincount(places, part, cells.size)
    left, total, _ = best.spreads
    if not (0 < squares < np.inf and left):
        return []
    sums = _Sums(cells, table, squares / len(rows), RIVAL * max(total - left, 0) / left * len(rows))
    found = []
    if plan.has_waves:
        weighted = sample.having(weight=misfits(sample)[0])
        found.append(_missed_wave(plan, best.point, weighted, sums, len(rows)))
    if not (plan.has_waves and all(term.has_waves for term in plan.structure.terms)):
        found.append(_missed_stretches(plan, best.point, rows, sums, misfits))
    return [each for each in found if each]


def _missed_wave(
    plan: SearchPlan, point: Vector, sample: Block, sums: _Sums, rows: int
) -> Missed | None:
    """The sample with its noise replaced by the wave that stands out most in all the rows."""
    (axis, knots, size), weight = sums.cells, sums.table[WEIGHT].sum()
    spectrum = np.fft.rfft(sums.table[RESIDUAL], 2 * size)[: min(rows, size)]
    peak = 1 + int(np.abs(spectrum[1:]).argmax())
    surprise = 2 * abs(spectrum[peak]) ** 2 / (weight * sums.variance)
    if surprise <= min(2 * math.log(len(spectrum)) + 2 * BEYOND_CHANCE, sums.rival):
        return None
    cycles = peak / 2 * (1 - 1 / size)  # the last cell's middle is the end of the data
    turns = cycles * (sample.x[axis] - knots[0]) / np.ptp(knots)
    wave = (2 * spectrum[peak] / weight * np.exp(2j * np.pi * turns)).real
    return Missed(
        sample.having(y=plan.values(point, sample.x) + wave), np.array([cycles + 1, cycles])
    )


def _missed_stretches(
    plan: SearchPlan, point: Vector, rows: Rows, sums: _Sums, misfits: Misfits
) -> Missed | None:
    """Means of cells, with the rows themselves where a miss is only a few cells wide."""
    occupied = np.flatnonzero(sums.table[WEIGHT])
    table = sums.table[:, occupied]
    misses = Misses.of(table[RESIDUAL], table[WEIGHT], sums.variance)
    if misses.surprises.max() <= min(misses.chance, sums.rival) and not plan.switches:
        return None
    windows = _most_surprising(misses)
    narrow = [each for each in windows if len(each) <= NARROW]
    is_raw = _raw_cells(narrow, len(occupied), len(rows) / len(occupied))
    blocks = [_means(plan, point, table * ~is_raw, windows)]
    if is_raw.any():
        is_wanted = np.zeros(sums.cells.size, bool)
        is_wanted[occupied[is_raw]] = True
        raw = join(list(rows.map(partial(_in_cells, sums.cells, is_wanted))))
        weights, left_over = misfits(raw)
        blocks.append(_block(raw.x, plan.values(point, raw.x) + left_over, weights))
    return Missed(join(blocks), np.array([COARSE_ROWS / 2]), sums.variance)


def _misfits(problem: Problem, point: Vector, sample: Block) -> Misfits:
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
    misfits: Misfits, cells: _Cells, block: Block
) -> tuple[Indices | None, list[Vector] | Matrix, float]:
    """Weighted sums for each cell or, if that is less, each row's cell and its part of those."""
    weights, misses = misfits(block)
    places, parts = cells.of(block), [weights, weights * misses, *(weights * block.x)]
    squares = float(np.einsum("i,i", parts[RESIDUAL], misses))
    if len(block) < cells.size:
        return places, parts, squares
    return None, np.array([np.bincount(places, part, cells.size) for part in parts]), squares


def _in_cells(cells: _Cells, is_wanted: np.ndarray, block: Block) -> Block:
    return block.take(np.flatnonzero(is_wanted[cells.of(block)]))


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
