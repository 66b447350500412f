"""Covariances that hold where the textbook's does not, as mixings of a curve's directions.

Each is a stack, with a matrix for each group of the evidence.
"""

from typing import NamedTuple

import numpy as np

from curvesmith.data.block import CLUSTER
from curvesmith.inference.assumptions import sorting
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Matrix, MatrixStack, Vector
from curvesmith.kernels.examine.residuals import coloured
from curvesmith.kernels.examine.tables import sums_by_key
from curvesmith.losses import Loss
from curvesmith.tolerances import ROUNDING

LEAST_SLACK = 1e-6  # one less a row's leverage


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


def serial_inflation(
    loss: Loss, evidence: Evidence, column: int, correlation: Vector
) -> MatrixStack:
    """The covariance under AR(1) noise along a column of x, over that under independent noise."""
    block, fitted, sensitivities, ends, _ = evidence
    order = sorting(block.x[column], ends)
    columns = (sensitivities * loss.scores(block.y, fitted, block.weights)[1]).take(order, axis=1)
    if evidence.is_whole:
        independent = evidence.grams(columns, columns)
        coloured(columns, ends, correlation)
        return whitened(evidence.grams(columns, columns), independent)
    # Runs of a long series: a direction gains as far as it too is alike from row to row.
    alike = correlation * (
        1 - np.mean(np.diff(columns) ** 2, axis=1) / np.mean(2 * columns**2, axis=1)
    )
    return np.diag((1 + alike) / (1 - alike))[np.newaxis]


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
