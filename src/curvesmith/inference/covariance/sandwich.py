"""Covariances that hold where the textbook's does not, as mixings of a curve's directions.

Each is a stack, with a matrix for each group of the evidence.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.data.block import CLUSTER
from curvesmith.inference.assumptions import sorting
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Indices, Matrix, MatrixStack, Vector
from curvesmith.kernels.examine import tile
from curvesmith.kernels.examine.noise import FEWEST_STRETCHES
from curvesmith.kernels.examine.residuals import coloured
from curvesmith.kernels.examine.tables import sums_by_key
from curvesmith.losses import Loss
from curvesmith.tolerances import ROUNDING

LEAST_SLACK = 1e-6  # one less a row's leverage
TRUSTED_REPEATS = 4  # rows that repeat a time, at which their scatter is half believed


class Sandwich(NamedTuple):
    """The cost's curvature, and the covariance of its gradient. Those of blocks add."""

    bread: MatrixStack
    meat: MatrixStack

    def merge(self, other: "Sandwich") -> "Sandwich":
        return Sandwich(self.bread + other.bread, self.meat + other.meat)

    def mixing(self) -> MatrixStack:
        return root(self.meat) @ np.linalg.pinv(self.bread, hermitian=True)


def root(grams: MatrixStack) -> MatrixStack:
    """Symmetric square roots."""
    values, vectors = np.linalg.eigh(grams)
    return _rebuilt(np.sqrt(np.maximum(values, 0)), vectors)


def whitened(grams: MatrixStack, by: MatrixStack) -> MatrixStack:
    """In the units in which `by` is the identity, as far as it has full rank."""
    values, vectors = np.linalg.eigh(by)
    is_seen = values > ROUNDING * values[..., -1:]
    whitening = _rebuilt(np.where(is_seen, values, np.inf) ** -0.5, vectors)
    return whitening @ grams @ whitening


def _rebuilt(values: Matrix, vectors: MatrixStack) -> MatrixStack:
    return (vectors * values[..., np.newaxis, :]) @ vectors.mT


def hc3(loss: Loss, evidence: Evidence) -> Sandwich:
    """Each row speaks for its own scatter."""
    block, fitted, columns, *_ = evidence
    _, _, slopes, curvatures = loss.parts(block.y, fitted, block.weights)
    information = curvatures / (2 * loss.unit_cost) if loss.information else block.weights
    # A row of high leverage draws the curve to itself, and so understates its own scatter.
    slack = np.maximum(1 - information * np.einsum("ij,ij->j", columns, columns), LEAST_SLACK)
    scores = columns * (slopes / slack)
    return Sandwich(evidence.grams(columns * curvatures, columns), evidence.grams(scores, scores))


def levelled_mixing(
    loss: Loss, evidence: Evidence, levelled: Vector, is_penalised: bool = False
) -> MatrixStack:
    """A sandwich of the scores' likely sizes, which few rows give more surely than HC3 does."""
    block, fitted, sensitivities, *_ = evidence
    columns = sensitivities * loss.scores(block.y, fitted, block.weights)[1]
    meat = evidence.grams(columns * levelled**2, columns)
    if is_penalised:  # the penalty's part of the information stands for the curve's own bias
        unseen = np.eye(len(columns)) * len(block) / evidence.all_rows - columns @ columns.T
        meat += unseen * np.mean(levelled**2)
    return root(meat)


def serial_grams(loss: Loss, evidence: Evidence, found: Matrix) -> tuple[MatrixStack, MatrixStack]:
    """The scores' covariance under the serial noise that was `found`, and under independent noise.

    The rows at one time share an AR(1) drift, and each adds independent noise of its own.
    """
    block, fitted, sensitivities, ends, _ = evidence
    column = np.repeat(found[tile.TIME_COLUMN].astype(int), evidence.sizes)
    along = block.x[column, np.arange(len(block))]
    order, roots = sorting(along, ends), loss.scores(block.y, fitted, block.weights)[1]
    columns = (sensitivities * roots).take(order, axis=1)
    independent = merged = evidence.grams(columns, columns)
    among, within, correlation = found[[tile.AMONG_TIMES, tile.WITHIN_TIMES, tile.CORRELATION]]
    if loss.known_dispersion is None:  # the residuals understate noise that the curve can follow
        among = among * found[tile.SERIAL_VARIANCE]
    drifting, is_first = np.ones(len(among)), np.append(True, np.diff(along[order]) != 0)
    is_first[ends[:-1]] = True
    if not is_first.all():
        firsts, roots = np.flatnonzero(is_first), roots[order]
        sums = np.add.reduceat(columns * roots, firsts, axis=1)
        columns = sums / np.hypot.reduceat(roots, firsts).clip(np.finfo(float).tiny)
        evidence = evidence._replace(ends=np.searchsorted(firsts, ends))
        merged, counts = evidence.grams(columns, columns), np.diff(firsts, append=len(block))
        loadings, drifting, correlation = _drift(counts, evidence.ends, within / among, correlation)
        columns *= loadings
    if evidence.is_whole:
        coloured(columns, evidence.ends, correlation)
    else:  # runs of a long series: a direction gains as far as it too is alike from row to row
        changes = np.mean(np.diff(columns) ** 2, axis=1) / np.mean(2 * columns**2, axis=1)
        alike = correlation * (1 - np.nan_to_num(changes))
        columns *= np.sqrt((1 + alike) / (1 - alike))[:, np.newaxis]
    among, within, drifting = np.array([among, within, drifting])[..., np.newaxis, np.newaxis]
    of_means = drifting * evidence.grams(columns, columns) + (1 - drifting) * merged
    return among * of_means + within * (independent - merged), independent


def _drift(
    counts: Indices, ends: Indices, own_share: Vector, correlation: Vector
) -> tuple[Vector, Vector, Vector]:
    """How strongly each time's mean shows the drift, its share of their variance, and its own
    correlation. That of the means is lower, for the rows' own noise and their unequal `counts`."""
    times, rows = np.diff(ends), np.add.reduceat(counts, ends[:-1])
    loadings = np.sqrt(counts * np.repeat(times / rows, times))
    evenness = (np.add.reduceat(loadings, ends[:-1]) / times) ** 2
    trust = (rows - times) / (rows - times + TRUSTED_REPEATS)
    highest = 1 - FEWEST_STRETCHES / (times + 2 * FEWEST_STRETCHES)
    least = np.abs(correlation) / (evenness * highest)
    share = np.maximum(1 - trust * own_share, least).clip(ROUNDING, 1)
    lasting = np.minimum(correlation / (share * evenness), highest)
    return loadings, share, np.where(correlation > 0, lasting, correlation)


class Clusters(NamedTuple):
    """Each cluster's part of the cost's gradient."""

    keys: Vector
    scores: Matrix  # directions by clusters

    @classmethod
    def of(cls, loss: Loss, evidence: Evidence) -> "Clusters":
        block, fitted, columns, *_ = evidence
        slopes = loss.parts(block.y, fitted, block.weights).slope
        return cls(*sums_by_key(block.roles[CLUSTER], columns, slopes))

    def merge(self, other: "Clusters") -> "Clusters":
        keys, scores = (np.hstack(both) for both in zip(self, other, strict=True))
        return Clusters(*sums_by_key(keys, scores, np.ones(len(keys))))
