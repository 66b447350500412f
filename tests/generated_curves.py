"""Random problems for the global search: uneven sampling, calendar offsets and wild units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import exp, pi, sin
from scipy.optimize import least_squares
from scipy.special import erf


def peak(t, height, centre, width):
    return height * exp(-((t - centre) ** 2) / (2 * width**2))


def peaks(count):
    def draw(u):
        centres = (np.arange(count) + u(0.2, 0.8, count)) / count
        return [
            *np.column_stack([u(0.3, 1, count), centres, u(0.04, 0.25, count) / count]).ravel(),
            u(-1, 1),
        ]

    formula = " + ".join(f"a{i}*exp(-(x - m{i})^2/(2*s{i}^2))" for i in range(count)) + " + c"
    return (
        formula,
        lambda t, *p: sum(peak(t, *p[3 * i : 3 * i + 3]) for i in range(count)) + p[-1],
        draw,
        True,
    )


# Each has a model, the same curve for t from 0 to 1, a draw of its parameters, and whether the
# model still holds when x is moved far from zero.
FAMILIES = {
    "one peak": ("gaussian", *peaks(1)[1:]),
    "two peaks": peaks(2),
    "three peaks": peaks(3),
    "two lorentzians": (
        "a/(1 + ((x - m)/w)^2) + b/(1 + ((x - n)/v)^2) + c",
        lambda t, a, m, w, b, n, v, c: (
            a / (1 + ((t - m) / w) ** 2) + b / (1 + ((t - n) / v) ** 2) + c
        ),
        lambda u: [
            u(0.3, 1),
            u(0.1, 0.45),
            u(0.02, 0.1),
            -u(0.3, 1),
            u(0.55, 0.9),
            u(0.02, 0.1),
            u(0, 1),
        ],
        True,
    ),
    "two exponentials": (
        "a*exp(-k*x) + b*exp(-m*x) + c",
        lambda t, a, k, b, m, c: a * exp(-k * t) + b * exp(-m * t) + c,
        lambda u: [u(0.5, 1), u(2, 5), u(-1, 2), u(15, 40), u(0, 1)],
        False,
    ),
    "three exponentials": (
        "a*exp(-x/p) + b*exp(-x/q) + c*exp(-x/r)",
        lambda t, a, p, b, q, c, r: a * exp(-t / p) + b * exp(-t / q) + c * exp(-t / r),
        lambda u: [u(0.5, 1), u(0.5, 1), -u(1, 2), u(0.08, 0.15), u(2, 3), u(0.015, 0.03)],
        False,
    ),
    "decay": (
        "decay",
        lambda t, a, k, c: a * exp(-k * t) + c,
        lambda u: [u(0.5, 2), u(-3, 20), u(-2, 2)],
        True,
    ),
    "logistic": (
        "logistic",
        lambda t, a, k, m: a / (1 + exp(-k * (t - m))),
        lambda u: [u(0.5, 2), u(5, 60) * np.sign(u(-1, 1)), u(0.2, 0.8)],
        True,
    ),
    "gompertz": (
        "gompertz",
        lambda t, a, k, m: a * exp(-exp(-k * (t - m))),
        lambda u: [u(0.5, 2), u(4, 30) * np.sign(u(-1, 2)), u(0.2, 0.7)],
        True,
    ),
    "4pl": (
        "4pl",
        lambda t, a, b, e, h: a + b / (1 + (e / t) ** h),
        lambda u: [u(-1, 1), u(1, 2) * np.sign(u(-1, 1)), u(0.05, 0.5), u(0.8, 5)],
        False,
    ),
    "hill": (
        "v*x^n/(k^n + x^n)",
        lambda t, v, k, n: v * t**n / (k**n + t**n),
        lambda u: [u(1, 2), u(0.1, 0.6), u(1, 4)],
        False,
    ),
    "michaelis-menten": (
        "michaelis-menten",
        lambda t, v, k: v * t / (k + t),
        lambda u: [u(1, 2), u(0.01, 1)],
        False,
    ),
    "power": ("power", lambda t, a, b: a * t**b, lambda u: [u(1, 2), u(-1, 4)], False),
    "stretched": (
        "a*exp(-(x/tau)^b) + c",
        lambda t, a, s, b, c: a * exp(-((t / s) ** b)) + c,
        lambda u: [u(1, 2), u(0.1, 0.4), u(0.6, 3), u(0, 1)],
        False,
    ),
    "weibull": (
        "a*(1 - exp(-k*x^b))",
        lambda t, a, k, b: a * (1 - exp(-k * t**b)),
        lambda u: [u(1, 2), u(3, 20), u(0.8, 3)],
        False,
    ),
    "sine": (
        "sine",
        lambda t, a, f, p, c: a * sin(2 * pi * f * t + p) + c,
        lambda u: [u(0.5, 1), u(0.7, 25), u(0, 6), u(-1, 1)],
        True,
    ),
    "typed sine": (
        "a*sin(2*pi*x/T + p) + c + d*x",
        lambda t, a, f, p, c, d: a * sin(2 * pi * f * t + p) + c + d * t,
        lambda u: [u(0.5, 1), u(2, 20), u(0, 6), u(-1, 1), u(-3, 3)],
        True,
    ),
    "damped wave": (
        "a*exp(-k*x)*cos(w*x + p) + c",
        lambda t, a, k, w, p, c: a * exp(-k * t) * np.cos(w * t + p) + c,
        lambda u: [u(1, 2), u(1, 5), u(10, 100), u(0, 6), u(-1, 1)],
        False,
    ),
    "two waves": (
        "a*sin(v*x + p) + b*sin(w*x + q)",
        lambda t, a, v, p, b, w, q: a * sin(v * t + p) + b * sin(w * t + q),
        lambda u: [u(1, 2), u(10, 50), u(0, 6), u(0.2, 1), u(60, 120), u(0, 6)],
        False,
    ),
    "hinge": (
        "a + b*x + c*max(x - k, 0)",
        lambda t, a, b, c, k: a + b * t + c * np.maximum(t - k, 0),
        lambda u: [u(0, 1), u(-1, 1), u(2, 4), u(0.2, 0.8)],
        True,
    ),
    "two steps": (
        "a*tanh((x - m)/w) + b*erf((x - n)/v) + c",
        lambda t, a, m, w, b, n, v, c: a * np.tanh((t - m) / w) + b * erf((t - n) / v) + c,
        lambda u: [
            u(0.5, 1),
            u(0.15, 0.4),
            u(0.02, 0.1),
            u(0.3, 1),
            u(0.6, 0.85),
            u(0.02, 0.1),
            u(0, 1),
        ],
        True,
    ),
}


class Case(NamedTuple):
    model: str
    x: np.ndarray
    y: np.ndarray
    misses: Callable  # of the curve in t, in y's units
    truth: list


def generate(family, seed):
    model, curve, draw, may_move = FAMILIES[family]
    rng = np.random.default_rng([seed, len(family)])
    rows, truth = rng.integers(80, 250), draw(rng.uniform)
    t = [
        np.linspace(0.002, 1, rows),
        rng.uniform(0.002, 1, rows),
        rng.uniform(0.05, 1, rows) ** 1.5,
    ][seed % 3]
    x_unit, y_unit = 10 ** rng.uniform(-9, 9, 2)
    x = 1970 + 50 * t if may_move and seed % 2 else t * x_unit
    y = curve(t, *truth) + rng.normal(0, 10 ** rng.uniform(-3, -1.5), rows)
    return Case(model, x, y * y_unit, lambda p: (curve(t, *p) - y, y_unit), truth)


def least_squares_near_truth(case):
    with np.errstate(all="ignore"):
        found = least_squares(lambda p: case.misses(p)[0], case.truth, xtol=1e-13, ftol=1e-13)
    return 2 * found.cost * case.misses(case.truth)[1] ** 2
