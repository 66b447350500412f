"""Regression as analysts write it, with standard errors."""

import numpy as np
import statsmodels.api as sm
from scipy.interpolate import make_lsq_spline
from sklearn.linear_model import PoissonRegressor

import curvesmith as cs
from benchmarks.harness import Race, Unavailable

ROWS = 10**6


def with_errors(answer, *arguments, **options):
    def run():
        fit = cs.fit(*arguments, **options)
        assert fit.stderr
        return answer(fit)

    return run


def params(fit):
    return list(fit.params.values())


def races():
    rng = np.random.default_rng()
    x = rng.normal(size=(ROWS, 20))
    counts = rng.poisson(np.exp(0.5 + x @ rng.normal(0, 0.1, 20))).astype(float)

    def scikit(solver):
        def run():
            fitted = PoissonRegressor(alpha=0, solver=solver, tol=1e-8).fit(x, counts)
            return np.append(fitted.intercept_, fitted.coef_)

        return run

    peers = {f"scikit-learn {name}": scikit(name) for name in ("lbfgs", "newton-cholesky")}
    yield Race("Poisson, 1M rows by 20", with_errors(params, x, counts, "poisson"), peers, 4, 1e-4)

    firm, names = rng.integers(0, 1000, ROWS), list("abcde")
    y = x[:, :5].sum(axis=1) + rng.normal(size=1000)[firm] + rng.normal(size=ROWS)
    table = dict(zip(names, x.T[:5].copy(), strict=True)) | {"y": y, "firm": firm}
    design, clusters = sm.add_constant(x[:, :5]), {"groups": firm}
    yield Race(
        "clustered errors, 1M rows by 5",
        with_errors(
            lambda fit: list(fit.stderr.values()), names, "y", data=table, errors="cluster:firm"
        ),
        {"statsmodels": lambda: sm.OLS(y, design).fit(cov_type="cluster", cov_kwds=clusters).bse},
        8,
    )

    u, grid = rng.random(ROWS), np.linspace(0.05, 0.95, 19)
    wavy, order = np.sin(7 * u) + rng.normal(0, 0.3, ROWS), np.argsort(u)
    in_order, knots = (u[order], wavy[order]), np.concatenate([[0] * 4, grid, [1] * 4])
    yield Race(
        "smooth, 1M unsorted rows",
        with_errors(lambda fit: fit.predict(grid), u, wavy, "smooth"),
        {
            "SciPy make_lsq_spline, sorted, knots given": lambda: make_lsq_spline(*in_order, knots)(
                grid
            )
        },
        5,
        1e-2,
    )

    along = np.linspace(0, 10, 1000)
    bent = np.interp(along, [0, 3, 7, 10], [0, 6, 4, 9]) + rng.normal(0, 0.3, 1000)

    def by_pwlf():
        try:
            import pwlf
        except ImportError:
            raise Unavailable("pwlf is not installed") from None
        return pwlf.PiecewiseLinFit(along, bent, seed=0).fit(3)[1:-1]

    ours = with_errors(
        lambda fit: [fit.params["break1"], fit.params["break2"]], along, bent, "piecewise:2"
    )
    yield Race("piecewise:2, 1,000 rows", ours, {"pwlf": by_pwlf}, 50, 1e-2)
