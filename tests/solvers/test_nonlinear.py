import numpy as np
import polars as pl
import pytest
from generated_curves import FAMILIES, generate, least_squares_near_truth
from scipy.optimize import curve_fit, minimize
from support import codes, pinball_cost

import curvesmith as cs


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("family", FAMILIES)
def test_the_search_does_as_well_as_starting_from_the_truth(family, seed):
    case = generate(family, seed)
    assert cs.fit(case.x, case.y, case.model).cost <= least_squares_near_truth(case) * (1 + 1e-6)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e6])
def test_every_dnase_run_fits_in_any_unit(dnase, unit):
    ec50 = {}
    for (run,), rows in dnase.group_by("Run"):
        plain, fit = (cs.fit(rows["conc"] * factor, rows["density"], "4pl") for factor in (1, unit))
        assert fit.converged
        assert fit.params["ec50"] == pytest.approx(plain.params["ec50"] * unit, rel=1e-7)
        ec50[run] = fit.params["ec50"] / unit
    assert ec50[1] == pytest.approx(4.51499, abs=5e-6)


def test_a_falling_dose_response_with_a_zero_dose():
    dose = np.array([0, 0.1, 0.3, 1, 3, 10, 30, 100])
    fit = cs.fit(dose, 5 + 95 / (1 + (dose / 2.5) ** 1.3), "4pl")
    assert fit.params == pytest.approx({"bottom": 5, "top": 100, "ec50": 2.5, "hill": -1.3})
    assert fit.predict(0) == pytest.approx(100)


@pytest.mark.parametrize("first", [0, 2000])
def test_a_sine_comes_in_conventional_form(first):
    x = first + np.arange(40.0)
    start = {"period": -1 / (1 / 7.3 + 2), "phase": 20}  # an alias, running backwards
    fit = cs.fit(x, 1 - 2 * np.sin(2 * np.pi * x / 7.3 + 1), "sine", start=start)
    assert fit.params == pytest.approx(
        {"amplitude": 2, "period": 7.3, "phase": 1 + np.pi, "baseline": 1}
    )


def test_an_exponential_in_unix_seconds():
    x = 1.7e9 + 60 * np.arange(50.0)
    y = 3 * np.exp(1e-3 * (x - 1.7e9))
    fit = cs.fit(x, y, "exponential")
    assert fit.origin == 1.7e9
    assert fit.params == pytest.approx({"a": 3, "rate": 1e-3})
    np.testing.assert_allclose(fit.predict(x), y)
    with pytest.raises(cs.InputError, match=r"\(x - 1700000000\)"):
        cs.fit(x, y, "a*exp(b*x)")


def test_an_exponential_in_years_keeps_its_origin():
    x = np.arange(2000.0, 2020)
    fit = cs.fit(x, np.exp(0.25 * (x - 2000)) + np.cos(x), "exponential")
    assert fit.origin == 0
    assert fit.stderr["a"] > 0
    np.testing.assert_allclose(fit.params["a"] * np.exp(fit.params["rate"] * x), fit.predict(x))


@pytest.mark.parametrize(
    ("formula", "curve", "truth"),
    [
        ("a*exp(b*x) + c", lambda x, a, b, c: a * np.exp(b * x) + c, (3, -0.4, 1)),
        ("a*log(x - b)", lambda x, a, b: a * np.log(x - b), (2, -0.001)),
        ("a*sin(b*x)", lambda x, a, b: a * np.sin(b * x), (1, 2345.6)),
    ],
)
def test_many_rows_are_searched_by_sample_and_polished_in_full(formula, curve, truth):
    x = np.linspace(0, 10, 300_000)
    y = curve(x, *truth) + np.random.default_rng(1).normal(0, 0.3, len(x))
    fit = cs.fit(x, y, formula)
    assert fit.converged
    assert fit.cost == pytest.approx(((y - curve(x, *fit.params.values())) ** 2).sum())
    assert fit.cost <= ((y - curve(x, *truth)) ** 2).sum()


@pytest.mark.parametrize("loss", ["absolute", "quantile:0.7", "huber"])
def test_outliers_do_not_mislead_a_robust_search(loss):
    rng = np.random.default_rng(2)
    x = np.linspace(0, 100, 120)
    y = 5 * np.exp(-((x - 30) ** 2) / 50) + 1 + rng.normal(0, 0.05, 120)
    y[[80, 100]] += 30  # least squares would put the peak on one of these
    fit = cs.fit(x, y, "gaussian", loss=loss)
    assert fit.converged
    assert fit.params == pytest.approx(
        {"height": 5, "center": 30, "width": 5, "baseline": 1}, rel=0.05
    )


@pytest.mark.parametrize("seed", range(8))
def test_nothing_near_a_nonlinear_quantile_fit_is_better(seed):
    rng, share = np.random.default_rng(seed), (0.5, 0.8)[seed % 2]
    x = rng.uniform(0, 8, 40)
    y = 4 * np.exp(-0.6 * x) + 1 + rng.laplace(0, 0.2, 40)
    fit = cs.fit(x, y, "decay", loss=f"quantile:{share}")

    def cost(p):
        return pinball_cost(y - p[0] * np.exp(-p[1] * x) - p[2], share)

    start = list(fit.params.values())
    assert fit.converged
    assert fit.cost == pytest.approx(cost(start), rel=1e-12)
    assert fit.cost <= minimize(
        cost, start, method="Nelder-Mead", options={"fatol": 1e-14, "xatol": 1e-12}
    ).fun * (1 + 1e-9)


def test_bounds_choose_among_peaks_and_a_poor_start_is_overruled():
    x = np.linspace(0, 20, 200)
    y = 5 * np.exp(-((x - 5) ** 2)) + 3 * np.exp(-((x - 15) ** 2))
    assert cs.fit(x, y, "gaussian", bounds={"center": (10, 20)}).params["center"] == pytest.approx(
        15
    )
    started = cs.fit(x, y, "gaussian", start={"center": 15, "width": 1})
    assert started.params["center"] == pytest.approx(5)
    assert "start-overruled" in codes(started)


def test_a_bound_on_a_linear_parameter_is_the_same_as_fixing_it_there():
    x = np.linspace(0, 5, 30)
    y = 4 * np.exp(-x) - 0.3 + 0.01 * np.cos(7 * x)
    bounded, fixed = (
        cs.fit(x, y, "decay", bounds={"baseline": (0, None)}),
        cs.fit(x, y, "decay", fix={"baseline": 0}),
    )
    assert bounded.params == pytest.approx(fixed.params)
    assert "at-bound" in codes(bounded)


def test_an_optimum_at_infinity_never_looks_converged():
    x = np.arange(1.0, 11)
    with pytest.warns(cs.FitWarning):
        fit = cs.fit(x, 2 * x + 0.01 * x**2, "a*(1 - exp(-b*x))", bounds={"b": (0, None)})
    assert {"not-converged", "not-identifiable"} & {*codes(fit)}


def test_a_transformed_left_side_matches_a_trendline_and_predicts_in_own_units():
    x, y = np.arange(1.0, 7), np.array([2.9, 4.1, 8.5, 13, 27, 44])
    fit = cs.fit(x, y, "log(y) = log(a) + b*x")
    (slope, intercept), (squares,), *_ = np.polyfit(x, np.log(y), 1, full=True)
    assert fit.params == pytest.approx({"a": np.exp(intercept), "b": slope})
    assert fit.cost == pytest.approx(squares)
    assert fit.predict(8) == pytest.approx(np.exp(intercept + 8 * slope))


def test_a_formula_names_its_own_columns():
    rng = np.random.default_rng(3)
    data = pl.DataFrame(
        {
            "conc": rng.uniform(1, 50, 40),
            "inhibitor (mM)": rng.uniform(0, 5, 40),
            "other": rng.random(40),
        }
    )
    data = data.with_columns(
        rate=9 * data["conc"] / (4 * (1 + data["inhibitor (mM)"] / 2) + data["conc"])
    )
    fit = cs.fit(model="rate = vmax*conc/(km*(1 + `inhibitor (mM)`/ki) + conc)", data=data)
    assert fit.params == pytest.approx({"vmax": 9, "km": 4, "ki": 2})


def test_a_redundant_parameter_is_left_at_a_plain_value():
    x = np.linspace(0, 5, 20)
    y = 2 * np.exp(0.4 * x) + 0.1 * np.cos(9 * x)
    fit, without = cs.fit(x, y, "a*exp(b*(x - c))"), cs.fit(x, y, "a*exp(b*x)")
    assert fit.params == pytest.approx({**without.params, "c": 0})
    assert fit.stderr == pytest.approx({"a": None, "b": without.stderr["b"], "c": None})


DOSES, INHIBITED = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30]), [99, 97, 91, 74, 49, 24, 10, 3]


def test_an_inhibition_curve_with_its_ends_fixed():
    fit = cs.fit(DOSES, INHIBITED, "4pl", fix={"bottom": 0, "top": 100})
    expected = curve_fit(
        lambda x, ec50, hill: 100 / (1 + (ec50 / x) ** hill), DOSES, INHIBITED, (1, -1)
    )[0]
    assert [fit.params["ec50"], fit.params["hill"]] == pytest.approx(expected, rel=1e-5)


def test_a_bound_cannot_be_escaped_by_flipping_a_sign():
    fit = cs.fit(DOSES, INHIBITED, "4pl", bounds={"top": (None, 95)})
    assert fit.params == pytest.approx(
        cs.fit(DOSES, INHIBITED, "4pl", fix={"top": 95}).params, rel=1e-6
    )
    x = np.linspace(-10, 10, 50)
    assert (
        cs.fit(x, np.exp(-(x**2) / 18), "gaussian", bounds={"width": (None, 2)}).params["width"]
        == 2
    )


@pytest.mark.parametrize("period", [3.1, 7.3, 80])
@pytest.mark.parametrize("seed", range(4))
def test_uneven_x_resolves_a_wave_faster_than_its_spacing(period, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 300, 60)
    y = 10 + np.sin(2 * np.pi * x / period + 1) + rng.normal(0, 0.1, 60)
    assert cs.fit(x, y, "sine").params["period"] == pytest.approx(period, rel=0.02)


@pytest.mark.parametrize("start", [None, {"height": 5, "center": 333.3, "width": 0.02}])
@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_peak_that_falls_between_the_sampled_rows(start, loss):
    x = np.linspace(0, 1000, 400_000)
    y = 5 * np.exp(-((x - 333.3) ** 2) / (2 * 0.02**2)) + np.random.default_rng(0).normal(
        0, 0.1, len(x)
    )
    fit = cs.fit(x, y, "gaussian", start=start, loss=loss)
    assert (fit.params["center"], codes(fit)) == (pytest.approx(333.3, abs=0.01), [])


def test_a_robust_fit_of_few_rows_beats_its_local_minima():
    x, y = [13.2, 26.1, 41.2, 54.3, 62.7, 94.4, 96.9], [3.47, 7.41, 5.21, 61.4, 86.5, 91, 93]
    options = {"loss": "quantile:0.8", "weights": [4.1, 2.7, 0.7, 2.1, 2.6, 4.5, 1.8]}
    known = cs.fit(
        x, y, "logistic", fix={"top": 93.1277, "rate": 0.11759, "midpoint": 40.854}, **options
    )
    assert cs.fit(x, y, "logistic", **options).cost <= known.cost


@pytest.mark.parametrize("seed", range(10))
def test_huber_with_weights_that_a_few_rows_dominate(seed):
    x = 2.0 ** np.arange(-1, 7)
    y = 10 * x / (4 + x) * np.random.default_rng(seed).normal(1, 0.05, 8)
    fit = cs.fit(x, y, "michaelis-menten", loss="huber", weights="1/y^2")
    assert fit.converged
    assert fit.params == pytest.approx({"vmax": 10, "km": 4}, rel=0.25)


def test_a_power_of_calendar_years_says_how_to_stay_in_range():
    with pytest.raises(cs.InputError, match=r"\(x/2000\)"):
        cs.fit(np.arange(2000, 2010), 100 * 1.5 ** np.arange(10), "power")


@pytest.mark.parametrize("loss", ["squared", "absolute", "huber"])
def test_a_formula_with_no_value_is_an_error(loss):
    x = np.linspace(1, 2, 30_000)
    with pytest.raises(cs.FitError, match="no value"):
        cs.fit(x, x, "a*log(x - b)", fix={"a": 1, "b": 5}, loss=loss)


def test_a_wave_among_more_columns_than_rows_can_fill():
    x = np.random.default_rng(0).random((20, 5))
    fit = cs.fit(x, np.sin(2 * x[:, 0]) + x[:, 1:].sum(axis=1), "sin(w*x1) + b*(x2 + x3 + x4 + x5)")
    assert fit.params == pytest.approx({"w": 2, "b": 1})


@pytest.mark.parametrize("solver", ["descent", "grid"])
def test_no_solver_converges_on_an_optimum_at_infinity(solver):
    fit = cs.fit(np.arange(10), 2 * np.arange(10) + 1, "decay", solver=solver)
    assert not fit.converged
    assert codes(fit).count("not-converged") == 1
