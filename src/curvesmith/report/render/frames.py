"""Results as Polars frames."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from curvesmith.inference.calibration import Unknown
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.hypotheses import Test
from curvesmith.inference.intervals.bands import band, band_kinds
from curvesmith.inference.summary import Summary
from curvesmith.kernels.arrays import Columns

if TYPE_CHECKING:
    import polars


def frame(columns: dict[str, Any]) -> "polars.DataFrame":
    """A column with no values is one of numbers."""
    import polars

    return polars.DataFrame(columns, nan_to_null=True, strict=False).cast(
        {polars.Null: polars.Float64}
    )


def records(rows: Sequence[Any]) -> "polars.DataFrame":
    """From named tuples, of which there is at least one."""
    return frame(dict(zip(rows[0]._fields, map(list, zip(*rows, strict=True)), strict=True)))


def unknowns(rows: Sequence[Unknown]) -> "polars.DataFrame":
    """With the dilution only where it takes that to tell the rows apart."""
    import polars

    found = records(rows).cast({"flag": polars.String})
    return found.drop("dilution") if len({each.sample for each in rows}) == len(rows) else found


def parameters(summary: Summary) -> "polars.DataFrame":
    quantities, p_values = summary.parameters, summary.estimate.p_values
    return frame(
        {
            "parameter": [each.name for each in quantities],
            "value": [each.value for each in quantities],
            "stderr": [each.stderr for each in quantities],
            "low": [each.interval and each.interval[0] for each in quantities],
            "high": [each.interval and each.interval[1] for each in quantities],
            "p": [p_values[each.name] for each in quantities],
        }
    )


def forecast(estimate: Estimate, x: Columns, level: float) -> "polars.DataFrame":
    """With the widest band that the fit has."""
    low, high = band(estimate, x, ("confidence", *band_kinds(estimate))[-1], level)
    later = [estimate.schema.predictors[0].decode(each) for each in x[0].tolist()]
    return frame({"x": later, "y": estimate.predict(x), "low": low, "high": high})


def tests(by_term: Mapping[str, Test]) -> "polars.DataFrame":
    columns = {
        name: [getattr(each, name) for each in by_term.values()]
        for name in ("df", "statistic", "p")
    }
    return frame({"term": list(by_term), **columns})
