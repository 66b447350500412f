import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from support import codes, values

import curvesmith as cs


def descend(x, y, rate, epochs, **options):
    return cs.fit(x, y, solver=cs.GradientDescent(rate, epochs), **options)


def test_the_first_example_of_every_course():
    fit = descend([1, 2, 3, 4], [3, 5, 7, 9], 0.05, 2000)
    assert (fit.converged, codes(fit)) == (True, [])
    assert [*fit.params.values(), fit.predict(5)] == pytest.approx([2, 1, 11])
    assert values(descend([1, 2, 3, 4], [3, 6, 9, 12], 0.05, 2000).params) == pytest.approx(
        [3, 0], abs=1e-9
    )


def test_divergence_names_the_largest_stable_rate():
    with pytest.raises(cs.FitError, match=r"largest stable rate is 0\.1198"):
        descend([1, 2, 3, 4], [3, 5, 7, 9], 0.2, 2000)
    with pytest.raises(cs.FitError, match="diverges"):
        descend([1, 2, 3, 4], [3, 5, 7, 12], 0.5, 100, model="a*exp(b*x)", start={"a": 1, "b": 0.1})


def test_stopping_short_gives_the_gap():
    with pytest.warns(cs.FitWarning, match=r"slope = 0\.8, intercept = 0\.4"):
        fit = descend([1, 2, 3, 4, 5], [1, 3, 2, 3, 5], 0.05, 200)
    assert not fit.converged
    assert values(fit.params) == pytest.approx([0.8015166734, 0.3945243277], abs=1e-10)


SLOPES = {
    "squared": lambda y, fitted: 2 * (fitted - y),
    "absolute": lambda y, fitted: np.sign(fitted - y),
    "quantile:0.8": lambda y, fitted: np.where(y > fitted, -0.8, 0.2),
    "log": lambda y, fitted: expit(fitted) - y,
}


@pytest.mark.parametrize("seed", range(16))
def test_every_epoch_matches_a_plain_loop(seed):
    rng, loss = np.random.default_rng(seed), list(SLOPES)[seed % 4]
    rows = 150_000 if seed < 4 else rng.integers(30, 80)
    x, weights = (
        rng.normal(size=(rows, 2)),
        rng.uniform(0.5, 2, rows) if seed % 3 else np.ones(rows),
    )
    y = x @ [1, -1] + 2 * rng.normal(size=rows)
    y, model = (y > 0, "logit") if loss == "log" else (y, "linear")
    fit = descend(x, y, 0.03, 25, model=model, loss=loss, weights=weights, start={"x1": 0.5})

    design, point = np.column_stack([np.ones(rows), x]), np.array([0, 0.5, 0])
    for epoch in range(26):
        gradient = design.T @ (weights * SLOPES[loss](y, design @ point)) / weights.sum()
        assert fit.trace[epoch].epoch == epoch
        np.testing.assert_allclose(values(fit.trace[epoch].params), point, rtol=1e-10, atol=1e-14)
        np.testing.assert_allclose(
            values(fit.trace[epoch].gradient), gradient, rtol=1e-9, atol=1e-13
        )
        point = point - 0.03 * gradient
    assert fit.params == fit.trace[-1].params
    assert fit.trace[-1].loss == pytest.approx(fit.cost / weights.sum())


def test_a_formula_matches_a_plain_loop_and_asks_for_a_start_if_zero_is_stuck():
    x, y, (a, b) = np.array([0.5, 1, 2, 3]), np.array([1, 1.4, 1.9, 2.2]), (1, 1)
    fit = descend(x, y, 0.02, 300, model="a*(1 - exp(-b*x))", start={"a": a, "b": b})
    for _ in range(300):
        slope = 2 * (a * (1 - np.exp(-b * x)) - y)
        a, b = (
            a - 0.02 * np.mean(slope * (1 - np.exp(-b * x))),
            b - 0.02 * np.mean(slope * a * x * np.exp(-b * x)),
        )
    assert fit.params == pytest.approx({"a": a, "b": b}, rel=1e-12)
    with pytest.raises(cs.InputError, match=r"gradient is zero.*start"):
        descend(x, y, 0.02, 300, model="a*(1 - exp(-b*x))")


def test_with_no_rate_house_prices_just_work():
    rng = np.random.default_rng(1)
    area = rng.uniform(600, 3500, 50)
    price = 50_000 + 130 * area + rng.normal(0, 1e4, 50)
    fit = cs.fit(area, price, "quadratic", solver=cs.GradientDescent())
    assert fit.converged
    np.testing.assert_allclose(values(fit.params), np.polyfit(area, price, 2), rtol=1e-7)


def test_the_trace_of_a_billion_epochs_is_bounded():
    trace = descend([1, 2, 3, 4], [3, 5, 7, 9], 0.05, 10**9).trace
    assert len(trace) <= 10_000
    assert (trace[0].epoch, trace[-1].epoch) == (0, 10**9)


COURSE = [1, 2, 3, 4], [3, 5, 7, 9]


@pytest.mark.parametrize(
    ("rate", "epochs", "advice"),
    [
        (0.119, 30, "lower the rate"),  # every step crosses the valley, though the loss falls
        (0.119755, 20_001, "lower the rate"),
        (0.1, 30, "Run more epochs, or leave"),
        (0.001, 30, "raise the rate"),
    ],
)
def test_the_advice_suits_the_way_it_fell_short(rate, epochs, advice):
    (note,) = descend(*COURSE, rate, epochs).notes
    assert advice in note.message
    assert ("raise" in note.message) == ("raise" in advice)


@pytest.mark.parametrize(("rate", "steps"), [(0.1199, 6), (0.2, 6), (1e9, 2), (1e300, 1)])
def test_a_descent_that_diverges_keeps_its_steps(rate, steps):
    with pytest.raises(cs.FitError, match="diverges") as caught:
        descend(*COURSE, rate, 5)
    trace = pickle.loads(pickle.dumps(caught.value)).trace
    assert [step.epoch for step in trace] == list(range(steps))
    assert values(trace[0].gradient) == pytest.approx([-35, -12])
    assert steps == 1 or values(trace[1].params) == pytest.approx([35 * rate, 12 * rate])


def test_of_several_rates_the_one_that_ends_lowest_is_kept():
    fit = descend(*COURSE, [0.2, 0.005, 0.05], 30)
    assert fit.params == descend(*COURSE, 0.05, 30).params
    assert fit.trace.runs[1][-1].params == descend(*COURSE, 0.005, 30).params
    assert [each["diverged"] for each in fit.to_dict()["rates"]] == [True, False, False]
    with pytest.raises(cs.FitError, match=r"rates 0\.3, 0\.2"):
        descend(*COURSE, [0.3, 0.2], 30)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("batch", [1, 16, 50, 1000])
def test_mini_batches_match_a_plain_loop(loss, batch):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=50), rng.uniform(0.5, 2, 50)
    y, solver = 2 * x + rng.normal(size=50), cs.GradientDescent(0.05, 8, batch, seed=3)
    trace = cs.fit(x, y, loss=loss, weights=weights, solver=solver).trace

    design, point = np.column_stack([x, np.ones(50)]), np.zeros(2)
    shuffler = np.random.default_rng(3)
    for step in trace[:-1]:
        assert values(step.params) == pytest.approx(point, abs=1e-12)
        order, before = shuffler.permutation(50), point
        for rows in np.split(order, range(batch, 50, batch)):
            slopes = weights[rows] * SLOPES[loss](y[rows], design[rows] @ point)
            point = point - 0.05 * design[rows].T @ slopes / weights[rows].sum()
        assert values(step.update.gradient) == pytest.approx((before - point) / 0.05)


@pytest.mark.parametrize(
    "options", [{"batch": 4}, {"rate": 1, "batch": 0}, {"rate": [1, -1]}, {"rate": 1, "seed": -1}]
)
def test_senseless_settings_are_refused(options):
    with pytest.raises(cs.InputError):
        cs.GradientDescent(**options)


def test_with_no_rate_a_line_descends_on_standardised_x():
    x, y = np.array([600, 900, 1500, 2600.0]), np.array([150, 180, 260, 390.0])
    standard, point = np.column_stack([(x - x.mean()) / x.std(), np.ones(4)]), np.zeros(2)
    for step in cs.fit(x, y, solver="descent").trace[:10]:
        gradient = 2 * standard.T @ (standard @ point - y) / 4
        assert values(step.update.gradient) == pytest.approx(gradient)
        assert step.params["slope"] == pytest.approx(point[0] / x.std())
        point = point - step.update.rate * gradient


@pytest.mark.parametrize("bounds", [None, {"rate": (0, 0.4)}, {"baseline": (1.5, None)}])
def test_with_no_rate_a_curve_follows_the_gradient_that_it_shows(bounds):
    x = np.linspace(0, 8, 30)
    y = 6 * np.exp(-0.7 * x) + 1 + 0.05 * np.sin(x**2)
    fit = cs.fit(x, y, "decay", solver="descent", bounds=bounds)
    assert fit.params == pytest.approx(cs.fit(x, y, "decay", bounds=bounds).params, rel=1e-5)
    trace, scaling = fit.trace, fit.trace.moves.scaling
    for step, following in pairwise(trace[:11]):
        amplitude, rate, baseline = values(step.params)
        fall = np.exp(-rate * x)
        slopes = np.array([fall, -amplitude * x * fall, np.ones(30)])
        gradient = scaling.T @ slopes @ (2 * (amplitude * fall + baseline - y)) / 30
        assert values(step.update.gradient) == pytest.approx(gradient, abs=1e-9)
        moved = values(step.params) - step.update.rate * scaling @ gradient
        assert bounds or values(following.params) == pytest.approx(moved)


@pytest.mark.parametrize(
    ("case", "model", "is_rescaled"),
    [("timestamp_line", "line", False), ("exp_on_years", "exponential", True)],
)
def test_with_no_rate_a_far_x_is_no_obstacle(case, model, is_rescaled):
    path = Path(__file__).parents[1] / "cases" / f"{case}.csv"
    fit = cs.fit(model=model, data=path, solver="descent")
    assert (fit.converged, bool(fit.trace.moves.rescaled)) == (True, is_rescaled)
    assert fit.params == pytest.approx(cs.fit(model=model, data=path).params, rel=1e-3)
