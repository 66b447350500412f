"""The time zone that a column of moments came with, which travels in its dtype's metadata."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError

# The zone of a column whose offsets from UTC differ, and which names no zone to explain them.
VARIED = "varied"
# Of times in a model that was saved without its zone. Any time is taken in UTC.
UNRECORDED = "unrecorded"


def zone_of(moments: NDArray[Any]) -> str | None:
    """A name such as Europe/Paris, an offset such as +05:30, `VARIED`, or `None` for no zone."""
    metadata = moments.dtype.metadata
    return metadata.get("zone") if metadata else None


def with_zone(moments: NDArray[Any], zone: str | None) -> NDArray[np.datetime64]:
    """Moments in UTC, marked as having been written in `zone`."""
    if zone is None:
        return moments
    return moments.view(np.dtype(moments.dtype.str, metadata={"zone": zone}))


def common_zone(zones: Iterable[str | None]) -> str | None:
    known = {zone for zone in zones if zone is not None}
    return VARIED if len(known) > 1 else next(iter(known), None)


def offset_zone(minutes: int) -> str:
    hours, rest = divmod(abs(minutes), 60)
    return f"{'-' if minutes < 0 else '+'}{hours:02}:{rest:02}" if minutes else "UTC"


def name_of(zone: tzinfo) -> str:
    """What `zone_of` calls one of Python's zones."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    offset = zone.utcoffset(None)
    return VARIED if offset is None else offset_zone(round(offset.total_seconds() / 60))


def clock_of(zone: str | None) -> tzinfo | None:
    """The rules of a zone, where they are known."""
    if zone is None or zone in (VARIED, UNRECORDED):
        return None
    if zone == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        return None


def on_clock_of(zone: str | None, moments: NDArray[Any], name: str) -> NDArray[Any]:
    """Moments that can be compared with a column's. Those with no zone are in the column's."""
    if (
        zone == UNRECORDED
        or (zone is None) == (zone_of(moments) is None)
        or np.isnat(moments).all()
    ):
        return moments
    if zone is None:
        raise InputError(
            f"The fitted times of {name} have no time zone, but these have one. Give them on the "
            "same clock, without a zone."
        )
    if (clock := clock_of(zone)) is None:
        raise InputError(
            f"The times in the data have differing offsets from UTC, so those for {name} need one "
            "too, as in 2024-01-09T10:00+01:00."
        )
    # Clocks change only on whole minutes.
    minutes, places = np.unique(moments.astype("datetime64[m]"), return_inverse=True)
    offsets = [_offset(minute, clock, zone) for minute in minutes.tolist()]
    shifted: NDArray[Any] = moments - np.array(offsets, "timedelta64[us]")[places]
    return shifted


def _offset(local: datetime | None, clock: tzinfo, zone: str) -> timedelta | None:
    if not isinstance(local, datetime):
        return timedelta()
    earlier, later = (local.replace(tzinfo=clock, fold=fold).utcoffset() for fold in (0, 1))
    if earlier != later:
        raise InputError(
            f"{local} comes twice or never in {zone}, as the clocks change then. Give its offset "
            "from UTC."
        )
    return earlier
