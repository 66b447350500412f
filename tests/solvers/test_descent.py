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
