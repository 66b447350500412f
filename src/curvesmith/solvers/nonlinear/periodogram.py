"""Which frequencies a search should try."""

import numpy as np

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Column, Vector
from curvesmith.solvers.medians import median

MOST_ROWS = 2**14  # in a first look. Faster or weaker waves show in the residuals of all the rows.
MOST_CYCLES = 2**20
CYCLES_PER_ROW = 10  # at most, on uneven x
FEW_ROWS = 5000  # among more, the closest pairs of rows say nothing of what x can resolve
PEAKS_HINTED = 8
FEW_CYCLES = 32  # among these, random draws meet the right number as soon as hints would
PADDING = 4
LONG_GAP, MOST_IN_GAPS = 6, 0.2  # times the median gap; and of the whole range


def gaps_between(x: Column) -> Vector:
    """From each distinct value to the next."""
    ordered = np.sort(x)
    gaps: Vector = ordered[1:] - ordered[:-1]
    return gaps[gaps > 0]


def has_long_gaps(block: Block, column: int) -> bool:
    """Whether the rows come in stretches, so that a wave can gain or lose a turn between them."""
    gaps = np.sort(gaps_between(block.x[column]))
    if not len(gaps):
        return False
    return bool(gaps[gaps > LONG_GAP * gaps[len(gaps) // 2]].sum() > MOST_IN_GAPS * gaps.sum())


def most_cycles(block: Block, columns: tuple[int, ...]) -> list[float]:
    """The most turns across the data that its usual spacing resolves.

    Uneven x can tell faster waves apart too, and then a second number reaches those.
    """
    gaps = gaps_between(block.x[columns[0]])
    if len(columns) > 1 or len(gaps) < 3:
        return [max(len(block) ** (1 / len(columns)) / 2, 1.0)]
    low, high = block.bounds[:, columns[0]].tolist()
    usual, finest = (
        max(min((high - low) / gap / 2, CYCLES_PER_ROW * (len(gaps) + 1), MOST_CYCLES), 1.0)
        for gap in (median(gaps), gaps.min())
    )
    return [usual, finest] if finest > 1.2 * usual and len(gaps) < FEW_ROWS else [usual]


def periodogram(x: Column, residuals: Column, weights: Column, most: float) -> Vector:
    """The size of the weighted residuals' sum at every 1/PADDING of a turn, once off their line."""
    position = (x - x.min()) / (np.ptp(x) or 1)
    centred = position - position @ weights / weights.sum()
    left = residuals - residuals @ weights / weights.sum()
    left -= centred * ((centred * weights) @ left / ((centred * weights) @ centred or 1))
    bins = 2 ** int(np.ceil(np.log2(4 * most + 1)))
    binned = np.bincount(np.rint(position * bins).astype(np.int64), left * weights)
    return np.abs(np.fft.rfft(binned, PADDING * bins)[: int(PADDING * most) + 2])


def likely_cycles(x: Column, residuals: Column, weights: Column, most: float) -> Vector:
    """The turns across the data at the periodogram's highest peaks."""
    return highest_peaks(periodogram(x, residuals, weights, most))


def highest_peaks(strength: Vector, count: int = PEAKS_HINTED) -> Vector:
    peaks = 1 + np.flatnonzero((strength[1:-1] > strength[:-2]) & (strength[1:-1] >= strength[2:]))
    if len(peaks) > 100 * count:  # sorting them all would take longer than finding them
        peaks = peaks[strength[peaks] >= np.partition(strength[peaks], -count)[-count]]
    return np.asarray(peaks[np.argsort(-strength[peaks], kind="stable")[:count]] / PADDING)
