"""One file of any format, or several with the same columns as one table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.batches import BatchTable, RawChunk
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Chunk, Kind, Wanted
from curvesmith.io.text.delimited import TextTable
from curvesmith.io.text.source import ByteSource

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_file(source: ByteSource, options: ReadOptions) -> BatchTable:
    """The content decides the format, as instruments often call a text file .xls."""
    signature = source.start(8)
    if signature.startswith(_WORKBOOK_SIGNATURES):
        from curvesmith.io.sheet.workbook import WorkbookTable

        return WorkbookTable(source, options)
    if options.sheet is not None:
        raise InputError(f"{source.name} is not a workbook, so --sheet does not apply.")
    if signature.startswith(b"PAR1\x15"):
        from curvesmith.io.frames.parquet import ParquetTable

        return ParquetTable(source, options)
    return TextTable(source, options)


class JoinedTable(BatchTable):
    """Each file is open only during its turn, so that their number costs no memory."""

    def __init__(self, paths: Sequence[str], options: ReadOptions) -> None:
        self.options = options
        self._sources = [ByteSource(path) for path in paths]
        self._first = open_file(self._sources[0], options)
        self.names = self._first.names
        self.description = f"{len(paths)} files, {self._first.description}"
        self._stored_size = sum(source.size for source in self._sources)
        expansion = self._first.size / max(self._sources[0].size, 1)
        self.fits_in_memory = self._stored_size * expansion <= limits.LARGE_BYTES

    def kind(self, name: str) -> Kind:
        kinds = (table.kind(name) for table in self._tables())
        return next((kind for kind in kinds if kind != "empty"), "empty")

    def converted(self, wanted: Wanted) -> Iterator[Chunk]:
        """Rows are counted through all the files, but an error names its own file and line."""
        start = 1
        for chunk in super().converted(wanted):
            yield replace(chunk, places=range(start, start + len(chunk.places)))
            start += len(chunk.places)

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        done = 0
        for source, table in zip(self._sources, self._tables(), strict=True):
            for batch in table.batches(wanted):
                read = done + source.size * (batch.fraction_read or 0)
                yield replace(batch, fraction_read=read / self._stored_size)
            done += source.size

    def _tables(self) -> Iterator[BatchTable]:
        yield self._first
        for source in self._sources[1:]:
            table = open_file(source, self.options)
            if set(table.names) != set(self.names):
                raise InputError(
                    f"{source.name} has the columns {', '.join(table.names)}, but "
                    f"{self._sources[0].name} has {', '.join(self.names)}. "
                    "All the files must have the same columns."
                )
            yield table
