"""The time zone that a column of moments came with, which travels in its dtype's metadata."""

from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The zone of a column whose offsets from UTC differ, and which names no zone to explain them.
VARIED = "varied"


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


def clock_of(zone: str) -> tzinfo | None:
    """The rules of a zone, where they are known."""
    if zone == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        return None
