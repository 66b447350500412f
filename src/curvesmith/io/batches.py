"""The one way from a source's raw cells to chunks, which every table here shares."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import reduce

import numpy as np

from curvesmith.io.ahead import read_ahead
from curvesmith.io.cells.columns import ColumnReader, concatenate
from curvesmith.io.conversion import Converter, RawChunk
from curvesmith.io.options import ReadOptions
from curvesmith.io.sieve import Sieve, require_met, unmet_among
from curvesmith.io.table import Chunk, Kind, Table, Wanted, place_array


class BatchTable(Table):
    """A table whose source only has to cut its rows into batches."""

    options: ReadOptions
    # For a file, roughly the bytes it takes once unpacked.
    size: int = 0

    @abstractmethod
    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        """The rows in order, in at least one batch."""

    def chunks(self, wanted: Wanted, sieve: Sieve | None = None) -> Iterator[Chunk]:
        chunks = self._converted([(self.find(name), kind) for name, kind in wanted], sieve)
        return iter([_joined(list(chunks))]) if self.fits_in_memory else read_ahead(chunks)

    def convert(self, converter: Converter, batch: RawChunk) -> Chunk:
        return converter.convert(batch, self._look_ahead)

    def _converted(self, wanted: Wanted, sieve: Sieve | None) -> Iterator[Chunk]:
        converter = Converter(wanted, sieve, self.options, self.kind)
        unmet = sieve.rows if sieve else np.empty(0, np.int64)
        for batch in self.batches(converter.needed):
            yield (chunk := self.convert(converter, batch))
            unmet = unmet_among(unmet, chunk.places)
        require_met(unmet, self.place_word)
        converter.finish()
        for remark in converter.remarks() if self.description else ():
            if remark not in self.description:
                self.description += f", {remark}"

    def _look_ahead(self, reader: ColumnReader, name: str, kind: Kind) -> None:
        for later in self.batches([(name, kind)]):
            if reader.learn(later.columns[0]):
                break


def _joined(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    columns = zip(*(chunk.columns for chunk in chunks), strict=True)
    places = [place_array(chunk.places) for chunk in chunks]
    runs = zip(*(chunk.written for chunk in chunks), strict=True)
    written = tuple(reduce(lambda whole, run: whole.append(run), each) for each in runs)
    masks = [chunk.excluded for chunk in chunks if chunk.excluded is not None]
    excluded = np.concatenate(masks) if masks else None
    return Chunk(tuple(map(concatenate, columns)), np.concatenate(places), 1.0, written, excluded)
