"""The words of vector code, on each instruction set."""

import itertools
import math
from fractions import Fraction

import kernel_probes as probes
import numpy as np
import pytest

from curvesmith.kernels.loader import load

NOTHING = np.empty(0)


@pytest.fixture
def vocabulary(target):
    return load(probes.vocabulary.source, target)


def exact_fma(a, b, c):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if exact == 0:
        return a * b + c  # for the sign of the zero
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def assert_same_bits(found, expected):
    np.testing.assert_array_equal(found, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(found)[numbers], np.signbit(expected)[numbers])


def assert_fma_is_exact(vocabulary, a, b, c):
    expected = np.array(list(map(exact_fma, a.tolist(), b.tolist(), c.tolist())))
    for found in vocabulary(a, b, c)[[probes.FMA, probes.SCALAR_FMA]]:
        assert_same_bits(found, expected)


def test_fma_rounds_once(vocabulary):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3000))
    c = np.concatenate(
        [-a[:1000] * b[:1000], rng.normal(size=2000) * 2.0 ** rng.integers(-60, 60, 2000)]
    )
    assert_fma_is_exact(vocabulary, a, b, c)


def test_fma_near_halfway_where_rounding_twice_goes_wrong(vocabulary):
    near_one = [sign * (1 + step * 2.0**-30) for sign in (1, -1) for step in (-1, 0, 1)]
    large = [sign * (2.0**53 + step) for sign in (1, -1) for step in (-1, 0, 2, 4)]
    assert_fma_is_exact(vocabulary, *np.array(list(itertools.product(near_one, near_one, large))).T)


def test_fma_at_the_ends_of_the_range(vocabulary):
    sizes = [0.0, 5e-324, 3e-310, 1.1e-290, 1.3e-160, 0.7, 1.7e154, 1.1e300, 1.7e308, math.inf]
    values = [*sizes, *(-size for size in sizes), math.nan]
    triples = np.array(list(itertools.product(values, repeat=3)))
    # A whole strip of each, so that no lane's answer is owed to its neighbours.
    assert_fma_is_exact(vocabulary, *np.repeat(triples, 8, axis=0).T)


def test_nearest_whole_takes_the_even_one(vocabulary):
    sizes = [0, 0.3, 0.5, 1.5, 2.5, 2.0**51 + 0.5, 2.0**52 - 0.5, 2.0**52 + 1, 1e300, np.inf]
    x = np.array([*sizes, *(-np.array(sizes)), np.nan])
    assert_same_bits(vocabulary(x, NOTHING, NOTHING)[probes.NEAREST_WHOLE], np.rint(x))


def test_an_empty_column_reads_as_nan(vocabulary):
    assert np.isnan(vocabulary(np.ones(3), np.ones(9)[4:4], np.ones(3))[probes.FMA]).all()


@pytest.mark.parametrize(
    ("row", "theirs", "x"),
    [
        (
            probes.EXP,
            np.exp,
            [*np.linspace(-706, 709.7, 5001), 0, -1e9, 1e9, np.inf, -np.inf, np.nan],
        ),
        (
            probes.LOG,
            np.log,
            [*np.geomspace(1e-300, 1e300, 5001), *np.linspace(0.5, 2, 999), 0, -1, np.inf, np.nan],
        ),
        (probes.SIN, np.sin, [*np.linspace(-1e3, 1e9, 5001), 0, 1e-9, np.inf]),
        (probes.COS, np.cos, [*np.linspace(-10, 10, 5001), np.nan]),
    ],
)
def test_elementary_functions_match_numpy(vocabulary, row, theirs, x):
    x = np.array(x)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(vocabulary(x, NOTHING, NOTHING)[row], theirs(x), rtol=1e-15)


@pytest.mark.parametrize(("x", "y"), [(0.3, 7.25), (0.999, -2.5), (1e-9, 0.125)])
def test_a_kernel_may_call_the_c_library(target, x, y):
    found = load(probes.c_library.source, target)(x, y)
    for ours, pythons in zip(found, probes.c_library.source(x, y), strict=True):
        np.testing.assert_allclose(ours, pythons, rtol=1e-14)
