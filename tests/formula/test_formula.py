import math
import random

import numpy as np
import pytest
from scipy import special
from support import codes

import curvesmith as cs
from curvesmith.formula.functions import FUNCTIONS
from curvesmith.models.build import build_model

X = np.linspace(0.1, 0.9, 9)
ELSEWHERE = {
    "if": np.where,
    "erf": special.erf,
    "erfc": special.erfc,
    "logit": special.logit,
    "erfcx": special.erfcx,
    "gamma": special.gamma,
    "lgamma": special.gammaln,
    "voigt": special.voigt_profile,
    "sinc": lambda x: np.sinc(x / np.pi),
    "max": np.maximum,
    "min": np.minimum,
}


def value_of(formula, x=X):
    return cs.fit(X, X, formula).predict(x)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("-x^2", -(X**2)),
        ("2^-x", 2**-X),
        ("2**x^2", 2 ** (X**2)),
        ("1/2/x - x - -1", 0.5 / X - X + 1),
        ("e^x * pi", np.exp(X) * np.pi),
        ("(x - 1)^3 + x^-1.5 + x^(1/3)", (X - 1) ** 3 + X**-1.5 + X ** (1 / 3)),
        ("y = 1.5e-1 × LN(x) − .5  # typeset", 0.15 * np.log(X) - 0.5),
    ],
)
def test_precedence_and_spellings(formula, expected):
    np.testing.assert_allclose(value_of(formula), expected, rtol=1e-14)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_and_its_derivative(name):
    function = ELSEWHERE.get(name) or getattr(np, name)
    more, text = (
        (0.42,) * (FUNCTIONS[name].arguments - 1),
        ", 0.42" * (FUNCTIONS[name].arguments - 1),
    )
    np.testing.assert_allclose(
        value_of(f"{name}(x{text})"), function(X, *more), rtol=1e-14, atol=1e-15
    )
    model, step = build_model(f"{name}(a*x{text})", ("x",), "y"), 1e-6
    difference = (function((1 + step) * X, *more) - function((1 - step) * X, *more)) / (2 * step)
    np.testing.assert_allclose(
        model.jacobian(np.ones(1), X[np.newaxis])[0], difference, rtol=1e-7, atol=1e-9
    )


@pytest.mark.parametrize(
    "left",
    ["log10(y)", "sqrt(y)", "1/y", "2 - y^2/3", "logit(y)", "log(y/(1 - y))", "2^y", "asinh(y)"],
)
def test_a_left_side_is_undone(left):
    np.testing.assert_allclose(
        cs.fit([1, 2], [0.2, 0.7], f"{left} = a + b*x").predict([1, 2]), [0.2, 0.7]
    )


@pytest.mark.parametrize(
    ("formula", "is_linear"),
    [("a*sin(x) + b/x - c", True), ("(a + b*x)/(1 + x)", True), ("a*b*x", False), ("x/a", False)],
)
def test_linear_formulas_go_to_the_exact_solver(formula, is_linear):
    assert (cs.fit(X, X**2, formula).to_dict()["solver"] == "exact") == is_linear


def test_a_mistake_is_pointed_at():
    with pytest.raises(cs.InputError, match="Write \\* to multiply") as caught:
        value_of("a + 2x")
    assert str(caught.value).splitlines()[1:] == ["    a + 2x", "         ^"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a*expo(x)", "no function 'expo'"),
        ("a*t + b", "no data column"),
        ("y ~ a + b", "every name is a column"),
        ("a*(x + b", "closing bracket"),
        ("a*x +", "formula ends"),
        ("a*x²", "power with"),
        ("y = a*x + y", "on the right side"),
        ("y*x = a", "left side must name"),
        ("sin(y) = a*x", "cannot be solved"),
        ("np.exp(a*x)", "no prefix"),
        ("__import__('os').getcwd()", "no function"),
        ("quadratc", "Did you mean 'quadratic'"),
        ("poly:41", "at most 40"),
        ("a*" + " " * 4000 + "x", "limit is 4,000"),
        ("(" * 500 + "x" + ")" * 500, "more than 100"),
        ("x" + "+x" * 500, "more than 100"),
        ("a*" + "asin(" * 20 + "x" + ")" * 20, "too deeply"),
    ],
)
def test_mistakes_get_a_remedy(formula, message):
    with pytest.raises(cs.InputError, match=message):
        value_of(formula)


def random_formula(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(["x", "x", "a", "b", "0", "1", "2.5", "1e300", "pi"])
    if rng.random() < 0.3:
        return f"{rng.choice(['', '-', *FUNCTIONS])}({random_formula(rng, depth - 1)})"
    return random_formula(rng, depth - 1) + rng.choice("+-*/^") + random_formula(rng, depth - 1)


def check_random_formulas(seed, count):
    rng, fitted = random.Random(seed), 0
    for _ in range(count):
        text = list(random_formula(rng, 4))
        for _ in range(rng.choice([0, 0, 1, 3])):
            text.insert(rng.randrange(len(text) + 1), rng.choice("()`=~,.#e9 y\0\n²٣"))
        try:
            fit = cs.fit(
                X,
                np.cos(3 * X),
                "".join(text),
                loss=rng.choice(["squared", "squared", "absolute", "huber"]),
            )
        except (cs.InputError, cs.FitError):
            continue
        assert math.isfinite(fit.cost), "".join(text)
        assert fit.summary(predict=0.5, invert=0.5)
        fitted += 1
    return fitted


def test_random_text_fits_or_is_refused():
    assert check_random_formulas(0, 400) > 50


def test_e_as_a_coefficient_is_pointed_out():
    assert "constant-e" in codes(cs.fit(X, X**2, "d*x + e"))
    assert "constant-e" not in codes(cs.fit(X, X**2, "a*e^x"))
