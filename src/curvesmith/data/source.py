"""The user's data as rows: cleaned, counted and sampled during the solver's first pass."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from curvesmith.data.block import Block, even_slices, join
from curvesmith.data.census import OWNED_ROWS, Census, owned_rows, runs_of, spread_runs, thin
from curvesmith.data.rows import MemoryRows, Rows, Summary
from curvesmith.data.schema import Schema, slice_chunk
from curvesmith.data.spool import Spool
from curvesmith.data.tables import Chunk, Table, Wanted
from curvesmith.errors import InputError
from curvesmith.progress import advance
from curvesmith.threads import map_in_order


class Chunks(Protocol):
    def map(self, function: Callable[[Chunk], Summary]) -> Iterator[Summary]: ...


class HeldChunks:
    """Columns in memory, handed out as views."""

    def __init__(self, whole: Chunk, columns: int) -> None:
        self.whole = whole
        self._parts = even_slices(len(whole.places), columns)

    def map(self, function: Callable[[Chunk], Summary]) -> Iterator[Summary]:
        if len(self._parts) == 1:
            return iter([function(self.whole)])
        return map_in_order(lambda part: function(slice_chunk(self.whole, part)), self._parts)


class StreamedChunks:
    """Columns that are read again for every pass, from a large file or by a cluster."""

    def __init__(self, table: Table, wanted: Wanted) -> None:
        self.table, self._wanted = table, wanted

    def map(self, function: Callable[[Chunk], Summary]) -> Iterator[Summary]:
        for fraction, summary in self.table.map(self._wanted, partial(_with_fraction, function)):
            advance("Reading", fraction)
            yield summary


def _with_fraction(
    function: Callable[[Chunk], Summary], chunk: Chunk
) -> tuple[float | None, Summary]:
    return chunk.fraction_read, function(chunk)


def chunks_of(table: Table, wanted: Wanted) -> Chunks:
    if table.fits_in_memory:
        return HeldChunks(next(table.chunks(wanted)), len(wanted) - 1)
    return StreamedChunks(table, wanted)


class Source(Rows):
    """Cleans the chunks anew on each pass or, with `many_passes`, keeps the clean blocks."""

    def __init__(self, chunks: Chunks, schema: Schema, many_passes: bool) -> None:
        self._chunks, self._schema = chunks, schema
        # A cluster's partitions stay where they are.
        self._keeps = many_passes and not (
            isinstance(chunks, StreamedChunks) and chunks.table.is_distributed
        )
        self._kept: Rows | None = None
        self._census: Census | None = None
        self._owned: Block | None = None

    def map(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        if self._kept is not None:
            return self._kept.map(summarise)
        if self._census is None:
            return self._first_pass(summarise)
        visits = self._chunks.map(partial(_visit, self._schema, summarise, False, False))
        return (summary for _, summaries, _, _ in visits for summary in summaries)

    def _first_pass(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        is_held = isinstance(self._chunks, HeldChunks)
        store: list[Block] | Spool | None = ([] if is_held else Spool()) if self._keeps else None
        total: Census | None = None
        few: list[Block] = []
        visit = partial(_visit, self._schema, summarise, self._keeps or is_held, not is_held)
        for census, summaries, block, runs in self._chunks.map(visit):
            total = census if total is None else total.merge(census)
            if runs is not None:
                self._owned = thin([runs] if self._owned is None else [self._owned, runs])
            elif block is not None and total.used <= OWNED_ROWS:
                few.append(block)
            if block is not None and store is not None:
                store.append(block)
            yield from summaries
        if total is None or not total.used:
            cause = (
                "Every row has a missing value or a weight of zero"
                if total and total.skipped
                else "There are no rows"
            )
            raise InputError(f"{cause}, so there is nothing to fit. Check the columns chosen.")
        if few and total.used <= OWNED_ROWS:
            self._owned = join(few).copy()
        self._census = total
        self._kept = MemoryRows(store) if isinstance(store, list) else store

    def __len__(self) -> int:
        return self.census.used

    @property
    def census(self) -> Census:
        while self._census is None:
            list(self.map(len))
        return self._census

    def owned_rows(self) -> Block:
        """A copy of all the rows or, if they are too many, of runs spread through them."""
        if self.census.used > OWNED_ROWS and isinstance(self._chunks, HeldChunks):
            whole = self._chunks.whole
            runs = self._schema.clean(slice_chunk(whole, spread_runs(len(whole.places)))).block
            if len(runs) > OWNED_ROWS // 2:
                return runs
            return owned_rows(self)
        assert self._owned is not None
        return self._owned


def _visit(
    schema: Schema,
    summarise: Callable[[Block], Summary],
    wants_block: bool,
    wants_runs: bool,
    chunk: Chunk,
) -> tuple[Census, list[Summary], Block | None, Block | None]:
    cleaned = schema.clean(chunk)
    block = cleaned.block
    if not len(block):
        return Census.of(cleaned), [], None, None
    return (
        Census.of(cleaned),
        [summarise(block)],
        block if wants_block else None,
        runs_of(block) if wants_runs else None,
    )
