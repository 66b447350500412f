"""One file of any format, or several with the same columns as one table."""

import re
from collections.abc import Iterator, Sequence

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.batches import BatchTable
from curvesmith.io.conversion import RawChunk
from curvesmith.io.options import ReadOptions
from curvesmith.io.source import ZIP, ByteSource
from curvesmith.io.table import Kind, Wanted

PARQUET = b"PAR1\x15"
_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[{[])')

_EXPORT = "Export its table as CSV or Parquet"
_UNPACK = "Unpack it, or pack it with gzip or zip"
# How the formats that we do not read begin, what they are, and what to do about them.
_FOREIGN = (
    (rb"\x89HDF|CDF[\x01\x02\x05]", "an HDF5 or NetCDF file", _EXPORT),
    (rb"MATLAB \d\.\d MAT", "a MATLAB file", "Save its table as CSV, with writetable"),
    (rb"\x93NUMPY", "a NumPy file", "Load it with numpy.load, and pass the arrays"),
    (rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT),
    (rb"ARROW1|FEA1", "an Arrow or Feather file", "Save it as Parquet, or pass it as a frame"),
    (rb"SQLite format 3", "an SQLite database", _EXPORT),
    (rb"\$FL[23]@|<stata_dta>|\0{12}\xc2\xea\x81", "an SPSS, Stata or SAS file", _EXPORT),
    (rb"RD[XA][23]\n|X\n\0\0\0", "a file of R's", "Save its table with write.csv"),
    (rb"%PDF-", "a PDF", "Copy its table into a spreadsheet, or get it as CSV"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*", "an image", "Give the numbers, as CSV"),
    (rb"BZh\d1AY", "packed with bzip2", _UNPACK),
    (rb"\xfd7zXZ", "packed with xz", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "packed with Zstandard", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]", "a 7z, RAR or tar archive", _UNPACK),
    (
        rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|table|\?xml[^>]*>\s*<))",
        "an HTML or XML page",
        "Open it in a spreadsheet, and save it as xlsx or CSV",
    ),
)


def open_file(source: ByteSource, options: ReadOptions, holding: Sequence[str]) -> BatchTable:
    table = _by_content(source, options, holding)
    table.paths = source.paths
    return table


def _by_content(source: ByteSource, options: ReadOptions, holding: Sequence[str]) -> BatchTable:
    """The content decides the format, as instruments often call a text file .xls."""
    opening = source.start(512)
    if opening.startswith(_WORKBOOKS):
        from curvesmith.io.sheet.workbook import open_workbook

        return open_workbook(source, options, holding)
    if options.sheet is not None:
        raise InputError(f"{source.name} is not a workbook, so --sheet does not apply.")
    if opening.startswith(PARQUET):
        from curvesmith.io.frames.parquet import ParquetTable

        return ParquetTable([source], options, source.name)
    if _JSON.match(opening):
        from curvesmith.io.frames.json import open_json

        if table := open_json(source, options):
            return table
    for signature, what, remedy in _FOREIGN:
        if re.match(signature, opening):
            raise InputError(f"{source.name} is {what}, which curvesmith does not read. {remedy}.")
    from curvesmith.io.text.delimited import open_text

    return open_text(source, options, holding)


class JoinedTable(BatchTable):
    """Each file is open only during its turn, so that their number costs no memory."""

    def __init__(
        self, sources: Sequence[ByteSource], options: ReadOptions, holding: Sequence[str]
    ) -> None:
        self.options, self._sources, self._holding = options, sources, holding
        self._first = open_file(sources[0], options, holding)
        self.names, self.aliases = self._first.names, self._first.aliases
        self.delimiter = self._first.delimiter
        self.paths = tuple(path for source in sources for path in source.paths)
        self.description = f"{len(sources)} files, {self._first.description}"
        self._stored_size = sum(source.size for source in self._sources)
        expansion = self._first.size / max(self._sources[0].size, 1)
        self.fits_in_memory = self._stored_size * expansion <= limits.LARGE_BYTES

    def kind(self, name: str) -> Kind:
        kinds = (table.kind(name) for table in self._tables())
        return next((kind for kind in kinds if kind != "empty"), "empty")

    def batches(self, wanted: Wanted) -> Iterator[RawChunk]:
        """Rows are counted through all the files, but an error names its own file and line."""
        done, numbers = 0, range(1, 1)
        for source, table in zip(self._sources, self._tables(), strict=True):
            for batch in table.batches(wanted):
                read = done + source.size * (batch.fraction_read or 0)
                numbers = range(numbers.stop, numbers.stop + len(batch.places))
                yield batch._replace(fraction_read=read / self._stored_size, numbers=numbers)
            done += source.size

    def _tables(self) -> Iterator[BatchTable]:
        yield self._first
        for source in self._sources[1:]:
            table = open_file(source, self.options, self._holding)
            if set(table.names) != set(self.names):
                raise InputError(
                    f"{source.name} has the columns {', '.join(table.names)}, but "
                    f"{self._sources[0].name} has {', '.join(self.names)}. "
                    "All the files must have the same columns."
                )
            yield table
