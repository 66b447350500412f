"""Orthogonal distance regression, against ODRPACK, Deming's formula and a fit of every true x."""

import json

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.special import j0
from support import values

import curvesmith as cs
from curvesmith.cli import run

TRUE_X = np.linspace(0.3, 6, 40)


def measured(curve, truth, sigma_x, sigma):
    rng = np.random.default_rng(0)
    return TRUE_X + rng.normal(0, sigma_x, 40), curve(TRUE_X, *truth) + rng.normal(0, sigma, 40)


def with_every_x(curve, truth, x, y, sigma_x, sigma):
    """The parameters, their errors and the cost, with each row's true x as one more parameter."""
    size = len(truth)

    def misses(p):
        return np.append((curve(x + p[size:] * sigma_x, *p[:size]) - y) / sigma, p[size:])

    found = least_squares(misses, [*truth, *0 * x], "3-point", ftol=1e-15, xtol=1e-15, gtol=1e-15)
    errors = np.diag(np.linalg.inv(found.jac.T @ found.jac))[:size] ** 0.5
    return found.x[:size], errors, 2 * found.cost


def decay(x, amplitude, rate, baseline):
    return amplitude * np.exp(-rate * x) + baseline


def bessel(x, a, w):
    return a * j0(w * x)


CURVES = [
    ("decay", decay, [5, 0.9, 1]),
    ("quadratic", lambda x, a, b, c: a * x**2 + b * x + c, [0.5, -3, 6]),
    ("gaussian", lambda x, h, m, s, b: h * np.exp(-(((x - m) / s) ** 2) / 2) + b, [4, 3, 0.8, 1]),
    ("4pl", lambda x, b, t, m, h: b + (t - b) / (1 + (m / x) ** h), [1, 5, 2, 3]),
    (bessel, bessel, [3, 1.2]),
]


@pytest.mark.parametrize(("model", "curve", "truth"), CURVES)
def test_it_is_the_fit_of_every_true_x(model, curve, truth):
    sigma_x = np.tile([0.08, 0.03, 0.0, 0.05], 10)
    x, y = measured(curve, truth, sigma_x, 0.05)
    params, errors, cost = with_every_x(curve, truth, x, y, sigma_x, 0.05)
    start = truth if callable(model) else None
    fit = cs.fit(x, y, model, sigma=0.05, sigma_x=sigma_x, start=start, errors="classical")
    assert fit.converged
    assert fit.cost == pytest.approx(cost, rel=1e-8)
    np.testing.assert_allclose(values(fit.params), params, rtol=1e-5)
    np.testing.assert_allclose(values(fit.stderr), errors, rtol=1e-4)


def test_the_profile_moves_the_feet_too():
    x, y = measured(decay, [5, 0.9, 1], 0.2, 0.1)
    fit = cs.fit(x, y, "decay", sigma=0.1, sigma_x=0.2, errors="classical")
    for rate in fit.interval("rate"):
        held = with_every_x(lambda x, a, b, k=rate: decay(x, a, k, b), [5, 1], x, y, 0.2, 0.1)
        assert held[2] - fit.cost == pytest.approx(1.959964**2, rel=1e-4)


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_demings_line_needs_only_the_ratio_of_the_errors(unit):
    x, y = measured(lambda x, a: a * x, [2], 0.6, 0.3)
    (xx, xy), (_, yy) = np.cov(x, y)
    gap = yy - 0.25 * xx
    slope = (gap + np.hypot(gap, xy)) / (2 * xy)
    fit = cs.fit(x * unit, y, weights=1, sigma_x=2 * unit, errors="classical")
    assert fit.params["slope"] * unit == pytest.approx(slope, rel=1e-6)
    absolute = cs.fit(x * unit, y, sigma=1, sigma_x=2 * unit, errors="classical")
    assert fit.stderr["slope"] == pytest.approx(absolute.stderr["slope"] * (fit.cost / 38) ** 0.5)


def test_yorks_line_agrees_with_odrpack(lab, answers, tmp_path, capsys):
    words = ["fit", str(lab / "arsenate.csv"), "-x", "aas", "-y", "aes", "--errors", "classical"]
    words += ["--sigma", "se_aes", "--sigma-x", "se_aas", "--save", str(tmp_path / "line.json")]
    assert run([*words, "--json", "--report", str(tmp_path / "line.html")]) == 0
    found, expected = json.loads(capsys.readouterr().out), answers["arsenate_odr"]
    assert found["params"] == pytest.approx(expected["params"], rel=1e-5)
    assert found["stderr"] == pytest.approx(expected["stderr"], rel=1e-4)
    assert found["cost"] == pytest.approx(expected["cost"])
    assert cs.load(tmp_path / "line.json").stderr == found["stderr"]


def test_many_rows_have_no_bias_where_least_squares_has():
    rng, true_x = np.random.default_rng(1), np.linspace(0, 6, 200_000)
    x, y = true_x + rng.normal(0, 0.5, len(true_x)), 2 * true_x + rng.normal(0, 0.2, len(true_x))
    fit = cs.fit(x, y, sigma=0.2, sigma_x=0.5)
    assert fit.params["slope"] == pytest.approx(2, abs=3 * fit.stderr["slope"])
    assert cs.fit(x, y).params["slope"] < 1.9


def test_groups_apart_and_together():
    x, y = measured(decay, [5, 0.9, 1], 0.05, 0.05)
    options = {"sigma": 0.05, "sigma_x": 0.05, "errors": "classical"}
    by, whole = np.arange(40) % 2, cs.fit(x, y, "decay", **options)
    apart = cs.fit_groups(x, y, "decay", by=by, **options)
    assert apart[0].params == pytest.approx(cs.fit(x[::2], y[::2], "decay", **options).params)
    together = cs.fit_groups(x, y, "decay", by=by, share=list(whole.params), **options)
    assert together[1].params == pytest.approx(whole.params, rel=1e-5)
    assert together[1].stderr == pytest.approx(whole.stderr, rel=1e-4)


def test_a_row_with_no_sigma_is_skipped():
    sigma_x = np.append(np.nan, np.ones(39))
    assert cs.fit(TRUE_X, np.sin(TRUE_X), sigma=1, sigma_x=sigma_x).rows_skipped == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sigma_x": 1}, "give sigma too"),
        ({"sigma_x": -1, "sigma": 1}, "sigma of x is negative"),
        ({"sigma_x": 1, "sigma": 1, "loss": "huber"}, "needs least squares"),
        ({"sigma_x": 1, "sigma": "0.1*y"}, "cannot depend on the fitted y"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(cs.InputError, match=words):
        cs.fit(TRUE_X, TRUE_X**2, **options)
