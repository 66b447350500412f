"""Each short cut gives what the long way, or an independent solver, gives."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special
from support import codes, values

import curvesmith as cs
from curvesmith.solvers.quantile import vertex_walk

X = np.linspace(0.1, 10, 40)
NOISE = np.random.default_rng(0).normal(0, 0.1, len(X))


def logistic(x, top, rate, midpoint):
    return top * special.expit(rate * (x - midpoint))


def four_pl(x, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def cost_from(curve, x, y, start):
    return 2 * optimize.least_squares(lambda p: curve(x, *p) - y, start, x_scale="jac").cost


@pytest.mark.parametrize(
    "options",
    [
        {"model": "quadratic"},
        {"model": "logistic", "weights": "1/y^2"},
        {"model": "line", "loss": "absolute"},
        {"model": "cubic", "sigma": "0.1*x", "errors": "classical"},
    ],
)
def test_plain_arrays_are_fitted_as_a_table_is(options):
    y = logistic(X, 5, 0.5, 4) + NOISE
    for x in (X, X.tolist()):
        plain = cs.fit(x, y, **options).to_dict()
        table = cs.fit("x", "y", data={"x": X, "y": y}, **options).to_dict()
        assert plain | {"source": ""} == table | {"source": ""}


def test_a_fit_keeps_its_rows_when_the_arrays_change():
    x, y = X.copy(), 2 * X + NOISE
    fit = cs.fit(x, y)
    expected = sm.OLS(y, np.vander(x, 2)).fit().bse
    x[:], y[:] = 0, 0
    np.testing.assert_allclose(values(fit.stderr), expected)


@pytest.mark.parametrize("rows", [40, 3000])
def test_a_settled_search_has_the_optimum_and_its_errors(rows):
    x = np.linspace(0.1, 10, rows)
    y = four_pl(x, 1, 5, 3, 3) + np.random.default_rng(1).normal(0, 0.1, rows)
    best, covariance = optimize.curve_fit(four_pl, x, y, (1, 5, 3, 3), xtol=1e-14, ftol=1e-14)
    fit = cs.fit(x, y, "4pl", errors="classical")
    np.testing.assert_allclose(values(fit.params), best, rtol=1e-7)
    np.testing.assert_allclose(values(fit.stderr), np.sqrt(np.diag(covariance)), rtol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["logistic", "4pl"])
def test_a_sigmoid_that_shows_one_tail_is_never_far_above_the_truth(name):
    rng = np.random.default_rng(2)
    for _ in range(150):
        x = np.sort(rng.uniform(0.1, 10, rng.integers(12, 150)))
        sign, middle, steepness = rng.choice([-1, 1]), rng.uniform(9, 13), rng.uniform(2, 8)
        curve, truth = {
            "logistic": (logistic, (sign, steepness / 2, middle - 1)),
            "4pl": (four_pl, (0.5, 0.5 + sign, middle, steepness)),
        }[name]
        y = curve(x, *truth)
        y += rng.normal(0, 0.01 * y.std(), len(x))
        assert cs.fit(x, y, name).cost < 1.01 * cost_from(curve, x, y, truth)


def test_a_logistic_that_only_grows_is_not_converged():
    y = np.exp(0.05 * X**2)  # ever faster, as no logistic does
    with pytest.warns(cs.FitWarning):
        fit = cs.fit(X, y, "logistic")
    assert "not-converged" in codes(fit)


def test_a_fast_wave_on_jittered_steps_is_not_taken_for_its_alias():
    rng = np.random.default_rng(3)
    x = np.arange(300) + rng.uniform(-0.45, 0.45, 300)
    y = np.sin(2 * np.pi * 1.07 * x) + rng.normal(0, 0.02, len(x))
    assert cs.fit(x, y, "sine").params["period"] == pytest.approx(1 / 1.07, rel=1e-4)


@pytest.mark.parametrize("model", ["line", "quadratic"])
def test_quantile_screening_holds_few_rows_where_the_noise_spans_ten_decades(model, monkeypatch):
    rng = np.random.default_rng(4)
    x = 10 ** rng.uniform(0, 10, 200_000)
    y = 5 + 2 * x + 0.3 * x * rng.normal(size=len(x))
    held, lay_out = [], vertex_walk.lay_out
    monkeypatch.setattr(
        vertex_walk, "lay_out", lambda *given: held.append(len(given[3])) or lay_out(*given)
    )
    fit = cs.fit(x, y, model, loss="absolute")
    assert max(held) < len(x) / 3
    # At the optimum, the rows on the curve can balance the pull of all the others.
    terms, misses = np.vander(x, len(fit.params)), y - fit.predict(x)
    on_curve = np.argsort(np.abs(misses / y))[: len(fit.params)]
    misses[on_curve] = 0
    assert np.abs(np.linalg.solve(terms[on_curve].T, np.sign(misses) @ terms)).max() <= 1


@pytest.mark.parametrize("likeness", [0, 1 - 1e-7])
def test_many_parameters_have_their_errors_however_alike_the_columns(likeness):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(6000, 11))
    x[:, 1] = likeness * x[:, 0] + (1 - likeness**2) ** 0.5 * x[:, 1]
    y = rng.poisson(np.exp(0.2 * x.sum(axis=1)))
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(tol=1e-14)
    fit = cs.fit(x, y, "poisson", errors="classical")
    np.testing.assert_allclose(values(fit.params), peer.params, rtol=1e-7)
    np.testing.assert_allclose(values(fit.stderr), peer.bse, rtol=1e-7)


@pytest.mark.filterwarnings("ignore")
def test_a_steep_rise_that_a_few_rows_miss_is_not_taken_for_a_step():
    rng, x = np.random.default_rng(6), np.linspace(0.01, 100, 3000)
    for _ in range(150):
        truth = logistic(x, 1, rng.uniform(5, 15), rng.uniform(20, 80))
        y = truth + rng.normal(0, 0.025, len(x))
        assert cs.fit(x, y, "4pl-log").cost <= ((y - truth) ** 2).sum()


def test_a_wave_seen_in_two_stretches_gets_the_right_alias():
    rng = np.random.default_rng(7)
    for _ in range(150):
        x = np.append(rng.uniform(0, 10, 10), rng.uniform(0, 10, 10) + rng.uniform(50, 200))
        truth = np.sin(2 * np.pi * x / rng.uniform(3, 8))
        y = truth + rng.normal(0, 0.01, len(x))
        assert cs.fit(x, y, "sine").cost <= ((y - truth) ** 2).sum()
