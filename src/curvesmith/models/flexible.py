"""Models whose formula depends on a count, or on a *layout* that the rows decide."""

from collections.abc import Iterator
from typing import NamedTuple

from curvesmith.formula.tree import ONE, ZERO, Node, call, data, number, parameter, sum_of

MOST_BREAKS = 20
X = data(0)
SEASONS = {"day": 1.0, "week": 7.0, "year": 365.25}

Layout = tuple[float, ...]


def _times(name: str, tree: Node) -> Node:
    return call("*", parameter(name), tree)


def _line(along: Node = X) -> list[Node]:
    return [parameter("intercept"), _times("slope", along)]


def piecewise(breaks: int) -> Node:
    """Each `change` is that of the slope, at the `break` of the same number."""
    hinges = (
        _times(f"change{at}", call("max", call("-", X, parameter(f"break{at}")), ZERO))
        for at in range(1, breaks + 1)
    )
    return sum_of([*_line(), *hinges])


def smooth(layout: Layout) -> Node:
    """A cubic spline, which is straight beyond its knots if the terms cancel as they should.

    The layout says whether it is a spline in the logarithm of x, and then gives the knots.
    """
    along, knots = call("log", X) if any(layout[:1]) else X, layout[1:]
    cubes = (
        _times(f"knot{at}", call("^", call("abs", call("-", along, number(knot))), number(3)))
        for at, knot in enumerate(knots, 1)
    )
    return sum_of([*_line(along), *cubes])


class Wave(NamedTuple):
    period: float  # of its season, in days
    harmonic: int  # negative for a sine

    @property
    def name(self) -> str:
        season = next(name for name, period in SEASONS.items() if period == self.period)
        return f"{season}_{'sin' if self.harmonic < 0 else 'cos'}{abs(self.harmonic)}"

    @property
    def tree(self) -> Node:
        turns = call("*", call("*", number(2 * abs(self.harmonic)), Node("constant", (), "pi")), X)
        return call("sin" if self.harmonic < 0 else "cos", call("/", turns, number(self.period)))


class Seasons(NamedTuple):
    is_curved: bool = False
    is_multiplicative: bool = False
    waves: tuple[Wave, ...] = ()

    @classmethod
    def of(cls, layout: Layout) -> "Seasons":
        waves = map(Wave, layout[2::2], map(int, layout[3::2]))
        return cls(any(layout[:1]), any(layout[1:2]), tuple(waves))

    @property
    def layout(self) -> Layout:
        numbers: Iterator[float] = (each for wave in self.waves for each in wave)
        return tuple(map(float, (self.is_curved, self.is_multiplicative, *numbers)))


def seasonal(layout: Layout) -> Node:
    is_curved, is_multiplicative, waves = Seasons.of(layout)
    trend = _line() + [_times("curvature", call("^", X, number(2)))] * is_curved
    season = [_times(wave.name, wave.tree) for wave in waves]
    if is_multiplicative:
        return call("*", sum_of(trend), sum_of([ONE, *season]))
    return sum_of(trend + season)


SHAPED_BY_ROWS = {"smooth": smooth, "seasonal": seasonal}
