"""Blocks parked on disk, so that a large text file is parsed only once."""

import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import UNWEIGHTED, Block
from curvesmith.data.rows import Rows, Summary
from curvesmith.errors import InputError
from curvesmith.io.table import place_array
from curvesmith.progress import advance
from curvesmith.threads import map_in_order


class _Entry(NamedTuple):
    offset: int
    shape: tuple[int, int]  # stored columns by rows
    columns: int  # of x
    roles: tuple[str, ...]
    is_weighted: bool
    places: range | None  # None if they are stored


class Spool(Rows):
    """A temporary file with no name, which the system removes however the process ends.

    It is written from one thread, and read only once it is complete.
    """

    def __init__(self) -> None:
        import tempfile

        self._folder = tempfile.gettempdir()
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (lives as long as self)
        weakref.finalize(self, self._file.close)
        self._size = 0
        self._index: list[_Entry] = []

    def append(self, block: Block) -> None:
        places = block.places if isinstance(block.places, range) else None
        parts = [*block.x, block.y, *block.roles.values(), block.weight]
        parts += [] if places else [place_array(block.places)]
        shape = sum(len(part) > 0 for part in parts), len(block)
        self._index.append(
            _Entry(self._size, shape, len(block.x), (*block.roles,), len(block.weight) > 0, places)
        )
        try:
            for part in parts:
                remaining = np.ascontiguousarray(part).data.cast("B")
                while remaining:
                    remaining = remaining[self._file.write(remaining) :]
            self._size = self._file.tell()
        except OSError as error:
            raise InputError(
                f"This fit keeps its numbers in {self._folder}, which failed: "
                f"{error.strerror}. Free some space there, or set TMPDIR to another folder."
            ) from error

    def read(self, number: int, rows: slice = slice(None)) -> Block:
        """Consecutive rows of the block that was appended as the given number."""
        offset, shape, columns, roles, is_weighted, places = self._index[number]
        # A mapping has no file position for threads or forked processes to fight over.
        cells = np.array(np.memmap(self._file, np.float64, "r", offset, shape)[:, rows])
        y, *others = cells[columns:]
        return Block(
            cells[:columns],
            y,
            others[len(roles)] if is_weighted else UNWEIGHTED,
            places[rows] if places else cells[-1].view(np.int64),
            roles=dict(zip(roles, others, strict=False)),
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
        return sum(entry.shape[1] for entry in self._index)
