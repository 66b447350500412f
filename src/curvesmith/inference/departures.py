"""The notes that say what the residuals showed, and what the errors do about it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from curvesmith.data.schema import Schema
from curvesmith.inference.assumptions import Assumptions, Mask, series_column
from curvesmith.kernels.examine.tile import LOG_VARIANCE_RATIO

TEXTBOOK = "--errors classical gives the textbook's."
MISSED_SHAPE = (
    "The residuals follow a pattern, so the model misses some of the data's shape. Look at the "
    "plot, and try another model or `compare`."
)


class Finding(NamedTuple):
    """A note that some groups get. Its words are made only when they are wanted."""

    code: str
    is_found: Mask
    message: Callable[[int], str]
    changes_errors: bool = False


def departures(errors: str, schema: Schema, assumptions: Assumptions) -> Iterator[Finding]:
    is_auto, has_pattern = errors == "auto", assumptions.has_pattern
    is_unequal, is_serial = assumptions.is_unequal, assumptions.is_serial

    def outcome(kind: str) -> str:
        if is_auto:
            return f"so {kind} errors are used; {TEXTBOOK}"
        return "so these errors and bands do not hold. Use --errors auto."

    def pattern(group: int) -> str:
        kind = "serial" if is_serial[group] else "sandwich" if is_unequal[group] else ""
        allowed = f" Meanwhile {kind} errors allow for some of that; {TEXTBOOK}"
        return MISSED_SHAPE + allowed * (is_auto and bool(kind))

    def unequal(group: int) -> str:
        ratio = np.exp(abs(assumptions.found[LOG_VARIANCE_RATIO, group]) / 2)
        factor = float(f"{ratio:.2g}")
        return f"The scatter is unequal, by a factor of about {factor:g}, {outcome('sandwich')}"

    def serial(group: int) -> str:
        name = schema.encoded_names[series_column(schema) or 0]
        return (
            f"Neighbours along {name} have similar residuals (correlation "
            f"{assumptions.correlation[group]:.2f}), {outcome('serial')}"
        )

    def overdispersed(group: int) -> str:
        return (
            f"The counts vary {assumptions.dispersion:.3g} times as much as the model expects, "
            f"{outcome('quasi-likelihood')}"
        )

    # A missed shape makes residuals look unequal and alike, and is then the one cause to name.
    yield Finding(
        "residual-pattern", has_pattern, pattern, is_auto and bool((is_serial | is_unequal).any())
    )
    if errors in ("auto", "classical", "serial"):
        yield Finding("unequal-scatter", is_unequal & ~has_pattern, unequal, is_auto)
    if errors in ("auto", "classical", "robust"):
        yield Finding("autocorrelation", is_serial & ~has_pattern, serial, is_auto)
    if errors in ("auto", "classical"):
        is_overdispersed = ~is_unequal & (assumptions.dispersion > 1)
        yield Finding("overdispersed", is_overdispersed, overdispersed, is_auto)
