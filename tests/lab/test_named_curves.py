"""The laboratory's named curves come out in their conventional form, in any units."""

import numpy as np
import polars as pl
import pytest
from support import values

import curvesmith as cs

DOSES = np.append(0, np.geomspace(0.01, 1000, 23))
TIMES = np.linspace(0.1, 12, 60)


def five_parameters(x, bottom, top, ec50, hill, asymmetry):
    with np.errstate(divide="ignore"):
        rise = (1 + (2 ** (1 / asymmetry) - 1) * (ec50 / x) ** hill) ** -asymmetry
    return bottom + (top - bottom) * rise


@pytest.mark.parametrize("unit", [1, 1e-9])
@pytest.mark.parametrize("hill", [1.3, -0.9])
@pytest.mark.parametrize("asymmetry", [0.4, 2.5])
def test_5pl_has_the_true_ec50(unit, hill, asymmetry):
    truth = [0.2, 3, 4 * unit, hill, asymmetry]
    fit = cs.fit(DOSES * unit, five_parameters(DOSES * unit, *truth), "5pl")
    np.testing.assert_allclose(values(fit.params), truth, rtol=1e-6)
    assert fit.predict(4 * unit) == pytest.approx(1.6)


@pytest.mark.parametrize("seed", range(6))
def test_5pl_keeps_top_above_bottom_where_the_mirrored_curve_fits_as_well(seed):
    y = five_parameters(DOSES, 0.2, 3, 4, 1.2, 1) + np.random.default_rng(seed).normal(0, 0.03, 24)
    fit = cs.fit(DOSES, y, "5pl")
    assert fit.params["top"] > fit.params["bottom"]
    assert fit.cost <= cs.fit(DOSES, y, "4pl").cost


@pytest.mark.parametrize("asymmetry", [0.3, 3])
def test_5pl_leans_the_other_way_where_the_data_clearly_do(asymmetry):
    truth = [2, 0.1, 1, 1.5, asymmetry]
    y = five_parameters(DOSES, *truth) + np.random.default_rng(0).normal(0, 0.001, 24)
    np.testing.assert_allclose(values(cs.fit(DOSES, y, "5pl").params), truth, rtol=0.1)


def test_4pl_log_is_4pl_on_logarithms():
    x = DOSES[1:] * 1e-9
    y = five_parameters(x, 5, 90, 4e-9, -1.2, 1) + np.sin(np.arange(23))
    plain, logged = cs.fit(x, y, "4pl").params, cs.fit(np.log10(x), y, "4pl-log").params
    assert 10 ** logged["log_ec50"] == pytest.approx(plain["ec50"], rel=1e-6)
    assert [logged["top"], logged["hill"]] == pytest.approx([plain["top"], plain["hill"]])


@pytest.mark.parametrize("unit", [1, 3600])
def test_damped_sine(unit):
    y = -2 * np.exp(-0.3 * TIMES) * np.sin(2 * np.pi * TIMES / 1.7 + 1) + 5
    fit = cs.fit(TIMES * unit, y, "damped-sine")
    np.testing.assert_allclose(values(fit.params), [2, 0.3 / unit, 1.7 * unit, 1 + np.pi, 5])


def test_biexponential_agrees_with_r(lab, answers):
    options = {"data": lab / "indometh_wide.csv", "errors": "classical"}
    for subject, fit in cs.fit_groups("time", "S*", "biexponential", **options).items():
        expected = answers[f"indometh_{subject}"]
        np.testing.assert_allclose(values(fit.params), values(expected["params"]), rtol=1e-4)
        np.testing.assert_allclose(values(fit.stderr), values(expected["stderr"]), rtol=1e-3)
        area = fit.derive("fast/fast_rate + slow/slow_rate")
        assert area[:2] == pytest.approx((expected["auc"], expected["auc_stderr"]), rel=1e-3)


def test_oral_agrees_with_r(lab, answers):
    table = pl.read_csv(lab / "theoph.csv")
    fits = cs.fit_groups("time", "conc", "oral", data=table, by="subject", errors="classical")
    assert len(fits) == 12
    for subject, fit in fits.items():
        expected = answers[f"theoph_{subject}"]
        for name in ("ka", "ke"):
            assert fit.params[name] == pytest.approx(expected["params"][name], rel=1e-4)
            assert fit.stderr[name] == pytest.approx(expected["stderr"][name], rel=1e-3)
