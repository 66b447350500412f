"""How a text file is written: its delimiter, its comments and its decimal marks."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from curvesmith.io import limits
from curvesmith.io.cells.kinds import kind_of_cell
from curvesmith.io.cells.numbers import evident_decimals, stated_decimal
from curvesmith.io.cells.raw import SHEET_ERRORS, Marks
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.layout import Layout, Row, require_few_columns

# In order of preference: the rarer a character is inside cells, the more its presence means.
_DELIMITERS = "\t;|, "
_SEP_LINE = re.compile(r'"?sep=([ -~\t])"?[,;\t ]*', re.IGNORECASE)
_UNSPLIT = re.compile(r"(?=.*\d)(?:.*[\t;|,].*|[-+\d. eE]+)")
_LINES_TRIED = 40
_FIELDS_TRIED = 50


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    # False where the first column holds labels such as #12.
    hash_is_comment: bool = True

    @property
    def is_spaced(self) -> bool:
        return self.delimiter == " "

    @cached_property
    def comment(self) -> str:
        """A pattern for a comment line. A spreadsheet's #N/A or ##### is a cell."""
        mark = re.escape(self.delimiter)
        if not self.hash_is_comment:
            return r"^#(?:[ #][^\n]*)?$"
        errors = "|".join(re.escape(error[1:]) for error in SHEET_ERRORS)
        overflow = "" if self.is_spaced else f"|##+{mark}"
        return rf"^ *#(?!{errors}{overflow})[^\n]*"

    def records(self, lines: Iterable[str]) -> Iterator[tuple[int, int, list[str]]]:
        """The first and last line of each record, from 0, and its fields."""
        if self.is_spaced:
            lines = (line.replace("\t", " ").strip() for line in lines)
        csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.HEAD_BYTES))
        ended = (f"{line}\n" for line in lines)
        reader = csv.reader(ended, delimiter=self.delimiter, skipinitialspace=True)
        start = 0
        for fields in reader:
            yield start, reader.line_num - 1, fields
            start = reader.line_num

    def split(self, line: str) -> list[str]:
        return next(self.records([line]))[2]


def find_dialect(lines: Sequence[str], options: ReadOptions) -> Dialect:
    stated = _SEP_LINE.fullmatch(lines[0])
    lines = lines[(options.first_row or options.header or 1) - 1 :][: limits.HEAD_ROWS]
    filled = [line for line in lines if line.strip()]
    plain = [line for line in filled if not line.lstrip().startswith("#")]
    labelled = [line for line in filled if re.match(r"#\w", line)]
    # Comments do not outnumber the data and then also go on to the end.
    hash_is_comment = len(labelled) <= len(plain) or labelled[-1] != filled[-1]
    tried = (plain if hash_is_comment else filled)[-_LINES_TRIED:]
    if stated and stated[1] != '"':
        return Dialect(options.delimiter or stated[1], hash_is_comment)
    return Dialect(options.delimiter or _best_delimiter(tried, options), hash_is_comment)


def _best_delimiter(lines: Sequence[str], options: ReadOptions) -> str:
    """The one that most often cuts a line into clean numbers or dates."""

    def score(delimiter: str) -> tuple[float, int]:
        split = [Dialect(delimiter).split(line)[:_FIELDS_TRIED] for line in lines]
        split = [fields for fields in split if len(fields) > 1]
        total = 0.0
        for fields in split:
            kinds = {cell: kind_of_cell(cell.strip(), options) for cell in fields}
            values = sum(kinds[cell] in ("number", "date") for cell in fields)
            unsplit = sum(
                kinds[cell] == "text" and bool(_UNSPLIT.fullmatch(cell[:200])) for cell in fields
            )
            total += min(values, 2) ** 2 / (1 + unsplit)
        # Spaces occur in titles, labels and dates, so they have to win clearly.
        return (0.6 * total, 0) if delimiter == " " else (total, len(split))

    present = [mark for mark in _DELIMITERS if any(mark in line for line in lines)]
    scores = {",": (0.0, 0)} if "," not in present else {}
    scores |= {delimiter: score(delimiter) for delimiter in present}
    return max(scores, key=scores.__getitem__)


def head_rows(
    lines: Sequence[str], dialect: Dialect, options: ReadOptions, source: str
) -> list[Row]:
    """The first rows, with each comment among them as a row that might name the columns."""
    comment = re.compile(dialect.comment)
    comments = {at: line for at, line in enumerate(lines) if comment.match(line)}
    skipped = {*comments, *([0] if _SEP_LINE.fullmatch(lines[0]) else [])}
    rows = [
        Row.of(at + 1, dialect.split(line.lstrip("# "))[: limits.MAX_COLUMNS], options, True)
        for at, line in comments.items()
    ]
    cells = 0
    lowest = options.first_row or options.header or 0
    records = dialect.records("" if at in skipped else line for at, line in enumerate(lines))
    for count, (start, _, fields) in enumerate(records):
        require_few_columns(len(fields), source)
        rows.append(Row.of(start + 1, fields, options))
        cells += len(fields) if start >= lowest else 0
        if cells > limits.HEAD_CELLS and count > 20:
            break
    return sorted(rows, key=lambda row: (row.place, not row.is_comment))


def find_marks(layout: Layout, dialect: Dialect, options: ReadOptions) -> list[Marks]:
    """A column's own cells decide, or else those of the others if they agree."""
    if stated := stated_decimal(options):
        return [Marks(stated)] * len(layout.names)
    columns = [
        layout.cells(column) if layout.kind(column) == "number" else []
        for column in range(len(layout.names))
    ]
    own = [evident_decimals(cells, options.thousands)[:1] for cells in columns]
    seen = {mark for marks in own for mark in marks}
    shared = list(seen) if len(seen) == 1 else []
    return [
        Marks((marks or shared)[0]) if marks or shared else _presumed(cells, dialect)
        for marks, cells in zip(own, columns, strict=True)
    ]


def _presumed(cells: Sequence[str], dialect: Dialect) -> Marks:
    """Points are decimal, except where semicolons, or 987 beside 1.234, suggest thousands."""
    has_hundreds = any(len(cell) == 3 and cell.isdigit() for cell in cells)
    if dialect.delimiter == ";" or (has_hundreds and dialect.delimiter != ","):
        return Marks(None, doubts_points=True)
    written = "".join(cells)
    return Marks("." if "." in written and "," not in written else None)
