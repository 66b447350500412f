"""Elapsed times and times of day, as numbers of days."""

import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

SECONDS_PER_DAY = 86_400
# Stands for the unit of a cell that is a time.
CLOCK = ":"

_SECONDS = r"(?P<seconds>[0-5]?[0-9](?:[.,][0-9]+)?)"
_FORMS = (
    # 24:14:16, 9:30 PM, and 1 days 02:03:04 as Python and pandas write it.
    r"(?:(?P<days>-?[0-9]+)(?: days?,? \+?|d ?)|(?P<minus>-))?(?P<hours>[0-9]+)"
    rf":(?P<minutes>[0-5][0-9])(?::{_SECONDS})?(?: ?(?P<half>[ap])\.?m\.?)?",
    r"(?P<minus>-)?(?P<minutes>[0-9]+):(?P<seconds>[0-5][0-9][.,][0-9]+)",
    r"(?P<minus>-)?(?P<days>[0-9]+)\.(?P<hours>[0-9]{2}):(?P<minutes>[0-5][0-9]):" + _SECONDS,
    # ISO 8601, in which OpenDocument stores its times.
    r"(?-i:(?P<minus>-)?P(?:(?P<days>[0-9]+)D)?T(?=[0-9])(?:(?P<hours>[0-9]+)H)?"
    r"(?:(?P<minutes>[0-9]+)M)?(?:(?P<seconds>[0-9]+(?:\.[0-9]+)?)S)?)",
)
_TWO_PARTS = re.compile(r"-?[0-9]+:[0-9]{2}")
_NAMES_MINUTES = r"(?i)(?<![:a-z])(?:mm?|min):(?:ss?|sec)\b"
# A logger's clock may be set back by this much, in days, and still be keeping a log.
_ADJUSTMENT = 60 / SECONDS_PER_DAY


def parse_duration(text: str) -> float | None:
    """The days that `text` stands for. As in spreadsheets, 1:30 is hours and minutes."""
    match = next(filter(None, (re.fullmatch(form, text, re.IGNORECASE) for form in _FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    days, hours, minutes, seconds = (
        float((parts.get(name) or "0").replace(",", "."))
        for name in ("days", "hours", "minutes", "seconds")
    )
    if half := parts.get("half"):
        if hours > 12:
            return None
        hours = hours % 12 + 12 * (half in "pP")
    total = days + (hours * 3600 + minutes * 60 + seconds) / SECONDS_PER_DAY
    return -total if parts["minus"] else total


def plain_durations(strings: "pl.Series") -> "pl.Series":
    """The quick way for the commonest form, 24:14:16.5, with null for any other cell."""
    import polars as pl

    parts = pl.first().str.split_exact(":", 2).struct
    hours, minutes, seconds = (parts[at].cast(pl.Float64, strict=False) for at in range(3))
    is_plain = pl.first().str.contains(r"^[0-9]+:[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?$")
    days = pl.when(is_plain).then(hours * 3600 + minutes * 60 + seconds)
    return pl.Series(
        strings.to_frame().select(days).to_series().to_numpy() / SECONDS_PER_DAY, nan_to_null=True
    )


def counts_minutes(text: str, column: str) -> bool:
    """Whether this is a time such as 1:30 in a column whose name says mm:ss."""
    return bool(_TWO_PARTS.fullmatch(text) and re.search(_NAMES_MINUTES, column))


def holds_ratios(column: str) -> bool:
    """Whether a column's name says that its 1:20 is no time."""
    return bool(re.search(r"(?i)\b(?:dil(?:ution)?s?|ratios?|tit(?:er|re)s?)(?![a-z])", column))


class Midnights:
    """Carries a log's clock on past midnight, run after run: 23:59, 0:00 becomes 23:59, 24:00.

    A column that ever steps back in another way is unsorted or holds several series, and from
    there on it is taken as written.
    """

    def __init__(self) -> None:
        self._first: float | None = None
        self._last: list[float] = []
        self._days = 0
        self._is_log = True

    def unwrap(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        present = np.flatnonzero(~np.isnan(times))
        if not self._is_log or not len(present):
            return times
        clock = times[present]
        self._first = clock[0] if self._first is None else self._first
        steps = np.diff(clock, prepend=self._last or clock[:1])
        self._last = [clock[-1]]
        is_back = steps < -_ADJUSTMENT
        leaps = 1 + steps[is_back]
        # A series that starts again leaps at least from midnight to its first time.
        longest_leap = min(self._first, 0.5)
        self._is_log = bool(clock.max() < 1 and (leaps < longest_leap).all())
        if not self._is_log:
            return times
        times = times.copy()
        times[present] += self._days + np.cumsum(is_back)
        self._days += len(leaps)
        return times
