"""Blocks parked on disk, so that a large text file is parsed only once."""

import tempfile
import weakref
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from curvesmith.data.block import UNWEIGHTED, Block, place_array
from curvesmith.data.rows import Rows, Summary
from curvesmith.errors import InputError
from curvesmith.progress import advance
from curvesmith.threads import map_in_order


class Spool(Rows):
    """A temporary file with no name, which the system removes however the process ends.

    It is written from one thread, and read only once it is complete.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (lives as long as self)
        weakref.finalize(self, self._file.close)
        self._size = 0
        # For each block: where it starts, its rows, its columns, whether it has weights, and its
        # places if they are a range.
        self._index: list[tuple[int, int, int, bool, range | None]] = []

    def append(self, block: Block) -> None:
        places = block.places if isinstance(block.places, range) else None
        parts = [*block.x, block.y, block.weight, *([] if places else [place_array(block.places)])]
        self._index.append((self._size, len(block), len(block.x), len(block.weight) > 0, places))
        try:
            for part in parts:
                remaining = np.ascontiguousarray(part).data.cast("B")
                while remaining:
                    remaining = remaining[self._file.write(remaining) :]
            self._size = self._file.tell()
        except OSError as error:
            raise InputError(
                f"This fit keeps its numbers in {tempfile.gettempdir()}, which failed: "
                f"{error.strerror}. Free some space there, or set TMPDIR to another folder."
            ) from error

    def read(self, number: int, rows: slice = slice(None)) -> Block:
        """Consecutive rows of the block that was appended as the given number."""
        offset, count, columns, weighted, places = self._index[number]
        height = columns + 1 + weighted + (places is None)
        # A mapping has no file position for threads or forked processes to fight over.
        cells = np.array(np.memmap(self._file, np.float64, "r", offset, (height, count))[:, rows])
        weight = cells[columns + 1] if weighted else UNWEIGHTED
        return Block(
            cells[:columns],
            cells[columns],
            weight,
            places[rows] if places else cells[-1].view(np.int64),
        )

    def map(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        numbers = range(len(self._index))
        for number, summary in enumerate(
            map_in_order(partial(self._summarise, summarise), numbers)
        ):
            advance("Fitting", (number + 1) / len(numbers))
            yield summary

    def _summarise(self, summarise: Callable[[Block], Summary], number: int) -> Summary:
        return summarise(self.read(number))

    def __len__(self) -> int:
        return sum(entry[1] for entry in self._index)
