"""The one way from a source's raw cells to chunks, which every table here shares."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from curvesmith.io.ahead import read_ahead
from curvesmith.io.cells.columns import ColumnReader, concatenate
from curvesmith.io.cells.copies import Copier
from curvesmith.io.cells.raw import Cells, UndecidedError, Where, as_array
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Chunk, Column, Kind, Places, Table, Wanted


@dataclass(frozen=True)
class RawChunk:
    """Consecutive rows of the wanted columns, not yet converted."""

    columns: Sequence[Cells]
    places: Places
    place_word: str = "row"
    # The file that messages name.
    source: str = ""
    fraction_read: float | None = None
    # By column, the markers that the file declares for missing values.
    declared: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def where(self, column: str) -> Where:
        return Where(column, self.places, self.place_word, self.source)


class BatchTable(Table):
    """A table whose source only has to cut its rows into batches."""

    options: ReadOptions
    # For a file, roughly the bytes it takes once unpacked.
    size: int = 0

    @abstractmethod
    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        """The rows in order, in at least one batch."""

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        wanted = [(self.find(name), kind) for name, kind in wanted]
        if not self.fits_in_memory:
            return read_ahead(self.converted(wanted))
        return iter([_joined(list(self.converted(wanted)))])

    def converted(self, wanted: Wanted) -> Iterator[Chunk]:
        readers = [ColumnReader(kind, self.options) for _, kind in wanted]
        copiers = {
            name: Copier(self.kind(name), self.options)
            for name, kind in wanted
            if kind == "written"
        }
        for batch in self.batches(wanted):
            columns, written = [], []
            for reader, cells, (name, kind) in zip(readers, batch.columns, wanted, strict=True):
                if kind == "written":
                    written.append(copiers[name].copy(cells, batch.declared.get(name, ())))
                else:
                    columns.append(self._read(reader, cells, batch, name, kind))
            yield Chunk(tuple(columns), batch.places, batch.fraction_read, tuple(written))
        for reader in readers:
            reader.finish()

    def _read(
        self, reader: ColumnReader, cells: Cells, batch: RawChunk, name: str, kind: Kind
    ) -> Column:
        where, declared = batch.where(name), batch.declared.get(name, ())
        try:
            return reader.read(cells, where, declared)
        except UndecidedError:
            # The whole column has a say, so look ahead for a cell that settles it.
            for later in self.batches([(name, kind)]):
                if reader.learn(later.columns[0]):
                    break
        return reader.read(cells, where, declared)


def _joined(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    columns = zip(*(chunk.columns for chunk in chunks), strict=True)
    places = [as_array(chunk.places) for chunk in chunks]
    runs = zip(*(chunk.written for chunk in chunks), strict=True)
    written = tuple(reduce(lambda whole, run: whole.append(run), each) for each in runs)
    return Chunk(tuple(map(concatenate, columns)), np.concatenate(places), 1.0, written)
