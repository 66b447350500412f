"""What must hold for every loss, and that a new one needs nothing outside its own class."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import curve_fit, least_squares

import curvesmith as cs
from curvesmith import losses
from curvesmith.losses import Binomial, Huber, Poisson, Quantile, Squared
from curvesmith.models import catalogue

EVERY_LOSS = [
    Squared(),
    Quantile(),
    Quantile.at(0.2),
    Quantile.at(0.9).smoothed(0.3),
    Huber(delta=0.4),
    Huber(delta=0.4, has_sigma=True),
    *(Poisson(link=link) for link in Poisson.links),
    *(Binomial(link=link, one_count=step) for link in Binomial.links for step in (1, 0.1)),
    Poisson(relaxed=0.5),
    Binomial(relaxed=0.2),
]
each_loss = pytest.mark.parametrize("loss", EVERY_LOSS, ids=repr)


def rows_for(loss):
    """y, fitted values and weights, all in the loss's range."""
    rng = np.random.default_rng(0)
    means, weights = rng.uniform(0.05, 0.95, 200), rng.uniform(0.5, 3, 200)
    trials = round(1 / getattr(loss, "one_count", 0.1))
    return rng.binomial(trials, means) / trials, loss.ideal(means), weights


def test_every_named_loss_is_among_them():
    assert {type(make()) for make in losses.LOSSES.values()} == set(map(type, EVERY_LOSS))


@each_loss
def test_the_slope_is_the_derivative_of_the_cost(loss):
    y, fitted, weights = rows_for(loss)
    above, below = (loss.parts(y, fitted + step, weights).cost for step in (1e-6, -1e-6))
    slopes = loss.parts(y, fitted, weights).slope
    np.testing.assert_allclose(slopes, (above - below) / 2e-6, rtol=1e-6, atol=1e-8)


@each_loss
def test_the_curvature_is_the_second_derivative_where_the_curve_meets_y(loss):
    """There a family's expected curvature is the observed one, and no robust loss is in a tail."""
    _, fitted, weights = rows_for(loss)
    y = -loss.parts(0 * fitted, fitted, weights).residual + 1e-4
    above, below = (loss.parts(y, fitted + step, weights).slope for step in (1e-6, -1e-6))
    found = loss.parts(y, fitted, weights).curvature
    np.testing.assert_allclose(found, (above - below) / 2e-6, rtol=0.011, atol=1e-8)


@each_loss
def test_costs_and_curvatures_are_never_negative_and_rows_count_by_weight(loss):
    y, fitted, weights = rows_for(loss)
    parts = loss.parts(y, fitted, weights)
    assert parts.cost.min() >= 0
    assert parts.curvature.min() >= 0
    if not getattr(loss, "has_sigma", False):
        np.testing.assert_allclose(parts.cost, weights * loss.parts(y, fitted, 1 + 0 * y).cost)


@each_loss
def test_its_settings_rebuild_it(loss):
    assert replace(losses.named_loss(loss.name), **loss.settings) == loss


@pytest.fixture
def extended(monkeypatch):
    """The code on the architecture page, run as it stands and then forgotten."""
    monkeypatch.setattr(losses, "LOSSES", dict(losses.LOSSES))
    curves = dict(catalogue.CURVES)
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text("utf-8")
    for code in re.findall(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        exec(code, {"__name__": __name__})
    yield
    for name in catalogue.CURVES.keys() - curves.keys():
        del catalogue.CURVES[name]
    losses.named_loss.cache_clear()


def weibull(x, top, scale, shape):
    return top * (1 - np.exp(-((x / scale) ** shape)))


def test_a_loss_and_a_curve_added_as_the_manual_says_have_the_right_errors(extended, tmp_path):
    rng, x = np.random.default_rng(1), np.linspace(0.2, 9, 300)
    y = weibull(x, 40, 3, 1.7) + rng.standard_t(3, len(x))
    plain, (peer, covariance) = cs.fit(x, y, "weibull"), curve_fit(weibull, x, y, [40, 3, 2])
    assert list(plain.params.values()) == pytest.approx(peer, rel=1e-6)
    assert list(plain.stderr.values()) == pytest.approx(np.diag(covariance) ** 0.5, rel=1e-4)

    fit = cs.fit(x, y, "weibull", loss="soft")
    best = least_squares(lambda p: weibull(x, *p) - y, peer, loss="soft_l1", xtol=1e-14, ftol=None)
    assert list(fit.params.values()) == pytest.approx(best.x, rel=1e-6)
    slopes = sm.tools.numdiff.approx_fprime(best.x, lambda p: weibull(x, *p), centered=True)
    leverage = np.einsum("ij,ji->i", slopes, np.linalg.pinv(slopes))
    sizes = np.hypot(1, best.fun)
    bread = np.linalg.inv(slopes.T / sizes**3 @ slopes)
    scores = slopes.T * best.fun / sizes / (1 - leverage)
    errors = np.linalg.norm(bread @ scores, axis=1)
    assert list(fit.stderr.values()) == pytest.approx(errors, rel=1e-4)

    fit.save(tmp_path / "model.json")
    assert cs.load(tmp_path / "model.json").summary() == fit.summary()
    line = cs.fit(x, y, loss="soft")
    assert cs.fit(x, y, loss="soft", solver="descent").params == pytest.approx(line.params, 1e-3)
