"""How a text file is written: its delimiter and its comments."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from curvesmith.io import limits
from curvesmith.io.cells.kinds import kind_of_cell
from curvesmith.io.cells.raw import SHEET_ERRORS
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.choice import require_few_columns
from curvesmith.io.sheet.rows import Row, is_reading
from curvesmith.io.table import Kind

# In order of preference: the rarer a character is inside cells, the more its presence means.
_DELIMITERS = "\t;|, "
# Besides #, these start comments in a file that opens with one.
_COMMENT_MARKS = (";", "%", "!", "//")
_SEP_LINE = re.compile(r'"?sep=([ -~\t])"?[,;\t ]*', re.IGNORECASE)
_UNSPLIT = re.compile(r"(?=.*\d)(?:.*[\t;|,].*|[-+\d. eE]+)")
_TWO_NUMBERS = re.compile(r'\d"?[\t;|, ]+"?[-+.]*\d')
_LINES_TRIED = 40
_FIELDS_TRIED = 50
# A line of words with a number among them is more often a setting than a row.
_PROSE_WEIGHT = 0.1


class Record(NamedTuple):
    """A row as it is written, which a quoted cell can spread over several lines."""

    # Its first and last line, from 0.
    start: int
    end: int
    # None for a comment.
    fields: list[str] | None


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    # False where the first column holds labels such as #12.
    hash_is_comment: bool = True
    comment_mark: str = "#"

    @property
    def is_spaced(self) -> bool:
        return self.delimiter == " "

    @cached_property
    def comment(self) -> str:
        """A pattern for a comment line. A spreadsheet's #N/A, #ZAHL! or ##### is a cell."""
        mark = re.escape(self.delimiter)
        other = "" if self.comment_mark == "#" else f"{re.escape(self.comment_mark)}|"
        if not self.hash_is_comment:
            return rf"(?:{other}#(?![^ #\r\n]))[^\n]*"
        known = "|".join(re.escape(error[1:]) for error in SHEET_ERRORS if error[-1] not in "!?")
        error = rf"(?:{known}|[^\sa-z#{mark}]{{3,30}}[!?])(?![^\s{mark}])"
        overflow = "" if self.is_spaced else f"|##+{mark}"
        return rf" *(?:{other}#(?!{error}{overflow}))[^\n]*"

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        comment = re.compile(self.comment)
        is_between, is_comment = True, False

        def fed() -> Iterator[str]:
            nonlocal is_between, is_comment
            for line in lines:
                # Inside a quoted cell, a line that starts with # is more of that cell.
                is_comment, is_between = is_between and bool(comment.match(line)), False
                yield "\n" if is_comment else self._tidied(line)

        csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.HEAD_BYTES))
        reader = csv.reader(fed(), delimiter=self.delimiter, skipinitialspace=True)
        start = 0
        for fields in reader:
            yield Record(start, reader.line_num - 1, None if is_comment else fields)
            start, is_between = reader.line_num, True

    def split(self, text: str) -> list[str]:
        """The fields of one record, whatever it starts with."""
        lines = map(self._tidied, text.split("\n"))
        return next(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True))

    def row(self, place: int, text: str, options: ReadOptions) -> Row:
        """A comment is a row too, as it might name the columns."""
        if not re.match(self.comment, text):
            return Row.of(place, self.split(text)[: limits.MAX_COLUMNS + 1], options)
        if self.is_spaced or not text.startswith(f"#{self.delimiter}"):
            text = text.lstrip(f"# {self.comment_mark}")
        return Row.of(place, self.split(text)[: limits.MAX_COLUMNS], options, is_comment=True)

    def _tidied(self, line: str) -> str:
        return (line.replace("\t", " ").strip() if self.is_spaced else line) + "\n"


def find_dialect(lines: Sequence[str], options: ReadOptions) -> Dialect:
    stated = _SEP_LINE.fullmatch(lines[0])
    start = (options.first_row or options.header or 1) - 1
    filled = [line for line in lines[start : options.last_row] if line.strip()][: limits.HEAD_ROWS]
    plain = [line for line in filled if not line.lstrip().startswith("#")]
    labelled = [line for line in filled if re.match(r"#\w", line)]
    # Comments do not outnumber the data and then also go on to the end.
    hash_is_comment = len(labelled) <= len(plain) or labelled[-1] != filled[-1]
    delimiter = options.delimiter or (stated[1] if stated and stated[1] != '"' else None)
    delimiter = delimiter or _best_delimiter(_tried(plain if hash_is_comment else filled), options)
    return Dialect(delimiter, hash_is_comment, _comment_mark(lines, delimiter))


def _comment_mark(lines: Sequence[str], delimiter: str) -> str:
    """One line is not enough, as a column may be called %T."""
    filled = [line for line in lines if line.strip()]
    for mark in _COMMENT_MARKS:
        count = sum(line.startswith(mark) for line in filled)
        if mark != delimiter and 1 < count < len(filled) - 1 and filled[0].startswith(mark):
            return mark
    return "#"


def _tried(lines: Sequence[str]) -> Sequence[str]:
    """The lines likeliest to be data: the last of the longest run of numbers, or else of all."""
    runs = groupby(lines, lambda line: bool(_TWO_NUMBERS.search(line, 0, 1000)))
    longest = max((list(run) for is_numbers, run in runs if is_numbers), key=len, default=[])
    return list(dict.fromkeys([*longest[-_LINES_TRIED:], *lines[-_LINES_TRIED:]]))


def _best_delimiter(lines: Sequence[str], options: ReadOptions) -> str:
    """The one that most often cuts a line into clean numbers or dates."""

    def score(delimiter: str) -> tuple[float, int]:
        split = [Dialect(delimiter).split(line)[:_FIELDS_TRIED] for line in lines]
        split = [fields for fields in split if len(fields) > 1]
        total = 0.0
        for fields in split:
            kinds = {cell: _kind(cell.strip(), options) for cell in fields}
            values = sum(kinds[cell] in ("number", "date") for cell in fields)
            unsplit = sum(
                kinds[cell] == "text" and bool(_UNSPLIT.fullmatch(cell[:200])) for cell in fields
            )
            is_prose = delimiter == " " and 2 * values < len(fields)
            # A long row of nothing but clean cells is stronger evidence than a pair.
            evidence = min(values, 2) ** 2 / (1 + unsplit) + (0 if unsplit else values // 4)
            total += evidence * (_PROSE_WEIGHT if is_prose else 1)
        # Spaces occur in titles, labels and dates, so they have to win clearly.
        return (0.6 * total, 0) if delimiter == " " else (total, len(split))

    present = [mark for mark in _DELIMITERS if any(mark in line for line in lines)]
    scores = {",": (0.0, 0)} if "," not in present else {}
    scores |= {delimiter: score(delimiter) for delimiter in present}
    return max(scores, key=scores.__getitem__)


def _kind(cell: str, options: ReadOptions) -> Kind:
    return "number" if " " in cell and is_reading(cell) else kind_of_cell(cell, options)


def head_rows(
    lines: Sequence[str], dialect: Dialect, options: ReadOptions, source: str
) -> tuple[list[Row], int]:
    """The first rows, and the number of lines that they take."""
    if _SEP_LINE.fullmatch(lines[0]):
        lines = ["", *lines[1:]]
    rows: list[Row] = []
    cells = 0
    for start, end, fields in dialect.records(lines):
        if fields is None:
            rows.append(dialect.row(start + 1, lines[start], options))
            continue
        require_few_columns(len(fields), source)
        rows.append(Row.of(start + 1, fields, options))
        cells += len(fields) if start >= options.lowest_row - 1 else 0
        if cells > limits.HEAD_CELLS and len(rows) > options.lowest_row + 20:
            return rows, end + 1
    return rows, len(lines)
