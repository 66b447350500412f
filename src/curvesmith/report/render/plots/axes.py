"""Scales, ticks and labels."""

import re
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MaxNLocator, ScalarFormatter

from curvesmith.data.schema import DAY
from curvesmith.io.cells.zones import clock_of
from curvesmith.report.render.plots.picture import literal, wrapped
from curvesmith.report.scenes.axis import Axis

LABEL_SIZE, TICK_SIZE = 10, 9
MOST_LABELLED_LEVELS = 30
FEW_DECADES = 50  # as a ratio
RAISED = str.maketrans("−0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
GREY = "#666666"


def shown(axis: Axis, positions: Any) -> Any:
    """Positions as Matplotlib takes them: real dates, so that users can add their own."""
    origin = axis.variable.origin
    return positions if origin is None else origin + np.asarray(positions) * DAY


def set_up_axes(ax: Axes, x_axis: Axis, y_axis: Axis, size: tuple[float, float]) -> None:
    """Set up both axes, for a plot of about this many inches."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_in_layout(False)  # to measure one is to work out its ticks again
    ax.tick_params(which="both", labelsize=TICK_SIZE)
    ax.grid(color="#888888", alpha=0.16, linewidth=0.6)
    ax.set_axisbelow(True)
    for ruler, axis, inches in zip((ax.xaxis, ax.yaxis), (x_axis, y_axis), size, strict=True):
        name = axis.variable.name
        is_short = max(map(len, name.split("\n"))) < 15 and name.replace("\n", "").isprintable()
        text = name if is_short else wrapped(name, inches, LABEL_SIZE)
        ruler.set_label_text(text, **literal(LABEL_SIZE, text))
        if ruler is ax.xaxis and len(name) > 12 * (inches - 1.8) and not axis.variable.levels:
            ruler.labelpad = 14  # clear of any offset, such as +1.7e9, at the axis's end
        if axis.variable.levels:
            _by_label(ax, ruler, axis.variable.levels, inches)
        elif axis.variable.origin is not None:
            clock = clock_of(axis.variable.zone)
            dates = AutoDateLocator(clock, minticks=2, maxticks=max(round(1.3 * inches), 5))  # type: ignore[no-untyped-call]
            ruler.set_major_locator(dates)
            ruler.set_major_formatter(ConciseDateFormatter(dates, clock))  # type: ignore[no-untyped-call]
        elif axis.is_log:
            _by_ratio(ax, ruler, axis, inches)
        else:
            per_inch = 1.3 if ruler is ax.xaxis else 2.5
            bins = int(np.clip(per_inch * inches, 3, 8))
            ruler.set_major_locator(
                MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10], integer=axis.is_count)
            )
            ruler.set_major_formatter(_PlainFormatter())


class _PlainFormatter(ScalarFormatter):
    """Without Matplotlib's mathematics, whose every digit would be a text of its own in an SVG."""

    def __init__(self) -> None:
        super().__init__(useMathText=False)
        self.set_powerlimits((-4, 6))

    def get_offset(self) -> str:
        powers = re.sub(r"e(−?\d+)", lambda m: "×10" + m[1].translate(RAISED), super().get_offset())
        return powers.removeprefix("1") if powers.startswith("1×") else powers


def _by_ratio(ax: Axes, ruler: Ruler, axis: Axis, inches: float) -> None:
    set_scale = ax.set_xscale if ruler is ax.xaxis else ax.set_yscale
    if axis.linear_below:
        set_scale("symlog", linthresh=axis.linear_below, linscale=0.8)
    else:
        set_scale("log", nonpositive="mask")
    ruler.get_major_locator().set_params(numticks=max(round(1.8 * inches), 4))  # type: ignore[call-arg]
    ruler.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ruler.set_minor_formatter(FuncFormatter(partial(_between_decades, ruler)))


def _between_decades(ruler: Ruler, value: float, _: int) -> str:
    """An axis that spans few decades would otherwise have one number on it, or none."""
    low, high = ruler.get_view_interval()
    if low <= 0 or high > FEW_DECADES * low:
        return ""
    return f"{value:g}" if high < 4 * low or f"{value:e}"[:3] in ("2.0", "5.0") else ""


def _by_label(ax: Axes, ruler: Ruler, levels: tuple[str, ...], inches: float) -> None:
    step = -(-len(levels) // min(MOST_LABELLED_LEVELS, max(int(5 * inches), 2)))
    places = range(0, len(levels), step)
    room = 0.85 * inches / len(places)
    is_upright = ruler is ax.xaxis and room < 0.5
    labels = [
        wrapped(levels[place], 1.0, TICK_SIZE, 1)
        if is_upright or ruler is ax.yaxis
        else wrapped(levels[place], room, TICK_SIZE)
        for place in places
    ]
    ruler.set_ticks(places, labels, rotation=90 * is_upright, **literal(TICK_SIZE, *labels))
    (ax.set_xlim if ruler is ax.xaxis else ax.set_ylim)(-0.5, len(levels) - 0.5)
