"""Python functions as models, against SciPy's `curve_fit` and R's deSolve."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import special
from scipy.integrate import odeint, solve_ivp
from scipy.optimize import curve_fit
from support import values

import curvesmith as cs

X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(0).normal(0, 0.02, len(X))
WEATHER = np.cos(X**2)


def decay(t, rate, y, e):
    return y * np.exp(-rate * t) + e


def in_place(x, a, b):
    total = np.zeros_like(x)
    total += a * special.erf((np.asarray(x) - b) / math.sqrt(2))
    return total


def integrated(t, start, rate, top):
    return odeint(lambda n, _: rate * n * (1 - n / top), start, t)[:, 0]


def roughly_integrated(t, start, rate):
    return solve_ivp(lambda _, n: -rate * n**2, (0, t[-1]), [start], t_eval=t).y[0]


TRACED = [
    (decay, [0.7, 3, 1]),
    (in_place, [2, 4]),
    (lambda x, a, b: math.exp(a) * np.asarray(x, dtype=float) ** 2 + math.sqrt(b), [0.5, 4]),
    (
        lambda x, a, b, c: (
            np.where((x > 3) & (x < 20), a * (x - 3), 0) - -(b**2) / (2 * (1 + x)) + c
        ),
        [1, 2, 3],
    ),
    (lambda x, a, m, s: a * 2 ** -(((x - m) / s) ** 2), [3, 6, 1.5]),
    (lambda x, a, b, c: np.polyval([a, b, c], x), [0.1, -1, 4]),
    (lambda x, a, w: a * np.sinc(w * x), [3, 0.4]),
]
OPAQUE = [
    (integrated, [0.2, 0.9, 5]),
    (roughly_integrated, [3, 0.4]),
    (lambda x, a, b: np.array([a * math.exp(-b * each) for each in x]), [3, 0.5]),
    (lambda x, a, b: a * special.j0(b * x), [2, 1.3]),
    (lambda x, a, b: a * np.exp(-b * x) + WEATHER, [3, 0.5]),
    (lambda x, a, b: a * np.exp(-b * (x - x.mean())), [1, 0.2]),
    (lambda x, a, b: a * x + b if isinstance(x, np.ndarray) else a * x - b, [1, 2]),
]


@pytest.mark.parametrize(("function", "truth"), TRACED)
def test_a_traced_function_needs_no_start_and_can_be_saved(function, truth, tmp_path):
    y = function(X, *truth) + NOISE
    expected, covariance = curve_fit(function, X, y, truth)
    fit = cs.fit(X, y, function, errors="classical")
    np.testing.assert_allclose(values(fit.params), expected, rtol=1e-5)
    np.testing.assert_allclose(values(fit.stderr), np.diag(covariance) ** 0.5, rtol=1e-3)
    fit.save(tmp_path / "model.json")
    loaded = cs.load(tmp_path / "model.json")
    assert list(loaded.params.items()) == list(fit.params.items())
    np.testing.assert_allclose(loaded.predict(X), function(X, *fit.params.values()), atol=1e-12)
    assert loaded.equation("latex") == fit.equation("latex")


@pytest.mark.parametrize(("function", "truth"), OPAQUE)
def test_any_other_is_fitted_from_its_start(function, truth):
    y = function(X, *truth) + NOISE
    expected, covariance = curve_fit(function, X, y, truth)
    fit = cs.fit(X, y, function, start=1.1 * np.array(truth), errors="classical")
    assert fit.converged
    np.testing.assert_allclose(values(fit.params), expected, rtol=1e-4)
    np.testing.assert_allclose(values(fit.stderr), np.diag(covariance) ** 0.5, rtol=5e-3)
    assert fit.predict(X[20]) == pytest.approx(function(X, *expected)[20], rel=2e-3)
    name = next(iter(fit.params))
    assert np.ptp(fit.interval(name)) == pytest.approx(4 * fit.stderr[name], rel=0.05)


@pytest.mark.filterwarnings("ignore::scipy.integrate.ODEintWarning")
def test_what_such_a_function_can_and_cannot_do(tmp_path):
    y = integrated(X, 0.2, 0.9, 5) + NOISE
    with pytest.raises(cs.InputError, match="Give a start for start, rate, top"):
        cs.fit(X, y, integrated)
    # At this start the curve is flat, which hides that it depends on its first x.
    fit = cs.fit(
        X[::-1],
        y[::-1],
        lambda t, *p: integrated(np.sort(t), *p)[t.argsort().argsort()],
        start=[1, 1, 1],
    )
    assert fit.invert(2.5)[0].x == pytest.approx(math.log(24) / 0.9, rel=0.01)
    fit.report(tmp_path / "report.html")
    assert fit.equation() in (tmp_path / "report.html").read_text()
    for refused in (lambda: fit.save(tmp_path / "model.json"), lambda: fit.equation("excel")):
        with pytest.raises(cs.InputError, match="cannot be written as one"):
            refused()
    assert not (tmp_path / "model.json").exists()


def test_a_function_that_fails_is_reported_with_its_own_error():
    with pytest.raises(cs.InputError, match="a real number for each of the 60 rows"):
        cs.fit(X, NOISE, lambda x, a: a * x[:5], start=[1])


def test_several_predictors_and_bounds_come_as_curve_fit_takes_them():
    def plane(both, a, b):
        u, v = both
        return a * u + np.exp(b * v)

    y = plane((X, WEATHER), 2, 0.7) + NOISE
    bounds = (0, [1.9, 5])
    expected = curve_fit(plane, (X, WEATHER), y, bounds=bounds)[0]
    fit = cs.fit((X, WEATHER), y, plane, bounds=bounds)
    np.testing.assert_allclose(values(fit.params), expected, rtol=1e-4)


def test_groups_and_comparisons_take_functions():
    y = decay(X, 0.7, 3, 1) + NOISE
    fits = cs.fit_groups(X, y, decay, by=np.arange(60) % 2)
    assert fits.table()["rate"].to_list() == pytest.approx([0.7, 0.7], rel=0.05)
    assert cs.compare(X, y, ["line", decay])[0].model.startswith("f(t, rate, y, e) = ")


def test_focus_d(lab, answers):
    def amounts(x, P0, kp, f, km):
        time, is_parent = x
        times, which = np.unique(np.append(0, time), return_inverse=True)
        both = odeint(lambda n, _: [-kp * n[0], f * kp * n[0] - km * n[1]], [P0, 0], times)
        return both[which[1:], np.where(is_parent, 0, 1)]

    table = pl.read_csv(lab / "focus_d.csv", schema_overrides={"value": pl.Float64})
    table = table.with_columns(is_parent=(pl.col("species") == "parent").cast(int))
    options = {"start": [100, 0.1, 0.5, 0.1], "errors": "classical"}
    fit = cs.fit(["time", "is_parent"], "value", amounts, data=table, **options)
    expected = answers["focus_d_ode"]
    np.testing.assert_allclose(values(fit.params), values(expected["params"]), rtol=1e-4)
    np.testing.assert_allclose(values(fit.stderr), values(expected["stderr"]), rtol=1e-3)


def test_an_untraced_function_is_inverted_just_beyond_the_data():
    def decay(x, amplitude, rate):
        return np.array([amplitude * math.exp(-rate * each) for each in x])

    x = np.arange(0, 21.0, 2)
    fit = cs.fit(x, decay(x, 10, 0.1), decay, start=[9, 0.2])
    assert fit.invert(1)[0].x == pytest.approx(10 * math.log(10))
    assert "near the data" in fit.summary(invert=0.001)


def test_a_function_of_all_rows_together_refuses_a_new_x():
    def shares(x, total, rate):
        return total * np.exp(-rate * x) / np.exp(-rate * x).sum()

    x = np.arange(0, 9.0, 2)
    y = shares(x, 10, 0.8)
    fit = cs.fit(x, y, shares, start=[9, 0.5])
    np.testing.assert_allclose(fit.predict(x[1:3]), y[1:3], rtol=1e-6)
    for ask in (fit.predict, fit.band, fit.invert):
        with pytest.raises(cs.InputError, match="depends on the other rows"):
            ask(1.0)
