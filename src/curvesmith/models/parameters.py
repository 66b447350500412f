"""What the user says about a model's parameters: where they start, are fixed or are bounded."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from curvesmith.errors import InputError

Numbers = Mapping[str, float]
Bounds = Mapping[str, tuple[float | None, float | None]]


NONE: Mapping[str, Any] = {}


class Parameters(NamedTuple):
    start: Numbers = NONE
    fixed: Numbers = NONE
    bounds: Mapping[str, tuple[float, float]] = NONE

    @classmethod
    def of(cls, start: Any, fix: Any, bounds: Any) -> "Parameters":
        if start is fix is bounds is None:
            return cls()
        given = cls(_numbers(start, "start"), _numbers(fix, "fix"), _bounds(bounds))
        for name, (low, high) in given.bounds.items():
            if not low < high:
                raise InputError(
                    f"The low bound of {name} must be below its high one. To hold it at a value, "
                    "fix it."
                )
            if not low <= given.start.get(name, low) <= high:
                raise InputError(
                    f"The start for {name} lies outside its bounds, {low:g} to {high:g}. Move one "
                    "of them."
                )
        return given


def check_names(given: Collection[str], known: Collection[str], option: str) -> None:
    for name in given:
        if name not in known:
            raise InputError(
                f"{option} names {name!r}, but the parameters to fit are "
                f"{', '.join(known) or 'none'}."
            )


def _numbers(given: Any, option: str) -> dict[str, float]:
    if given is None:
        return {}
    try:
        numbers = {name: float(value) for name, value in given.items()}
    except (AttributeError, TypeError, ValueError):
        numbers = {"": math.nan}
    if not all(map(math.isfinite, numbers.values())):
        raise InputError(
            f"{option} must map names to finite numbers, as in {{'a': 1.5}}, not {given!r}."
        )
    return numbers


def _bounds(given: Any) -> dict[str, tuple[float, float]]:
    if given is None:
        return {}
    try:
        return {
            name: (
                -math.inf if low is None else float(low),
                math.inf if high is None else float(high),
            )
            for name, (low, high) in given.items()
        }
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"bounds must map names to (low, high), with None for no limit, not {given!r}."
        ) from None
