"""Numbers, dates and users' names, as people should read them."""

from __future__ import annotations

import math
import unicodedata
from decimal import Decimal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from curvesmith.data.schema import Variable

MOST_DIGITS_SHOWN = 12
# An interval this many days wide gains nothing from a time of day.
WHOLE_DAYS_FROM = 10


def significant_digits(value: float) -> int:
    """How many digits the shortest text that reads back as this value has."""
    return len(Decimal(repr(float(value))).normalize().as_tuple().digits)


def rounded(value: float, digits: int) -> float:
    """To so many significant digits, but never so that a number below a million ends in padding."""
    if 10**digits <= abs(value) < 1e6:
        return float(round(value))
    return float(f"{value:.{digits - 1}e}")


def exactly(value: float) -> str:
    """The shortest text that reads back as this value: 18, 0.5, 1700000000 or 2.5e-07."""
    if value == 0 or 1e-4 <= abs(value) < 1e10 or not math.isfinite(value):
        return repr(float(value) + 0.0).removesuffix(".0")
    scientific = f"{value:.{significant_digits(value) - 1}e}"
    return min(f"{value:.0f}", scientific, key=len) if 1 < abs(value) < 1e15 else scientific


def figure(value: float | None, digits: int = 6, within: float | None = None) -> str:
    """A number for a table, with more digits if it takes them to show a change of `within`."""
    if value is None:
        return ""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinite"
    if value and within and math.isfinite(within):
        needed = math.ceil(math.log10(abs(value)) - math.log10(within)) + 2
        digits = max(digits, min(needed, MOST_DIGITS_SHOWN))
    short = rounded(value, digits)
    return exactly(short) if abs(short) < 1e6 or digits > 6 else f"{short:.{digits}g}"


def position(variable: Variable, x: float, within: float | None = None) -> str:
    """A value of a predictor that was worked out, as a date where it is one."""
    if variable.origin is None:
        return figure(x, 5, within)
    moment = variable.spelled(x)
    return moment.partition(" ")[0] if within and within >= WHOLE_DAYS_FROM else moment


def interval(ends: tuple[float, float] | None, variable: Variable | None = None) -> str:
    """An interval, in words where an end is unbounded."""
    if ends is None:
        return ""
    width = ends[1] - ends[0]
    low, high = (
        None
        if not math.isfinite(end)
        else position(variable, end, width)
        if variable
        else figure(end, 4, width)
        for end in ends
    )
    below, above = (
        ("earlier", "later") if variable and variable.kind == "date" else ("less", "more")
    )
    if low and high:
        return f"{low} to {high}"
    return f"{low} or {above}" if low else f"{high} or {below}" if high else "unbounded"


def p_value(chance: float | None) -> str:
    return "" if chance is None else "< 0.0001" if chance < 1e-4 else f"{chance:.2g}"


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """One line with nothing that a terminal would obey: such characters are spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def shortened(text: str, most: int) -> str:
    """Printable, and without its middle if it is too long: names often differ at either end."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - 1 - most // 3]}…{text[-(most // 3) :]}"


def columns_taken(text: str) -> int:
    """The width of printable text in a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
