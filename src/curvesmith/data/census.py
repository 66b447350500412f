"""What the first pass learns about the data, whatever else it is for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block, join
from curvesmith.data.rows import Rows
from curvesmith.data.schema import SKIPS_LISTED, Cleaned
from curvesmith.io.table import place_array
from curvesmith.kernels.arrays import Matrix, Vector

KEPT_ROWS = 10_000
# Rows are kept in runs, so that neighbours can still be compared.
RUN = 20
GOLDEN = (5**0.5 - 1) / 2


@dataclass(slots=True)
class Census:
    used: int
    skipped: int
    first_skipped: tuple[int, ...]
    bounds: Matrix
    # The rows that the user left out, and a sample of them to draw.
    excluded: int = 0
    some_excluded: Block | None = None

    @classmethod
    def of(cls, cleaned: Cleaned) -> "Census":
        block, skipped, first_skipped, _, excluded, some_excluded = cleaned
        return cls(len(block), skipped, first_skipped, block.bounds, excluded, some_excluded)

    def merge(self, later: "Census") -> "Census":
        bounds = np.maximum(self.bounds, later.bounds)
        np.minimum(self.bounds[0], later.bounds[0], out=bounds[0])
        first_skipped = (self.first_skipped + later.first_skipped)[:SKIPS_LISTED]
        samples = [each.some_excluded for each in (self, later) if each.some_excluded]
        return Census(
            self.used + later.used,
            self.skipped + later.skipped,
            first_skipped,
            bounds,
            self.excluded + later.excluded,
            thin(samples) if samples else None,
        )


def spread_runs(count: int) -> NDArray[np.int64]:
    """The indices of KEPT_ROWS out of more, as runs spread through them."""
    runs = KEPT_ROWS // RUN
    edges = np.arange(runs + 1) * count // runs
    # Evenly spaced runs could all fall on the same phase of a cycle in the data.
    leeway = (np.diff(edges) - RUN + 1) * (np.arange(runs) * GOLDEN % 1)
    starts: NDArray[np.int64] = edges[:-1] + leeway.astype(np.int64)
    return (starts[:, np.newaxis] + np.arange(RUN)).ravel()


def thin(blocks: list[Block]) -> Block:
    """At most KEPT_ROWS in runs, for data whose size is not known ahead.

    Each run has a rank that depends only on its place, and the lowest ranks stay. So thinning
    what was thinned gives the same rows as thinning all at once.
    """
    block = join(blocks)
    if len(block) <= KEPT_ROWS:
        return block
    rank = _rank(place_array(block.places) // RUN)
    return block.take(np.sort(np.argpartition(rank, KEPT_ROWS)[:KEPT_ROWS]))


def _rank(runs: NDArray[np.int64]) -> Vector:
    turns: Vector = np.multiply(runs, GOLDEN)
    return turns - np.floor(turns)


def runs_of(block: Block) -> Block:
    places = block.places
    if isinstance(places, range) and len(places) > 2 * KEPT_ROWS:  # rank runs, and not every row
        runs = np.arange(places.start // RUN, (places.stop - 1) // RUN + 1)
        enough = KEPT_ROWS // RUN + 2  # the first and the last may be cut short
        lowest = np.sort(runs[np.argpartition(_rank(runs), enough)[:enough]])
        rows = (lowest[:, np.newaxis] * RUN + np.arange(RUN)).ravel() - places.start
        block = block.take(rows[(rows >= 0) & (rows < len(places))])
    return thin([block]).copy()


def kept_rows(rows: Rows) -> Block:
    """A copy of all the rows or of runs of them, at the cost of a pass."""
    return rows.fold(runs_of, lambda earlier, later: thin([earlier, later]))


def census_of(rows: Rows) -> Census:
    """For rows that were cleaned earlier."""
    return rows.fold(lambda block: Census(len(block), 0, (), block.bounds), Census.merge)
