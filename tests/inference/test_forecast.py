from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import curvesmith as cs

WALK = np.cumsum(np.random.default_rng(0).normal(0.3, 1, 60))


@pytest.mark.parametrize("spacing", ["MS", "ME", "QS", "YE", "B", "W", "D", "6h"])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_a_forecast_goes_on_by_the_calendar(spacing, zone):
    dates = pd.date_range("2021-01-25", periods=66, freq=spacing, tz=zone)
    forecast = cs.fit(dates[:60], WALK).forecast(6)
    assert forecast.columns == ["x", "y", "low", "high"]
    assert forecast["x"].to_list() == list(dates[60:])


def test_a_forecast_goes_on_by_numbers_and_matches_the_band():
    fit = cs.fit(1990 + np.arange(60) / 4, WALK)
    x, y, low, high = fit.forecast(3).to_numpy().T
    assert list(x) == [2005, 2005.25, 2005.5]
    np.testing.assert_array_equal([y, low, high], [fit.predict(x), *fit.band(x, "prediction")])


def test_bands_beyond_a_series_are_no_narrower_than_its_backtests():
    x, y = np.arange(60.0), (np.arange(60) / 10) ** 2 + WALK / 10
    misses = [
        y[cut + 19] - np.polyval(np.polyfit(x[:cut], y[:cut], 1), cut + 19) for cut in (30, 35, 40)
    ]
    low, high = cs.fit(x, y).band(79, "prediction")
    assert (high - low) / 2 > 1.96 * np.sqrt(np.mean(np.square(misses)))


def test_forecasts_rank_the_model_that_goes_on_best():
    x = np.arange(40.0)
    y = 5 * np.exp(x / 12) * np.random.default_rng(0).normal(1, 0.002, 40)
    table = cs.compare(x, y, ["cubic", "line", "exponential"], rank="forecast").table()
    assert table["model"].to_list() == ["exponential", "cubic", "line"]
    days = np.datetime64("2020-01-01") + np.arange(40)
    assert cs.compare(days, y, ["line", "cubic"]).table()["forecast_error"].null_count() == 0
    with pytest.raises(cs.InputError, match="needs a series"):
        cs.compare(x // 4, y, rank="forecast")


def test_a_peak_that_the_data_do_not_reach_is_not_ranked():
    x = np.arange(20.0)
    y = 100 * np.exp(-((x - 25) ** 2) / 150) + np.random.default_rng(0).normal(0, 0.05, 20)
    table = cs.compare(x, y).table()
    assert "do not reach its top" in table.filter(model="gaussian")["reason"][0]


def test_the_command_forecasts_and_derives(tmp_path, capsys):
    from curvesmith.cli import run

    dates = pd.date_range("2020-01-01", periods=60, freq="MS")
    pd.DataFrame({"month": dates, "sales": WALK}).to_csv(tmp_path / "sales.csv", index=False)
    asked = ["--forecast", "2", "--derive", "weekly=7*slope"]
    assert (
        run(["fit", str(tmp_path / "sales.csv"), "--save", str(tmp_path / "m.json"), *asked]) == 0
    )
    assert run(["predict", str(tmp_path / "m.json"), *asked]) == 0
    output = capsys.readouterr().out
    assert output.count(f"{datetime(2025, 2, 1):%Y-%m-%d}") == output.count("= 7*slope") == 2


def test_the_extrapolation_note_says_whether_backtests_widened_the_bands():
    def note(**options):
        return cs.fit(np.arange(60.0), WALK, **options).to_dict(predict=[70])["notes"][-1][
            "message"
        ]

    assert "misses like those in its backtests" in note()
    assert "no interval allows" in note(errors="classical")


def test_bands_hold_the_later_rows_of_random_walks():
    rng, x, held = np.random.default_rng(0), np.arange(100.0), []
    for y in rng.normal(size=(150, 100)).cumsum(axis=1):
        low, high = cs.fit(x[:80], y[:80]).band(x[80:], "prediction")
        held.append((low <= y[80:]) & (y[80:] <= high))
    assert 0.93 < np.mean(held) < 0.98


def test_a_band_allows_early_for_a_miss_that_backtests_show_late():
    x = np.arange(40.0)
    y = np.exp(x / 8) + np.random.default_rng(0).normal(0, 0.1, 40)
    errors = cs.fit(x, y, "cubic").estimate.backtest
    slopes = np.diff(errors.errors) / np.diff(errors.horizons)
    assert (np.diff(slopes) < 1e-9).all()
