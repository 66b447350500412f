"""The rows that the user leaves out: by their numbers, or by a test of their cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError

if TYPE_CHECKING:
    from curvesmith.io.table import Column, Places, Wanted

Mask: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Sieve:
    """It may be sent to other processes, so `passes` must pickle."""

    # The places of the rows that are excluded by number, in ascending order.
    rows: NDArray[np.int64]
    # The test as the user wrote it, the columns that it reads, and which rows pass it.
    where: str = ""
    wanted: Wanted = ()
    passes: Callable[[Sequence[Column]], Mask] | None = None

    def listed(self, places: Places) -> Mask:
        if not len(self.rows):
            return np.zeros(len(places), bool)
        numbers = np.arange(places.start, places.stop) if isinstance(places, range) else places
        return np.isin(numbers, self.rows)

    def excluded(self, columns: Sequence[Column], places: Places) -> Mask:
        listed = self.listed(places)
        return listed | ~self.passes(columns) if self.passes else listed


def unmet_among(rows: NDArray[np.int64], places: Places) -> NDArray[np.int64]:
    """Those of `rows` that are not among these places."""
    if isinstance(places, range):
        return rows[(rows < places.start) | (rows >= places.stop)]
    return rows[~np.isin(rows, places)] if len(rows) else rows


def require_met(unmet: NDArray[np.int64], place_word: str) -> None:
    if len(unmet):
        raise InputError(
            f"There is no {place_word} {unmet[0]} of data to exclude. Number the rows as notes and "
            f"errors do: by {place_word}, from 1."
        )
