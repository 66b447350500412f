"""Rows sorted into groups, in memory or on disk, to be fetched a few groups at a time."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block, join, place_array, take_places
from curvesmith.data.recode import moved, recoded, with_labels_seen
from curvesmith.data.rows import MemoryRows, Rows, Summary
from curvesmith.data.schema import SKIPS_LISTED, Schema
from curvesmith.data.spool import Spool
from curvesmith.io import Chunk, Column, Labels, Table
from curvesmith.kernels.arrays import Indices
from curvesmith.progress import advance


class GroupedRows:
    """Owns a copy of the usable rows. Groups are numbered as they are met; `keys` names them."""

    def __init__(
        self, chunks: Iterable[Chunk], schema: Schema, on_disk: bool, is_file: bool
    ) -> None:
        """The last column of each chunk gives the groups. A row with none has the key None."""
        self.schema = schema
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
        self.sizes = self.skipped = np.zeros(0, np.int64)
        for chunk in chunks:
            advance("Reading", chunk.fraction_read)
            keys, local = factorise(chunk.columns[-1])
            numbered = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
            self._add(chunk, numbered[local], len(numbers), schema)
        self.keys = list(numbers)
        # Labels become numbers only if that loses nothing: 007 and 1.10 stay as they are.
        if is_file and all(as_number(key) is not None for key in numbers if isinstance(key, str)):
            self.keys = [as_number(key) if isinstance(key, str) else key for key in numbers]

    def _add(self, chunk: Chunk, groups: Indices, count: int, schema: Schema) -> None:
        cleaned = schema.clean(Chunk(chunk.columns[:-1], chunk.places))
        block = cleaned.block
        used = groups if cleaned.kept is None else groups[cleaned.kept]
        sizes = np.bincount(used, minlength=count)
        grown = (0, count - len(self.sizes))
        self.sizes = np.pad(self.sizes, grown) + sizes
        self.skipped = np.pad(self.skipped, grown)
        self.earliest = np.pad(self.earliest, ((0, 0), grown), constant_values=np.inf)
        for earliest, column in zip(self.earliest, self._dates, strict=True):
            np.minimum.at(earliest, used, block.x[column])
        if cleaned.kept is not None:
            lost = np.delete(np.arange(len(groups)), cleaned.kept)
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

    def first_skipped(self, group: int) -> tuple[int, ...]:
        lists = (places[groups == group] for groups, places in self._skips if self.skipped[group])
        return tuple(int(place) for places in lists for place in places[:SKIPS_LISTED])[
            :SKIPS_LISTED
        ]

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


def group_labels(table: Table, name: str) -> Column:
    """A column as it is stored if that is numbers or dates, and otherwise as labels."""
    return next(table.chunks([(name, "key")])).columns[0]


def as_number(label: str) -> float | None:
    """The number that would be written exactly as this label, if there is one."""
    for kind in (int, float):
        with suppress(ValueError):
            if str(number := kind(label)) == label and abs(number) < 2**53:
                return number
    return None


def _stable_order(groups: Indices, count: int) -> NDArray[np.intp]:
    # NumPy sorts 16-bit keys by radix, many times faster than wider ones.
    return np.argsort(groups.astype(np.uint16) if count <= 2**16 else groups, kind="stable")


def factorise(column: Column) -> tuple[list[Any], NDArray[np.integer]]:
    """The different values, with None for a missing one, and each row's place among them."""
    if isinstance(column, Labels):
        codes, places = factorise(column.codes)
        return [column.levels[code] if code >= 0 else None for code in codes], places
    values: Any = column
    if (
        values.dtype.kind in "iu"
        and len(values)
        and int(values.max()) - int(values.min()) <= len(values)
    ):
        offsets = values.astype(np.int64, copy=False) - values.min().astype(np.int64)
        is_present = np.bincount(offsets) > 0
        present = np.flatnonzero(is_present) + int(values.min())
        return present.tolist(), (is_present.cumsum() - 1)[offsets]
    if (
        values.dtype.kind == "f"
        and np.abs(values).max(initial=0) < 2**53
        and (values == np.rint(values)).all()
    ):
        return factorise(values.astype(np.int64))
    distinct, places = np.unique(values, return_inverse=True)
    return [_as_key(value) for value in distinct.tolist()], places


def _as_key(value: Any) -> Any:
    if isinstance(value, float):
        return None if value != value else int(value) if value.is_integer() else value
    return value
