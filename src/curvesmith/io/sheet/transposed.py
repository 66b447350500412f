"""Tables in which each series runs along a row, with its name in front."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from curvesmith.errors import InputError
from curvesmith.io.cells.raw import NO_MARKS, Marks, Texts
from curvesmith.io.names import listed
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.choice import NAMES_LISTED, Listing, names_held, several_tables
from curvesmith.io.sheet.held import HeldCells, HeldTable
from curvesmith.io.sheet.layout import span
from curvesmith.io.sheet.marks import find_marks
from curvesmith.io.sheet.rows import Row

# Each row's place and cells, anew for every pass.
Records = Callable[[], Iterable[tuple[int, Sequence[str]]]]

# So many cells at its start show what a row holds.
_CELLS_TRIED = 12


class _Series(NamedTuple):
    start: Row
    length: int

    @property
    def name(self) -> str:
        first = next(at for at, cell in enumerate(self.start.cells) if cell)
        return self.start.cells[first] if self.start.kinds[first] == "text" else ""


@dataclass(frozen=True)
class _TransposedCells(HeldCells):
    delimiter: str

    def column(self, position: int) -> Texts:
        return Texts(self.strings.to_series(position), marks=self._marks[position])

    @cached_property
    def _marks(self) -> list[Marks]:
        main = max(self.layouts, key=lambda layout: layout.length)
        marks = find_marks(main, self.delimiter, self.options)
        return marks + [NO_MARKS] * (self.strings.width - len(marks))


def transposed_table(
    records: Records,
    options: ReadOptions,
    holding: Sequence[str],
    source: str,
    form: Sequence[str],
    word: str,
    delimiter: str,
) -> HeldTable:
    """The block of rows that holds the series named in `holding`, as a table of columns."""
    import polars as pl

    rows = list(_series(records, options))
    blocks = list(_blocks(rows))
    if not blocks:
        raise InputError(f"{source} has no row of numbers to --transpose.")
    held = [names_held(holding, [series.name for series in block]) for block in blocks]
    blocks = [block for block, count in zip(blocks, held, strict=True) if count == max(held)]
    titles = [_title(block, rows) for block in blocks]
    # Instruments stack a block for each channel under the channel's name, the main one first.
    are_channels = all(titles) and len(set(titles)) == len(titles)
    if options.table is None and len(blocks) > 1 and not are_channels:
        listings = [_listing(*pair, word) for pair in zip(blocks, titles, strict=True)]
        raise several_tables(listings, source)
    number = options.table or 1
    if number > len(blocks):
        raise InputError(f"{source} has {len(blocks)} such tables, so give a --table up to that.")
    block = blocks[number - 1]
    places = {series.start.place for series in block}
    length = max(series.length for series in block)
    strings = pl.DataFrame(
        pl.Series(str(place), [cell or None for cell in cells[:length]], pl.String).extend_constant(
            None, max(length - len(cells), 0)
        )
        for place, cells in records()
        if place in places
    )
    of_columns = replace(
        options,
        table=None,
        first_row=None,
        last_row=None,
        header=0 if options.header == 0 else None,
    )
    if len(blocks) > 1:
        title = titles[number - 1]
        form = [*form, f"table {number} of {len(blocks)} (see --table)", title and repr(title)]
    form = [*form, f"{span(word, min(places), max(places))} transposed"]
    cells = _TransposedCells(strings, of_columns, delimiter)
    table = HeldTable(cells, holding, source, form, "column")
    table.delimiter = delimiter
    return table


def _title(block: Sequence[_Series], rows: Sequence[_Series]) -> str:
    """A line with no values just above the block."""
    top = block[0].start.place
    above = [row.start for row in rows if top - 2 <= row.start.place < top]
    return above[-1].text if above and not above[-1].value_count else ""


def _listing(block: Sequence[_Series], title: str, word: str) -> Listing:
    place = span(word, block[0].start.place, block[-1].start.place)
    return Listing(title, place, listed([series.name for series in block], NAMES_LISTED))


def _series(records: Records, options: ReadOptions) -> Iterator[_Series]:
    """The rows that hold anything, within the lines that the options allow."""
    lowest = options.header or options.first_row or 1
    for place, cells in records():
        start = Row.of(place, cells[:_CELLS_TRIED], options)
        if start.cells and lowest <= place <= (options.last_row or place):
            length = next(at for at in range(len(cells), 0, -1) if cells[at - 1].strip())
            yield _Series(start, length)


def _blocks(rows: list[_Series]) -> Iterator[list[_Series]]:
    """Runs of long rows. A name that comes again after other lines starts another."""
    longest = max((row.length for row in rows if row.start.value_count > 1), default=0)
    block: list[_Series] = []
    names: set[str] = set()
    for row in rows if longest else ():
        is_long = 2 * row.length > longest and row.start.value_count + len(row.start.cells) > 2
        is_adjacent = bool(block) and row.start.place == block[-1].start.place + 1
        is_apart = bool(block) and (not is_adjacent or block[-1].length == 1)
        if is_long and row.name and row.name in names and (is_apart or row.name == block[0].name):
            yield from _trimmed(block)
            block, names = [], set()
        if is_long or is_adjacent:
            block.append(row)
            names.add(row.name)
    yield from _trimmed(block)


def _trimmed(block: list[_Series]) -> Iterator[list[_Series]]:
    """Without the titles at its end, and only if there are numbers in it."""
    while block and block[-1].length == 1:
        block = block[:-1]
    if any(row.start.value_count for row in block):
        yield block
