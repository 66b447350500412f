"""Fit a sum of peaks: all upright or all dips, inside the data, and in order."""

import math
from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import InputError, Note
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.losses import SQUARES
from curvesmith.models.catalogue import NEGATIVE, POSITIVE
from curvesmith.models.peaks import PeakModel, one_peak
from curvesmith.solvers.iterate import Optimum
from curvesmith.solvers.measure import measure
from curvesmith.solvers.nonlinear.global_search import Polish
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.peaks.search import (
    CENTER,
    HEIGHT,
    NARROWEST,
    WIDEST,
    WIDTH,
    PeakSearch,
    State,
)
from curvesmith.solvers.peaks.spectrum import Spectrum
from curvesmith.solvers.problem import NOT_CONVERGED, Problem, Solution
from curvesmith.solvers.sample_size import require_enough_rows

METHOD = "peak search"
SAMPLE_ROWS, MOST_TURNS = 4096, 8
PRESSING = 0.1  # the share of Newton's step within which a parameter meets its bound
NO_GAIN = 0.01  # of one row's share of the cost
CLEARLY_BETTER = 0.9  # the other way up must leave less than this share of the cost
HOPELESS = 10.0  # and is not rearranged if it starts from this many times the cost


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def solve(problem: Problem, polish: Polish) -> Solution:
    require_enough_rows(problem)
    model, spectrum = problem.model, Spectrum.of(problem)
    assert isinstance(model, PeakModel)
    values = dict(problem.start) if problem.is_warm else _searched(problem, model, spectrum)
    values |= model.fixed
    is_dips = sum(values[names[HEIGHT]] for names in model.peak_names) < 0
    physical = _physical(model, spectrum, is_dips)
    held = replace(problem, bounds={**physical, **problem.bounds})
    objective, sample = Objective.of(held, spectrum.level), problem.rows.sample(SAMPLE_ROWS)
    start = held.clipped(np.array([values[name] for name in model.free]))
    best = _polished(objective, start, sample, polish)
    point, of_peaks = best.point, {name for names in model.peak_names for name in names}
    if of_peaks.isdisjoint([*problem.bounds, *dict(model.fixed)]):
        peaks = point[: len(of_peaks)].reshape(model.count, -1)
        point = np.append(peaks[np.argsort(peaks[:, CENTER])], point[len(of_peaks) :])
    measured = measure(objective.under(best.evaluation.loss), point, best.evaluation)
    solution = measured.of_formula(model, METHOD, best.converged)
    pinned = [
        name
        for name, value in zip(model.free, point, strict=True)
        if name not in problem.bounds and value in physical.get(name, ())
    ]
    solution.notes += best.notes + _pinned_note(pinned) + (NOT_CONVERGED,) * (not best.converged)
    return solution


def _polished(objective: Objective, start: Vector, sample: Block, polish: Polish) -> Optimum:
    """A walk zigzags along a bound, so any parameter that presses on one is held there for a turn.

    Every peak is bounded, so an optimum exists, and a turn that gains nothing has reached it.
    """
    best, low, high = polish(objective, start, sample), objective.low, objective.high
    for _ in range(MOST_TURNS):
        if best.converged or not best.misfit < np.inf:
            break
        point, before = best.point, best.misfit
        ahead = (
            point
            + objective.under(objective.loss.information or SQUARES).evaluate(point).newton_step()
        )
        ends = np.clip(ahead, low, high)
        is_pressing = np.abs(ends - point) < PRESSING * np.abs(ahead - point)
        held = replace(
            objective, low=np.where(is_pressing, ends, low), high=np.where(is_pressing, ends, high)
        )
        other = polish(held, np.where(is_pressing, ends, point), sample)
        best = polish(objective, other.point if other.misfit < before else point, sample)
        if (before - best.misfit) * len(objective.rows) <= NO_GAIN * before:
            return best._replace(converged=True)
    return best


def _physical(
    model: PeakModel, spectrum: Spectrum, is_dips: bool
) -> dict[str, tuple[float, float]]:
    middle, reach = spectrum.middle, spectrum.reach
    bounds = {}
    for names in model.peak_names:
        bounds[names[HEIGHT]] = NEGATIVE if is_dips else POSITIVE
        bounds[names[CENTER]] = middle - reach, middle + reach
        # A Voigt peak's Gaussian part may all but vanish, since its Lorentzian part has width.
        narrowest = NARROWEST * spectrum.step * (1e-2 if model.shape == "voigt" else 1)
        bounds[names[WIDTH]] = narrowest * reach, WIDEST * reach
    return bounds


def _pinned_note(names: list[str]) -> tuple[Note, ...]:
    message = (
        f"{', '.join(names)} ended at the limit for a peak, which has the sign of the others, lies "
        "inside the data, and is neither narrower than their spacing nor wider than their range. "
        "Ask for fewer peaks, another shape or another baseline."
    )
    return (Note("at-bound", message),) if names else ()


def _searched(problem: Problem, model: PeakModel, spectrum: Spectrum) -> dict[str, float]:
    """A start for every parameter."""
    seeds = _seeds(problem, model, spectrum)
    terms, placed = len(model.baseline_names), np.reshape([*seeds.values()], (-1, 3))
    # A pseudo-Voigt peak is within 1% of a true one, and several times quicker.
    stand_in = "pseudo-voigt" if model.shape == "voigt" else model.shape

    def search(sign: int, shape: str = stand_in) -> PeakSearch:
        return PeakSearch(spectrum._replace(y=sign * spectrum.y), one_peak(shape), terms, placed)

    def in_true_shape(sign: int, state: State) -> State:
        if model.shape == stand_in:
            return state
        return search(sign, model.shape).settled(state._replace(peaks=_as_voigt(state.peaks)))

    def best_from(sign: int, rough: State) -> State:
        if search(sign, model.shape).is_settled(state := in_true_shape(sign, rough)):
            return state
        return min(state, in_true_shape(sign, search(sign).improved(rough)), key=State.by_cost)

    sign, *others = _signs(problem, model, spectrum)
    state = best_from(sign, search(sign).grown(model.count))
    if others and not search(sign, model.shape).leaves_only_noise(state):
        turned = search(-sign).grown(model.count)
        turned = best_from(-sign, turned) if turned.cost < HOPELESS * state.cost else turned
        if turned.cost < CLEARLY_BETTER * state.cost:
            sign, state = -sign, turned

    # A peak that the user has tied to a place keeps its number.
    tied = {*problem.bounds, *dict(model.fixed)}
    rows = {at: row for row, at in enumerate(seeds) if model.peak_names[at][CENTER] in tied}
    loose = (row for row in np.argsort(state.peaks[:, CENTER]) if row not in rows.values())
    order = [rows[at] if at in rows else next(loose) for at in range(model.count)]
    peaks, baseline = _in_own_units(model, spectrum, state, sign)
    names = [*(name for names in model.peak_names for name in names), *model.baseline_names]
    return dict(zip(names, np.append(peaks[order], baseline).tolist(), strict=True))


def _seeds(problem: Problem, model: PeakModel, spectrum: Spectrum) -> dict[int, Vector]:
    """For each peak whose place the user has spoken of: its centre, and the limits of that."""
    fixed, seeds, (middle, reach) = dict(model.fixed), {}, spectrum[3:5]
    for at, names in enumerate(model.peak_names):
        if (name := names[CENTER]) in fixed:
            seeds[at] = np.full(3, (fixed[name] - middle) / reach)
        elif name in problem.bounds or name in problem.start:
            low, high = problem.bounds.get(name, (middle - reach, middle + reach))
            inside = np.clip([low, high], middle - reach, middle + reach)
            start = problem.start.get(name, np.clip(inside.mean(), low, high))
            if name not in problem.bounds and abs(start - middle) > reach * (1 + 1e-9):
                raise InputError(
                    f"The hint at a centre, {start:g}, is outside the data, which run from "
                    f"{low:g} to {high:g}. Move it, or bound {name} to allow a peak there."
                )
            seeds[at] = (np.array([start, low, high]) - middle) / reach
    return seeds


def _signs(problem: Problem, model: PeakModel, spectrum: Spectrum) -> list[int]:
    """1 for peaks and -1 for dips: the one that the user implies, or both, the likelier first."""
    given = {**problem.start, **dict(model.fixed)}
    for name in (names[HEIGHT] for names in model.peak_names):
        low, high = problem.bounds.get(name, (given.get(name, 0),) * 2)
        if (low >= 0) != (high <= 0):
            return [1 if low >= 0 else -1]
    x, y, *_ = spectrum
    misses = y - np.polynomial.Polynomial.fit(x, y, len(model.baseline_names) - 1)(x)
    return [1, -1] if (misses**3).sum() >= 0 else [-1, 1]


def _in_own_units(
    model: PeakModel, spectrum: Spectrum, state: State, sign: int
) -> tuple[Matrix, Vector]:
    middle, reach, level, size = spectrum[3:]
    units = (
        [sign * size * reach, *[reach] * 3]
        if model.shape == "voigt"
        else [sign * size, reach, reach, 1]
    )
    peaks = state.peaks * units[: state.peaks.shape[1]]
    peaks[:, CENTER] += middle
    polynomial = np.polynomial.Polynomial
    scaled = polynomial(state.baseline * sign * size) + level
    raw = scaled(polynomial([-middle / reach, 1 / reach])).coef
    baseline = np.pad(raw.astype(np.float64), (0, len(state.baseline) - len(raw)))
    return peaks, baseline


def _as_voigt(peaks: Matrix) -> Matrix:
    """From pseudo-Voigt peaks, by Olivero and Longbothum's formula for the width."""
    height, center, width, fraction = peaks.T
    fraction = np.clip(fraction, 0.02, 0.95)
    area = height * width * (np.pi * fraction + math.sqrt(np.pi / math.log(2)) * (1 - fraction))
    gamma = width * fraction
    gaussian = np.sqrt((width - 0.5346 * gamma) ** 2 - 0.2166 * gamma**2)
    return np.column_stack([area, center, gaussian / math.sqrt(2 * math.log(2)), gamma])
