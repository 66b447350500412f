"""Several columns of responses side by side, seen as one column with a row for each value."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from curvesmith.io import Chunk, Column, Kind, Labels, Table, Wanted
from curvesmith.io.cells.columns import concatenate
from curvesmith.io.sieve import Sieve
from curvesmith.io.table import place_array, take

Result = TypeVar("Result")


class Stack(NamedTuple):
    columns: tuple[str, ...]
    response: str  # the column of all their values
    label: str  # the column that says which of them each value came from

    def unstacked(self, wanted: Wanted) -> Wanted:
        """What the wide table has to give."""
        sources = {self.response: self.columns, self.label: ()}
        return [(each, kind) for name, kind in wanted for each in sources.get(name, (name,))]

    def apply(self, wanted: Wanted, chunk: Chunk) -> Chunk:
        """A row's values stay together, so that the order does not depend on the chunks."""
        count, length = len(self.columns), len(chunk.places)
        rows = np.repeat(np.arange(length), count)
        given = iter(chunk.columns)
        columns: list[Column] = []
        for name, _ in wanted:
            if name == self.response:
                columns.append(_interleaved([next(given) for _ in self.columns]))
            elif name == self.label:
                columns.append(
                    Labels(np.tile(np.arange(count, dtype=np.int32), length), self.columns)
                )
            else:
                columns.append(take(next(given), rows))
        excluded = None if chunk.excluded is None else chunk.excluded[rows]
        places = place_array(chunk.places)[rows]
        return Chunk(tuple(columns), places, chunk.fraction_read, excluded=excluded)


def _interleaved(columns: Sequence[Any]) -> Column:
    if not isinstance(columns[0], Labels):
        return np.stack(columns, axis=1, dtype=np.float64).ravel()
    whole = concatenate(columns)
    return take(whole, np.arange(len(whole)).reshape(len(columns), -1).T.ravel())


class StackedTable(Table):
    def __init__(self, wide: Table, columns: Sequence[str]) -> None:
        response, label = (_unused(name, wide.names) for name in ("y", "column"))
        self.wide, self.stack = wide, Stack(tuple(columns), response, label)
        self.names, self.aliases, self.paths = (
            (*wide.names, response, label),
            wide.aliases,
            wide.paths,
        )
        self.place_word, self.fits_in_memory = wide.place_word, wide.fits_in_memory
        self.is_distributed = wide.is_distributed

    @property
    def description(self) -> str:  # type: ignore[override]
        return self.wide.description

    def kind(self, name: str) -> Kind:
        if name == self.stack.label:
            return "text"
        names = self.stack.columns if name == self.stack.response else (name,)
        return next((kind for kind in map(self.wide.kind, names) if kind != "empty"), "empty")

    def chunks(self, wanted: Wanted, sieve: Sieve | None = None) -> Iterator[Chunk]:
        # The label alone needs no cells, but it takes a column to count the rows.
        needed = self.stack.unstacked(wanted) or [(self.stack.columns[0], "key")]
        chunks = self.wide.chunks(needed, sieve)
        return (self.stack.apply(wanted, chunk) for chunk in chunks)

    def map(
        self, wanted: Wanted, function: Callable[[Chunk], Result], sieve: Sieve | None = None
    ) -> Iterator[Result]:
        stacking = partial(_of_stacked, function, self.stack, wanted)
        return self.wide.map(self.stack.unstacked(wanted), stacking, sieve)


def _of_stacked(
    function: Callable[[Chunk], Result], stack: Stack, wanted: Wanted, chunk: Chunk
) -> Result:
    return function(stack.apply(wanted, chunk))


def _unused(name: str, names: Sequence[str]) -> str:
    while name in names:
        name += "_"
    return name
