"""Which rows, of many, have to be examined to find every table among them.

A table can start or end only where the look of the rows changes: from values to words, say. Such
places are found without splitting any row into cells, and only the rows near them are kept.
"""

from __future__ import annotations

import re
from collections import deque
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from curvesmith.io import limits
from curvesmith.io.cells.raw import MISSING_VALUES

if TYPE_CHECKING:
    import polars as pl

# What a row looks like. Only `_WORDS` can be a header or a title.
_VALUES, _LABELLED, _BLANK, _WORDS = range(4)
# A cell that starts so is a number, a date or a time, or at least no name.
VALUE_START = r"[\s\"']*[-+−(<>.,$€£ ]*\d"


class Outline:
    """Takes rows as text, run after run. `rows` are those to examine, by their place."""

    def __init__(self, delimiter: str, width: int) -> None:
        self._mark = r"\s" if delimiter == " " else re.escape(delimiter)
        self._context = min(limits.CONTEXT_ROWS, limits.HEAD_CELLS // (10 * max(width, 1)) + 3)
        self._rows: dict[int, str] = {}
        # The end of the run before, as a change may fall between two runs.
        self._carried: tuple[NDArray[np.int64], pl.Series] | None = None
        self._last_changes: deque[dict[int, str]] = deque(maxlen=limits.LAST_CHANGES)
        self._allowed = {True: limits.HEADINGS_EXAMINED, False: limits.CHANGES_EXAMINED}

    @property
    def rows(self) -> dict[int, str]:
        rows = dict(self._rows)
        for near in self._last_changes:
            rows |= near
        if self._carried:
            rows |= zip(self._carried[0].tolist(), self._carried[1], strict=True)
        return dict(sorted(rows.items()))

    def add(self, places: NDArray[np.int64], texts: pl.Series, marked: int | None = None) -> None:
        """`marked` is a place to examine whatever it looks like."""
        if self._carried:
            places = np.concatenate([self._carried[0], places])
            texts = self._carried[1].append(texts)
        looks = self._looks(texts)
        changes = np.flatnonzero(looks[1:] != looks[:-1]) + 1
        is_heading = (looks[changes] == _WORDS) | (looks[changes - 1] == _WORDS)

        def near(centres: NDArray[np.intp]) -> dict[int, str]:
            at = np.unique(centres[:, None] + np.arange(-self._context, self._context))
            at = at[(at >= 0) & (at < len(places))]
            return dict(zip(places[at].tolist(), texts.gather(at), strict=True))

        for kind, allowed in self._allowed.items():
            taken = changes[is_heading == kind][:allowed]
            self._allowed[kind] -= len(taken)
            self._rows |= near(taken)
        self._rows |= near(np.flatnonzero(places == marked))
        self._last_changes.extend(map(near, changes[-limits.LAST_CHANGES :, None]))
        self._carried = places[-self._context :], texts.tail(self._context)

    def _looks(self, texts: pl.Series) -> NDArray[np.int8]:
        import polars as pl

        mark, text = self._mark, pl.first()
        missing = "|".join(map(re.escape, MISSING_VALUES - {""}))
        gap = rf'[\s"]*(?:{missing})?[\s"]*'
        looks = np.full(len(texts), _VALUES, np.int8)
        # Most rows start with a value, and need no second look.
        others = texts.str.contains(f"^[{mark}]*{VALUE_START}").not_().arg_true()
        look = (
            pl.when(text.str.contains(rf'^[\s"{mark}]*$'))
            .then(_BLANK)
            .when(text.str.contains(rf"^{gap}(?:{mark}{gap})*(?:$|{mark}{VALUE_START})"))
            .then(_VALUES)
            .when(text.str.contains(f"{mark}{VALUE_START}"))
            .then(_LABELLED)
            .otherwise(_WORDS)
        )
        looks[others.to_numpy()] = texts.gather(others).to_frame().select(look).to_series()
        return looks
