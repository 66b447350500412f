"""The least-squares search for upright peaks on a polynomial.

Peaks are added where the residuals stand highest. Then, until only noise is left or nothing helps,
one more is added or split off, and the one that is least missed is taken out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows
from curvesmith.kernels.arrays import Columns, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program, evaluate
from curvesmith.losses import SQUARES
from curvesmith.models.computed import as_program
from curvesmith.models.formula_model import FormulaModel
from curvesmith.progress import advance
from curvesmith.solvers.iterate import minimise
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.peaks.spectrum import Spectrum
from curvesmith.tolerances import EXACT_FIT

# A peak is a row of these. Its width is, near enough, the half width at half height.
HEIGHT, CENTER, WIDTH, FRACTION = range(4)
NARROWEST, WIDEST = 0.25, 2.0  # in steps of x, and in half ranges of it
NEIGHBOURS = 7  # among many peaks, only this many are walked when one has moved
REACH, COARSE_BINS = 4.0, 100  # they see each row within so many widths, and beyond that only bins
STRETCH = 1000  # rows
PLACING, SETTLING = (1e-2, 8), (1e-5, 40)  # a walk's tolerance and steps
PROGRESS = 1e-4  # the share of the cost that a move must gain, to count as one
MOST_MOVES_PER_PEAK, BUMPS_TRIED, SPLITS_TRIED = 4, 3, 6
# In widths. Further out a Gaussian is below rounding, and soon so small as to slow the processor.
GAUSSIAN_TAIL = 9.0
# Two peaks for one, side by side or stacked: each one's height, shift and width, as its multiples.
SPLITS = ((0.7, -0.5, 0.7), (0.7, 0.5, 0.7)), ((0.5, 0.0, 1.3), (0.5, 0.0, 0.7))
CHANCE_GAIN = 25.0  # what a bump of noise can gain, in variances of the noise
SURE_HEIGHT = 30.0  # standard errors, with all the other parameters free


class State(NamedTuple):
    peaks: Matrix
    baseline: Vector
    cost: float = np.inf

    def by_cost(self) -> float:
        return self.cost


@dataclass
class _Sum:
    """Any number of peaks, each by the one program. Its data are the powers of x from the first."""

    peak: FormulaModel
    terms: int  # of the baseline
    has_kinks = False

    def values(self, point: Vector, x: Columns) -> Vector:
        return self.computed(point, x)[0]  # type: ignore[no-any-return]

    def compiled(self, points: Matrix, x: Columns) -> tuple[Program, Matrix, Columns]:
        return as_program(self.computed(points[0], x))

    def computed(self, point: Vector, x: Columns) -> Matrix:
        size, computed = len(self.peak.free), np.zeros((len(point) + 1, x.shape[1]))
        computed[1], computed[2 : self.terms + 1] = 1, x[: self.terms - 1]
        computed[0] = point[: self.terms] @ computed[1 : self.terms + 1]
        for at in range(self.terms, len(point), size):
            rows = self.under(point[at : at + size], x[0])
            own = evaluate(self.peak.slope_program, point[at : at + size], x[:1, rows])
            computed[0, rows] += own[0]
            computed[at + 1 : at + size + 1, rows] = own[1:]
        return computed

    def under(self, peak: Vector, x: Vector) -> slice:
        """The sorted rows at which a peak adds anything."""
        if self.peak.name != "gaussian":
            return slice(None)
        centre, tail = float(peak[CENTER]), GAUSSIAN_TAIL * float(peak[WIDTH])
        return slice(*x.searchsorted((centre - tail, centre + tail)).tolist())


class PeakSearch:
    def __init__(self, spectrum: Spectrum, peak: FormulaModel, terms: int, seeds: Matrix) -> None:
        """`seeds` has a centre and its two limits for each of the first peaks, which stay."""
        self.spectrum, self.peak, self.seeds, self.sum = spectrum, peak, seeds, _Sum(peak, terms)
        self.powers = np.ascontiguousarray(np.vander(spectrum.x, max(terms, 2), True).T[1:])
        size = len(peak.free)
        self.low = np.array([0, -1, NARROWEST * spectrum.step, 0])[:size]
        self.high = np.array([np.inf, 1, WIDEST, 1])[:size]

    def grown(self, count: int) -> State:
        x, y, _, *_ = self.spectrum
        floor = np.quantile(y, 0.1)
        baseline = np.append(floor, np.zeros(self.sum.terms - 1))
        centres = self.seeds[:, 0]
        gaps = np.abs(centres - centres[:, np.newaxis]) + np.diag(np.full(len(centres), np.inf))
        width = self.spectrum.bumps(y, 1)[0].half_width
        peaks = [
            self._peak(max(np.interp(centre, x, y) - floor, 0.01), centre, min(width, gap / 2))
            for centre, gap in zip(centres, gaps.min(axis=1, initial=np.inf), strict=True)
        ]
        state = State(np.reshape(peaks, (-1, len(self.low))), baseline)
        if peaks:
            state = self._walked(state, SETTLING)
        while len(state.peaks) < count:
            advance("Placing peaks", len(state.peaks) / count)
            added = next(self._added(state, 1))
            state = self._walked(added, PLACING, added.peaks[-1, CENTER])
        return self.settled(state)

    def settled(self, state: State) -> State:
        # A blend takes many steps, which cost little while only its neighbours take them.
        for centre in (
            np.sort(state.peaks[:, CENTER])[2::4] if len(state.peaks) > 2 * NEIGHBOURS else ()
        ):
            state = min(state, self._walked(state, SETTLING, centre), key=State.by_cost)
        return self._walked(state, SETTLING)

    def improved(self, state: State) -> State:
        start = state
        for _ in range(MOST_MOVES_PER_PEAK * (len(state.peaks) - len(self.seeds))):
            if self.is_settled(state):
                break
            better = (
                each for each in self._moves(state) if each.cost < state.cost * (1 - PROGRESS)
            )
            if (moved := next(better, None)) is None:
                break
            state = moved
        return state if state is start else self.settled(state)

    def leaves_only_noise(self, state: State) -> bool:
        gain = self.spectrum.bumps(self._misses(state), 1)[0].gain
        return self._is_exact(state) or gain < CHANCE_GAIN * state.cost / len(self.spectrum.y)

    def is_settled(self, state: State) -> bool:
        """Whether only noise is left, and no blend of peaks could well be taken apart otherwise."""
        if (is_exact := self._is_exact(state)) or not self.leaves_only_noise(state):
            return is_exact
        variance = state.cost / len(self.spectrum.y)
        return bool(self._sureness(state).min() > SURE_HEIGHT**2 * variance)

    def _is_exact(self, state: State) -> bool:
        return bool(state.cost <= EXACT_FIT * (self.spectrum.weight @ self.spectrum.y**2))

    def _moves(self, state: State) -> Iterator[State]:
        for larger in (*self._added(state, BUMPS_TRIED), *self._split(state)):
            larger = self._walked(larger, SETTLING, larger.peaks[-1, CENTER])
            # The others may make up for a peak by their heights alone, or by their shapes too.
            losses = np.array([self._losses(larger), self._sureness(larger)])[
                :, len(self.seeds) : -1
            ]
            for at in dict.fromkeys((len(self.seeds) + losses.argmin(axis=1)).tolist()):
                smaller = larger._replace(peaks=np.delete(larger.peaks, at, axis=0))
                yield self._walked(smaller, SETTLING, larger.peaks[at, CENTER])

    def _added(self, state: State, count: int) -> Iterator[State]:
        for _, *bump in self.spectrum.bumps(self._misses(state), count):
            yield state._replace(peaks=np.vstack([state.peaks, self._peak(*bump)]))

    def _split(self, state: State) -> Iterator[State]:
        """With two peaks in place of one, first of those under which the fit is worst."""
        x, _, weight, *_ = self.spectrum
        squares = weight * self._misses(state) ** 2
        excess = squares - np.median(squares)
        misfits = [excess[np.abs(x - each[CENTER]) < 2 * each[WIDTH]].sum() for each in state.peaks]
        for halves, at in product(SPLITS, np.argsort(misfits)[::-1][:SPLITS_TRIED]):
            height, center, width = state.peaks[at, :FRACTION]
            peaks = np.vstack([state.peaks, state.peaks[at]])
            peaks[[at, -1]] = [
                self._peak(share * height, center + shift * width, scale * width)
                for share, shift, scale in halves
            ]
            yield state._replace(peaks=peaks)

    def _peak(self, height: float, center: float, width: float) -> Vector:
        peak = np.array([np.nan_to_num(height), center, width, 0.5])[: len(self.low)]
        return peak.clip(self.low, self.high)

    def _curves(self, peaks: Matrix) -> Matrix:
        curves = np.zeros((len(peaks), len(self.spectrum.x)))
        for curve, peak in zip(curves, peaks, strict=True):
            rows = self.sum.under(peak, self.spectrum.x)
            curve[rows] = self.peak.values(peak, self.powers[:1, rows])
        return curves

    def _misses(self, state: State) -> Vector:
        below = np.polynomial.polynomial.polyval(self.spectrum.x, state.baseline)
        return self.spectrum.y - below - self._curves(state.peaks).sum(axis=0)  # type: ignore[no-any-return]

    def _losses(self, state: State) -> Vector:
        """How much the cost would rise without each peak, if the others' heights made up for it."""
        units = state.peaks.copy()
        units[:, HEIGHT] = 1
        terms = np.vstack([self._curves(units), np.ones_like(self.spectrum.x)])
        return state.peaks[:, HEIGHT] ** 2 / _variances(terms, self.spectrum.weight)[:-1]

    def _sureness(self, state: State) -> Vector:
        """The same to first order, if all the other parameters made up for it."""
        slopes = self.sum.computed(np.append(state.baseline, state.peaks), self.powers)[1:]
        variances = _variances(slopes, self.spectrum.weight)
        return state.peaks[:, HEIGHT] ** 2 / variances[self.sum.terms + HEIGHT :: len(self.low)]

    def _walked(self, state: State, effort: tuple[float, int], near: float | None = None) -> State:
        """Downhill, with all the peaks or with those near a place."""
        peaks, (x, y, weight, *_) = state.peaks.copy(), self.spectrum
        moving: Indices = np.arange(len(peaks))
        rows = Block(self.powers, y, weight, range(len(y)))
        if near is not None and len(peaks) > NEIGHBOURS:
            order = np.argsort(np.abs(peaks[:, CENTER] - near) - 2 * peaks[:, WIDTH])
            moving, y = order[:NEIGHBOURS], y - self._curves(peaks[order[NEIGHBOURS:]]).sum(axis=0)
            centres, reaches = peaks[moving, CENTER], REACH * peaks[moving, WIDTH]
            window = np.searchsorted(x, [min(centres - reaches), max(centres + reaches)])
            rows = _coarse_outside(rows.having(y=y), *window)
        low, high = (np.tile(ends, (len(peaks), 1)) for ends in (self.low, self.high))
        low[: len(self.seeds), CENTER], high[: len(self.seeds), CENTER] = self.seeds.T[1:]
        free = np.full(len(state.baseline), np.inf)
        limits = np.append(-free, low[moving]), np.append(free, high[moving])
        start = np.append(state.baseline, peaks[moving])
        best = minimise(Objective(self.sum, SQUARES, MemoryRows([rows]), *limits), start, *effort)
        peaks[moving] = best.point[len(free) :].reshape(len(moving), -1)
        misses = y - self.sum.values(best.point, self.powers)
        return State(peaks, best.point[: len(free)], float(weight @ misses**2))


def _coarse_outside(rows: Block, first: int, stop: int) -> Block:
    """With the rows outside a window, which bear on little but the baseline, averaged in bins."""
    coarse = np.arange(0, len(rows), len(rows) // COARSE_BINS + 1)
    starts = np.union1d(coarse, np.arange(first, min(stop + 1, len(rows))))
    weight = np.add.reduceat(rows.weight, starts)
    x, y = (np.add.reduceat(each * rows.weight, starts, -1) / weight for each in (rows.x, rows.y))
    return Block(x, y, weight, range(len(y)))


def _variances(terms: Matrix, weight: Vector) -> Vector:
    """Of each term's multiple, for unit noise."""
    gram = np.zeros((len(terms), len(terms)))
    for first in range(0, len(weight), STRETCH):  # in each of which most of many peaks are zero
        rows = slice(first, first + STRETCH)
        present = np.flatnonzero(terms[:, rows].any(axis=1))
        own = terms[present, rows] * np.sqrt(weight[rows])
        gram[np.ix_(present, present)] += own @ own.T
    ridge = 1e-10 * np.diag(gram.diagonal() + 1)  # two peaks may coincide
    return np.asarray(np.linalg.inv(gram + ridge).diagonal(), np.float64)
