"""A table that remembers what it last read, so that a keystroke does not parse the file again."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Generic, TypeVar

from curvesmith.io import Chunk, Kind, Table, Wanted
from curvesmith.io.sieve import Sieve

Value = TypeVar("Value")
READINGS_KEPT = 4
MOST_CELLS_KEPT = 3 * 10**7  # in one reading, at 8 bytes each


class Recent(Generic[Value]):
    """The last few values made. Threads that want the same one wait, rather than make it twice."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.RLock()
        self._values: OrderedDict[Hashable, Value] = OrderedDict()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key not in self._values:
                self._values[key] = make()
            self._values.move_to_end(key)
            if len(self._values) > self._size:
                self._values.popitem(last=False)
            return self._values[key]


class CachedTable(Table):
    """Its chunks are the table's own, so that every number comes out as the command's does."""

    def __init__(self, table: Table) -> None:
        self._table, self._kind = table, cache(table.kind)
        self._readings: Recent[list[Chunk] | None] = Recent(READINGS_KEPT)
        self.names, self.aliases, self.paths = table.names, table.aliases, table.paths
        self.description, self.place_word = table.description, table.place_word
        self.delimiter, self.fits_in_memory = table.delimiter, table.fits_in_memory

    def kind(self, name: str) -> Kind:
        return self._kind(name)

    def advice_on_absent(self, name: str) -> str:
        return self._table.advice_on_absent(name)

    def chunks(self, wanted: Wanted, sieve: Sieve | None = None) -> Iterator[Chunk]:
        if any(kind == "written" for _, kind in wanted):
            return self._table.chunks(wanted, sieve)
        key = tuple(wanted), sieve and (sieve.where, tuple(sieve.wanted), sieve.rows.tobytes())
        held = self._readings.get(key, lambda: self._read(wanted, sieve))
        return self._table.chunks(wanted, sieve) if held is None else iter(held)

    def _read(self, wanted: Wanted, sieve: Sieve | None) -> list[Chunk] | None:
        chunks, cells = [], 0
        for chunk in self._table.chunks(wanted, sieve):
            chunks.append(chunk)
            if (cells := cells + len(chunk.places) * len(wanted)) > MOST_CELLS_KEPT:
                return None
        self.description = self._table.description
        return chunks
