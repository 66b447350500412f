"""The headline targets."""

import json
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.optimize import curve_fit
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import curvesmith as cs
from benchmarks.harness import Race, SelfTimed, Timed, Unavailable
from benchmarks.peers import descent_loop, fitted, grid_loop, lin_reg, quantreg

NIST = Path(__file__).resolve().parents[2] / "shared" / "reference" / "nist"


def races():
    rng = np.random.default_rng()
    for suite in (least_squares, medians, teaching, curves, groups):
        yield from suite(rng)


def least_squares(rng):
    x = rng.uniform(-1, 3, 10**7)
    y = 1 + 2 * x - x**2 + rng.normal(size=len(x))
    for degree in (1, 2, 5):
        ours = fitted(x, y, f"poly:{degree}")
        yield Race(
            f"least squares, degree {degree}, 10M rows",
            ours,
            {"polars-ds": lin_reg([x], y, degree)},
            2.5,
        )
    yield Race(
        "the same, degree 2, beside polyfit",
        fitted(x, y, "quadratic"),
        {"numpy.polyfit": lambda: np.polyfit(x, y, 2)},
        50,
    )
    wide = rng.normal(size=(10**6, 20))
    sums = wide @ rng.normal(size=20) + rng.normal(size=len(wide))
    yield Race(
        "least squares, 1M rows by 20", fitted(wide, sums), {"polars-ds": lin_reg(wide.T, sums)}, 2
    )

    few_x, few_y = x[:100].copy(), y[:100].copy()

    def ols():
        result = sm.OLS(few_y, np.vander(few_x, 3)).fit()
        return result.params + 0 * result.bse

    ours = fitted(few_x, few_y, "quadratic", errors=True)
    yield Race("quadratic with errors, 100 rows", ours, {"statsmodels OLS": ols})
    yield Race(
        "quadratic, 100 rows, coefficients only",
        fitted(few_x, few_y, "quadratic"),
        {"numpy.polyfit": lambda: np.polyfit(few_x, few_y, 2)},
    )


def medians(rng):
    for rows, label, target in ((10**6, "1M", 10), (10**4, "10,000", 3)):
        x = rng.uniform(0, 10, rows)
        y = 1 + 2 * x + rng.standard_t(3, rows)
        for degree, model in ((1, "line"), (2, "quadratic")):
            peers = {"R quantreg pfn": quantreg(np.vander(x, degree + 1), y)}
            yield Race(
                f"median {model}, {label} rows",
                fitted(x, y, model, loss="absolute"),
                peers,
                target,
                1e-4,
            )


def teaching(rng):
    x = rng.uniform(0, 4, 10**6)
    y = 2 * x + 1 + rng.normal(size=len(x))
    ours = fitted(x, y, solver=cs.GradientDescent(0.05, 2000))
    yield Race(
        "descent, 1M rows, 2,000 epochs",
        ours,
        {"Numba loop": lambda: descent_loop(x, y, 0.05, 2000)},
        100,
    )

    few = np.arange(1.0, 8), np.array([20, 19, 17, 18, 15, 13, 5.0])
    ranges = {"a": (-9.9, 9.9, 0.1), "b": (-9.9, 9.9, 0.1), "c": (-9.9, 19.9, 0.1)}
    axes = [np.arange(-99, top + 1) / 10 for top in (99, 99, 199)]
    ours = fitted(*few, "quadratic", loss="absolute", solver=cs.Grid(ranges))
    yield Race("grid of 12M points", ours, {"Numba loop": lambda: grid_loop(*few, *axes)}, 50)


def curves(rng):
    x = rng.uniform(0, 5, 10**6)
    y = 3 * np.exp(-0.7 * x) + 1 + rng.normal(0, 0.1, len(x))
    peers = {
        "curve_fit, good start": lambda: curve_fit(
            lambda x, a, b, c: a * np.exp(b * x) + c, x, y, (2.5, -0.6, 0.8)
        )[0]
    }
    yield Race("a*exp(b*x) + c, 1M rows, no start", fitted(x, y, "a*exp(b*x) + c"), peers, 2)
    peers = {"50 curve_fit calls from start2": SelfTimed(lambda: over_nist(nist_curve_fit, 50))}
    yield Race(
        "NIST nonlinear, no start, median",
        SelfTimed(lambda: over_nist(nist_ours, 1)),
        peers,
        1,
        1e-4,
    )

    wide = rng.normal(size=(10**6, 20))
    yes = 1.0 * (rng.random(len(wide)) < expit(wide @ rng.normal(0, 0.3, 20) - 0.5))
    peers = {
        f"scikit-learn {solver}": scikit_logit(wide, yes, solver)
        for solver in ("lbfgs", "newton-cholesky")
    }
    yield Race(
        "logit with errors, 1M rows by 20", fitted(wide, yes, "logit", errors=True), peers, 5, 1e-4
    )


def scikit_logit(x, y, solver):
    def run():
        model = LogisticRegression(C=np.inf, tol=1e-8, solver=solver).fit(x, y)
        return [*model.intercept_, *model.coef_[0]]

    return run


def over_nist(prepare, factor):
    """The median time over the problems, and the median of their costs over the certified ones."""
    if not NIST.is_dir():
        raise Unavailable("needs the NIST data in ../shared/reference")
    times, costs = [], []
    for name, problem in json.loads((NIST / "certified.json").read_text()).items():
        if problem["class"] == "nonlinear":
            table = pd.read_csv(NIST / f"{name}.csv", dtype=float)
            run = prepare(problem, {column: table[column].to_numpy() for column in table})
            run()
            started = time.perf_counter()
            costs.append(run() / float(problem["rss"]))
            times.append(time.perf_counter() - started)
    return Timed(statistics.median(costs), factor * statistics.median(times))


def nist_ours(problem, columns):
    return lambda: cs.fit(model=problem["formula"], data=columns).cost


def nist_curve_fit(problem, columns):
    left, right = problem["formula"].split("=")
    names = {
        "exp": np.exp,
        "log": np.log,
        "sin": np.sin,
        "cos": np.cos,
        "atan": np.arctan,
        "pi": np.pi,
        **columns,
    }
    curve, y = eval(f"lambda _, {', '.join(problem['start2'])}: {right}", names), eval(left, names)
    start = [float(value) for value in problem["start2"].values()]
    return lambda: (curve_fit(curve, y, y, start, full_output=True)[2]["fvec"] ** 2).sum()


def four_pl(x, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def groups(rng):
    lines = pd.DataFrame({"g": np.arange(300_000) // 30, "x": rng.normal(size=300_000)})
    lines["y"] = lines.x * (1 + lines.g % 7) + rng.normal(size=len(lines))
    yield Race(
        "10,000 groups of 30 rows, lines",
        lambda: cs.fit_groups("x", "y", data=lines, by="g").table()["slope"].to_numpy(),
        {
            "pandas loop of polyfit": lambda: [
                np.polyfit(rows.x, rows.y, 1)[0] for _, rows in lines.groupby("g")
            ]
        },
        10,
    )
    dose, truths = (
        np.geomspace(0.01, 100, 12).repeat(2),
        rng.uniform([0, 1.5, 0.3, 0.8], [0.3, 3, 3, 2], (1000, 4)),
    )
    signals = four_pl(dose, *truths.T[..., np.newaxis]) + rng.normal(0, 0.04, (1000, 24))
    plates = {"g": np.arange(24_000) // 24, "x": np.tile(dose, 1000), "y": signals.ravel()}
    yield Race(
        "1,000 groups of 24 rows, 4pl, no starts",
        lambda: cs.fit_groups("x", "y", "4pl", data=plates, by="g").table()["ec50"].to_numpy(),
        {
            "curve_fit from the truth": lambda: [
                curve_fit(four_pl, dose, *pair)[0][2] for pair in zip(signals, truths, strict=True)
            ]
        },
        2,
        1e-4,
    )
