import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from support import codes, values

import curvesmith as cs


@pytest.mark.parametrize("name", ["birthwt", "kyphosis"])
def test_logit_matches_r(reference, name):
    r = json.loads((reference / "logit" / "reference.json").read_text())[name]
    fit = cs.fit(r["terms"][1:], "y", "logit", data=reference / "logit" / f"{name}.csv")
    np.testing.assert_allclose(values(fit.params), r["coefficients"], rtol=1e-10)
    np.testing.assert_allclose(values(fit.stderr), r["stderr"], rtol=1e-10)
    assert 2 * fit.cost == pytest.approx(r["deviance"], rel=1e-12)
    assert fit.measures["pseudo_r_squared"].value == pytest.approx(
        1 - r["deviance"] / r["null_deviance"]
    )
    assert fit.r_squared is None


@pytest.mark.parametrize("rows", [300, 200_000])
def test_weighted_logit_matches_statsmodels(rows):
    rng = np.random.default_rng(1)
    x = np.column_stack(
        [
            rng.uniform(1990, 2020, rows),
            rng.normal(0, 1e-6, rows),
            np.arange(rows) % (rows // 30) == 0,
        ]
    )
    y, weights = (
        rng.random(rows) < expit((x[:, 0] - 2005) / 10 + 1e6 * x[:, 1]),
        rng.integers(1, 4, rows),
    )
    fit = cs.fit(x, y, "logit", weights=weights)
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Binomial(), freq_weights=weights).fit(
        tol=1e-13
    )
    np.testing.assert_allclose(values(fit.params), peer.params, rtol=1e-7)
    np.testing.assert_allclose(values(fit.stderr), peer.bse, rtol=1e-6)
    np.testing.assert_allclose(fit.predict(x), peer.fittedvalues, rtol=1e-8)


@pytest.mark.parametrize(
    ("no", "yes"),
    [(False, True), ("no", "yes"), ("alive", "dead"), ("unwell", "Pass"), ("FALSE", "TRUE")],
)
def test_any_two_outcomes_give_the_same_model(no, yes):
    x, outcomes = range(8), [0, 0, 1, 0, 1, 0, 1, 1]
    fit = cs.fit(x, [yes if each else no for each in outcomes], "logit")
    assert fit.params == pytest.approx(cs.fit(x, outcomes, "logit").params)
    derived = {each["kind"]: each["value"] for each in fit.to_dict()["derived"]}
    assert derived == pytest.approx({"odds ratio": np.exp(fit.params["x"]), "50% point": 3.5})


def test_a_text_column_is_a_category_with_a_baseline():
    data = {"site": ["b", "a", "c"] * 4, "y": [5, 1, 9, 6, 2, 8, 4, 3, 10, 5, 2, 9]}
    fit = cs.fit("site", "y", "linear", data=data)
    assert fit.params == pytest.approx({"intercept": 2, "site[b]": 3, "site[c]": 7})
    assert fit.to_dict()["baselines"] == {"site": "a"}
    assert fit.predict("c") == pytest.approx(9)
    with pytest.raises(cs.InputError, match="never saw 'd'"):
        fit.predict("d")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"dose": [1, 2, 3, 4, 5, 6], "y": [0, 0, 0, 1, 1, 1]}, "separated by dose, so"),
        ({"dose": [1, 2, 3, 3, 4, 5], "y": [0, 0, 0, 1, 1, 1]}, "separated by dose, but for ties"),
        (
            {"age": [1, 5, 2, 4, 3, 6, 2], "arm": list("aaaaabb"), "y": [0, 1, 1, 0, 0, 1, 1]},
            r"by arm\[b\], but",
        ),
        (
            {"a": [0, 3, 1, 1, 4, 2], "b": [3, 0, 1, 4, 1, 2], "y": [0, 0, 0, 1, 1, 1]},
            "a combination of a and b",
        ),
        ({"dose": [1, 2, 3], "y": [1, 1, 1]}, "Every outcome is 1"),
    ],
)
def test_separation_names_the_column(data, cause):
    with pytest.raises(cs.FitError, match=cause):
        cs.fit([name for name in data if name != "y"], "y", "logit", data=data)


def test_a_narrow_overlap_is_not_separation():
    x = np.concatenate([np.linspace(-1e4, -1, 50), [-0.01, 0.01], np.linspace(1, 1e4, 50)])
    y = np.concatenate([np.zeros(50), [1, 0], np.ones(50)])
    misses = y - cs.fit(x, y, "logit").predict(x)
    np.testing.assert_allclose([misses.sum(), misses @ x], 0, atol=1e-9)


@pytest.mark.parametrize("rows", [40, 41, 100_000])
def test_huber_matches_statsmodels(rows):
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 10, (rows, 2))
    y = x @ [2, -1] + rng.normal(size=rows) + 40 * (rng.random(rows) < 0.1)
    fit = cs.fit(x, y, loss="huber")
    peer = sm.RLM(y, sm.add_constant(x)).fit(tol=1e-13, conv="coefs", maxiter=500)
    np.testing.assert_allclose(values(fit.params), peer.params, rtol=1e-8)
    np.testing.assert_allclose(values(fit.stderr), peer.bse, rtol=0.03)
    assert fit.cost == pytest.approx(peer.model.M.rho(peer.sresid).sum() * peer.scale**2, rel=1e-8)


def test_huber_divides_each_residual_by_sigma():
    rng = np.random.default_rng(3)
    x, sigma = rng.uniform(1, 10, (2, 61))
    y = 2 * x + sigma * rng.standard_t(3, 61)
    peer = sm.RLM(y / sigma, sm.add_constant(x) / sigma[:, None]).fit(
        tol=1e-13, conv="coefs", maxiter=500
    )
    np.testing.assert_allclose(
        values(cs.fit(x, y, loss="huber", sigma=sigma).params), peer.params[::-1], rtol=1e-8
    )


def test_huber_with_most_rows_on_the_line():
    fit = cs.fit(range(9), [0, 2, 4, 6, 80, 10, 12, 14, 16], loss="huber")
    assert (fit.params, codes(fit)) == ({"slope": 2, "intercept": 0}, ["no-scale"])


def test_bounds_or_collinear_columns_are_not_separation():
    assert cs.fit(
        [1, 2, 3, 4], [0, 0, 1, 1], "logit", bounds={"x": (-2, 2)}
    ).params == pytest.approx({"intercept": -5, "x": 2})
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 200))
    y = rng.random(200) < expit(x)
    plain = cs.fit(np.column_stack([x, noise]), y, "logit")
    assert cs.fit(np.column_stack([x, x + 1e-7 * noise]), y, "logit").cost == pytest.approx(
        plain.cost
    )


def test_weighted_huber_errors_match_the_spread_of_the_estimates():
    rng, x = np.random.default_rng(0), np.linspace(1, 10, 200)
    fits = [cs.fit(x, x * rng.normal(2, 1, 200), loss="huber", weights=x**-2) for _ in range(200)]
    spread = np.std([values(fit.params) for fit in fits], axis=0)
    np.testing.assert_allclose(
        np.mean([values(fit.stderr) for fit in fits], axis=0), spread, rtol=0.2
    )


def test_a_declared_category_is_one_even_if_its_labels_are_numbers():
    fit = cs.fit(
        pd.Series([1, 2, 3, 1, 2, 3], dtype="category", name="dose"), [1, 5, 2, 1, 5, 2], "linear"
    )
    assert fit.params == {"intercept": 1, "dose[2]": 4, "dose[3]": 1}


@pytest.mark.filterwarnings("ignore")
def test_a_huber_prediction_band_holds_new_rows_when_there_are_few():
    rng, x, held = np.random.default_rng(0), np.arange(20.0), []
    for _ in range(300):
        y, new = x + rng.normal(size=(2, len(x)))
        low, high = cs.fit(x, y, "cubic", loss="huber").band(x, "prediction")
        held.append(np.mean((low < new) & (new < high)))
    assert 0.92 < np.mean(held) < 0.97
