import pytest
from scipy import stats

from curvesmith.inference.distributions import t_critical
from curvesmith.kernels.examine.tails import f_tail

FREEDOMS = [1, 2, 3, 7, 30, 999, 4999, 5000, 9998]


@pytest.mark.parametrize("freedom", [*FREEDOMS, 1e9, float("inf")])
def test_t_matches_scipy(freedom):
    for level in (0.01, 0.5, 0.68, 0.95, 0.999, 1 - 1e-9):
        assert t_critical(level, freedom) == pytest.approx(
            stats.t.isf((1 - level) / 2, freedom), rel=1e-9
        )


@pytest.mark.parametrize("freedom", FREEDOMS)
@pytest.mark.parametrize("numerator", [1, 2, 5, 16])
def test_f_matches_scipy(numerator, freedom):
    for ratio in (0, 0.01, 1, 3, 40, 1e6, float("inf")):
        expected = stats.f.sf(ratio, numerator, freedom)
        assert f_tail(ratio, numerator, freedom) == pytest.approx(expected, rel=1e-9, abs=1e-300)


def test_a_sliver_of_freedom_bounds_nothing():
    assert t_critical(0.95, 1e-6) == t_critical(0.5, 0.01) == float("inf")
