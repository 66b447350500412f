"""The table that gives each loss the way to its standard errors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from curvesmith.inference.covariance import quantile, sandwich
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.estimate import Estimate
from curvesmith.kernels.arrays import Matrix
from curvesmith.losses import Family, Huber, Loss, Quantile, Squared
from curvesmith.solvers.newton.huber import MEDIAN_OF_NORMAL_SIZE

NO_SCATTER = Uncertainty(
    "There are no more rows than parameters, so nothing shows the scatter. Add rows, or give sigma."
)


def uncertainty_of(estimate: Estimate) -> Uncertainty:
    df = float(estimate.census.used - estimate.solution.empty_rows - len(estimate.curve.directions))
    if df <= 0 and estimate.loss.known_dispersion is None:
        return NO_SCATTER
    return estimate.loss.stand_in.choose(METHODS)(estimate, df)


def classical_noise(loss: Loss, squares: Any, df: Any) -> Any:
    """The scatter of a row of unit weight, for one fit or for an array of them."""
    return (squares / df if loss.known_dispersion is None else loss.known_dispersion) ** 0.5


def _least_squares(estimate: Estimate, df: float) -> Uncertainty:
    noise = classical_noise(estimate.loss, estimate.solution.squares, df)
    if estimate.loss.known_dispersion is None:
        return Uncertainty("least squares", noise, df, noise)
    return Uncertainty("least squares, with sigma as given", noise, math.inf, noise)


def _likelihood(estimate: Estimate, df: float) -> Uncertainty:
    return Uncertainty("Fisher information", 1.0, math.inf, 1.0)


def _quantile(estimate: Estimate, df: float) -> Uncertainty:
    loss = estimate.loss.stand_in
    assert isinstance(loss, Quantile)
    # The rows that the curve passes through say nothing about the scatter.
    misses = _standardised(estimate)
    misses = misses[np.argsort(np.abs(misses))[len(estimate.curve.directions) :]]
    centre = float(np.median(misses)) if loss.share != 0.5 else 0.0
    return _robust(estimate, *quantile.mixing(loss.share, estimate.evidence), df, misses, centre)


def _huber(estimate: Estimate, df: float) -> Uncertainty:
    assert isinstance(estimate.loss, Huber)
    mixing, method = sandwich.huber_mixing(estimate.loss, estimate.evidence)
    return _robust(estimate, mixing, method, df, _standardised(estimate))


def _m_estimate(estimate: Estimate, df: float) -> Uncertainty:
    mixing, method = sandwich.mixing(estimate.loss, estimate.evidence)
    return _robust(estimate, mixing, method, df, _standardised(estimate))


METHODS: dict[type[Loss], Callable[[Estimate, float], Uncertainty]] = {
    Squared: _least_squares,
    Family: _likelihood,
    Quantile: _quantile,
    Huber: _huber,
    Loss: _m_estimate,
}


def _standardised(estimate: Estimate) -> Any:
    block, fitted, *_ = estimate.evidence
    return estimate.loss.standardised(block.y, fitted, block.weights)


def _robust(
    estimate: Estimate,
    mixing: Matrix | float | None,
    method: str,
    df: float,
    misses: Any,
    centre: float = 0.0,
) -> Uncertainty:
    if not estimate.keeps_all_rows:
        method += f", from {len(estimate.kept):,} of the rows"
    noise = float(np.median(np.abs(misses - centre))) / MEDIAN_OF_NORMAL_SIZE
    # As it will be when loaded, since the order in memory decides how a product is rounded.
    mixing = np.ascontiguousarray(mixing) if isinstance(mixing, np.ndarray) else mixing
    return Uncertainty(method, mixing, df, noise, centre)
