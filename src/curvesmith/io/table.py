"""What every table offers, whether it is a file, a frame or a dict."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError

Result = TypeVar("Result")

# No column is of the kind "written", but any can be read so: its cells unchanged, as objects.
Kind: TypeAlias = Literal["number", "date", "text", "empty", "written"]
Wanted: TypeAlias = Sequence[tuple[str, Kind]]
Places: TypeAlias = range | NDArray[np.int64]

_NAMES_LISTED = 40


@dataclass(frozen=True)
class Labels:
    """A text column: each row's position in `levels`, or -1 where it is missing."""

    codes: NDArray[np.integer]
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)


# Numbers are a 1-D real array of any dtype and stride, NaN where missing, and a view of the
# caller's memory where possible. Dates are datetime64[us] in UTC, NaT where missing.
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


class Table(ABC):
    """Named columns that can be read, a chunk at a time, as often as needed."""

    names: tuple[str, ...]
    # One line for the summary that says what was read, such as the delimiter and header line.
    description: str = ""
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
    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """The rows in order. A cell that is not of the wanted kind is an `InputError`.

        Any column can be read as text. A table that fits in memory gives exactly one chunk.
        """

    def map(self, wanted: Wanted, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        """`function` of each chunk, in order, computed wherever the chunk lives."""
        return map(function, self.chunks(wanted))

    def find(self, name_or_position: str | int) -> str:
        """The column with this name, ignoring case and outer spaces if need be, or position."""
        asked = str(name_or_position)
        if isinstance(name_or_position, str):
            if asked in self.names:
                return asked
            folded = _fold(asked)
            matches = [name for name in self.names if _fold(name) == folded] or [
                name
                for position, name in enumerate(self.names, 1)
                if _fold(name) == _fold(_numbered(asked.strip(), position))
            ]
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise InputError(
                    f"Several columns are called {asked!r}: {_listed(matches)}. "
                    "Give one of these names, or a position from 1."
                )
        if re.fullmatch(r"\s*\d{1,9}\s*", asked) and 1 <= int(asked) <= len(self.names):
            return self.names[int(asked) - 1]
        raise InputError(
            f"There is no column {name_or_position!r}. The columns are {_listed(self.names)}. "
            "Give a name, or a position from 1."
        )


def unique_names(headings: Iterable[object]) -> tuple[str, ...]:
    """A name for each column: a blank third heading is `column3`, a repeated one `mass[3]`."""
    names = [str(heading) or f"column{position}" for position, heading in enumerate(headings, 1)]
    while len(counts := Counter(names)) < len(names):
        names = [
            _numbered(name, position) if counts[name] > 1 else name
            for position, name in enumerate(names, 1)
        ]
    return tuple(names)


def _numbered(name: str, position: int) -> str:
    return f"{name}[{position}]"


def _fold(name: str) -> str:
    # The same accent or micro sign has several spellings, and keyboards differ from files.
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(map(repr, names[:_NAMES_LISTED]))
    more = len(names) - _NAMES_LISTED
    return f"{listed} and {more} more" if more > 0 else listed
