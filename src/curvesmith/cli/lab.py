"""The options of `fit` for groups that are fitted together, and for reading off unknowns."""

from collections.abc import Mapping
from typing import Any

from curvesmith.cli.options import option, together
from curvesmith.errors import InputError

groups = together(
    option("--share", "NAME...", "A parameter that all the groups have in common."),
    option("--same", "NAME...", "Test whether a parameter is the same in every group."),
    option("--ratio", "NAME=GROUP...", "Each group's parameter over this group's: ec50=A."),
)


def ratios_of(given: Mapping[str, Any], groupings: int) -> dict[str, Any] | None:
    """Each parameter, with the group that the others are compared to."""
    if not groupings and (given["share"] or given["same"] or given["ratio"]):
        raise InputError("--share, --same and --ratio are about groups. Add --by or --each.")
    ratios: dict[str, Any] = {}
    for text in given["ratio"]:
        name, _, group = (part.strip() for part in text.partition("="))
        if not group or name in ratios:
            raise InputError(
                f"--ratio takes NAME=GROUP once for each parameter, as in ec50=A, not {text!r}."
            )
        ratios[name] = tuple(map(str.strip, group.split(","))) if groupings > 1 else group
    return ratios or None
