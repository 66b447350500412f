"""Standard errors for smooth losses, as a mixing of the least-squares directions."""

import math

import numpy as np

from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Matrix
from curvesmith.losses import Huber, Loss

LEAST_SLACK = 1e-6  # one less a row's leverage


def root_of_gram(columns: Matrix) -> Matrix:
    """A square M with M'M equal to the columns' Gram matrix."""
    return np.asarray(np.linalg.qr(columns.T, mode="r"))


def mixing(loss: Loss, evidence: Evidence) -> tuple[Matrix, str]:
    """Each row speaks for its own scatter."""
    block, fitted, columns, *_ = evidence
    _, _, slopes, curvatures = loss.parts(block.y, fitted, block.weights)
    # A row of high leverage draws the curve to itself, and so understates its own scatter (HC3).
    slack = np.maximum(1 - block.weights * (columns**2).sum(axis=0), LEAST_SLACK)
    bread = np.linalg.pinv((columns * curvatures) @ columns.T, hermitian=True)
    found = root_of_gram(columns * slopes / slack) @ bread
    return found * math.sqrt(len(block) / evidence.all_rows), "sandwich (HC3)"


def huber_mixing(loss: Huber, evidence: Evidence) -> tuple[Matrix | float | None, str]:
    weights, (size, count) = evidence.block.weights, evidence.sensitivities.shape
    residuals = evidence.residuals * (np.sqrt(weights) if loss.has_sigma else 1)
    if not (inside := np.mean(np.abs(residuals) <= loss.delta)):
        return None, "No row is near the curve. Let the solver run until it converges."
    if not loss.has_sigma and weights.min() < weights.max():
        return mixing(loss, evidence)
    # Huber's (1981) formula, with his correction for few rows.
    correction = 1 + size * (1 - inside) * count / (count - 1) / (evidence.all_rows * inside)
    scores = np.clip(residuals, -loss.delta, loss.delta)
    scale = np.sqrt((scores**2).sum() / (count - size)) * correction / inside
    return float(scale * (1 if loss.has_sigma else np.sqrt(weights[0]))), "Huber's formula"
