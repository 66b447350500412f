"""Where the table starts in a file or a sheet, and what its columns are called.

The commonest pattern of numbers, dates and words among the first rows is taken for the data. The
header is the row above the data that best names those columns. Every row below the header counts
as data unless it is plainly units or a rule, so a bad first row is reported and never dropped.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.cells.kinds import commonest_kind, kind_of_cell
from curvesmith.io.cells.raw import locate
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Kind, unique_names

_SYMBOL = (
    r"(?:[fpnuµμmcdhkMG]?(?:m|g|s|A|K|mol|M|L|l|Hz|N|Pa|J|Wh?|V|F|Ω|[Oo]hms?|S|T|C|eV|bar|rad|B)"
    r"|[°º] ?[CFK]?|deg ?[CF]?|degrees|%|‰|pp[mbt]v?|min|h|hrs?|hours?|d|days?|sec|seconds|minutes"
    r"|yr|years?|weeks?|months?|in|ft|mi|lbs?|oz|psi|atm|mmHg|mph|rpm|dB|[Aa]\.?[Uu]\.?|OD|RFU|I?U"
    r"|counts?|cps|units?|USD|EUR|GBP|[$€£]|UTC)(?:\^?-?[1-4]|[⁻¹²³]+)?"
)
_UNIT = rf"\(.*\)|\[.*\]|(?:1/)?{_SYMBOL}(?:[/·*. ]{_SYMBOL})*|(?i:[ymd]{{1,4}}[-/.][-/.ymdhs: ]+)"
_READING = re.compile(
    rf"[<>~]? ?[-+.,\d]+ ?{_SYMBOL}|(?i:n\.?d\.?|b[ld][lq]|over(flow)?|ovrflw|under|err(or)?)"
)
_RULE = re.compile(r"[-=_+:]{4,}[-=_+: ]*")


@dataclass(frozen=True)
class Row:
    """One of the first rows, with outer spaces and trailing blank cells removed."""

    place: int
    cells: tuple[str, ...]
    kinds: tuple[Kind, ...]
    is_comment: bool = False

    @classmethod
    def of(
        cls, place: int, cells: Sequence[str], options: ReadOptions, is_comment: bool = False
    ) -> "Row":
        texts = [cell.strip() for cell in cells]
        while texts and not texts[-1]:
            texts.pop()
        kinds = tuple(kind_of_cell(text, options) for text in texts)
        return cls(place, tuple(texts), kinds, is_comment)

    def count(self, columns: Sequence[int], *kinds: Kind) -> int:
        """How many of these columns hold one of these kinds."""
        return sum(column < len(self.kinds) and self.kinds[column] in kinds for column in columns)


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    header_place: int | None
    first_place: int
    # The data among the first rows.
    sample: Sequence[Row]

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.sample if column < len(row.cells)]

    def kind(self, column: int) -> Kind:
        return commonest_kind(row.kinds[column] for row in self.sample if column < len(row.kinds))

    def describe(self, place_word: str) -> str:
        header = f"header on {place_word} {self.header_place}" if self.header_place else "no header"
        if self.first_place == (self.header_place or 0) + 1:
            return header
        return f"{header}, data from {place_word} {self.first_place}"


def find_layout(
    rows: Sequence[Row], options: ReadOptions, source: str, place_word: str, spaced: bool = False
) -> Layout:
    """`spaced` says that blanks separate the cells, so that any sentence splits into several."""
    rows = [row for row in rows if row.cells]
    lowest = options.first_row or (options.header or 0) + 1
    body = [row for row in rows if row.place >= lowest and not row.is_comment]
    shape = _Shape.of(body)
    start = options.first_row or next((row.place for row in body if shape.fits(row)), None)
    above = [row for row in rows if start is None or row.place < start]

    if options.header:
        header = next((row for row in rows if row.place == options.header), None)
        if header is None:
            place = locate(source, place_word, options.header)
            raise InputError(f"{place} is empty or absent, so it cannot be the --header.")
    elif options.header == 0:
        header = None
    elif start is None:  # With no numbers or dates to go by, the first widest row is the header.
        header = max(body or rows, key=lambda row: len(row.cells), default=None)
    else:
        header = _find_header(above, [row for row in body if row.place >= start], shape, spaced)

    if options.first_row:
        start = options.first_row
    elif header:
        below = (row for row in body if row.place > header.place and not _is_decoration(row))
        start = next((row.place for row in below), header.place + 1)
    elif start is not None:
        start = _start_without_header(above, start, shape, options, source, place_word)
    sample = [row for row in body if row.place >= (start or 1)]
    if not header and options.header is None and sample and _counts_columns(sample[0]):
        raise _header_or_data(sample[0], source, place_word)
    header_place = header.place if header else None
    return Layout(_names(header, sample, source), header_place, start or 1, sample)


@dataclass(frozen=True)
class _Shape:
    """The kind of each cell in a typical row of data."""

    kinds: tuple[Kind, ...]
    # The columns that hold numbers or dates.
    values: tuple[int, ...]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "_Shape":
        # Squaring lets a few rows of data outweigh many settings of one number each.
        weights: Counter[tuple[Kind, ...]] = Counter()
        for row in reversed(rows):
            weights[row.kinds] += (row.kinds.count("number") + row.kinds.count("date")) ** 2
        kinds = max(weights, key=weights.__getitem__, default=())
        return cls(kinds, tuple(at for at, kind in enumerate(kinds) if kind in ("number", "date")))

    def fits(self, row: Row) -> bool:
        """Whether the row is beyond doubt a row of data."""
        if not self.values or row.count(self.values, "text"):
            return False
        agreeing = sum(row.count([column], self.kinds[column]) for column in self.values)
        if agreeing == len(self.values):
            return len(row.kinds) >= len(self.kinds) or agreeing > 1
        return agreeing > 1 and 2 * len(row.kinds) > len(self.kinds)


def _find_header(
    above: Sequence[Row], data: Sequence[Row], shape: _Shape, spaced: bool
) -> Row | None:
    labels = {cell for row in data for cell in enumerate(row.cells)}

    def rank(row: Row) -> tuple[int, ...]:
        # The first column is left out, as an index often has no name.
        named = row.count(range(1, len(shape.kinds)), "text")
        # Names neither repeat themselves, as "n.d., n.d." does, nor come again in their column.
        recurs = any(cell in labels for cell in enumerate(row.cells) if cell[1])
        is_distinct = len(set(row.cells)) > 1 and not recurs
        is_words = not row.count(shape.values, "number", "date")
        # Nor are they readings, such as "1 mg" or "OVER", which are reported when they are read.
        is_names = not any(map(_READING.fullmatch, row.cells))
        return not row.is_comment, is_words, named, is_distinct, is_names, row.place

    candidates = {}
    for row in above:
        if spaced and len(row.cells) > len(shape.kinds):
            row = _with_units_attached(row)
        elif spaced and len(row.cells) == len(shape.kinds) - 1 and _has_row_names(row, data):
            row = Row(row.place, ("", *row.cells), ("empty", *row.kinds))
        if (spaced or row.is_comment) and len(row.cells) != len(shape.kinds):
            continue
        words = row.count(shape.values, "text")
        enough = 1 if len(shape.values) == 1 or not row.cells[0] else 2
        is_lone_title = len(row.cells) == 1 < len(shape.kinds)
        if words >= max(enough, row.count(shape.values, "number", "date")) and not is_lone_title:
            candidates[row.place] = row
    # Only a row just below other names can be their units: "nm, A" alone is a header.
    named = [
        row
        for row in candidates.values()
        if not (_is_rule(row) or (row.place - 1 in candidates and _is_units(row)))
    ]
    return max(named, key=rank, default=None)


def _has_row_names(header: Row, data: Sequence[Row]) -> bool:
    """Whether rows numbered from 1 follow at once, as R writes them under a header one short."""
    numbered = all(row.cells[0] == str(number) for number, row in enumerate(data, 1))
    return len(header.cells) > 1 and numbered and bool(data) and data[0].place == header.place + 1


def _with_units_attached(row: Row) -> Row:
    """Undo the splitting of "Time (s)" at its space."""
    cells: list[str] = []
    for cell in row.cells:
        if cells and cell.startswith(("(", "[")):
            cells[-1] += f" {cell}"
        else:
            cells.append(cell)
    return Row.of(row.place, cells, ReadOptions(), row.is_comment)


def _is_units(row: Row) -> bool:
    filled = [cell for cell, kind in zip(row.cells, row.kinds, strict=True) if kind != "empty"]
    if "text" not in row.kinds or "number" in row.kinds or "date" in row.kinds:
        return False
    return 2 * sum(bool(re.fullmatch(_UNIT, cell)) for cell in filled) >= len(filled)


def _is_rule(row: Row) -> bool:
    return "text" in row.kinds and bool(_RULE.fullmatch("".join(row.cells)))


def _is_decoration(row: Row) -> bool:
    # Dashes alone, just below the header, underline it or say that there are no units.
    return _is_rule(row) or _is_units(row) or set("".join(row.cells)) == {"-"}


def _start_without_header(
    above: Sequence[Row], start: int, shape: _Shape, options: ReadOptions, source: str, word: str
) -> int:
    """Take in the rows with gaps that come before the first complete one."""
    for row in reversed([row for row in above if not row.is_comment]):
        has_words = row.count(shape.values, "text")
        has_values = row.count(shape.values, "number", "date")
        if has_words and not (has_values and len(row.cells) == len(shape.kinds)):
            break
        if has_words and options.header is None:
            raise _header_or_data(row, source, word)
        start = row.place
    return start


def _counts_columns(row: Row) -> bool:
    """Whether the row is a word or a blank and then 2019, 2020, ... or 0, 1, ..."""
    numbers = [int(cell) for cell in row.cells[1:] if cell.isdecimal() and len(cell) < 10]
    if row.kinds[0] not in ("text", "empty") or not 2 <= len(numbers) == len(row.cells) - 1:
        return False
    return numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _header_or_data(row: Row, source: str, place_word: str) -> InputError:
    return InputError(
        f"{locate(source, place_word, row.place)} ({', '.join(row.cells[:6])}) could be names or "
        f"data. If it names the columns, give --header {row.place}; if it is data, --header 0; "
        f"to skip it, --header 0 --first-row {row.place + 1}."
    )


def _names(header: Row | None, sample: Sequence[Row], source: str) -> tuple[str, ...]:
    widths = Counter(len(row.cells) for row in sample)
    headings = [" ".join(cell.split()) for cell in header.cells] if header else []
    width = len(headings) or max(widths, key=lambda width: (widths[width], width), default=0)
    if width == 0:
        raise InputError(f"{source} holds no table.")
    require_few_columns(width, source)
    return unique_names(headings or [""] * width)


def require_few_columns(width: int, source: str) -> None:
    if width > limits.MAX_COLUMNS:
        raise InputError(
            f"{source} has {width:,} columns, and the limit is {limits.MAX_COLUMNS:,}. "
            "Each row must be one observation."
        )
