"""The table that gives each loss the standard errors that textbooks give it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from curvesmith.inference.covariance import quantile
from curvesmith.inference.covariance.sandwich import Sandwich, hc3
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.witness import Witness
from curvesmith.losses import Family, Huber, Loss, Quantile, Squared

NO_SCATTER = Uncertainty(
    "There are no more rows than parameters, so nothing shows the scatter. Add rows, or give sigma."
)


def textbook(witness: Witness) -> Uncertainty:
    if witness.df <= 0 and witness.loss.known_dispersion is None:
        return NO_SCATTER
    return witness.loss.choose(METHODS)(witness)


def classical_noise(loss: Loss, squares: Any, df: Any) -> Any:
    """The scatter of a row of unit weight, for one fit or for an array of them."""
    return (squares / df if loss.known_dispersion is None else loss.known_dispersion) ** 0.5


def sandwich(witness: Witness) -> Uncertainty:
    mixing = witness.fold(hc3, Sandwich.merge).mixing()[0] * witness.share**0.5
    return Uncertainty("sandwich (HC3)", mixing, witness.df)


def _least_squares(witness: Witness) -> Uncertainty:
    noise = classical_noise(witness.loss, witness.solution.squares, witness.df)
    if witness.loss.known_dispersion is None:
        return Uncertainty("least squares", noise, witness.df)
    return Uncertainty("least squares, with sigma as given", noise, math.inf)


def _likelihood(witness: Witness) -> Uncertainty:
    return Uncertainty("Fisher information", 1.0, math.inf)


def _huber(witness: Witness) -> Uncertainty:
    loss, evidence = witness.loss, witness.evidence
    assert isinstance(loss, Huber)
    weights, (size, count) = evidence.block.weights, evidence.sensitivities.shape
    sizes = loss.sizes(evidence.residuals, weights)
    if not (inside := np.mean(sizes <= loss.delta)):
        return Uncertainty("No row is near the curve. Let the solver run until it converges.")
    if not loss.has_sigma and weights.min() < weights.max():
        return sandwich(witness)
    # Huber's (1981) formula, with his correction for few rows.
    correction = 1 + size * (1 - inside) * count / (count - 1) / (evidence.all_rows * inside)
    scores = np.minimum(sizes, loss.delta)
    scale = np.sqrt((scores**2).sum() / (count - size)) * correction / inside
    mixing = float(scale * (1 if loss.has_sigma else np.sqrt(weights[0])))
    return Uncertainty("Huber's formula", mixing, witness.df)


METHODS: dict[type[Loss], Callable[[Witness], Uncertainty]] = {
    Squared: _least_squares,
    Family: _likelihood,
    Quantile: quantile.uncertainty,
    Huber: _huber,
    Loss: sandwich,
}
