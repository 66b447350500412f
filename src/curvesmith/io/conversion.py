"""From a batch of raw cells to a chunk: each column as its kind, and the excluded rows marked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from curvesmith.errors import InputError
from curvesmith.io.cells.columns import ColumnReader
from curvesmith.io.cells.copies import Copier
from curvesmith.io.cells.markers import MarkerWatch
from curvesmith.io.cells.numbers import values_of
from curvesmith.io.cells.raw import Cells, Texts, UndecidedError, Where
from curvesmith.io.options import ReadOptions
from curvesmith.io.sieve import Mask, Sieve
from curvesmith.io.table import Chunk, Column, Kind, Labels, Places, Wanted

# Shows a reader the rest of its column, given the column's name and kind.
LookAhead = Callable[[ColumnReader, str, Kind], None]

# Excluded cells are blanked if they cannot be read: first those with words, and then all.
_BLANKED = (r"[^-+.,:/\d\seE]|^\D*$", "")


class RawChunk(NamedTuple):
    """Consecutive rows of the wanted columns, not yet converted."""

    columns: Sequence[Cells]
    places: Places
    place_word: str = "row"
    # The file that messages name.
    source: str = ""
    fraction_read: float | None = None
    # By column, the markers that the file declares for missing values.
    declared: Mapping[str, Sequence[str]] = {}
    # What the rows are called in the whole table, where that is more than this file.
    numbers: Places | None = None

    def where(self, column: str) -> Where:
        return Where(column, self.places, self.place_word, self.source)


class Converter:
    """Takes batches, in order, of the columns in `needed`."""

    def __init__(
        self,
        wanted: Wanted,
        sieve: Sieve | None,
        options: ReadOptions,
        kind_of: Callable[[str], Kind],
    ) -> None:
        self.needed = [*wanted, *(sieve.wanted if sieve else ())]
        self.readers = [ColumnReader(kind, options) for _, kind in self.needed]
        self._count, self._sieve = len(wanted), sieve
        kinds = dict(enumerate(self.needed))
        self._copiers = {
            at: Copier(kind_of(name), options)
            for at, (name, kind) in kinds.items()
            if kind == "written"
        }
        self._watches = {
            at: MarkerWatch(values_of(options.keep))
            for at, (_, kind) in kinds.items()
            if kind == "number"
        }

    def convert(self, batch: RawChunk, look_ahead: LookAhead | None = None) -> Chunk:
        places = batch.places if batch.numbers is None else batch.numbers
        columns: dict[int, Column] = {}
        excluded = None
        if self._sieve:
            excluded = self._sieve.listed(places)
            for at in range(self._count, len(self.needed)):
                columns[at] = self._forgiving(at, batch, excluded, look_ahead)
            excluded = self._sieve.excluded(list(columns.values()), places)
        own = [at for at in range(self._count) if at not in self._copiers]
        for at in own:
            columns[at] = self._forgiving(at, batch, excluded, look_ahead)
        # Data in memory has been through the user's own hands.
        for at, watch in self._watches.items() if batch.source else ():
            if not isinstance(values := columns[at], Labels):
                watch.add(values, batch.where(self.needed[at][0]), excluded)
        written = tuple(
            copier.copy(batch.columns[at], batch.declared.get(self.needed[at][0], ()))
            for at, copier in self._copiers.items()
        )
        return Chunk(
            tuple(columns[at] for at in own), places, batch.fraction_read, written, excluded
        )

    def finish(self) -> None:
        """Raise what only whole columns could show."""
        for watch in self._watches.values():
            watch.finish()

    def remarks(self) -> Iterator[str]:
        """What the summary should say of how the columns were taken."""
        for (name, _), reader in zip(self.needed, self.readers, strict=True):
            yield from (f"{name!r} {remark}" for remark in reader.remarks)

    def _forgiving(
        self, at: int, batch: RawChunk, excluded: Mask | None, look_ahead: LookAhead | None
    ) -> Column:
        """An excluded row's cell is read if it can be, but is never an error."""
        cells = batch.columns[at]
        if excluded is not None and isinstance(cells, Texts) and excluded.any():
            for pattern in _BLANKED:
                untouched = deepcopy(self.readers[at])
                try:
                    return self._read(at, cells, batch, look_ahead)
                except InputError:
                    self.readers[at] = untouched
                    cells = _blanked(cells, pattern, excluded)
        return self._read(at, cells, batch, look_ahead)

    def _read(self, at: int, cells: Cells, batch: RawChunk, look_ahead: LookAhead | None) -> Column:
        reader, (name, kind) = self.readers[at], self.needed[at]
        where, declared = batch.where(name), batch.declared.get(name, ())
        try:
            return reader.read(cells, where, declared)
        except UndecidedError:
            if look_ahead is None:
                raise
            look_ahead(reader, name, kind)  # The whole column has a say.
        return reader.read(cells, where, declared)


def _blanked(texts: Texts, pattern: str, rows: Mask) -> Texts:
    import polars as pl

    is_blanked = texts.strings.str.contains(pattern).fill_null(False) & pl.Series(rows)
    return replace(texts, strings=texts.strings.set(is_blanked, None))
