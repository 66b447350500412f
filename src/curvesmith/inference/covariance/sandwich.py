"""Standard errors for the robust losses, as a mixing of the least-squares directions."""

import math

import numpy as np

from curvesmith.data.block import UNWEIGHTED, Block
from curvesmith.data.rows import MemoryRows
from curvesmith.inference.distributions import NORMAL
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.loss import HUBER_OF_SIGMAS, TAIL_CURVATURE
from curvesmith.losses import Loss, named_loss
from curvesmith.solvers.quantile import screening

RESAMPLES = 200


def _root_of_gram(columns: Matrix) -> Matrix:
    """A square M with M'M equal to the columns' Gram matrix."""
    return np.asarray(np.linalg.qr(columns.T, mode="r"))


def huber_mixing(loss: Loss, bend: float, evidence: Evidence) -> tuple[Matrix | float | None, str]:
    weights, (size, count) = evidence.block.weights, evidence.sensitivities.shape
    in_sigmas = loss.rule.kind == HUBER_OF_SIGMAS
    residuals = evidence.residuals * (np.sqrt(weights) if in_sigmas else 1)
    is_inside, scores = np.abs(residuals) <= bend, np.clip(residuals, -bend, bend)
    if not is_inside.any():
        return None, "No row is near the curve. Let the solver run until it converges."
    if in_sigmas or weights.min() == weights.max():
        # Huber's (1981) formula, with his correction for few rows.
        inside = is_inside.mean()
        correction = 1 + size * (1 - inside) * count / (count - 1) / (evidence.all_rows * inside)
        scale = np.sqrt((scores**2).sum() / (count - size)) * correction / inside
        return float(scale * (1 if in_sigmas else np.sqrt(weights[0]))), "Huber's formula"
    # Weighted rows differ in scatter, so each speaks for itself.
    columns = evidence.sensitivities
    curvature = (columns * weights * np.where(is_inside, 1, TAIL_CURVATURE)) @ columns.T
    # A row of high leverage draws the curve to itself, and so understates its own scatter (HC3).
    slack = np.maximum(1 - weights * (columns**2).sum(axis=0), 1e-6)
    mixing = _root_of_gram(columns * weights * scores / slack) @ np.linalg.pinv(
        curvature, hermitian=True
    )
    return mixing * math.sqrt(count / evidence.all_rows), "sandwich (HC3)"


def pinball_mixing(loss: Loss, evidence: Evidence) -> tuple[Matrix, str]:
    share = loss.quantile if loss.is_pinball else 0.5
    weights = evidence.block.weights
    columns = evidence.sensitivities * weights
    residuals = evidence.residuals * weights
    size, count = columns.shape
    if not size:
        return np.empty((0, 0)), "no parameters"
    # The rows at hand may lack a rare category, which then gets the others' typical scatter.
    axes, strengths, _ = np.linalg.svd(columns, full_matrices=False)
    seen = int((strengths > 1e-7 * strengths[0]).sum()) if count < evidence.all_rows else size
    columns = axes[:, :seen].T @ columns
    is_ample = count >= 5 * size and count * min(share, 1 - share) >= 10
    mixing = _sandwich(columns, residuals, share) if is_ample else None
    method = "local sandwich (R's nid)"
    if mixing is None:
        mixing, method = _bootstrap(columns, residuals, share), "seeded bootstrap"
    whole = np.eye(size) * np.linalg.norm(mixing) / math.sqrt(seen)
    whole[:seen, :seen] = mixing
    return whole @ axes.T * math.sqrt(count / evidence.all_rows), method


def _sandwich(columns: Matrix, residuals: Vector, share: float) -> Matrix | None:
    """Hendricks and Koenker's: the gap between two nearby quantiles gives each row's density."""
    size, count = columns.shape
    z = NORMAL.inv_cdf(share)
    # Hall and Sheather's bandwidth.
    width = (NORMAL.inv_cdf(0.975) ** 2 * 1.5 * NORMAL.pdf(z) ** 2 / (2 * z * z + 1) / count) ** (
        1 / 3
    )
    while not width < share < 1 - width:
        width /= 2
    rows = MemoryRows([Block(columns, residuals, UNWEIGHTED, range(count))])
    low, high = (
        screening.regress(rows, size, named_loss(f"quantile:{share + side * width}").rule)
        for side in (-1, 1)
    )
    if low is None or high is None:
        return None
    gaps = (high[0] - low[0]) @ columns
    is_open = gaps > 1e-9 * np.abs(gaps).max() + 1e-12 * np.median(np.abs(residuals))
    curvature = (
        columns * np.divide(2 * width, gaps, where=is_open, out=np.zeros(count))
    ) @ columns.T
    if is_open.mean() < 0.5 or np.linalg.matrix_rank(curvature) < size:
        return None
    return math.sqrt(share * (1 - share)) * np.linalg.solve(curvature, _root_of_gram(columns).T).T


def _bootstrap(columns: Matrix, residuals: Vector, share: float) -> Matrix:
    """The spread of fits with random exponential weights, which unlike resampling drop no row.

    All are solved at once by reweighted least squares, to far better than their spread.
    """
    size, count = columns.shape
    sizes = np.abs(residuals)
    if not sizes.any():
        return np.zeros((size, size))
    draws = np.random.default_rng(0).exponential(size=(RESAMPLES, count))
    products = (
        (columns[:, np.newaxis] * columns).reshape(size * size, count).T
        if size * size * count < 10**7
        else None
    )
    shifts = np.zeros((RESAMPLES, size))
    typical = np.quantile(sizes, 0.75) or sizes.mean()
    for rounding in np.geomspace(1, 1e-3, 30) * typical:
        weights = draws / np.hypot(residuals - shifts @ columns, rounding)
        grams = (
            np.array([(columns * row) @ columns.T for row in weights])
            if products is None
            else (weights @ products).reshape(-1, size, size)
        )
        scores = (weights * residuals + (2 * share - 1) * draws) @ columns.T
        # Wildly different weights can leave a matrix singular to rounding.
        ridge = 1e-13 * grams * np.eye(size) + 1e-300 * np.eye(size)
        shifts = np.linalg.solve(grams + ridge, scores[..., np.newaxis])[..., 0]
    return _root_of_gram((shifts - shifts.mean(axis=0)).T) / math.sqrt(RESAMPLES - 1)
