"""What every table offers, whether it is a file, a frame or a dict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.names import Aliases, columns_called, is_position, listed
from curvesmith.io.sieve import Mask, Sieve

if TYPE_CHECKING:
    import polars as pl

Result = TypeVar("Result")

# The last two are only ways to read a column. As "key", it is numbers or dates if it is stored so,
# and otherwise labels. For "written", see `Chunk.written`.
Kind: TypeAlias = Literal["number", "date", "text", "empty", "key", "written"]
Wanted: TypeAlias = Sequence[tuple[str, Kind]]
Places: TypeAlias = range | NDArray[np.int64]


@dataclass(frozen=True)
class Labels:
    """A text column: each row's position in `levels`, or -1 where it is missing."""

    codes: NDArray[np.integer]
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)


# Numbers are a 1-D real array of any dtype and stride, NaN where missing, and a view of the
# caller's memory where possible. Dates are datetime64, in microseconds unless they need
# nanoseconds, and NaT where missing. Those that came with a zone are in UTC: see `cells.zones`.
Column: TypeAlias = NDArray[np.generic] | Labels


def kind_of(column: Column) -> Kind:
    """What a converted column holds."""
    if isinstance(column, Labels):
        return "text"
    return "date" if column.dtype.kind == "M" else "number"


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of the wanted columns, in the order they were asked for."""

    columns: tuple[Column, ...]
    # What the user calls each row: its line in a file, or its position from 1.
    places: Places
    # How much of the table has been read, this chunk included, where that is known.
    fraction_read: float | None = None
    # The columns that were wanted as "written", which are here and not among the others.
    written: "tuple[pl.Series, ...]" = ()
    # Which rows a sieve excludes, if there is one. A cell of theirs that cannot be read is missing.
    excluded: Mask | None = None

    def take(self, rows: Any) -> "Chunk":
        """Some of the rows, by a slice or an array of indices."""
        return Chunk(
            tuple(take(column, rows) for column in self.columns),
            take_places(self.places, rows),
            written=tuple(cells[rows] for cells in self.written),
            excluded=None if self.excluded is None else self.excluded[rows],
        )


def take(column: Column, rows: Any) -> Column:
    return Labels(column.codes[rows], column.levels) if isinstance(column, Labels) else column[rows]


def take_places(places: Places, rows: NDArray[np.integer] | slice) -> Places:
    if isinstance(rows, slice):
        return places[rows]
    if isinstance(places, range):
        return np.asarray(rows + places.start, np.int64)
    return places.take(rows)


def place_array(places: Places) -> NDArray[np.int64]:
    return np.arange(places.start, places.stop) if isinstance(places, range) else places


class Table(ABC):
    """Named columns that can be read, a chunk at a time, as often as needed."""

    names: tuple[str, ...]
    aliases: Aliases = ()
    # The files that it is read from, which no output may replace.
    paths: tuple[Path, ...] = ()
    # One line for the summary that says what was read, such as the delimiter and header line.
    # It is complete once the table has been read to its end.
    description: str = ""
    # What separates the cells of a text file, which bears on what 1.234 means.
    delimiter: str = ","
    # What `Chunk.places` counts.
    place_word: str = "row"
    # False where the table may be larger than memory, so that its chunks must not be kept.
    fits_in_memory: bool = True
    # True where the chunks live on other machines, and only summaries should travel.
    is_distributed: bool = False

    @abstractmethod
    def kind(self, name: str) -> Kind:
        """What the column mostly holds. A stray word does not turn numbers into text."""

    @abstractmethod
    def chunks(self, wanted: Wanted, sieve: Sieve | None = None) -> Iterator[Chunk]:
        """The rows in order. A cell that is not of the wanted kind is an `InputError`.

        Any column can be read as text. A table that fits in memory gives exactly one chunk.
        """

    def map(
        self, wanted: Wanted, function: Callable[[Chunk], Result], sieve: Sieve | None = None
    ) -> Iterator[Result]:
        """`function` of each chunk, in order, computed wherever the chunk lives."""
        return map(function, self.chunks(wanted, sieve))

    def find(self, name_or_position: str | int) -> str:
        """The column with this name, ignoring case and outer spaces if need be, or position."""
        asked = str(name_or_position)
        if isinstance(name_or_position, str):
            matches = columns_called(asked, self.names, self.aliases)
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise InputError(
                    f"Several columns are called {asked!r}: {listed(matches)}. "
                    "Give one of these names, or a position from 1."
                )
        if is_position(asked) and 1 <= int(asked) <= len(self.names):
            return self.names[int(asked) - 1]
        raise InputError(
            f"There is no column {name_or_position!r}. The columns are {listed(self.names)}. "
            + self.advice_on_absent(asked)
        )

    def advice_on_absent(self, name: str) -> str:
        return "Give a name, or a position from 1."
