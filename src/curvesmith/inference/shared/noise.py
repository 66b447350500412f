"""Each group's own noise: whether it differs from the others', and how well it is known."""

import math

import numpy as np

from curvesmith.inference.assumptions import WINSOR, Assumptions, sorting
from curvesmith.inference.distributions import upper_tail
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.examine import tile
from curvesmith.kernels.examine.residuals import FALSE_SWITCHES, FEWEST_DF, LEAST_LOG_RATIO
from curvesmith.losses import Loss

QUIETEST = 0.05  # of the pooled variance: a few rounded values can lie on a curve by chance
AMPLE_ROWS = 5000  # for a median
WINDOW = 3.0  # in median residuals, over the cube root of the rows; about Hall and Sheather's


def sums(evidence: Evidence, values: Vector) -> Vector:
    return np.add.reduceat(values, evidence.ends[:-1])


def scatters_differ(loss: Loss, evidence: Evidence, dfs: Vector) -> bool:
    """By Bartlett's test, of all the groups and of the oddest, with Box's allowance for tails."""
    squares = loss.standardised(evidence.block.y, evidence.fitted, evidence.block.weights) ** 2
    squares = np.minimum(squares / np.median(squares[:: len(squares) // AMPLE_ROWS + 1]), WINSOR**2)
    totals, dfs = sums(evidence, squares)[dfs >= 1], dfs[dfs >= 1]
    if len(dfs) < 2 or not totals.sum() > 0:
        return False
    ratios = np.maximum(totals / dfs * (dfs.sum() / totals.sum()), QUIETEST)
    tails = max((np.mean(squares**2) / np.mean(squares) ** 2 - 1) / 2, 1)
    deviances = dfs * (ratios - 1 - np.log(ratios)) / (tails * (1 + 1 / (3 * dfs)))
    is_spread = deviances.sum() - (len(dfs) - 1) > dfs.sum() * LEAST_LOG_RATIO**2 / 8
    oddest = deviances.max(where=np.abs(np.log(ratios)) > LEAST_LOG_RATIO, initial=0)
    chances = (
        upper_tail(deviances.sum() / (len(dfs) - 1), len(dfs) - 1, math.inf) if is_spread else 1,
        upper_tail(oddest, 1, math.inf) * len(dfs),
    )
    return min(chances) < FALSE_SWITCHES / 2


def variances(evidence: Evidence, squares: Vector, dfs: Vector) -> Vector:
    """Each group's mean of some squares. One of very few rows makes them up from the others."""
    totals = sums(evidence, squares)
    borrowed: Vector = np.maximum(FEWEST_DF - dfs, 0)
    pooled = float(totals.sum() / dfs.sum())
    return (totals + borrowed * pooled) / (dfs + borrowed)


def curvatures(loss: Loss, evidence: Evidence, ranks: Vector) -> tuple[Vector, Vector]:
    """A robust loss's mean curvature in each group, and one over the number of rows that show it.

    It is the change in the slope across a window that suits the group's own scatter.
    """
    block, fitted, _, ends, _ = evidence
    misses = np.abs(loss.standardised(block.y, fitted, block.weights))
    # A curve draws about as many rows to itself as it has parameters.
    middles = np.minimum(ends[:-1] + (evidence.sizes + ranks) // 2, ends[1:] - 1).astype(int)
    windows = WINDOW * misses[sorting(misses, ends)[middles]] / np.cbrt(evidence.sizes)
    reach = np.repeat(windows, evidence.sizes) / block.weights ** (1 / loss.degree)
    low, high = (loss.parts(block.y, fitted + by, block.weights).slope for by in (-reach, reach))
    each = (high - low) / (2 * reach)
    totals = sums(evidence, each)
    return totals / sums(evidence, block.weights), sums(evidence, each**2) / totals**2


def is_any_serial(each: Assumptions) -> bool:
    """Whether one group is beyond what chance gives among so many, or most groups are serial."""
    chances = each.found[tile.SERIAL_CHANCE, each.is_serial] * each.is_ordered.sum()
    return bool((chances < FALSE_SWITCHES).any() or each.is_serial.mean() > 0.5)


def serial_noise(each: Assumptions) -> Matrix:
    """The findings. A series that is not clearly serial by itself gets the groups' median noise."""
    found = each.found.copy()
    for slot in (tile.CORRELATION, tile.SERIAL_VARIANCE):
        found[slot, each.is_ordered & ~each.is_serial] = np.median(found[slot, each.is_ordered])
    return found
