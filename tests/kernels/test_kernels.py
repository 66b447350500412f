from fractions import Fraction

import numpy as np
import pytest

from curvesmith.kernels.simd import elementary, lanes


def test_the_interpreted_fma_rounds_once():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3000))
    c = np.concatenate(
        [-a[:1000] * b[:1000], rng.normal(size=2000) * 2.0 ** rng.integers(-60, 60, 2000)]
    )
    # Exactly halfway but for the product's last bits, where rounding twice goes wrong.
    a[0], b[0], c[0] = 1 + 2.0**-30, 1 - 2.0**-30, 2.0**53 + 2
    exact = [
        float(Fraction(p) * Fraction(q) + Fraction(r)) for p, q, r in zip(a, b, c, strict=True)
    ]
    assert lanes.fma(a, b, c).tolist() == exact


@pytest.mark.parametrize(
    ("ours", "theirs", "x"),
    [
        (
            elementary.exp,
            np.exp,
            [*np.linspace(-706, 709.7, 5001), 0, -1e9, 1e9, np.inf, -np.inf, np.nan],
        ),
        (
            elementary.log,
            np.log,
            [*np.geomspace(1e-300, 1e300, 5001), *np.linspace(0.5, 2, 999), 0, -1, np.inf, np.nan],
        ),
        (
            lambda x: elementary.sine(x, 0.0),
            np.sin,
            [*np.linspace(-1e3, 1e9, 5001), 0, 1e-9, np.inf],
        ),
        (lambda x: elementary.sine(x, 0.5), np.cos, [*np.linspace(-10, 10, 5001), np.nan]),
    ],
)
def test_elementary_functions_match_numpy(ours, theirs, x):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(ours(np.array(x)), theirs(np.array(x)), rtol=1e-15)
