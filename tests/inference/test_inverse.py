from datetime import datetime

import numpy as np
import pytest
from scipy import stats

import curvesmith as cs

X = np.arange(1.0, 9)
NOISE = np.array([0.1, -0.2, 0.05, 0.15, -0.1, 0.0, -0.12, 0.13])


@pytest.mark.parametrize("replicates", [1, 3, None])
def test_a_line_gives_fiellers_interval(replicates):
    y = 2 * X + 1 + NOISE
    (slope, intercept), (squares,), *_ = np.polyfit(X, y, 1, full=True)
    spread, centred = stats.t.ppf(0.975, 6) ** 2 * squares / 6, np.poly1d([1, -X.mean()])
    band = spread * ((1 / replicates if replicates else 0) + 1 / 8 + centred**2 / (8 * X.var()))
    expected = np.sort((np.poly1d([slope, intercept - 30]) ** 2 - band).roots)
    (crossing,) = cs.fit(X, y).invert(30, replicates=replicates)
    assert crossing == pytest.approx(((30 - intercept) / slope, *expected))


def test_every_crossing_is_found_in_order():
    parabola = cs.fit(X, (X - 4.3) ** 2 + 1, "quadratic")
    assert [each.x for each in parabola.invert(101)] == pytest.approx([-5.7, 14.3])
    assert [each.x for each in parabola.invert(1 + 1e-8)] == pytest.approx([4.2999, 4.3001])
    assert parabola.invert(0.5) == []
    x = np.linspace(0, 10, 60)
    assert [each.x for each in cs.fit(x, np.sin(x), "sine").invert(0.5)] == pytest.approx(
        np.pi * np.array([1, 5, 13, 17]) / 6
    )


def test_the_far_side_of_a_pole_is_not_an_answer():
    fit = cs.fit(X, 10 * X / (2 + X) + NOISE / 10, "michaelis-menten")
    assert fit.invert(12) == []
    assert fit.invert(fit.params["vmax"] - 0.01)[0].high is None


def test_the_interval_honours_weights():
    fit = cs.fit(X, 2 * X * (1 + NOISE / 5), weights="1/y^2")
    (low,), (high,) = fit.invert(3), fit.invert(15)
    assert high.high - high.low > 3 * (low.high - low.low)
    assert fit.band(high.low, "prediction")[1] == pytest.approx(15)


def test_dates_go_in_and_come_out():
    fit = cs.fit(["2024-01-11", "2024-01-01", "2024-01-21"], [20, 10, 30])
    assert (fit.origin, fit.params) == (datetime(2024, 1, 1), {"slope": 1, "intercept": 10})
    assert fit.predict("2024-02-01") == 41
    assert fit.invert(41.5)[0].x == datetime(2024, 2, 1, 12)
    assert fit.to_dict()["derived"][0]["value"] == 365.25
