"""All that a solver knows of the data: blocks of rows, to pass over as often as it needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import TypeVar

import numpy as np

from curvesmith.data.block import Block, even_slices, join
from curvesmith.threads import map_in_order

Summary = TypeVar("Summary")


class Rows(ABC):
    @abstractmethod
    def map(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        """A summary of each block, in order. It may run in another thread or on another machine."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows, which costs a pass if there has been none."""

    def fold(
        self, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """One pass: summarise each block, and merge the summaries in order."""
        return reduce(merge, self.map(summarise))

    def through(self, stage: Callable[[Block], Block]) -> "Rows":
        """The same rows, with each block changed on its way to the solver."""
        return StagedRows(self, stage)

    def whole(self) -> Block:
        """All the rows as one block, for when they are known to be few."""
        return join(list(self.map(partial(_scattered, 1.0))))

    def sample(self, size: int) -> Block:
        """About `size` rows from all over the data, the same ones every time, or all of them."""
        share = size / len(self)
        return self.whole() if share >= 1 else join(list(self.map(partial(_scattered, share))))


def _scattered(share: float, block: Block) -> Block:
    if share >= 1:
        return block
    # One row from each stretch, at an uneven place in it, so that no rhythm in the data is missed.
    generator = np.random.default_rng(int(block.places[0]))
    count = int(share * len(block) + generator.random())
    spots = (np.arange(count) + generator.random(count)) * (len(block) / max(count, 1))
    return block.take(spots.astype(np.int64))


class MemoryRows(Rows):
    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks

    @classmethod
    def of(cls, block: Block) -> "MemoryRows":
        parts = even_slices(len(block), len(block.x))
        return cls([block] if len(parts) == 1 else [block.take(part) for part in parts])

    def map(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        return map_in_order(summarise, self.blocks)

    def __len__(self) -> int:
        return sum(map(len, self.blocks))


class StagedRows(Rows):
    def __init__(self, rows: Rows, stage: Callable[[Block], Block]) -> None:
        self.rows, self.stage = rows, stage

    def map(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        return self.rows.map(partial(_after, self.stage, summarise))

    def __len__(self) -> int:
        return len(self.rows)


def _after(
    stage: Callable[[Block], Block], summarise: Callable[[Block], Summary], block: Block
) -> Summary:
    return summarise(stage(block))
