"""What every table offers, whether it is a file, a frame or a dict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")

Kind: TypeAlias = Literal["number", "date", "text", "empty"]
Wanted: TypeAlias = Sequence[tuple[str, Kind]]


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


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of the wanted columns, in the order they were asked for."""

    columns: tuple[Column, ...]
    # What the user calls each row: its line in a file, or its position from 1.
    places: range | NDArray[np.int64]


class Table(ABC):
    """Named columns that can be read, a chunk at a time, as often as needed."""

    names: tuple[str, ...]
    # One line for the summary that says what was read, such as the delimiter and header line.
    description: str = ""
    # What `Chunk.places` counts.
    place_word: str = "row"
    # False where the table may be larger than memory, so that its chunks must not be kept.
    fits_in_memory: bool = True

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
