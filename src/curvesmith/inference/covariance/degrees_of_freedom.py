"""How well a variance is known when a few noisy rows set it."""

import operator
from functools import partial

import numpy as np

from curvesmith.inference.covariance.scatter import Scatter
from curvesmith.inference.evidence import Evidence
from curvesmith.inference.witness import Witness
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.examine.residuals import model_share
from curvesmith.losses import Loss
from curvesmith.solvers.medians import median


@np.errstate(all="ignore")
def satterthwaite(witness: Witness, axes: Matrix, scatter: Scatter) -> Vector:
    """The degrees of freedom of a sandwich along each of its axes."""
    sums = witness.fold(partial(_sums, axes, scatter), operator.add)
    (meat, meat_squares, meat_doubts, bread, bread_squares), information = sums[:5], sums[5:]
    doubts = meat_squares / meat**2
    if witness.loss.information:
        trust = model_share(witness.count)
        doubts = trust * meat_doubts / meat + (1 - trust) * doubts
        # The error that weights would have avoided shows in the residuals, and so in its own
        # standard error. Only the rest can be large while that is small.
        doubts *= np.diag(np.linalg.pinv(information, hermitian=True)) * witness.share**2 / meat
    else:  # a robust loss's curvature comes from the few rows near the curve
        doubts += bread_squares / bread**2
    return np.fmin(1 / (doubts * witness.share), np.inf)  # type: ignore[no-any-return]


@np.errstate(all="ignore")
def _sums(axes: Matrix, scatter: Scatter, loss: Loss, evidence: Evidence) -> Matrix:
    block, fitted, sensitivities, *_ = evidence
    along, roots = axes @ sensitivities, loss.scores(block.y, fitted, block.weights)[1]
    sizes, df = scatter.relative(block.x, fitted)
    sizes /= median(scatter.courses[0].variances) ** 0.5  # so that squares stay in range
    meat, levelled = (along * roots * sizes) ** 2, along * roots / sizes
    bread = along**2 * loss.parts(block.y, fitted, block.weights).curvature
    totals = [each.sum(axis=1) for each in (meat, meat**2, meat / df, bread, bread**2)]
    return np.vstack([totals, levelled @ levelled.T])
