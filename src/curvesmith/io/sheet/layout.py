"""The tables in a file or a sheet: where each starts and ends, and what its columns are called.

The commonest pattern of numbers, dates and words is taken for data. The header is the row above
the data that best names those columns. Every row below the header counts as data unless it is
plainly more of the header, so a bad first row is reported and never dropped. What lies above and
below that table is then searched in the same way.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from curvesmith.io import limits
from curvesmith.io.cells.kinds import kind_of_column
from curvesmith.io.cells.markers import declared_markers
from curvesmith.io.cells.numbers import values_of
from curvesmith.io.cells.raw import MISSING_VALUES
from curvesmith.io.names import Aliases, unique_names
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.extent import Extent
from curvesmith.io.sheet.header import continues_header, find_aliases, find_header, headings
from curvesmith.io.sheet.rows import VALUES, Row, Shape
from curvesmith.io.table import Kind


@dataclass(frozen=True)
class Layout:
    """One table."""

    header: Row | None
    first_place: int
    # The data among the rows that were examined.
    sample: Sequence[Row]
    # The rows between the table before and this one's data.
    preamble: Sequence[Row] = ()
    # Its last line, and the first and last that hold anything below it, if any do.
    last_place: int | None = None
    below: tuple[int, int] | None = None
    # The lines within it on which its header comes again.
    repeats: Sequence[int] = ()
    # Whether the header might be a row of data.
    is_doubtful: bool = False
    # Whether the header is that of the table before, as this one has none.
    is_sequel: bool = False

    @cached_property
    def names(self) -> tuple[str, ...]:
        if self.header:
            return unique_names(headings(self.header))
        widths = Counter(len(row.cells) for row in self.sample)
        return unique_names([""] * max(widths, key=lambda width: (widths[width], width), default=0))

    @cached_property
    def aliases(self) -> Aliases:
        return find_aliases(self.header, self.preamble) if self.header else ()

    @cached_property
    def shape(self) -> Shape:
        return Shape.of(self.sample)

    @property
    def length(self) -> int:
        """How many lines it is known to span."""
        return self.sample[-1].place - self.first_place + 1 if self.sample else 0

    @property
    def title(self) -> str:
        """A lone cell just above the table, which tells it from its like."""
        top = self.header.place if self.header and not self.is_sequel else self.first_place
        above = [row for row in self.preamble if top - 2 <= row.place < top and row.cells]
        return above[-1].text if above and above[-1].value_count < 2 else ""

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.sample if column < len(row.cells)]

    def kind(self, column: int) -> Kind:
        filled = [row for row in self.sample if column < len(row.cells)]
        return kind_of_column([(row.cells[column], row.kinds[column]) for row in filled])

    def declared(self, column: int, kept: Sequence[str]) -> tuple[str, ...]:
        """The markers of missing values that the preamble declares, and that suit this column."""
        markers = []
        for marker, is_narrow in self._declarations:
            number = values_of([marker])
            if marker in kept or marker in MISSING_VALUES or set(number) & set(values_of(kept)):
                continue
            if is_narrow and number:  # "-1 for no days" is no marker among temperatures.
                others = set(values_of(self.cells(column))) - set(number)
                if _is_among(number[0], others):
                    continue
            markers.append(marker)
        return tuple(markers)

    @cached_property
    def _declarations(self) -> list[tuple[str, bool]]:
        header = self.header.place if self.header else None
        lines = (row.text for row in self.preamble if row.place != header)
        return list(dict.fromkeys(declared_markers(lines)))

    def describe(self, place_word: str) -> str:
        header_place = self.header.place if self.header else 0
        word = "names in column" if place_word == "column" else f"header on {place_word}"
        parts = [f"{word} {header_place}" if self.header else "no header"]
        if self.first_place != header_place + 1:
            parts.append(f"data from {place_word} {self.first_place}")
        if self.repeats:
            parts.append("repeated headers left out")
        if self.below:
            parts.append(f"{span(place_word, *self.below)} below the table left out")
        return ", ".join(parts)


def _is_among(marker: float, values: set[float]) -> bool:
    """Whether it could well be one of these values."""
    if not values:
        return False
    return min(values) < 0 if marker < 0 else min(values) <= marker < max(values)


def span(place_word: str, first: int, last: int) -> str:
    return f"{place_word} {first}" if first == last else f"{place_word}s {first} to {last}"


def find_layouts(rows: Sequence[Row], options: ReadOptions, spaced: bool = False) -> list[Layout]:
    """The tables in order, of which there is at least one, though it may have no columns."""
    within = [row for row in rows if row.place <= (options.last_row or row.place)]
    finder = _Finder(options, spaced)
    found = list(finder.tables(within))
    tables = [
        table
        for table in found
        if table.header
        or table.is_sequel
        or (len(table.sample) > 1 and len(table.shape.values) > 1)
    ]
    if not found:
        tables = [finder.without_values(within)]
    elif options.is_pinned:
        tables = [found[0], *(table for table in found[1:] if table.is_sequel)]
    return [_ended(table, rows) for table in tables or [max(found, key=lambda each: each.length)]]


def _ended(table: Layout, rows: Sequence[Row]) -> Layout:
    """A table with nothing below it runs on to the end of the file, however far that is."""
    last = table.sample[-1].place if table.sample else table.first_place - 1
    later = rows[bisect_right(rows, last, key=lambda row: row.place) :]
    filled = [row.place for row in later if row.cells and not row.is_comment]
    if not filled:
        return table
    # Any lines that were not examined stay in the table, so that none is dropped unseen.
    return replace(table, last_place=later[0].place - 1, below=(filled[0], filled[-1]))


class _Finder(NamedTuple):
    options: ReadOptions
    spaced: bool

    def tables(self, rows: Sequence[Row]) -> Iterator[Layout]:
        finder = self
        inherited: Layout | None = None
        while (found := finder._commonest(rows)) is not None:
            table, extent = found
            top = table.header.place if table.header else table.first_place
            if not finder.options.is_pinned:
                earlier = list(finder.tables([row for row in rows if row.place < top]))
                yield from earlier
            if inherited and not table.header:
                table = replace(table, header=inherited.header, is_sequel=True)
            yield table
            inherited = table if extent.has_sequel else None
            rows = rows[extent.stop :]
            if finder.options.is_pinned:
                finder = self._replace(options=replace(self.options, header=None, first_row=None))

    def without_values(self, rows: Sequence[Row]) -> Layout:
        """With no numbers or dates to go by, the first widest row is the header."""
        body = self._body(rows)
        header = max(body or rows, key=lambda row: len(row.cells), default=None)
        if self.options.header is not None or self.options.first_row:
            header = self._header(rows, self.options.lowest_row, Shape.of(body), body)
        return self._layout(rows, header if header and header.cells else None, None, Shape.of(body))

    def _body(self, rows: Sequence[Row]) -> list[Row]:
        lowest = self.options.lowest_row
        return [row for row in rows if row.place >= lowest and row.cells and not row.is_comment]

    def _commonest(self, rows: Sequence[Row]) -> tuple[Layout, Extent] | None:
        body = self._body(rows[: limits.HEAD_ROWS + self.options.lowest_row])
        shape = Shape.of(_first_run(body) if self.options.is_pinned else body)
        found = self._table(rows, body, shape)
        if found is None:
            return None
        # The first rows to fit that shape may be another table's, with a shape of their own.
        own = found[0].shape
        if own != shape and own.values and all(row.kinds != shape.kinds for row in found[0].sample):
            return self._table(rows, found[0].sample, own) or found
        return found

    def _table(
        self, rows: Sequence[Row], body: Sequence[Row], shape: Shape
    ) -> tuple[Layout, Extent] | None:
        first = next((row for row in body if shape.fits(row)), None)
        if first is None:
            return None
        start = rows.index(first)
        data = [row for row in body if row.place >= first.place]
        header = self._header(rows[:start], self.options.first_row or first.place, shape, data)
        extent = Extent(rows, start, shape, header, self.spaced, self.options)
        table = self._layout(rows[: extent.stop], header, first, shape, extent.repeats)
        if not header and self.options.header is None and _may_be_names(table.sample[0], shape):
            named = self._layout(rows[: extent.stop], table.sample[0], first, shape, extent.repeats)
            table = replace(named, is_doubtful=True)
        return table, extent

    def _header(self, rows: Sequence[Row], start: int, shape: Shape, data: list[Row]) -> Row | None:
        if self.options.header is not None:
            return next(
                (row for row in rows if row.place == self.options.header and row.cells), None
            )
        above = [row for row in rows if row.place < start and row.cells]
        return find_header(above, data, shape, self.spaced)

    def _layout(
        self,
        rows: Sequence[Row],
        header: Row | None,
        first: Row | None,
        shape: Shape,
        repeats: Sequence[int] = (),
    ) -> Layout:
        """`first` is the first row that is surely data, and `rows` end where the table does."""
        body = self._body(rows)
        if self.options.first_row:
            start = self.options.first_row
        elif header:
            below = [row for row in body if row.place > header.place]
            pairs = zip(below, [header, *below], strict=False)
            data = (
                row.place for row, previous in pairs if not continues_header(row, previous, shape)
            )
            start = next(data, header.place + 1)
        else:
            start = _start_without_header(body, first, shape) if first else 1
        skipped = set(repeats)
        sample = [row for row in body if row.place >= start and row.place not in skipped]
        return Layout(
            header, start, sample, [row for row in rows if row.place < start], repeats=repeats
        )


def _first_run(body: Sequence[Row]) -> Sequence[Row]:
    """The rows down to the first that has no values after some that have."""
    start = next((at for at, row in enumerate(body) if row.value_count), 0)
    stop = next((at for at in range(start + 2, len(body)) if not body[at].value_count), None)
    return body[:stop]


def _start_without_header(body: Sequence[Row], first: Row, shape: Shape) -> int:
    """Take in the rows with gaps or flaws that come before the first complete one."""
    start = first.place
    for row in reversed([row for row in body if row.place < start]):
        is_flawed = row.count(shape.values, *VALUES) and len(row.cells) == shape.width
        if row.count(shape.values, "text") and not is_flawed:
            break
        start = row.place
    return start


def _may_be_names(row: Row, shape: Shape) -> bool:
    return bool(row.count(shape.values, "text")) or row.counts_columns()
