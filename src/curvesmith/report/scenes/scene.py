"""What a picture shows, apart from how it is drawn: in Matplotlib, or in the terminal."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.census import Census
from curvesmith.data.recode import positions
from curvesmith.data.schema import Schema
from curvesmith.io.table import place_array
from curvesmith.kernels.arrays import Columns, Indices, Matrix, Vector
from curvesmith.report.scenes.axis import Axis
from curvesmith.report.summary.records import Points

NOTHING = np.empty(0)
NO_PLACES = np.empty(0, np.int64)
CURVE_POINTS = 400
MOST_SERIES = 7  # as many as there are colours that everyone can tell apart
MOST_PANELS = 12
# How far beyond the points a curve or a band may stretch the picture, in the points' own range.
LEEWAY = 0.7
OFF_PICTURE = 10


class Dots(NamedTuple):
    x: Vector = NOTHING
    y: Vector = NOTHING


class Mark(NamedTuple):
    """An answer to a question, with the interval of whichever of x and y was asked for."""

    label: str
    x: float
    y: float
    ends: tuple[float, float] | None
    is_inversion: bool = False

    def shifted(self, along: float) -> "Mark":
        ends = self.ends
        if ends and self.is_inversion:
            ends = ends[0] + along, ends[1] + along
        return self._replace(x=self.x + along, ends=ends)


class Series(NamedTuple):
    """Points and a curve that belong together. Either may be empty."""

    label: str = ""
    points: Dots = Dots()
    curve: Dots = Dots()
    residuals: Dots = Dots()
    sigma: Vector | None = None
    places: Indices = NO_PLACES  # what the user calls each point's row, if points are rows
    excluded: Dots = Dots()  # rows that the user left out
    excluded_places: Indices = NO_PLACES
    # Where a scene has several groups, these take the place of the scene's own.
    marks: Sequence[Mark] = ()
    measured: tuple[float, float] | None = None

    @classmethod
    def of(cls, rows: Block, census: Census, along: Callable[[Columns], Vector]) -> "Series":
        """The kept rows and the excluded ones, at the positions that `along` gives."""
        left_out = excluded_shown(census, rows)
        return cls(
            points=Dots(along(rows.x), rows.y),
            places=place_array(rows.places),
            excluded=Dots(along(left_out.x), left_out.y),
            excluded_places=place_array(left_out.places),
        )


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
    point_label: str = "data"
    reference: tuple[str, float] | None = None  # a labelled height
    y_limits: tuple[float, float] | None = None  # if what is drawn should not decide them

    @property
    def all_marks(self) -> list[Mark]:
        return [*self.marks, *(mark for each in self.series for mark in each.marks)]

    def y_range(self) -> tuple[float, float]:
        """Every point and mark. A curve or a band that runs off to a pole is not followed."""
        if self.y_limits and self.y_axis.shows(np.array(self.y_limits)).all():
            return self.y_limits
        intervals = [mark.ends or () for mark in self.all_marks if not mark.is_inversion]
        needed = [np.array([mark.y for mark in self.all_marks]), *map(np.array, intervals)]
        for each in self.series:
            reach = 0 if each.sigma is None else each.sigma
            needed += [each.points.y, each.points.y - reach, each.points.y + reach, each.excluded.y]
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

    def unbroken(self, y: Vector) -> Vector:
        """A curve with a gap where it leaps across a pole, in place of a vertical line."""
        low, high = self.y_range()
        side = (y > high).astype(int) - (y < low)
        leaps = np.append(side[:-1] * side[1:] < 0, False)[: len(y)] & (self.y_limits is None)
        return np.where(leaps | ~self.y_axis.shows(y), np.nan, y)

    def band_within_reach(self, ends: tuple[Vector, Vector]) -> Matrix:
        """An unbounded end is drawn as running off the picture."""
        low, high = self.y_range()
        reach = OFF_PICTURE * (high - low)
        return np.clip(
            ends, low / OFF_PICTURE**3 if self.y_axis.is_log else low - reach, high + reach
        )

    def span(self, mark: Mark, series: Series) -> Dots:
        """The mark's interval, as far as the picture goes."""
        x, y = np.full(2, mark.x), np.full(2, mark.y)
        if mark.ends and mark.is_inversion:
            return Dots(np.clip(mark.ends, *series.curve.x[[0, -1]]), y)
        return Dots(x, np.clip(mark.ends, *self.y_range()) if mark.ends else y)

    def _visible(self, parts: Sequence[Vector]) -> Vector:
        values = np.concatenate(parts)
        return values[self.y_axis.shows(values)]


def shared_y_axis(scenes: Sequence[Scene]) -> Axis:
    return scenes[0].y_axis._replace(is_log=all(each.y_axis.is_log for each in scenes))


def points_scenes(points: Points, xscale: str = "auto") -> list[Scene]:
    """The response against each predictor."""
    schema, scenes = points.schema, []
    for place, variable in enumerate(schema.predictors):
        series = Series.of(points.kept, points.census, partial(_along, schema, place))
        axis = Axis.suiting(variable, series.points.x).on_scale(xscale, series.points.x)
        scenes.append(Scene(axis, Axis(schema.response), [series]))
    return scenes


def _along(schema: Schema, place: int, x: Columns) -> Vector:
    return positions(schema, x)[place]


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
