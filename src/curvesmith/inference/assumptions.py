"""Which of the textbook's assumptions the residuals contradict, for one fit or for many groups.

A departure must be both unlikely by chance and large enough to change an answer.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import place_array
from curvesmith.data.schema import Schema
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.kernels.examine import residuals, tile
from curvesmith.losses import Loss
from curvesmith.tolerances import EXACT_FIT, ROUNDING

# Of each test that changes the errors. Together they leave 98 clean fits in 100 alone.
FALSE_SWITCHES = 0.009
FALSE_ALARMS = 0.01  # of each test that only gives a note
LEAST_PATTERN = 0.02  # of the residuals' variance
LEAST_LOG_RATIO = 0.4  # of the variances at the two ends, so a fifth in the scatter
LEAST_CORRELATION = 0.05
LEAST_DISPERSION = 1.1
LEAST_EXPECTED = 0.02  # counts
WINSOR = 6.0  # in median sizes, where a robust fit's residuals stop counting as scatter
FEW_ROWS = 150  # NumPy sorts more than this quicker, but takes one group at a time

Mask = NDArray[np.bool_]


class Assumptions(NamedTuple):
    """All but the last have a value for every group."""

    found: Matrix  # by the slots of `kernels.examine.tile`
    has_scatter: Mask
    is_unequal: Mask
    is_serial: Mask
    dispersion: Vector  # of counts, if that is clearly above 1, and else 1
    levelled: Vector  # for each row, as in `residuals.Residuals`

    @property
    def has_pattern(self) -> Mask:
        is_unlikely = self.found[tile.PATTERN_CHANCE] < FALSE_ALARMS
        return self.has_scatter & is_unlikely & (self.found[tile.PATTERN_SHARE] > LEAST_PATTERN)  # type: ignore[no-any-return]

    @property
    def correlation(self) -> Vector:
        return self.found[tile.CORRELATION]  # type: ignore[no-any-return]


def series_column(schema: Schema) -> int | None:
    """The encoded column that may put the rows in a series: the only x, or the only date."""
    if schema.has_one_axis:
        return 0
    dates = [at for at, each in enumerate(schema.encoded_variables) if each.kind == "date"]
    return dates[0] if len(dates) == 1 else None


def sorting(along: Vector, ends: Indices) -> Indices:
    if len(along) > FEW_ROWS and np.diff(ends).max() > FEW_ROWS:
        return np.concatenate(
            [first + np.argsort(along[first:stop]) for first, stop in pairwise(ends)]
        )
    return residuals.order_within(along, ends)


@np.errstate(all="ignore")
def examine(
    loss: Loss, schema: Schema, evidence: Evidence, spreads: Matrix, errors: str
) -> Assumptions:
    """`spreads` has a row for each group, as in a `Batch`."""
    block, fitted, sensitivities, ends, _ = evidence
    scores, roots = loss.scores(block.y, fitted, block.weights)
    misses = np.empty(0)
    if loss.information is None:
        # On a row that the curve runs through, rounding would get a full score.
        scores[np.abs(evidence.residuals) <= 10 * ROUNDING * np.abs(block.y)] = 0
        misses = loss.standardised(block.y, fitted, block.weights)
        misses = np.clip(misses, *np.array([-WINSOR, WINSOR]) * np.median(np.abs(misses)))
    column = series_column(schema)
    along = fitted if column is None else block.x[column]
    order = sorting(along, ends)
    follows = np.ones(0 if column is None else len(block))
    if len(follows) and not evidence.is_whole:
        follows[1:] = np.abs(np.diff(place_array(block.places)[order])) == 1
    if len(follows) and loss.may_be_overdispersed:  # empty bins are alike, whatever the noise
        follows *= loss.expected_counts(block.y, fitted, block.weights)[order] > LEAST_EXPECTED
    rows = residuals.Residuals(
        scores, misses, roots, sensitivities, fitted, block.x, along, follows, np.zeros(len(block))
    )
    serial_below = 2.0 if errors == "serial" else FALSE_SWITCHES
    found = residuals.examine(rows, order, ends, np.array([FALSE_SWITCHES, serial_below])).T

    has_scatter = spreads[:, 0] > EXACT_FIT * spreads[:, 1]
    is_unequal = has_scatter & (found[tile.UNEQUAL_CHANCE] < FALSE_SWITCHES)
    is_serial = has_scatter & (found[tile.SERIAL_CHANCE] < FALSE_SWITCHES)
    if np.count_nonzero(is_unequal | is_serial):
        is_unequal &= np.abs(found[tile.LOG_VARIANCE_RATIO]) > LEAST_LOG_RATIO
        is_serial &= found[tile.CORRELATION] > LEAST_CORRELATION
    dispersion = np.ones(len(has_scatter))
    if loss.known_dispersion is not None:
        if loss.may_be_overdispersed:
            dispersion[:] = _overdispersion(loss, evidence)
        is_unequal &= dispersion > 1  # otherwise the scatter is as it was said to be
    return Assumptions(found, has_scatter, is_unequal, is_serial, dispersion, rows.levelled)


def _overdispersion(loss: Loss, evidence: Evidence) -> float:
    """Pearson's statistic over its degrees of freedom, or 1 if chance could explain that."""
    block, fitted, sensitivities, *_ = evidence
    squares = loss.standardised(block.y, fitted, block.weights) ** 2
    # A row whose count is next to certain shows nothing of the dispersion.
    expected = loss.expected_counts(block.y, fitted, block.weights)
    squares, expected = squares[expected > LEAST_EXPECTED], expected[expected > LEAST_EXPECTED]
    if (df := len(squares) - len(sensitivities)) < 1:
        return 1.0
    # Small counts make the statistic vary more than a chi-square does.
    shape = df / (1 + np.mean(1 / expected) / 2)
    dispersion = float(squares.sum() / df)
    z = (dispersion ** (1 / 3) - 1 + 2 / (9 * shape)) * math.sqrt(4.5 * shape)  # Wilson-Hilferty
    is_clear = math.erfc(z / math.sqrt(2)) / 2 < FALSE_SWITCHES and dispersion > LEAST_DISPERSION
    return dispersion if is_clear else 1.0
