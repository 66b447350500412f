"""What a picture shows, apart from how it is drawn: in Matplotlib, or in the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.census import Census
from curvesmith.data.recode import positions
from curvesmith.kernels.arrays import Vector
from curvesmith.report.scenes.axis import Axis
from curvesmith.report.summary.records import Points

NOTHING = np.empty(0)
# How far beyond the points a curve or a band may stretch the picture, in the points' own range.
LEEWAY = 0.7


class Dots(NamedTuple):
    x: Vector = NOTHING
    y: Vector = NOTHING


class Series(NamedTuple):
    """Points and a curve that belong together. Either may be empty."""

    label: str = ""
    points: Dots = Dots()
    curve: Dots = Dots()
    residuals: Dots = Dots()
    sigma: Vector | None = None
    excluded: Dots = Dots()  # rows that the user left out


class Mark(NamedTuple):
    """An answer to a question, with the interval of whichever of x and y was asked for."""

    label: str
    x: float
    y: float
    ends: tuple[float, float] | None
    is_inversion: bool = False


@dataclass
class Scene:
    x_axis: Axis
    y_axis: Axis
    series: Sequence[Series]
    curve_label: str = "fit"
    residual_label: str = "residual"
    # By label, along the first series' curve, from the narrowest to the widest.
    bands: Mapping[str, tuple[Vector, Vector]] = field(default_factory=dict)
    shares: Dots = field(default_factory=Dots)  # of yes among neighbouring rows
    marks: Sequence[Mark] = ()
    components: Sequence[Dots] = ()  # the peaks that the first series' curve is the sum of
    measured: tuple[float, float] = (-np.inf, np.inf)  # outside this the curve is extrapolated

    def y_range(self) -> tuple[float, float]:
        """Every point and mark. A curve or a band that runs off to a pole is not followed."""
        intervals = [mark.ends or () for mark in self.marks if not mark.is_inversion]
        needed = [np.array([mark.y for mark in self.marks]), *map(np.array, intervals)]
        for each in self.series:
            reach = 0 if each.sigma is None else each.sigma
            needed += [each.points.y - reach, each.points.y + reach, each.excluded.y]
        curves = [each.curve.y for each in self.series]
        if not any(len(each.points.y) for each in self.series):
            needed += curves
        core = self._visible(needed)
        if not len(core):
            return 0.0, 1.0
        low, high = core.min(), core.max()
        if high - low <= 1e-12 * abs(high):  # flat, but for rounding
            core = np.array([low, high]) + 0.05 * (abs(high) or 1) * np.array([-1, 1])
            low, high = core
        least, most = low - LEEWAY * (high - low), high + LEEWAY * (high - low)
        wanted = self._visible([core, *curves, *(end for b in self.bands.values() for end in b)])
        least = max(least, low / 3) if self.y_axis.is_log else least
        return float(max(wanted.min(), least)), float(min(wanted.max(), most))

    def _visible(self, parts: Sequence[Vector]) -> Vector:
        values = np.concatenate(parts)
        return values[np.isfinite(values) & (values > (0 if self.y_axis.is_log else -np.inf))]


def shared_y_axis(scenes: Sequence[Scene]) -> Axis:
    return scenes[0].y_axis._replace(is_log=all(each.y_axis.is_log for each in scenes))


def points_scenes(points: Points) -> list[Scene]:
    """The response against each predictor."""
    schema, rows = points.schema, points.kept
    left_out = excluded_shown(points.census, rows)
    scenes = []
    for variable, x, others in zip(
        schema.predictors, positions(schema, rows.x), positions(schema, left_out.x), strict=True
    ):
        series = Series(points=Dots(x, rows.y), excluded=Dots(others, left_out.y))
        scenes.append(Scene(Axis.suiting(variable, x), Axis(schema.response), [series]))
    return scenes


def excluded_shown(census: Census, kept: Block) -> Block:
    """The excluded rows to draw. Where they outnumber the rest, they do not widen the picture."""
    rows = census.some_excluded or kept.take(slice(0))
    if census.excluded <= census.used:
        return rows
    values, (low, high) = np.vstack([rows.x, rows.y]).T, census.bounds
    return rows.take(np.flatnonzero(((low <= values) & (values <= high)).all(axis=1)))


def rows_shown(kept: Block, used: int) -> str:
    """Says so if a picture has only some of the rows."""
    if not len(kept):
        return f"saved model, fitted to {used:,} rows"
    return f"{used:,} rows" if len(kept) == used else f"a sample of {len(kept):,} of {used:,} rows"
