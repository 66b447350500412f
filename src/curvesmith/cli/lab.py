"""What `fit` does with the options for comparing groups and for unknowns."""

from collections.abc import Mapping, Sequence
from typing import Any

from curvesmith.data.keys import parts_of
from curvesmith.errors import InputError
from curvesmith.inference.calibration import Unknown
from curvesmith.io.writing import as_csv
from curvesmith.report.render import frames


def unknowns_csv(by_group: Mapping[Any, Sequence[Unknown]], by: Sequence[str] = ()) -> bytes:
    import polars

    keys = [parts_of(key, len(by)) for key, own in by_group.items() for _ in own]
    rows = [each for own in by_group.values() for each in own]
    table = frames.records(rows).cast({"flag": polars.String})
    table = table.drop("dilution") if all(each.dilution == 1 for each in rows) else table
    columns = [*(polars.Series(values) for values in zip(*keys, strict=True)), *table]
    columns[0] = columns[0].cast(polars.String)
    return as_csv([*by, *table.columns], columns)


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
