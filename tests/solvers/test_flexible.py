"""Connected lines, splines and seasons."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import brentq

import curvesmith as cs

RNG = np.random.default_rng(0)


def test_breaks_ascend_hold_the_truth_and_beat_a_grid():
    x = np.linspace(0, 10, 80)
    y = np.interp(x, [0, 3, 7, 10], [0, 6, 4, 9]) + RNG.normal(0, 0.3, 80)
    fit = cs.fit(x, y, "piecewise:2")
    designs = (
        np.column_stack([x**0, x, *np.maximum(x - np.array(pair)[:, None], 0)])
        for pair in combinations(x[2:-2], 2)
    )
    assert fit.cost <= min(np.linalg.lstsq(design, y)[1][0] for design in designs)
    for name, truth in (("break1", 3), ("break2", 7)):
        low, high = fit.interval(name, 0.999)
        assert truth - 1 < low < truth < high < truth + 1


def test_a_knot_at_every_x_gives_the_smoothing_spline():
    x = np.arange(18.0)
    twice = np.sin(x / 2) + np.random.default_rng(0).normal(0, 0.2, (2, 18))
    fit, y = cs.fit(np.tile(x, 2), twice.ravel(), "smooth"), twice.mean(axis=0)

    def surplus(weight):
        hat = [make_smoothing_spline(x, row, lam=weight)(x) for row in np.eye(18)]
        return np.trace(hat) - fit.to_dict()["effective_parameters"]

    peer = make_smoothing_spline(x, y, lam=brentq(surplus, 1e-3, 1e3))
    assert fit.predict(x[1:] - 0.4) == pytest.approx(peer(x[1:] - 0.4), abs=1e-7)
    assert np.diff(fit.predict([20, 30, 40]), 2) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(("rows", "cycles"), [(200, 1), (5000, 20), (300_000, 3)])
def test_the_band_holds_the_curve_in_any_units(rows, cycles, tmp_path):
    u, grid = RNG.random(rows), np.linspace(0.01, 0.99, 300)
    y = np.sin(2 * np.pi * cycles * u) + RNG.normal(0, 0.3, rows)
    fit = cs.fit(1.7e9 + 3600 * u, y * 1e-6, "smooth")
    low, high = fit.band(1.7e9 + 3600 * grid)
    truth = 1e-6 * np.sin(2 * np.pi * cycles * grid)
    assert np.mean((low < truth) & (truth < high)) > 0.8
    names = {"np": np, "x": 1.7e9 + 3600 * grid}
    exec(fit.equation("python"), names)
    assert names["y"] == pytest.approx(fit.predict(names["x"]), abs=1e-10)
    fit.save(tmp_path / "model.json")
    np.testing.assert_array_equal(cs.load(tmp_path / "model.json").band(names["x"]), (low, high))


def test_a_smooth_curve_under_other_losses_and_by_group():
    x = np.linspace(0, 6, 400)
    truth = 3 + np.sin(x)
    wild = truth + RNG.normal(0, 0.1, 400) + 20 * (np.arange(400) % 40 == 7)
    assert cs.fit(x, wild, "smooth", loss="huber").predict(x) == pytest.approx(truth, abs=0.1)
    counts = cs.fit(x, RNG.poisson(np.exp(truth)), "smooth", loss="poisson")
    assert counts.converged
    assert counts.predict(x) == pytest.approx(np.exp(truth), rel=0.2)
    groups = cs.fit_groups(x, wild, "smooth", by=np.arange(400) % 2)
    assert groups[0].cost == cs.fit(x[::2], wild[::2], "smooth").cost
    assert "slope" not in groups.table().columns


@pytest.mark.parametrize("multiplies", [False, True])
def test_seasons_add_or_multiply_as_the_data_say(multiplies):
    dates, days = pd.date_range("2019-01-01", periods=1200), np.arange(1200)
    trend = 100 + days / 5
    season = 0.2 * np.sin(2 * np.pi * days / 365.25) + 0.1 * (dates.day_of_week >= 5)
    truth = trend * (1 + season) if multiplies else trend + 200 * season
    fit = cs.fit(dates[:1100], (truth + RNG.normal(0, 2, 1200))[:1100], "seasonal")
    assert fit.forecast(100)["y"].to_numpy() == pytest.approx(truth[1100:], rel=0.01)
    assert (")*(" in fit.equation()) == multiplies


def test_seasons_need_dates_that_show_them():
    with pytest.raises(cs.InputError, match="needs dates"):
        cs.fit(range(40), range(40), "seasonal")
    with pytest.raises(cs.InputError, match="must span two"):
        cs.fit(pd.date_range("2020", periods=12, freq="MS"), range(12), "seasonal")


def test_the_reference_series(reference):
    folder = reference / "regression"
    known = json.loads((folder / "reference.json").read_text())
    expected = known.get("fits", known)["smooth"]
    found = cs.fit("times", "accel", "smooth", data=folder / "mcycle.csv").predict(expected["at"])
    assert (np.abs(found - expected["fitted"]) < expected["standard_errors"]).all()
    flights = pl.read_csv(folder / "airpassengers.csv")
    forecast = cs.fit("date", "passengers", "seasonal", data=flights[:132]).forecast(12)
    assert (forecast["y"] / flights["passengers"][132:] - 1).abs().mean() < 0.08


def test_a_smooth_curve_of_counts_takes_its_intervals_from_the_penalised_covariance():
    x = np.linspace(0, 1, 400)
    fit = cs.fit(x, RNG.poisson(20 + 10 * np.sin(9 * x)), "smooth", loss="poisson")
    assert fit.interval_method.endswith("from the covariance")
    low, high = fit.interval("slope")
    assert (low + high) / 2 == pytest.approx(fit.params["slope"])


def test_a_smooth_curve_over_decades_follows_the_logarithm(tmp_path):
    x = np.geomspace(1e-3, 1e3, 300)
    truth = np.tanh(np.log10(x) + 1.5)
    cs.fit(x, truth + np.random.default_rng(0).normal(0, 0.02, 300), "smooth").save(tmp_path / "m")
    assert np.abs(cs.load(tmp_path / "m").predict(x) - truth).max() < 0.03


def test_a_smooth_curve_refuses_x_that_is_too_bunched_to_follow():
    x = np.append(np.linspace(0, 10, 300), 1e4)
    noise = np.random.default_rng(0).normal(0, 0.02, len(x))
    with pytest.raises(cs.FitError, match="short stretches"):
        cs.fit(x, np.sin(x) + noise, "smooth")
    assert cs.fit(x, 1e-3 * x + noise, "smooth").predict(5) == pytest.approx(0.005, abs=0.005)


def test_a_smooth_curve_does_not_run_through_a_few_rows():
    x, rng = np.arange(1.0, 21), np.random.default_rng(0)
    for _ in range(30):
        y = 3 * np.exp(-x / 5) + rng.normal(0, 0.03, 20)
        assert cs.fit(x, y, "smooth").residuals().std() > 0.006


@pytest.mark.parametrize("outlier", [10, 99999])
def test_a_huber_spline_does_not_mind_how_far_an_outlier_lies(outlier):
    x = np.geomspace(1, 1000, 200)
    y = np.sin(np.log(x)) + np.random.default_rng(0).normal(0, 0.02, len(x))
    y[100] += outlier
    assert np.abs(cs.fit(x, y, "smooth", loss="huber").predict(x) - np.sin(np.log(x))).max() < 0.06
