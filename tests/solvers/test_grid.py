import itertools
from fractions import Fraction

import numpy as np
import pytest
from support import codes, values

import curvesmith as cs

TENTHS = (-9.9, 9.9, 0.1)
FALLING = range(1, 8), [20, 19, 17, 18, 15, 13, 5], "quadratic"


def test_points_are_exact_decimals():
    fit = cs.fit(
        range(1, 6), [1, 3, 6, 10, 15], "quadratic", loss="absolute", solver=cs.Grid(TENTHS)
    )
    assert (fit.params, fit.cost, codes(fit)) == ({"a": 0.5, "b": 0.5, "c": 0}, 0, [])


def test_the_edge_of_the_grid_is_noted():
    with pytest.warns(cs.FitWarning, match="Widen the range for c"):
        assert cs.fit(*FALLING, loss="absolute", solver=cs.Grid(TENTHS)).params["c"] == 9.9
    wider = cs.fit(
        *FALLING,
        loss="absolute",
        solver=cs.Grid({"a": TENTHS, "b": TENTHS, "c": (-9.9, 19.9, 0.1)}),
    )
    assert (wider.params, codes(wider)) == ({"a": -0.6, "b": 2.4, "c": 18}, [])
    assert wider.to_dict()["exact"]["cost"] == 7


COSTS = {
    "squared": lambda r: r * r,
    "absolute": abs,
    "quantile:0.25": lambda r: max(r / 4, -3 * r / 4),
}
CURVES = {
    "quadratic": lambda x, a, b, c: a * x * x + b * x + c,
    "a*x + b + c": lambda x, a, b, c: a * x + b + c,
    "a*b*x + c": lambda x, a, b, c: a * b * x + c,
}


@pytest.mark.parametrize("seed", range(45))
def test_the_result_is_that_of_nested_loops_in_exact_arithmetic(seed):
    rng, loss, model = (
        np.random.default_rng(seed),
        list(COSTS)[seed % 3],
        list(CURVES)[seed // 3 % 3],
    )
    x, y = [0, 1, 2, *rng.integers(-2, 4, 3).tolist()], rng.integers(-3, 4, 6).tolist()
    axes = {}
    for name in rng.permutation(["a", "b", "c"]).tolist():
        low, step = (
            Fraction(int(rng.integers(-15, 0)), 10),
            Fraction(int(rng.choice([1, 2, 5])), 10),
        )
        axes[name] = [low + index * step for index in range(rng.integers(2, 12))]
    points = (dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values()))
    best = min(
        points,
        key=lambda p: sum(
            COSTS[loss](v - CURVES[model](u, **p)) for u, v in zip(x, y, strict=True)
        ),
    )

    ranges = {
        name: (float(axis[0]), float(axis[-1]), float(axis[1] - axis[0]))
        for name, axis in axes.items()
    }
    fit = cs.fit(x, y, model, loss=loss, solver=cs.Grid(ranges))
    assert fit.params == {name: float(value) for name, value in best.items()}
    assert (np.diff(fit.trace.losses) <= 0).all()
    assert fit.trace[-1].params == fit.params


@pytest.mark.parametrize("model", ["line", "quadratic", "decay"])
def test_with_no_ranges_it_zooms_in_on_the_answer(model):
    rng = np.random.default_rng(1)
    x = rng.uniform(500, 3000, 40)
    y = 4e5 * np.exp(-x / 900) + 1e5 + rng.normal(0, 3e3, 40)
    fit = cs.fit(x, y, model, solver=cs.Grid())
    assert fit.converged
    np.testing.assert_allclose(values(fit.params), values(cs.fit(x, y, model).params), rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "ranges", "message"),
    [
        ("cubic", (0, 1, 1e-5), "100,004,000,060,000,400,001 points"),
        ("decay", (0, 1, 1e-4), "1,000,300,030,001 points"),
        ("line", (1, 0, 0.1), "low at most high"),
        ("line", {"slope": TENTHS}, "no range for intercept"),
        ("line", {"slop": TENTHS}, "names 'slop'"),
    ],
)
def test_a_grid_that_cannot_be_searched_is_refused(model, ranges, message):
    with pytest.raises(cs.InputError, match=message):
        cs.fit(*FALLING[:2], model, solver=cs.Grid(ranges))


@pytest.mark.parametrize("link", ["log", "identity"])
def test_it_zooms_in_on_a_likelihood_of_many_rows(link):
    rng = np.random.default_rng(0)
    x = rng.random(5000)
    y, options = rng.poisson(20 * np.exp(np.sin(4 * x))), {"loss": "poisson", "link": link}
    fit, exact = (cs.fit(x, y, "poly:4", solver=each, **options) for each in ("grid", "auto"))
    assert fit.converged and (np.diff(fit.trace.losses) < 0).all()
    np.testing.assert_allclose(values(fit.params), values(exact.params), rtol=1e-3)
