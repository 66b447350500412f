"""Elapsed times and times of day, as numbers of days."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.cells.raw import Where, first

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
TWO_PARTS = re.compile(r"-?[0-9]+:[0-9]{2}")
_NAMES_MINUTES = (
    r"(?i)(?<![:a-z])(?:mm?|min):(?:ss?|sec)\b"
    r"|(?:^|[(\[] ?|\bin )(?:min(?:ute)?s?|sec(?:ond)?s?)[ )\]]*$|[(\[]s[)\]]"
)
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


def counts_minutes(texts: Iterable[str], column: str) -> bool:
    """Whether a column's name, or its other cells, show that its 1:30 is minutes and seconds."""
    lines = "\n".join(texts)

    def has(form: str) -> bool:
        return bool(re.search(f"(?m)^-?{form}", lines))

    # A stopwatch goes from 59:30 to 1:00:15, and only seconds have a fraction.
    passes_an_hour = has(r"(2[4-9]|[3-5]\d):\d\d$") and has(r"0?\d:\d\d:")
    is_stopwatch = has(r"\d+:\d\d[.,]") or (passes_an_hour and not has(r"[1-9]\d+:\d\d:"))
    return is_stopwatch or bool(re.search(_NAMES_MINUTES, column))


def holds_ratios(column: str) -> bool:
    """Whether a column's name says that its 1:20 is no time."""
    return bool(re.search(r"(?i)\b(?:dil(?:ution)?s?|ratios?|tit(?:er|re)s?)(?![a-z])", column))


class Midnights:
    """Carries a log's clock on past midnight, run after run: 23:59, 0:00 becomes 23:59, 24:00.

    A column that ever steps back in another way may be unsorted or hold several series, so it is
    taken as written, unless `stated`, which is `ReadOptions.times`, says otherwise.
    """

    def __init__(self, stated: str | None) -> None:
        # What the summary should say of the column.
        self.remark = ""
        self._is_stated = stated == "next-day"
        self._first: float | None = None
        self._last: list[float] = []
        self._days = 0
        self._is_log = stated != "as-written"

    def unwrap(self, times: NDArray[np.float64], where: Where) -> NDArray[np.float64]:
        present = np.flatnonzero(~np.isnan(times))
        if not self._is_log or not len(present):
            return times
        clock = times[present]
        self._first = clock[0] if self._first is None else self._first
        steps = np.diff(clock, prepend=self._last or clock[:1])
        self._last = [clock[-1]]
        is_back = steps < -_ADJUSTMENT
        # A series that starts again leaps at least from midnight to its first time.
        is_other = is_back & (1 + steps >= min(self._first, 0.5)) & (not self._is_stated)
        if is_other.any() or (clock.max() >= 1 and not self._is_stated):
            self._give_up(where, present[first(is_other | (clock >= 1))], clock.max() < 1)
            return times
        times = times.copy()
        times[present] += self._days + np.cumsum(is_back)
        self._days += int(is_back.sum())
        self.remark = "runs on past midnight" if self._days else ""
        return times

    def _give_up(self, where: Where, row: int, is_clock: bool) -> None:
        self._is_log = False
        if self._days:  # The runs before this one have been carried on already.
            raise InputError(
                f"{where.locate(row)}: this clock ran on past midnight, but not here. Give --times "
                "next-day if each step back starts a day, or else --times as-written."
            )
        if is_clock:
            place = f"{where.place_word} {where.places[row]}"
            self.remark = f"steps back in {place} and is taken as written (see --times)"
