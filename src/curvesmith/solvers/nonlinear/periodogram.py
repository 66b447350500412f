"""Which frequencies a search should try."""

import numpy as np

from curvesmith.data.rows import Rows
from curvesmith.kernels.arrays import Vector

MOST_CYCLES = 2**17
CYCLES_PER_ROW = 10  # at most, on uneven x
PEAKS_HINTED = 8
PADDING = 4


def likely_cycles(rows: Rows) -> list[Vector]:
    """The most turns across the data that its usual spacing resolves, then the periodogram's peaks.

    Uneven x can tell faster waves apart too, and then a second such array reaches those.
    """
    block = rows.sample(MOST_CYCLES)
    x = np.unique(block.x[0])
    if len(block.x) > 1 or len(x) < 4:
        return [np.array([max(len(block) ** (1 / len(block.x)) / 2, 1.0)])]
    span, gaps = x[-1] - x[0], np.diff(x)
    usual, finest = (
        min(span / gap / 2, CYCLES_PER_ROW * len(x), MOST_CYCLES)
        for gap in (np.median(gaps), gaps.min())
    )
    position = (block.x[0] - x[0]) / span
    centred = position - position.mean()
    trend = centred * (centred * block.y).sum() / (centred * centred).sum()
    limits = [usual, finest] if finest > 1.2 * usual and len(x) < 5000 else [usual]
    return [
        np.append(max(most, 1.0), _peaks(position, block.y - block.y.mean() - trend, most))
        for most in limits
    ]


def _peaks(position: Vector, y: Vector, most: float) -> Vector:
    bins = 2 ** int(np.ceil(np.log2(4 * most + 1)))
    binned = np.bincount(np.rint(position * bins).astype(np.int64), y)
    strength = np.abs(np.fft.rfft(binned, PADDING * bins))[: int(PADDING * most) + 2]
    peaks = 1 + np.flatnonzero((strength[1:-1] > strength[:-2]) & (strength[1:-1] >= strength[2:]))
    return np.asarray(peaks[np.argsort(-strength[peaks])[:PEAKS_HINTED]] / PADDING)
