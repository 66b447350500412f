import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from support import values

import curvesmith as cs

X, Y = np.array([1, 2, 3, 4, 5.0]), np.array([1, 3, 2, 3, 5.0])


@pytest.mark.parametrize("level", [0.95, 0.8])
@pytest.mark.parametrize(("weights", "weight_at_6"), [(None, 1), ("1/x^2", 1 / 36)])
def test_a_line_matches_statsmodels(level, weights, weight_at_6):
    fit = cs.fit(X, Y, weights=weights)
    peer = sm.WLS(Y, sm.add_constant(X), weights=X**-2 if weights else 1.0).fit()
    expected = peer.get_prediction([1, 6], weights=weight_at_6)
    assert fit.band(6, level=level) == pytest.approx(expected.conf_int(alpha=1 - level)[0])
    assert fit.band(6, "prediction", level) == pytest.approx(
        expected.conf_int(obs=True, alpha=1 - level)[0]
    )
    assert fit.interval("slope", level) == pytest.approx(peer.conf_int(1 - level)[1])
    assert fit.interval("intercept + 6*slope", level) == pytest.approx(fit.band(6, level=level))
    found = {name: measure.value for name, measure in fit.measures.items()}
    assert found["adjusted_r_squared"] == pytest.approx(peer.rsquared_adj)
    assert found["residual_sd"] == pytest.approx(peer.scale**0.5)
    assert found["aic"] == pytest.approx(peer.aic + 2)  # R counts the noise as a parameter


def test_r_squared_says_when_it_is_uncentred():
    measure = cs.fit(X, Y, "b*x").measures["r_squared"]
    assert measure[:2] == ("uncentred R²", pytest.approx(sm.OLS(Y, X).fit().rsquared))


def test_sigma_is_absolute_and_carries_into_prediction_bands():
    sigma = np.array([0.1, 0.2, 0.3, 0.4, 0.5])
    fit = cs.fit(X, Y, sigma=sigma)
    best, covariance = np.polyfit(X, Y, 1, w=1 / sigma, cov="unscaled")
    np.testing.assert_allclose(values(fit.stderr), np.diag(covariance) ** 0.5)
    assert fit.measures["reduced_chi_square"].value == pytest.approx(
        (((Y - np.polyval(best, X)) / sigma) ** 2).sum() / 3
    )
    spread = ([4, 1] @ covariance @ [4, 1] + 0.4**2) ** 0.5
    assert fit.band(4, "prediction") == pytest.approx(
        stats.norm.interval(0.95, np.polyval(best, 4), spread)
    )
    assert cs.fit(X, Y, sigma="0.1*x").band(4, "prediction") == pytest.approx(
        fit.band(4, "prediction")
    )


def test_y_in_a_weight_formula_is_the_fitted_value():
    fit = cs.fit(X, Y, weights="1/y^2")
    np.testing.assert_allclose(
        values(fit.params), np.polyfit(X, Y, 1, w=1 / fit.predict(X)), rtol=1e-8
    )


def test_weights_from_a_formula_of_other_columns():
    data = {"x": X, "y": Y, "sd": [1, 2, 1, 3, 2]}
    expected = np.polyfit(X, Y, 1, w=1 / np.array(data["sd"]))
    np.testing.assert_allclose(values(cs.fit(data=data, weights="1/sd^2").params), expected)
    np.testing.assert_allclose(values(cs.fit(data=data, sigma="SD").params), expected)


def test_a_calibration_curve(dnase_run_1):
    assert dnase_run_1.interval("ec50") == pytest.approx((3.718, 5.950), abs=5e-4)
    assert dnase_run_1.interval("log(ec50)") == pytest.approx(np.log(dnase_run_1.interval("ec50")))
    (crossing,) = dnase_run_1.invert(0.9)
    assert crossing.x == pytest.approx(2.69, abs=5e-3)
    assert dnase_run_1.invert(3.0) == []
    assert [note.code for note in dnase_run_1.notes] == ["plateau-not-reached"]


def test_a_logit_profile_ends_where_the_deviance_has_risen_by_chi_square():
    x, y = np.arange(12.0), np.array([0, 0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 1])
    fit = cs.fit(x, y, "logit")
    for slope in fit.interval("x"):
        held = sm.GLM(y, np.ones(12), sm.families.Binomial(), offset=slope * x).fit()
        assert held.deviance - 2 * fit.cost == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Binomial()).fit(tol=1e-12)
    assert fit.band(3) == pytest.approx(peer.get_prediction([1, 3]).conf_int()[0])
    assert fit.invert(0.8)[0].x == pytest.approx(
        (special.logit(0.8) - peer.params[0]) / peer.params[1]
    )
    with pytest.raises(cs.InputError, match="no prediction band"):
        fit.band(3, "prediction")


def test_a_profile_spans_orders_of_magnitude_for_growth_in_years():
    x = np.arange(2000.0, 2016)
    y = np.exp(0.1 * (x - 2000)) + 0.1 * np.cos(3 * x)
    fit = cs.fit(x, y, "exponential")
    allowed = fit.cost * (1 + stats.t.ppf(0.975, 14) ** 2 / 14)
    for a in fit.interval("a"):
        near = np.log(y[-1] / a) / x[-1]
        held = optimize.minimize_scalar(
            lambda b, a=a: ((y - a * np.exp(b * x)) ** 2).sum(), (near - 1e-4, near), tol=1e-13
        )
        assert held.fun == pytest.approx(allowed, rel=1e-4)


def test_a_profile_may_be_unbounded():
    fit = cs.fit([1, 2, 3, 4, 5, 6], [1.2, 1.7, 3.3, 3.6, 5.2, 5.5], "michaelis-menten")
    assert fit.interval("km")[1] == np.inf
    assert fit.to_dict()["intervals"]["km"][1] is None


def test_a_straight_profile_of_many_rows_gives_way_to_the_covariance():
    x = np.linspace(0, 5, 200_000)
    y = 3 * np.exp(-x) + np.random.default_rng(0).normal(0, 0.1, len(x))
    fit = cs.fit(x, y, "exponential")
    best, covariance = optimize.curve_fit(lambda x, a, b: a * np.exp(b * x), x, y, (3, -1))
    assert "from the covariance" in fit.interval_method
    assert fit.interval("rate") == pytest.approx(
        stats.t.interval(0.95, len(x) - 2, best[1], covariance[1, 1] ** 0.5)
    )


@pytest.mark.parametrize(("rows", "method"), [(15, "bootstrap"), (50_000, "nid")])
def test_a_median_states_its_method_and_its_error_is_near_theory(rows, method):
    errors = []
    for seed in range(30 if rows < 100 else 1):
        x = np.linspace(-1, 1, rows)
        fit = cs.fit(x, x + np.random.default_rng(seed).normal(size=rows), loss="absolute")
        errors.append(fit.stderr["slope"])
    assert method in fit.to_dict()["stderr_method"]
    assert np.mean(errors) == pytest.approx((np.pi / 2 / (x @ x)) ** 0.5, rel=0.2)


def test_what_does_not_apply_is_absent_with_a_reason():
    fit = cs.fit([1, 2], [3, 5])
    assert fit.stderr == {"slope": None, "intercept": None}
    assert fit.to_dict()["absent"]["residual_sd"] == "there are no more rows than parameters"
    with pytest.raises(cs.FitError, match="no more rows than parameters"):
        fit.band(1)


def test_a_band_on_a_transformed_scale_is_turned_back():
    logged = cs.fit(X, np.log(Y)).band(6, "prediction")
    assert cs.fit(X, Y, "log(y) = a*x + b").band(6, "prediction") == pytest.approx(np.exp(logged))
    assert cs.fit(X, Y, "sqrt(y) = a*x + b").band(-1, "prediction")[0] == 0
    assert cs.fit(X, Y, "1/y = a*x + b").band(5, "prediction")[1] == np.inf


def test_an_expression_whose_divisor_may_be_zero_is_unbounded():
    fit = cs.fit([1, 2, 3, 4, 5, 6], [3, 1, 4, 1, 5, 3], "exponential")
    low, high = fit.interval("rate")
    assert low < 0 < fit.params["rate"]
    assert fit.interval("log(2)/rate") == (pytest.approx(np.log(2) / high), np.inf)
    assert fit.interval("a/rate") == (-np.inf, np.inf)


def test_a_fitted_root_does_not_rebound_past_zero():
    assert cs.fit(X, (6 - X) ** 2, "sqrt(y) = a + b*x").predict([4, 8]) == pytest.approx([4, 0])
