"""Standard errors for absolute and quantile fits, as a mixing of the least-squares directions."""

import math

import numpy as np

from curvesmith.data.block import UNWEIGHTED, Block
from curvesmith.data.rows import MemoryRows
from curvesmith.inference.covariance.sandwich import root_of_gram
from curvesmith.inference.distributions import NORMAL
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.losses import Quantile
from curvesmith.solvers.quantile import screening

RESAMPLES = 200


def mixing(share: float, evidence: Evidence) -> tuple[Matrix, str]:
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
    found = _sandwich(columns, residuals, share) if is_ample else None
    method = "local sandwich (R's nid)"
    if found is None:
        found, method = _bootstrap(columns, residuals, share), "seeded bootstrap"
    whole = np.eye(size) * np.linalg.norm(found) / math.sqrt(seen)
    whole[:seen, :seen] = found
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
        screening.regress(rows, size, Quantile.at(share + side * width)) for side in (-1, 1)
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
    return math.sqrt(share * (1 - share)) * np.linalg.solve(curvature, root_of_gram(columns).T).T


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
    return root_of_gram((shifts - shifts.mean(axis=0)).T) / math.sqrt(RESAMPLES - 1)
