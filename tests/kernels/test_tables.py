"""The table kernels against NumPy."""

from itertools import pairwise

import numpy as np
import pytest

from curvesmith.kernels.examine.products import grams, mixed_errors
from curvesmith.kernels.examine.tables import interpolate, sums_by_key


@pytest.mark.parametrize("knots", [[1.0], [0.0, 2.0], [-1.0, 0.0, 0.0, 0.5, 3.0]])
def test_interpolation_is_numpys(knots):
    random = np.random.default_rng(0)
    along = np.append(random.uniform(-4, 4, 200), [*knots, np.inf, -np.inf])
    tables, values = random.random((2, len(knots))), np.empty((2, len(along)))
    interpolate(along, np.array(knots), tables, values)
    np.testing.assert_allclose(values, [np.interp(along, knots, each) for each in tables])


@pytest.mark.parametrize("count", [1, 7, 3000])
def test_sums_by_key_are_numpys(count):
    random = np.random.default_rng(0)
    keys = random.choice([0.0, -0.0, 1e300, *random.normal(size=count), *range(count)], 2 * count)
    columns, factors = random.random((3, len(keys))), random.random(len(keys))
    distinct, sums = sums_by_key(keys, columns, factors)
    expected, places = np.unique(keys, return_inverse=True)
    np.testing.assert_array_equal(np.sort(distinct), expected)
    totals = [np.bincount(places, column * factors) for column in columns]
    np.testing.assert_allclose(sums[:, np.argsort(distinct)], totals)


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_mixed_errors_are_numpys_in_any_units(unit):
    random = np.random.default_rng(0)
    mixing, doubts, directions = (random.random(shape) for shape in ((3, 3), 3, (3, 1001)))
    squares = (mixing @ directions) ** 2
    errors, doubt = mixed_errors(mixing, doubts, directions * unit)
    np.testing.assert_allclose(errors / unit, squares.sum(axis=0) ** 0.5)
    np.testing.assert_allclose(doubt, doubts @ squares / squares.sum(axis=0))


def test_each_groups_gram_is_numpys():
    random = np.random.default_rng(0)
    columns, weights, ends = random.random((3, 1200)), random.random(1200), [0, 1, 9, 1100, 1200]
    expected = [(each := columns[:, a:b]) * weights[a:b] @ each.T for a, b in pairwise(ends)]
    np.testing.assert_allclose(grams(columns * weights, columns, np.array(ends)), expected)
