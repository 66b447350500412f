"""Rows sorted into groups, in memory or on disk, to be fetched a few groups at a time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block, join
from curvesmith.data.census import Census, census_of, thin
from curvesmith.data.keys import keys_of, with_numbers
from curvesmith.data.recode import moved, recoded, with_labels_seen
from curvesmith.data.rows import MemoryRows, Rows, Summary
from curvesmith.data.schema import SKIPS_LISTED, Schema
from curvesmith.data.source import all_excluded
from curvesmith.data.spool import Spool
from curvesmith.io import Chunk
from curvesmith.io.table import place_array, take_places
from curvesmith.kernels.arrays import Indices
from curvesmith.progress import advance


class GroupedRows:
    """Owns a copy of the usable rows. Groups are numbered as they are met; `keys` names them."""

    def __init__(
        self,
        chunks: Iterable[Chunk],
        schema: Schema,
        by: Sequence[str],
        on_disk: bool,
        is_file: bool,
    ) -> None:
        """The last columns of each chunk are those of `by`. A row with a gap has the key None."""
        self.schema, self.by = schema, tuple(by)
        self._store: list[Block] | Spool = Spool() if on_disk else []
        # For each stored block, the groups that it has, and where each one's rows end.
        self._layouts: list[tuple[Indices, Indices]] = []
        # The encoded columns that are dates, and each group's earliest in each.
        self._dates = [
            at for at, each in enumerate(schema.encoded_variables) if each.kind == "date"
        ]
        self.earliest = np.zeros((len(self._dates), 0))
        self._skips: list[tuple[Indices, Indices]] = []  # groups, and places of their skipped rows
        numbers: dict[Hashable, int] = {}
        self.sizes = self.skipped = self.excluded = np.zeros(0, np.int64)
        self._some_excluded: list[tuple[Indices, Block]] = []
        for chunk in chunks:
            advance("Reading", chunk.fraction_read)
            keys, local = keys_of(chunk.columns[-len(by) :])
            if numbers:
                local = np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)[
                    local
                ]
            else:
                numbers = dict(zip(keys, range(len(keys)), strict=True))
            self._add(replace(chunk, columns=chunk.columns[: -len(by)]), local, len(numbers))
        self.keys = with_numbers(list(numbers), len(by)) if is_file else list(numbers)
        # An origin is a whole number of microseconds.
        self.earliest = np.round(self.earliest * 86_400e6) / 86_400e6
        # A group whose every row is excluded is no group, and so no failure either.
        self.is_present = self.sizes + self.skipped > 0
        if self.excluded.any() and not self.is_present.any():
            raise all_excluded()

    def _add(self, chunk: Chunk, groups: NDArray[Any], count: int) -> None:
        cleaned = self.schema.clean(chunk)
        block = cleaned.block
        used = groups if cleaned.kept is None else groups[cleaned.kept]
        sizes = np.bincount(used, minlength=count)
        grown = (0, count - len(self.sizes))
        self.sizes = np.pad(self.sizes, grown) + sizes
        self.skipped, self.excluded = np.pad(self.skipped, grown), np.pad(self.excluded, grown)
        self.earliest = np.pad(self.earliest, ((0, 0), grown), constant_values=np.inf)
        for earliest, column in zip(self.earliest, self._dates, strict=True):
            np.minimum.at(earliest, used, block.x[column])
        if cleaned.kept is not None:
            lost = np.delete(np.arange(len(groups)), cleaned.kept)
            if chunk.excluded is not None:
                excluded, lost = lost[chunk.excluded[lost]], lost[~chunk.excluded[lost]]
                self.excluded += np.bincount(groups[excluded], minlength=count)
                drawable, rows = self.schema.drawable(chunk, excluded)
                self._some_excluded.append((groups[rows], drawable))
            listed = lost[self.skipped[groups[lost]] < SKIPS_LISTED]
            self._skips.append((groups[listed], place_array(take_places(chunk.places, listed))))
            self.skipped += np.bincount(groups[lost], minlength=count)
        if len(block):
            is_sorted = (used[1:] >= used[:-1]).all()
            self._store.append(
                block.copy() if is_sorted else block.take(_stable_order(used, count))
            )
            present = np.flatnonzero(sizes)
            self._layouts.append((present, np.append(0, sizes[present].cumsum())))

    def _pieces(self, groups: range) -> Iterator[tuple[Block, Indices, Indices]]:
        """Each stored block's rows for some groups, with which groups they are and their sizes.

        Each group's dates count from its own earliest.
        """
        for number, (present, ends) in enumerate(self._layouts):
            first, stop = np.searchsorted(present, [groups.start, groups.stop])
            if first < stop:
                rows = slice(ends[first], ends[stop])
                store = self._store
                block = (
                    store.read(number, rows)
                    if isinstance(store, Spool)
                    else store[number].take(rows)
                )
                own, sizes = present[first:stop], np.diff(ends[first : stop + 1])
                if self._dates:
                    block = block.having(x=block.x.copy())
                    block.x[self._dates] -= np.repeat(self.earliest[:, own], sizes, axis=1)
                yield block, own, sizes

    def block(self, groups: range) -> Block:
        """The rows of consecutive groups, one group after another."""
        blocks, present, sizes = zip(*self._pieces(groups), strict=True)
        if len(blocks) == 1:
            return blocks[0]  # type: ignore[no-any-return]
        return join(blocks).take(
            _stable_order(np.repeat(np.concatenate(present), np.concatenate(sizes)), groups.stop)
        )

    def census(self, group: int, schema: Schema, rows: Rows) -> Census:
        """Of a group, given what `alone` gives for it."""
        lists = (places[groups == group] for groups, places in self._skips if self.skipped[group])
        first = [int(place) for places in lists for place in places[:SKIPS_LISTED]]
        census = census_of(rows)
        census.skipped, census.first_skipped = int(self.skipped[group]), tuple(first[:SKIPS_LISTED])
        if self.excluded[group]:
            some = thin(
                [each.take(np.flatnonzero(own == group)) for own, each in self._some_excluded]
            )
            some = some.having(x=recoded(self.schema, schema, some.x))
            census.excluded = int(self.excluded[group])
            census.some_excluded = some.take(np.flatnonzero(np.isfinite(some.x).all(axis=0)))
        return census

    def dated(self, group: int) -> Schema:
        """The schema with a group's own origins."""
        return moved(self.schema, self.earliest[:, group]) if self._dates else self.schema

    def alone(self, group: int) -> tuple[Schema, Rows]:
        """What reading only this group's rows would give: its own origins, and its own labels."""
        schema, rows = self.dated(group), self._rows(group)
        if (own := with_labels_seen(schema, rows)) is schema:
            return schema, rows
        return own, rows.through(lambda block: block.having(x=recoded(schema, own, block.x)))

    def _rows(self, group: int) -> Rows:
        """One group's rows, which need not fit in memory."""
        only = range(group, group + 1)
        if isinstance(self._store, list) or self.sizes[group] <= 2**18:
            return MemoryRows.of(self.block(only))
        return _Pieces(lambda: (piece[0] for piece in self._pieces(only)), int(self.sizes[group]))


class _Pieces(Rows):
    def __init__(self, blocks: Callable[[], Iterator[Block]], count: int) -> None:
        self._blocks, self._count = blocks, count

    def map(self, summarise: Callable[[Block], Summary]) -> Iterator[Summary]:
        return map(summarise, self._blocks())

    def __len__(self) -> int:
        return self._count


def _stable_order(groups: Indices, count: int) -> NDArray[np.intp]:
    # NumPy sorts 16-bit keys by radix, many times faster than wider ones.
    return np.argsort(groups.astype(np.uint16) if count <= 2**16 else groups, kind="stable")
