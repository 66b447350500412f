"""Which seasons the dates show, how finely, and whether they add to the trend or multiply it."""

import math
from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import InputError
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.models.flexible import SEASONS, Seasons, Wave, seasonal
from curvesmith.solvers.problem import Problem

SAMPLE_ROWS = 20_000
FEWEST_CYCLES = 1.9
MOST_HARMONICS = {"day": 8, "week": 3, "year": 8}
LEAST_NEW = 0.1  # of a wave's squares, that the other columns must leave for the dates to show it
HELD_OUT = 0.2  # of the rows, the last, by which the trend's form is chosen


def with_seasons(problem: Problem) -> Problem:
    """The problem with the formula that suits a sample of its rows, and a start for it."""
    sample = problem.loss.working_rows(problem.rows.sample(SAMPLE_ROWS))
    sample = sample.take(np.argsort(sample.x[0]))
    if not (offered := _resolvable(sample)):
        raise InputError(
            "The dates must span two years, weeks or days, with several rows in each, to show a "
            "season. Use the model sine for another period, or smooth."
        )
    options = [_pruned(sample, Seasons(True, kind), offered) for kind in _kinds(problem, sample)]
    curved = min(options, key=lambda each: _information_criterion(sample, each))
    # A bend that the data show may still be a poor guide to what comes next.
    chosen = min(
        (curved._replace(is_curved=False), curved), key=lambda each: _late_error(sample, each)
    )
    model = replace(problem.model, right=seasonal(chosen.layout), layout=chosen.layout)
    start = dict(zip(model.parameters, _fitted(sample, chosen)[0].tolist(), strict=True))
    return replace(problem, model=model, start=start, is_warm=True)


def _kinds(problem: Problem, sample: Block) -> list[bool]:
    """Whether to multiply. A log, on the left or as a link, does that already."""
    is_plain = problem.model.undone_left == problem.model.left
    return [False, True] if is_plain and sample.y.min() >= 0 else [False]


def _columns(x: Vector, waves: tuple[Wave, ...]) -> Matrix:
    angles = [2 * np.pi * abs(harmonic) * x / period for period, harmonic in waves]
    pairs = zip(waves, angles, strict=True)
    return np.array(
        [(np.sin if wave.harmonic < 0 else np.cos)(angle) for wave, angle in pairs]
    ).reshape(-1, len(x))


def _resolvable(sample: Block) -> list[list[Wave]]:
    """For each season that the dates cover, the waves that they can tell apart."""
    x, seasons = sample.x[0], []
    gap = np.median(np.diff(np.unique(x))) if x[0] < x[-1] else math.inf
    basis = np.ones((1, len(x))) / math.sqrt(len(x))
    for name, period in SEASONS.items():
        if x[-1] - x[0] + gap < FEWEST_CYCLES * period:
            continue
        waves, highest = [], min(int(period / gap / 2 + 0.1), MOST_HARMONICS[name])
        for harmonic in range(1, highest + 1):
            for wave in (Wave(period, harmonic), Wave(period, -harmonic)):
                (column,) = _columns(x, (wave,))
                column -= basis @ column @ basis
                if column @ column > LEAST_NEW * len(x) / 2 and len(basis) + 4 < len(x):
                    basis = np.vstack([basis, column / math.sqrt(column @ column)])
                    waves.append(wave)
        seasons.append(waves)
    return [waves for waves in seasons if waves]


def _pruned(sample: Block, seasons: Seasons, offered: list[list[Wave]]) -> Seasons:
    """Each season in turn, up to the harmonic that pays for itself."""
    chosen = [list(waves) for waves in offered]
    for at, waves in enumerate(offered):
        trials = []
        for highest in range(abs(waves[-1].harmonic) + 1):
            chosen[at] = [wave for wave in waves if abs(wave.harmonic) <= highest]
            trial = seasons._replace(waves=tuple(wave for each in chosen for wave in each))
            trials.append((_information_criterion(sample, trial), chosen[at]))
        chosen[at] = min(trials)[1]
    return seasons._replace(waves=tuple(wave for each in chosen for wave in each))


def _information_criterion(sample: Block, seasons: Seasons) -> float:
    """Hannan and Quinn's, which keeps more of a season's shape than BIC and less noise than AIC."""
    params, fitted = _fitted(sample, seasons)
    squares = sample.weights @ (sample.y - fitted) ** 2 + 1e-20 * (sample.weights @ sample.y**2)
    count = len(sample)
    return count * math.log(squares or 1) + 2 * math.log(math.log(count + 8)) * len(params)


def _late_error(sample: Block, seasons: Seasons) -> float:
    cut = round((1 - HELD_OUT) * len(sample))
    misses = (sample.y - _fitted(sample, seasons, cut)[1])[cut:]
    return float(np.abs(misses).sum()) * (1 + seasons.is_curved / 2)


def _fitted(sample: Block, seasons: Seasons, rows: int | None = None) -> tuple[Vector, Vector]:
    """The parameters from the first rows, by alternating least squares, and the curve at all."""
    x, roots = sample.x[0], np.sqrt(sample.weights[:rows])
    scale, powers = np.abs(x).max(), np.arange(2 + seasons.is_curved)
    trend, waves = (x / scale) ** powers[:, np.newaxis], _columns(x, seasons.waves)

    def best(columns: Matrix, y: Vector) -> Vector:
        weighted = columns[:, :rows] * roots
        return np.asarray(
            np.linalg.lstsq(weighted @ weighted.T, weighted @ (y[:rows] * roots))[0], np.float64
        )

    both = best(np.vstack([trend, waves]), sample.y)
    levels, sizes = both[: len(trend)], both[len(trend) :]
    fitted = levels @ trend + sizes @ waves
    for _ in range(3 if seasons.is_multiplicative and len(waves) else 0):
        sizes = best(waves * (levels @ trend), sample.y - levels @ trend)
        levels = best(trend * (1 + sizes @ waves), sample.y)
        fitted = levels @ trend * (1 + sizes @ waves)
    return np.append(levels / scale**powers, sizes), fitted
