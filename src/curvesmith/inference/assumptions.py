"""Which of the textbook's assumptions the residuals contradict, for one fit or for many groups.

A departure must be both unlikely by chance and large enough to change an answer.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.schema import Schema
from curvesmith.inference.evidence import Evidence
from curvesmith.io.table import place_array
from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.kernels.examine import residuals, tile
from curvesmith.kernels.examine.residuals import FALSE_SWITCHES
from curvesmith.losses import Loss
from curvesmith.tolerances import ROUNDING

FALSE_ALARMS = 0.01  # of each test that only gives a note
LEAST_PATTERN = 0.02  # of the residuals' variance
LEAST_DISPERSION = 1.1
LEAST_EXPECTED = 0.02  # counts
WINSOR = 6.0  # in median sizes, where a robust fit's residuals stop counting as scatter
FEW_ROWS = 150  # NumPy sorts more than this quicker, but takes one group at a time

NO_VALUES: Vector = np.empty(0)
NO_ORDER: Indices = np.empty(0, np.int64)

Mask = NDArray[np.bool_]


class Assumptions(NamedTuple):
    """The masks have a value for every group."""

    found: Matrix  # by the slots of `kernels.examine.tile`, and then by group
    levelled: Vector  # where the scatter is unequal, each score's likely size
    dispersion: float  # of counts, if that is clearly above 1, and else 1
    all_hold: bool  # whether the textbook's errors will do for every group

    @property
    def has_scatter(self) -> Mask:
        return self.found[tile.HAS_SCATTER, :] > 0

    @property
    def is_unequal(self) -> Mask:
        return self.found[tile.IS_UNEQUAL, :] > 0

    @property
    def is_serial(self) -> Mask:
        return self.found[tile.IS_SERIAL, :] > 0

    @property
    def is_ordered(self) -> Mask:
        """Whether the rows are a series, in which neighbours could be compared."""
        return self.found[tile.SERIAL_CHANCE, :] < 1

    @property
    def has_pattern(self) -> Mask:
        is_unlikely = self.found[tile.PATTERN_CHANCE, :] < FALSE_ALARMS
        return self.has_scatter & is_unlikely & (self.found[tile.PATTERN_SHARE, :] > LEAST_PATTERN)

    @property
    def correlation(self) -> Vector:
        return self.found[tile.CORRELATION, :]

    def time_column(self, group: int = 0) -> int | None:
        column = int(self.found[tile.TIME_COLUMN, group])
        return None if column < 0 else column


def series_column(schema: Schema) -> int | None:
    """The encoded column that may put the rows in a series: the only x, or the only date.

    Failing that, `examine` looks for one that the rows came sorted by.
    """
    if schema.has_one_axis:
        return 0
    dates = [at for at, each in enumerate(schema.encoded_variables) if each.kind == "date"]
    return dates[0] if len(dates) == 1 else None


def sorting(along: Vector, ends: Indices) -> Indices:
    """The order that sorts each group's rows."""
    order = _sorting_if_long(along, ends)
    return order if len(order) else residuals.order_within(along, ends)


def _sorting_if_long(along: Vector, ends: Indices) -> Indices:
    if len(along) <= FEW_ROWS or np.diff(ends).max() <= FEW_ROWS:
        return NO_ORDER
    return np.concatenate([first + np.argsort(along[first:stop]) for first, stop in pairwise(ends)])


@np.errstate(all="ignore")
def examine(
    loss: Loss, schema: Schema, evidence: Evidence, spreads: Matrix, errors: str
) -> Assumptions:
    """`spreads` has a row for each group, as in a `Batch`."""
    block, fitted, sensitivities, ends, _ = evidence
    y, weights, column = block.y, block.weights, series_column(schema)
    scores, roots = loss.scores(y, fitted, weights)
    misses = shows_noise = NO_VALUES
    dispersion = 1.0
    if loss.information is None:
        # On a row that the curve runs through, rounding would get a full score.
        scores[np.abs(evidence.residuals) <= 10 * ROUNDING * np.abs(y)] = 0
        misses = loss.standardised(y, fitted, weights)
        misses = np.clip(misses, *np.array([-WINSOR, WINSOR]) * np.median(np.abs(misses)))
    elif loss.may_be_overdispersed:
        expected = loss.expected_counts(y, fitted, weights)
        shows_noise = np.where(expected > LEAST_EXPECTED, 1.0, 0.0)  # empty bins are all alike
        dispersion = _overdispersion(loss, evidence, expected)
    along = fitted if column is None else block.x[column]
    places = NO_VALUES if evidence.is_whole else place_array(block.places).astype(np.float64)
    rows = residuals.Residuals(
        scores, misses, roots, sensitivities, fitted, block.x, -1 if column is None else column,
        places, shows_noise,
    )  # fmt: skip
    found, levelled, failures = residuals.examine(
        rows, _sorting_if_long(along, ends), ends, np.ascontiguousarray(spreads), errors == "serial"
    )
    if failures and loss.known_dispersion is not None and dispersion == 1:
        found[:, tile.IS_UNEQUAL] = 0  # the scatter is as it was said to be
    return Assumptions(found.T, levelled, dispersion, not failures and dispersion == 1)


def _overdispersion(loss: Loss, evidence: Evidence, expected: Vector) -> float:
    """Pearson's statistic over its degrees of freedom, or 1 if chance could explain that."""
    block, fitted, sensitivities, *_ = evidence
    squares = loss.standardised(block.y, fitted, block.weights) ** 2
    # A row whose count is next to certain shows nothing of the dispersion.
    squares, expected = squares[expected > LEAST_EXPECTED], expected[expected > LEAST_EXPECTED]
    if (df := len(squares) - len(sensitivities)) < 1:
        return 1.0
    # Small counts make the statistic vary more than a chi-square does.
    shape = df / (1 + np.mean(1 / expected) / 2)
    dispersion = float(squares.sum() / df)
    z = (dispersion ** (1 / 3) - 1 + 2 / (9 * shape)) * math.sqrt(4.5 * shape)  # Wilson-Hilferty
    is_clear = math.erfc(z / math.sqrt(2)) / 2 < FALSE_SWITCHES and dispersion > LEAST_DISPERSION
    return dispersion if is_clear else 1.0
