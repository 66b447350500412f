"""The table kernels against NumPy."""

import numpy as np
import pytest

from curvesmith.kernels.examine.tables import interpolate


@pytest.mark.parametrize("knots", [[1.0], [0.0, 2.0], [-1.0, 0.0, 0.0, 0.5, 3.0]])
def test_interpolation_is_numpys(knots):
    random = np.random.default_rng(0)
    along = np.append(random.uniform(-4, 4, 200), [*knots, np.inf, -np.inf])
    tables, values = random.random((2, len(knots))), np.empty((2, len(along)))
    interpolate(along, np.array(knots), tables, values)
    np.testing.assert_allclose(values, [np.interp(along, knots, each) for each in tables])
