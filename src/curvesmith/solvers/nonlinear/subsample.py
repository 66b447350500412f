"""The rows that a global search looks at, when there are too many to look at all."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block, join
from curvesmith.data.rows import Rows
from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.models.formula_model import FormulaModel
from curvesmith.solvers.problem import Problem

BINS = 2**13
SURPRISE = 5.0  # standard deviations
MOST_ADDED = 1000


def sample_with_ends(rows: Rows, size: int) -> Block:
    """A curve that is undefined for some rows is nearly always so at an end, so include those."""
    if len(rows) <= size:
        return rows.whole()
    return join([rows.sample(size), _ends(join(list(rows.map(_ends))))])


def _ends(block: Block) -> Block:
    return block.take(np.array([block.x[0].argmin(), block.x[0].argmax()]))


def with_missed_rows(problem: Problem, point: Vector, sample: Block) -> Block | None:
    """The sample, with more rows from the short stretches of x that the curve misses, if any.

    Each row is weighted by how many it stands for, so that costs stay those of all the data.
    """
    ends = sample.bounds[:, 0]
    counts, sums, squares = sum(problem.rows.map(partial(_by_bin, problem.model, point, ends)))  # type: ignore[misc]
    surprises = np.abs(sums) / np.sqrt(np.maximum(counts, 1) * squares.sum() / counts.sum())
    is_missed = surprises > SURPRISE
    if not is_missed.any():
        return None
    share = min(MOST_ADDED / counts[is_missed].sum(), 1.0)
    added = problem.rows.through(partial(_in_bins, is_missed, ends, share))
    parts = (
        (added.whole(), 1 / share),
        (_in_bins(~is_missed, ends, 1.0, sample), counts.sum() / len(sample)),
    )
    return join([block.having(weight=block.weights * stands_for) for block, stands_for in parts])


def _bins(ends: Vector, block: Block) -> Indices:
    return np.asarray((block.x[0] - ends[0]) * ((BINS - 1) / (ends[1] - ends[0] or 1)), np.int64)


def _by_bin(model: FormulaModel, point: Vector, ends: Vector, block: Block) -> Matrix:
    """For each bin, its rows' number, and the sum of their residuals and of the squares."""
    bins = _bins(ends, block)
    residuals = (block.y - model.to_mean(model.values(point, block.x))) * np.sqrt(block.weights)
    return np.array([np.bincount(bins, each, BINS) for each in (None, residuals, residuals**2)])


def _in_bins(is_wanted: NDArray[np.bool_], ends: Vector, share: float, block: Block) -> Block:
    return block.take(np.flatnonzero(is_wanted[_bins(ends, block)])[:: round(1 / share)])
