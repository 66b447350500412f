"""Tests, special functions, labels, and values that plain arithmetic would lose."""

import numpy as np
import polars as pl
import pytest
from scipy import special

import curvesmith as cs
from curvesmith.models.build import build_model

X = np.array([-2.0, -0.5, 0, 0.5, 1, 3])


def values(formula, x, *params):
    model = build_model(formula, ("x",), "y")
    return model.values(np.array(params, float), np.asarray(x, float)[np.newaxis])


def slopes(formula, x, *params):
    model = build_model(formula, ("x",), "y")
    return model.jacobian(np.array(params, float), np.asarray(x, float)[np.newaxis])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x <= 0.5", X <= 0.5),
        ("x >= 0.5", X >= 0.5),
        ("x == 1", X == 1),
        ("x != 1", X != 1),
        ("-1 < x ≤ 1", (X > -1) & (X <= 1)),
        ("ifelse(x >= 0, x, 7)", np.where(X >= 0, X, 7)),
        ("where(x == 0, 7, x)", np.where(X == 0, 7, X)),
    ],
)
def test_comparisons(formula, expected):
    np.testing.assert_array_equal(values(formula, X), expected)


def test_erfcx_and_gamma_over_their_range():
    x = np.concatenate([-np.geomspace(1e-9, 20, 50), [0], np.geomspace(1e-9, 1e12, 200)])
    np.testing.assert_allclose(values("erfcx(x)", x), special.erfcx(x), rtol=2e-13)
    far = np.geomspace(1e4, 1e12, 9)  # where erfcx is 1/(x*sqrt(pi))
    np.testing.assert_allclose(slopes("erfcx(a*x)", far, 1)[0], -special.erfcx(far), rtol=1e-7)
    x = np.linspace(-5.45, 40, 100)
    np.testing.assert_allclose(values("gamma(x)", x), special.gamma(x), rtol=1e-13)
    np.testing.assert_allclose(slopes("lgamma(x + a)", x, 0)[0], special.digamma(x), rtol=1e-11)


@pytest.mark.parametrize(
    ("sigma", "gamma"), [(1, 1), (1, 0.01), (0.01, 1), (1e-9, 2), (0, 1), (3e-7, 1e-7), (1, 0)]
)
def test_voigt_and_its_derivatives(sigma, gamma):
    width, formula = sigma + gamma, "voigt(x - m, sigma, gamma)"
    x = width * np.sinh(np.linspace(-8, 8, 301))
    expected = special.voigt_profile(x, sigma, gamma)
    found = values(formula, x, 0, sigma, gamma)
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-15 / width)
    np.testing.assert_array_equal(values(formula, x, 0, -sigma, -gamma), found)
    point, step = np.array([0, sigma, gamma]), 1e-6 * width
    for slope, move in zip(slopes(formula, x, *point), np.eye(3) * step, strict=True):
        before, after = point - move * (gamma > 0 or move[2] == 0), point + move
        high, low = (special.voigt_profile(x - m, abs(s), g) for m, s, g in (after, before))
        np.testing.assert_allclose(
            slope, (high - low) / (after - before).sum(), atol=1e-6 / width**2
        )


@pytest.mark.parametrize(
    ("formula", "limit"),
    [
        ("sinc(b*x)", 1),
        ("(sin(b*x)/(b*x))^2", 1),
        ("sin(b*x)^2/x^2", 4),
        ("(1 - exp(-x/b))/(x/b)", 1),
        ("x/(exp(b*x) - 1)", 0.5),
        ("(1 - cos(b*x))/x^2", 2),
        ("sin(3*b*x)/sin(b*x)", 3),
        ("3*(sin(b*x) - b*x*cos(b*x))/(b*x)^3", 1),
        ("b*x*log(x) + 5", 5),
    ],
)
def test_a_removable_singularity_has_its_limit(formula, limit):
    at_zero, nearby = values(formula, [0, 1e-4], 2)
    assert at_zero == pytest.approx(limit, rel=1e-14)
    assert nearby == pytest.approx(limit, rel=1e-3)


def test_a_pole_is_still_a_pole():
    assert not np.isfinite(values("sin(x)/x^2", [0])[0])


@pytest.mark.parametrize("tail", ["erfc(sqrt(x/t))", "(1 - erf(sqrt(x/t)))"])
def test_exp_times_erfc_does_not_overflow(tail):
    x = np.geomspace(1e-6, 1, 60)
    fit = cs.fit(x, 0.4 * special.erfcx(np.sqrt(x / 2e-4)) + 1, f"G*exp(x/t)*{tail} + c")
    assert fit.params == pytest.approx({"G": 0.4, "t": 2e-4, "c": 1})


def test_gamma_may_still_be_a_parameter():
    x = np.arange(1.0, 9)
    assert cs.fit(x, 2 * x**1.5, "a*x^gamma").params == pytest.approx({"a": 2, "gamma": 1.5})


@pytest.fixture
def sites():
    x, site = np.tile(np.arange(1.0, 7), 3), np.repeat(["east", "north", "west"], 6)
    y = np.repeat([2, 3, 5], 6) * x**0.5
    return pl.DataFrame({"x": x, "site": site, "y": y})


def test_labels_in_a_formula(sites, tmp_path):
    fit = cs.fit(model="(a*`site[east]` + b*`site[north]` + c*`site[west]`)*x^n", data=sites)
    assert fit.params == pytest.approx({"a": 2, "b": 3, "c": 5, "n": 0.5})
    fit.save(tmp_path / "fit.json")
    np.testing.assert_allclose(cs.load(tmp_path / "fit.json").predict(sites), sites["y"])


def test_the_equation_of_a_fit_with_categories_reads_back(sites):
    fit = cs.fit(["x", "site"], "y", "linear", data=sites)
    again = cs.fit(model=fit.equation(), data=sites)
    assert not again.params
    np.testing.assert_allclose(again.predict(sites), fit.predict(sites), atol=1e-4)


@pytest.mark.parametrize("term", ["site", "`site[south]`"])
def test_a_wrong_label_is_no_parameter(sites, term):
    with pytest.raises(cs.InputError, match=r"Use `site\[east\]`, `site\[north\]`"):
        cs.fit(model=f"a*x + b*{term}", data=sites)


def test_numbers_held_as_text_are_still_numbers():
    assert cs.fit(model="b*t", data={"t": ["1", "2"], "y": [2, 4]}).params == {"b": 2}


@pytest.mark.parametrize(
    ("name", "peer"), [("tanh", np.tanh), ("atan", np.arctan), ("log1p", np.log1p)]
)
def test_vector_functions_are_right_to_the_last_digits(name, peer):
    sizes = np.concatenate([np.geomspace(1e-300, 1e300, 4001), np.linspace(0, 5, 4001), [np.inf]])
    x = np.concatenate([sizes, -sizes, [np.nan]])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(values(f"{name}(x)", x), peer(x), rtol=1e-15)
