import itertools
import json
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog
from support import (
    codes,
    exact_least_squares,
    least_pinball_cost,
    pinball_cost,
    pinball_program,
    values,
)

import curvesmith as cs


def test_a_median_line_that_is_not_unique_says_so():
    with pytest.warns(cs.FitWarning, match="not unique"):
        fit = cs.fit(range(1, 8), [20, 19, 17, 18, 15, 13, 5], "quadratic", loss="absolute")
    assert fit.cost == 7


@pytest.mark.parametrize("share", ["0.1", "0.25", "0.5", "0.75", "0.9"])
@pytest.mark.parametrize("name", ["engel", "stackloss", "barro"])
def test_fits_match_r(reference, name, share):
    expected = json.loads((reference / "quantile" / "reference.json").read_text())[name]
    data, r = reference / "quantile" / f"{name}.csv", expected["tau"][share]
    fit = cs.fit(
        expected["terms"][1:],
        "y",
        "linear",
        data=data,
        loss=f"quantile:{share}",
        errors="classical",
    )
    np.testing.assert_allclose(values(fit.params), r["coefficients"], rtol=1e-10, atol=1e-13)
    assert fit.cost == pytest.approx(r["loss"], rel=1e-12)
    if name != "stackloss" or share == "0.5":  # the others have too few rows in the tail
        np.testing.assert_allclose(values(fit.stderr), r["stderr_nid"], rtol=2e-3)


def tied_problem(seed, rows):
    rng = np.random.default_rng(seed)
    columns, levels = rng.integers(1, 4), rng.integers(2, 7)
    x = rng.integers(0, levels, (rows, columns)).astype(float)
    y = x @ rng.integers(-2, 3, columns) + rng.integers(-2, 3, rows) * (
        rng.random(rows) < rng.uniform(0.2, 1)
    )
    unit = rng.choice([1, 0.1])
    order = np.argsort(x[:, 0]) if seed % 2 else slice(None)
    weights = rng.integers(1, 4, rows).astype(float) if seed % 3 == 0 else None
    return x[order] * unit, y[order] * unit, rng.choice([0.5, 0.5, 0.25, 0.1, 0.9]), weights


@pytest.mark.parametrize("seed", range(150))
def test_tied_problems_match_a_linear_program_and_know_if_they_are_unique(seed):
    x, y, share, weights = tied_problem(seed, rows=12 + seed % 40)
    design = np.column_stack([np.ones(len(y)), x])
    fit = cs.fit(x, y, "linear", loss=f"quantile:{share}", weights=weights)
    program = pinball_program(design, y, share, weights)
    least = linprog(**program).fun
    assert fit.cost == pytest.approx(least, abs=1e-9)
    assert pinball_cost(
        y - fit.predict(x), share, 1.0 if weights is None else weights
    ) == pytest.approx(least, abs=1e-9)

    # How far a random mix of the coefficients can move among the optima.
    mix = np.append(np.random.default_rng(0).normal(size=design.shape[1]), np.zeros(2 * len(y)))
    optimal = program | {"A_ub": [program["c"]], "b_ub": [least + 1e-9]}
    extent = -sum(linprog(**optimal | {"c": sign * mix}).fun for sign in (1, -1))
    assert ("not-unique" in codes(fit)) == (extent > 1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_screening_many_tied_rows_loses_nothing(seed):
    x, y, share, weights = tied_problem(seed, rows=200_000)
    fit = cs.fit(x, y, "linear", loss=f"quantile:{share}", weights=weights)
    distinct, which = np.unique(
        np.column_stack([np.ones(len(y)), x, y]), axis=0, return_inverse=True
    )
    least = least_pinball_cost(
        distinct[:, :-1], distinct[:, -1], share, np.bincount(which.ravel(), weights) * 1.0
    )
    assert fit.cost == pytest.approx(least, rel=1e-11)
    assert pinball_cost(
        y - fit.predict(x), share, 1.0 if weights is None else weights
    ) == pytest.approx(least, rel=1e-11)


@pytest.mark.parametrize("share", [0.5, 0.001, 0.97])
@pytest.mark.parametrize("kind", ["normal", "sorted", "far out", "fanning", "weighted"])
def test_large_fits_meet_the_conditions_of_optimality(kind, share):
    rng, rows = np.random.default_rng(5), 300_000
    x = rng.standard_cauchy(rows) if kind == "far out" else rng.uniform(0, 10, rows)
    x = np.sort(x) if kind == "sorted" else x
    y = 1 + 2 * x + rng.standard_t(2, rows) * (x**2 if kind == "fanning" else 1)
    weights = rng.lognormal(0, 2, rows) if kind == "weighted" else np.ones(rows)
    fit = cs.fit(
        x, y, "quadratic", loss=f"quantile:{share}", weights=weights if kind == "weighted" else None
    )
    residuals, design = y - fit.predict(x), np.vander(x, 3) * weights[:, None]
    basis = np.argsort(np.abs(residuals) / (1 + np.abs(y)))[:3]
    pulls = np.where(residuals > 0, share, share - 1)
    pulls[basis] = 0
    duals = np.linalg.solve(design[basis].T, -design.T @ pulls)
    assert (share - 1 - 1e-6 <= duals).all()
    assert (duals <= share + 1e-6).all()
    assert fit.cost == pytest.approx(pinball_cost(residuals, share, weights), rel=1e-11)
    assert fit.mse == pytest.approx(np.average(residuals**2, weights=weights), rel=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_far_out_rows_match_trying_every_vertex(seed):
    rng, degree = np.random.default_rng(seed), 1 + seed % 2
    x, y = rng.uniform(0, 1, 9), rng.normal(size=9)
    x[0], y[seed % 3] = 10.0 ** rng.integers(3, 10), 10.0 ** rng.integers(0, 13)
    design = [[Fraction(value) ** power for power in range(degree + 1)] for value in x]

    def cost(rows):
        through = exact_least_squares([design[row] for row in rows], y[list(rows)])
        return sum(
            abs(Fraction(v) - sum(map(Fraction.__mul__, through, row)))
            for row, v in zip(design, y, strict=True)
        ), through

    least, best = min(map(cost, itertools.combinations(range(9), degree + 1)))
    fit = cs.fit(x, y, f"poly:{degree}", loss="absolute")
    assert fit.cost == pytest.approx(float(least), rel=1e-12)
    np.testing.assert_allclose(values(fit.params), np.array(best, float), rtol=1e-7)


def test_rows_all_on_a_line_cost_nothing():
    x = np.arange(100_000.0)
    fit = cs.fit(x, 3 * x - 7, loss="absolute")
    assert (fit.params, fit.cost, codes(fit)) == ({"slope": 3, "intercept": -7}, 0, [])


@pytest.mark.parametrize("rows", [2000, 20_000])
def test_a_level_edge_is_found_among_many_ties(rows):
    x, y = np.zeros((2, rows))
    x[:2], y[:2] = 1, (1, 2)
    assert "not-unique" in codes(cs.fit(x, y, loss="absolute"))


def test_a_category_too_rare_for_the_kept_rows_leaves_the_other_errors():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=30_000), np.arange(30_000) > 29_996])
    fit = cs.fit(x, x[:, 0] + rng.normal(size=30_000), loss="absolute")
    assert fit.stderr["x1"] == pytest.approx((np.pi / 2 / 30_000) ** 0.5, rel=0.2)
    assert fit.stderr["x2"] == pytest.approx((np.pi / 2 / 3) ** 0.5, rel=0.35)
