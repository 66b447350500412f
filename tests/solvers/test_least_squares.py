import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import lsq_linear
from support import codes, exact_least_squares, values

import curvesmith as cs


def test_exact_answers_are_exact():
    assert (
        cs.fit([1, 2, 3, 4, 5], [1, 3, 6, 10, 15], "quadratic").equation() == "y = 0.5*x^2 + 0.5*x"
    )
    line = cs.fit([1, 2, 3, 4, 5], [1, 3, 2, 3, 5])
    assert line.equation() == "y = 0.8*x + 0.4"
    assert (line.cost, line.mse) == (2.4, 0.48)


@pytest.mark.parametrize("rows", [30, 300_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_several_predictors_match_statsmodels(rows, weighted):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, 4)) * [1, 100, 0.01, 5] + [0, 2000, 0, -3]
    y = x @ [1, 0.01, 30, -2] + rng.normal(size=rows)
    weights = rng.uniform(0.1, 5, rows) if weighted else None
    fit = cs.fit(x, y, weights=weights, errors="classical")
    peer = sm.WLS(y, sm.add_constant(x), weights=1.0 if weights is None else weights).fit(
        method="qr"
    )
    assert list(fit.params) == ["intercept", "x1", "x2", "x3", "x4"]
    np.testing.assert_allclose(values(fit.params), peer.params, rtol=1e-9)
    np.testing.assert_allclose(values(fit.stderr), peer.bse, rtol=1e-9)
    assert (fit.cost, fit.r_squared) == pytest.approx((peer.ssr, peer.rsquared), rel=1e-11)


@pytest.mark.parametrize(
    ("x", "degree"),
    [
        (np.arange(1990, 2030), 5),
        (1.7e9 + np.arange(40) * 3.0, 3),
        (1.7e18 + np.arange(40) * 1e6, 2),
        (np.linspace(1, 9, 40) * 1e-12, 4),
        (np.linspace(-1, 9, 40) * 1e15, 4),
        (np.linspace(0, 1, 40), 20),
        (np.geomspace(1e-3, 1e3, 40), 6),
        (np.append(np.linspace(0, 1, 39), 1e6), 3),
        (np.linspace(0, 3, 40, dtype=np.float32), 2),
    ],
)
def test_polynomials_match_exact_arithmetic(x, degree):
    y = np.random.default_rng(2).normal(size=len(x)) * 1e-12
    design = [[Fraction(value) ** power for power in range(degree + 1)] for value in x.tolist()]
    exact = exact_least_squares(design, y)
    fit = cs.fit(x, y, f"poly:{degree}")
    np.testing.assert_allclose(values(fit.params), np.array(exact, float), rtol=1e-13)
    fitted = [float(sum(c * term for c, term in zip(exact, row, strict=True))) for row in design]
    np.testing.assert_allclose(fit.predict(x), fitted, rtol=0, atol=1e-23)


def test_sorted_blocks_with_nothing_in_common_merge_without_loss():
    x = np.repeat(np.arange(2000.0) ** 2, 400)
    y = np.repeat(np.random.default_rng(3).normal(size=2000), 400)
    few, many = cs.fit(x[::400], y[::400], "poly:6"), cs.fit(x, y, "poly:6")
    np.testing.assert_allclose(values(many.params), values(few.params), rtol=1e-14)


def test_collinear_columns_are_named_and_the_curve_is_right():
    rng = np.random.default_rng(4)
    celsius, other = rng.uniform(0, 30, (2, 50)).round(1)
    y = 2 * celsius - other + rng.normal(size=50)
    data = {"celsius": celsius, "kelvin": celsius + 273.15, "other": other, "y": y}
    with pytest.warns(cs.FitWarning, match="intercept, celsius and kelvin"):
        fit = cs.fit(["celsius", "kelvin", "other"], "y", data=data)
    reduced = cs.fit(["celsius", "other"], "y", data=data)
    np.testing.assert_allclose(fit.predict(data), reduced.predict(data), atol=1e-11)
    assert fit.stderr == pytest.approx(
        {"intercept": None, "celsius": None, "kelvin": None, "other": reduced.stderr["other"]}
    )


def test_zero_weights_drop_rows_and_whole_weights_repeat_them():
    x, y, weights = np.arange(6.0), np.array([1, 3, 2, 9, 5, 7.0]), [1, 2, 3, 0, 1, 2]
    fit, repeated = cs.fit(x, y, weights=weights), cs.fit(x.repeat(weights), y.repeat(weights))
    assert fit.params == pytest.approx(repeated.params)
    assert fit.mse == pytest.approx(repeated.mse)
    assert (fit.rows_used, fit.rows_skipped, codes(fit)) == (5, 1, ["rows-skipped"])


def test_fixed_and_bounded_parameters():
    x, y = np.arange(1.0, 9), np.array([3, 5, 6, 9, 11, 12, 15, 18.0])
    through_zero = cs.fit(x, y, fix={"intercept": 0})
    assert through_zero.params == pytest.approx({"slope": x @ y / (x @ x), "intercept": 0})
    assert through_zero.stderr["intercept"] is None
    held = cs.fit(x, y, fix={"slope": 2})
    assert held.r_squared == pytest.approx(1 - np.var(y - 2 * x) / np.var(y))
    bounded = cs.fit(x, y, bounds={"slope": (None, 2)})
    assert bounded.params == pytest.approx(held.params)
    assert "at-bound" in codes(bounded)


def test_no_full_copy_of_the_arrays_is_made():
    x = np.linspace(0, 1, 2_000_000)
    y = np.sin(9 * x)
    cs.fit(x, y, "poly:5")
    tracemalloc.start()
    cs.fit(x, y, "poly:5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


@pytest.mark.parametrize("seed", range(20))
def test_bounds_on_several_parameters_match_scipy(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(30, 4)) + 2 * rng.normal(size=(30, 1))
    y = x @ rng.normal(0, 2, 4) + rng.normal(size=30)
    fit = cs.fit(x, y, bounds=dict.fromkeys(["intercept", "x1", "x2", "x3", "x4"], (-0.5, 1)))
    peer = lsq_linear(sm.add_constant(x), y, (-0.5, 1), method="bvls")
    np.testing.assert_allclose(values(fit.params), peer.x, atol=1e-10)
    assert fit.cost == pytest.approx(2 * peer.cost)


def test_a_bound_loses_no_digits_on_timestamps_and_limits_the_interval():
    t = np.arange(100.0)
    y = 1 + t + 0.01 * t * t + np.sin(7 * t)
    fit = cs.fit(t + 1.7e9, y, "quadratic", bounds={"a": (0, 0.009)})
    assert fit.cost == pytest.approx(np.polyfit(t, y - 0.009 * t * t, 1, full=True)[1][0])
    assert fit.interval("a")[1] == fit.params["a"] == 0.009


@pytest.mark.parametrize("likeness", [0, 0.9, 1 - 1e-6])
def test_many_columns_keep_their_digits_however_alike_they_are(likeness):
    rng = np.random.default_rng(0)
    x = np.round(
        2**30 * (likeness * rng.random((9001, 1)) + (1 - likeness) * rng.random((9001, 13)))
    )
    x, weights, slopes = x.repeat(2, axis=0), rng.integers(1, 4, 9001).repeat(2), np.arange(1.0, 14)
    # Each pair of rows misses by opposite amounts, so the slopes are known exactly.
    fit = cs.fit(x, x @ slopes + np.tile([2**31, -(2**31)], 9001), weights=weights)
    np.testing.assert_allclose(values(fit.params)[1:], slopes, rtol=1e-11)
