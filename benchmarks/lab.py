"""Global fits, peaks and errors in x. Each peer is given a start, and curvesmith none."""

import numpy as np
from scipy import sparse
from scipy.optimize import curve_fit, least_squares
from scipy.special import voigt_profile

import curvesmith as cs
from benchmarks.harness import Race, Unavailable


def shared_plateaus(groups=200):
    rng = np.random.default_rng(0)
    dose = np.tile(np.geomspace(0.01, 100, 12), 2 * groups)
    by = np.repeat(np.arange(groups), 24)
    truth = np.concatenate([[5, 100], rng.lognormal(0, 1, groups), rng.uniform(0.7, 2, groups)])
    columns = np.column_stack([0 * by, 0 * by + 1, 2 + by, 2 + groups + by]).ravel()

    def rise(p):
        return 1 / (1 + (p[2 + by] / dose) ** p[2 + groups + by])

    def misses(p):
        return p[0] + (p[1] - p[0]) * rise(p) - y

    def jacobian(p):
        share, ec50 = rise(p), p[2 + by]
        bend = (p[0] - p[1]) * share * (1 - share)
        slopes = [1 - share, share, bend * p[2 + groups + by] / ec50, bend * np.log(ec50 / dose)]
        return sparse.csr_array((np.ravel(slopes, "F"), columns, 4 * np.arange(len(by) + 1)))

    y = 5 + 95 * rise(truth) + rng.normal(0, 3, len(dose))
    name = f"{groups} `4pl` groups of 24 rows, top and bottom shared"

    def ours():
        return cs.fit_groups(dose, y, "4pl", by=by, share=["top", "bottom"]).cost

    def peer(**options):
        return lambda: 2 * least_squares(misses, truth, x_scale="jac", **options).cost

    by_differences = {"sparse `least_squares` from the truth": peer(jac_sparsity=jacobian(truth))}
    by_hand = {"the same, with its Jacobian written by hand": peer(jac=jacobian)}
    return Race(name, ours, by_differences, target=2), Race(name, ours, by_hand)


def voigt_peaks():
    def curve(x, slope, intercept, *peaks):
        each = np.reshape(peaks, (-1, 4))
        return slope * x + intercept + sum(a * voigt_profile(x - m, s, g) for a, m, s, g in each)

    rng, x = np.random.default_rng(0), np.linspace(0, 100, 2000)
    sizes = rng.uniform([[20], [0.8], [0.4]], [[100], [1.8], [1.2]], (3, 6))
    truth = [0.02, 1, *np.ravel([sizes[0], [12, 27, 33, 55, 71, 86], *sizes[1:]], "F")]
    y = curve(x, *truth) + rng.normal(0, 0.1, len(x))
    return Race(
        "6 Voigt peaks on a line, 2,000 rows",
        lambda: list(cs.fit(x, y, "voigt:6 + line").params.values())[:-2],
        {"`curve_fit` from the truth": lambda: curve_fit(curve, x, y, truth)[0][2:]},
        tolerance=1e-4,
    )


def errors_in_x(rows=100_000):
    def decay(x, p):
        return p[0] * np.exp(-p[1] * x) + p[2]

    def odrpack():
        try:
            from odrpack import odr_fit
        except ImportError:
            raise Unavailable("odrpack is not installed") from None
        return odr_fit(decay, x, y, [4.5, 0.8, 1.1], weight_x=0.05**-2, weight_y=0.1**-2).beta

    rng, true_x = np.random.default_rng(0), np.linspace(0, 6, rows)
    x, y = true_x + rng.normal(0, 0.05, rows), decay(true_x, [5, 0.9, 1]) + rng.normal(0, 0.1, rows)
    return Race(
        f"decay with errors in x, {rows:,} rows",
        lambda: list(cs.fit(x, y, "decay", sigma=0.1, sigma_x=0.05).params.values()),
        {"odrpack with a good start": odrpack},
        target=4,
        tolerance=1e-4,
    )


def races():
    return *shared_plateaus(), voigt_peaks(), errors_in_x()
