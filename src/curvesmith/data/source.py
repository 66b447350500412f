"""The user's data as rows: cleaned, counted and sampled during the solver's first pass."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

from curvesmith.data.block import Block, even_slices, join
from curvesmith.data.census import KEPT_ROWS, Census, kept_rows, runs_of, spread_runs, thin
from curvesmith.data.rows import MemoryRows, Rows, Summary
from curvesmith.data.schema import Schema
from curvesmith.data.spool import Spool
from curvesmith.errors import InputError
from curvesmith.io import Chunk, Table, Wanted
from curvesmith.io.sieve import Sieve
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
        return map_in_order(lambda part: function(self.whole.take(part)), self._parts)


class StreamedChunks:
    """Columns that are read again for every pass, from a large file or by a cluster."""

    def __init__(self, table: Table, wanted: Wanted, sieve: Sieve | None) -> None:
        self.table, self._wanted, self._sieve = table, wanted, sieve

    def map(self, function: Callable[[Chunk], Summary]) -> Iterator[Summary]:
        summaries = self.table.map(self._wanted, partial(_with_fraction, function), self._sieve)
        for fraction, summary in summaries:
            advance("Reading", fraction)
            yield summary


def _with_fraction(
    function: Callable[[Chunk], Summary], chunk: Chunk
) -> tuple[float | None, Summary]:
    return chunk.fraction_read, function(chunk)


def all_excluded() -> InputError:
    return InputError(
        "Every row is excluded, so there is nothing to fit. Check where and exclude; a label must "
        "match in every letter."
    )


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
        self._sample: list[Block] = []

    def map(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        if self._kept is not None:
            return self._kept.map(summarise)
        if self._census is None:
            return self._first_pass(summarise)
        visits = self._chunks.map(partial(_visit, self._schema, summarise))
        return (summary for visit in visits for summary in visit.summaries)

    def _first_pass(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        """Nothing is remembered unless it runs to the end."""
        is_held = isinstance(self._chunks, HeldChunks)
        store: list[Block] | Spool | None = ([] if is_held else Spool()) if self._keeps else None
        census: Census | None = None
        sample: list[Block] = []
        visit_chunk = partial(
            _visit,
            self._schema,
            summarise,
            gives_block=self._keeps or is_held,
            gives_runs=not is_held,
        )
        for visit in self._chunks.map(visit_chunk):
            census = visit.census if census is None else census.merge(visit.census)
            if visit.runs is not None:
                sample = [thin([*sample, visit.runs])]
            elif visit.block is not None and census.used <= KEPT_ROWS:
                sample.append(visit.block)
            if visit.block is not None and store is not None:
                store.append(visit.block)
            yield from visit.summaries
        if census and census.excluded and not (census.used or census.skipped):
            raise all_excluded()
        if census is None or not census.used:
            cause = (
                "Every row has a missing value or a weight of zero"
                if census and census.skipped
                else "There are no rows"
            )
            raise InputError(f"{cause}, so there is nothing to fit. Check the columns chosen.")
        self._census, self._sample = census, sample
        self._kept = MemoryRows(store) if isinstance(store, list) else store

    def __len__(self) -> int:
        return self.census.used

    @property
    def census(self) -> Census:
        while self._census is None:
            list(self.map(len))
        return self._census

    def kept_rows(self) -> Block:
        """A copy of all the rows or, if they are too many, of runs spread through them."""
        if self.census.used > KEPT_ROWS and isinstance(self._chunks, HeldChunks):
            whole = self._chunks.whole
            runs = self._schema.clean(whole.take(spread_runs(len(whole.places)))).block
            if len(runs) > KEPT_ROWS // 2:
                return runs
            return kept_rows(self)
        return join(self._sample).copy()


class FewRows(Rows):
    """One small block that is clean, and that is the fit's own copy."""

    def __init__(self, block: Block) -> None:
        self._block, self.census = block, Census(len(block.y), 0, (), block.bounds)

    def map(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        yield summarise(self._block)

    def fold(self, summarise: Callable[[Block], Summary], merge: Any) -> Summary:
        return summarise(self._block)

    def __len__(self) -> int:
        return self.census.used

    def whole(self) -> Block:
        return self._block

    kept_rows = whole


class _Visit(NamedTuple):
    census: Census
    summaries: list[Any]  # none if no row is usable
    block: Block | None = None
    runs: Block | None = None


def _visit(
    schema: Schema,
    summarise: Callable[[Block], Any],
    chunk: Chunk,
    gives_block: bool = False,
    gives_runs: bool = False,
) -> _Visit:
    cleaned = schema.clean(chunk)
    census, block = Census.of(cleaned), cleaned.block
    if not len(block):
        return _Visit(census, [])
    runs = runs_of(block) if gives_runs else None
    return _Visit(census, [summarise(block)], block if gives_block else None, runs)
