"""Every model, loss and solver together either gives a sound fit or is refused with the reason."""

import json
from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm, poisson
from support import codes, pinball_cost

import curvesmith as cs
from curvesmith.models.catalogue import CURVES

X = np.linspace(0.5, 8, 41)
TRUE_CURVES = {
    "line": 2 * X + 1,
    "quadratic": 0.3 * X**2 - X + 4,
    "cubic": 0.05 * X**3 - 0.4 * X**2 + 5,
    "poly:4": 0.01 * X**4 - 0.5 * X**2 + 9,
    "linear": 3 - X,
    "logarithmic": 1 + 2 * np.log(X),
    "exponential": 2 * np.exp(0.2 * X),
    "decay": 6 * np.exp(-0.7 * X) + 1,
    "power": 2 * X**0.6,
    "logistic": 6 / (1 + np.exp(-1.5 * (X - 4))),
    "gompertz": 6 * np.exp(-np.exp(-(X - 3))),
    "4pl": 1 + 5 / (1 + (3 / X) ** 4),
    "4pl-log": 1 + 5 / (1 + 10 ** (0.6 * (4 - X))),
    "5pl": 1 + 5 / (1 + (4 / X) ** 6) ** 0.5,
    "biexponential": 9 * np.exp(-1.5 * X) + 4 * np.exp(-0.1 * X),
    "oral": 9 * (np.exp(-0.2 * X) - np.exp(-1.2 * X)),
    "damped-sine": 3 * np.exp(-0.2 * X) * np.sin(1.7 * X + 1) + 4,
    "michaelis-menten": 6 * X / (1 + X),
    "gaussian": 4 * np.exp(-((X - 4) ** 2) / 2) + 1,
    "sine": 2 * np.sin(1.7 * X + 1) + 4,
    "a/(b + x)": 9 / (1 + X),
    "logit": expit(X - 4),
    "probit": norm.cdf(X / 2 - 2),
    "poisson": 1 - X / 2,
}
LOSSES = ["squared", "absolute", "quantile:0.7", "huber", "poisson", "binomial"]
OWN_LOSSES = {"logit": "binomial", "probit": "binomial", "poisson": "poisson"}


def test_the_table_covers_the_catalogue():
    assert TRUE_CURVES.keys() >= CURVES.keys()


def cost_of(loss, y, fitted, fit):
    residuals = y - fitted
    if loss == "huber":
        delta, sizes = fit.to_dict()["huber_threshold"], np.abs(residuals)
        return np.where(sizes <= delta, sizes**2 / 2, delta * (sizes - delta / 2)).sum()
    if loss == "binomial":
        return -np.log(np.where(y == 1, fitted, 1 - fitted)).sum()
    if loss == "poisson":
        return (poisson.logpmf(y, y) - poisson.logpmf(y, fitted)).sum()
    return {
        "squared": residuals @ residuals,
        "absolute": np.abs(residuals).sum(),
        "quantile:0.7": pinball_cost(residuals, 0.7),
    }[loss]


# Zooming in on a likelihood takes seconds, so only a few models do.
COMBINATIONS = [
    (model, loss, solver)
    for model, loss, solver in product(TRUE_CURVES, LOSSES, ["auto", "descent", "grid"])
    if (loss, solver) != ("poisson", "grid") or model in ("line", "power", "poisson", "logit")
    if solver == "auto" or model not in CURVES or CURVES[model].is_compared
]


@pytest.mark.parametrize(("model", "loss", "solver"), COMBINATIONS)
def test_combination(model, loss, solver, tmp_path):
    rng, truth = np.random.default_rng(0), TRUE_CURVES[model]
    y = truth + rng.normal(0, 0.05, len(X))
    if OWN_LOSSES.get(model, loss) != loss:
        with pytest.raises(cs.InputError, match="maximum likelihood"):
            cs.fit(X, y, model, loss=loss, solver=solver)
        return
    if loss == "binomial" and model not in OWN_LOSSES:
        with pytest.raises(cs.InputError, match="outcomes of 0 and 1"):
            cs.fit(X, y, model, loss=loss, solver=solver)
        return
    if loss == "binomial":
        y = 1.0 * (rng.random(len(X)) < truth)
    if loss == "poisson":
        truth = 200 * (
            np.exp(truth) if model in ("linear", "poisson") else truth + (model == "logarithmic")
        )
        y = rng.poisson(truth)

    fit = cs.fit(X, y, model, loss=loss, solver=solver)
    assert fit.cost == pytest.approx(cost_of(loss, y, fit.predict(X), fit), rel=1e-9)
    assert fit.converged or solver == "grid"
    assert fit.converged != ("not-converged" in codes(fit))
    if fit.converged:
        assert fit.cost <= cost_of(loss, y, truth, fit)
    assert (fit.trace is None) == (solver == "auto")
    low, high = fit.band(X)
    assert ((low < fit.predict(X)) & (fit.predict(X) < high)).all()
    json.dumps(fit.to_dict(predict=4, invert=float(np.median(truth))), allow_nan=False)

    fit.save(tmp_path / "model.json")
    loaded = cs.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(X), fit.predict(X))
    np.testing.assert_array_equal(loaded.band(X), (low, high))
    assert loaded.to_dict() == {
        key: value for key, value in fit.to_dict().items() if key != "exact"
    }
