"""pandas' periods, from the counts that it stores for them, without pandas."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.cells.dates import FINE_MOMENT, MOMENT

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
# NumPy's unit for each of pandas' own, in its present and its older spelling.
_UNITS = {"D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_UNITS |= {"H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def period_starts(ordinals: Any, frequency: str, name: str) -> NDArray[np.datetime64]:
    """The first moment of each period. `frequency` is the likes of M, Q-MAR or W-SUN."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if unit in _MONTHS_IN:
        # A year that ends before December began in the calendar year before.
        early = len(_MONTHS) - 1 - _MONTHS.index(end or "DEC")
        starts = (counts * _MONTHS_IN[unit] - early).astype("datetime64[M]")
    elif unit == "W":
        # Week 0 ends on the first such weekday from Sunday 28 December 1969 on.
        last_day = 7 * counts - 4 + (_WEEKDAYS.index(end or "SUN") + 1) % 7
        starts = (last_day - 6).astype("datetime64[D]")
    elif unit == "B":
        starts = np.busday_offset("1970-01-01", counts, "forward")
    elif unit in _UNITS:
        starts = counts.astype(f"datetime64[{_UNITS[unit]}]")
    else:
        raise InputError(f"{name!r} holds periods of {frequency}. Save them as timestamps.")
    moments: NDArray[np.datetime64] = starts.astype(FINE_MOMENT if unit in ("ns", "N") else MOMENT)
    moments[ordinals.is_null().to_numpy()] = np.datetime64("NaT", "us")
    return moments
