"""Dates as people write them, one cell at a time."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import lru_cache

from curvesmith.io.cells.digits import UNIX, UNIX_FORMAT

# Splits the time of day from the day. Both Python and Polars run this pattern.
STAMP = (
    r"(?i)^(?P<day>.+?)(?:(?:T|_|,? +|,? at )(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?\s?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?P<zone>(?:z|utc|gmt)?(?:(?P<east>[+-])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?)?))?$"
)
ORDERS = ("day-first", "month-first", "year-first")
# Spreadsheets put these two-digit years in the 1900s, and C and Python in the 2000s.
DISPUTED_YEARS = range(30, 69)

_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for spelling in (name, name[:3])
}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_ORDINAL = re.compile(r"(?<=[0-9])(?:st|nd|rd|th)\b(?: of\b)?")
_NUMERIC = re.compile(r"([0-9]{1,4})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{1,4})\.?")
_YEAR_AND_MONTH = re.compile(r"([0-9]{4})[-/]([0-9]{2})|([0-9]{1,2})[-/]([0-9]{4})")
_QUARTER = re.compile(r"([0-9]{4})[- ]?q([1-4])|q([1-4])[- ]([0-9]{4})")
_NAMED = re.compile(r"(?:([0-9]{1,4})[-/. ]*)?([a-z]{3,9})[-/., ]*([0-9]{1,4})(?:[-/, ]+([0-9]+))?")

# A year as written, a month and a day.
_Fields = tuple[str, int, int]


@lru_cache(maxsize=4096)
def parse_day(text: str) -> dict[str, date]:
    """The day that `text` means under each order that makes sense of it."""
    days = {}
    for order, (year, month, day) in _fields(text.lower()).items():
        if len(year) in (2, 4):
            century = 0 if len(year) == 4 else 1900 if int(year) >= DISPUTED_YEARS.stop else 2000
            try:
                days[order] = date(century + int(year), month, day)
            except ValueError:
                continue
    return days


def looks_year_first(texts: Sequence[str], days: Sequence[date]) -> bool:
    """Whether dates such as 24/01/15 and 24/01/16, read as `days`, lie far closer year first."""
    others = [parse_day(re.sub("[/.]", "-", text)).get("year-first") for text in texts]
    known = [day for day in others if day is not None]
    return len(known) == len(days) > 1 and 10 * (max(known) - min(known)) < max(days) - min(days)


def has_disputed_century(text: str, day: date) -> bool:
    return day.year - 2000 in DISPUTED_YEARS and str(day.year) not in text


def _fields(text: str) -> dict[str, _Fields]:
    text = _ORDINAL.sub("", _WEEKDAY.sub("", text))
    if match := _NUMERIC.fullmatch(text):
        left, mark, middle, right = match.groups()
        year_first = (left, int(middle), int(right))
        if len(left) == 4:
            return dict.fromkeys(ORDERS, year_first)
        fields = {"day-first": (right, int(middle), int(left))}
        # Nobody writes the month first with dots, and only dashes suggest a short year first
        # (but see `looks_year_first`).
        if mark != "." or int(middle) > 12:
            fields["month-first"] = (right, int(left), int(middle))
        if mark == "-" and len(right) == 2:
            fields["year-first"] = year_first
        return fields
    certain = _certain_fields(text)
    return dict.fromkeys(ORDERS, certain) if certain else {}


def _certain_fields(text: str) -> _Fields | None:
    if match := _YEAR_AND_MONTH.fullmatch(text):
        return match[1] or match[4], int(match[2] or match[3]), 1
    if match := _QUARTER.fullmatch(text):
        return match[1] or match[4], 3 * int(match[2] or match[3]) - 2, 1
    match = _NAMED.fullmatch(text)
    if match is None or match[2] not in _MONTHS:
        return None
    numbers = [number for number in match.group(1, 3, 4) if number]
    if len(numbers) == 1 and len(numbers[0]) == 4:
        return numbers[0], _MONTHS[match[2]], 1
    if len(numbers) != 2:
        return None
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return (year, _MONTHS[match[2]], int(day)) if len(day) <= 2 else None


def parse_formatted(text: str, *strptime_formats: str) -> datetime | None:
    """The moment in UTC that `text` means in the first of the formats that fits."""
    for form in strptime_formats:
        try:
            moment = datetime.strptime(text, form)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        except (ValueError, OverflowError, re.error):
            continue
    return None


def fits_format(text: str, form: str) -> bool:
    return bool(re.match(UNIX, text) if form == UNIX_FORMAT else parse_formatted(text, form))


def is_date(text: str) -> bool:
    match = re.match(STAMP, text) if len(text) < 80 else None
    return bool(match and parse_day(match["day"]))
