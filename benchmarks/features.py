"""Every feature, through the library."""

import io
import itertools

import numpy as np
import pandas as pd
import statsmodels.api as sm
from matplotlib.figure import Figure
from scipy.optimize import brentq, curve_fit, least_squares, minimize
from scipy.special import expit
from sklearn.linear_model import HuberRegressor

import curvesmith as cs
from benchmarks.harness import Race
from benchmarks.peers import fitted, lin_reg, quantreg
from benchmarks.targets import four_pl, scikit_logit

SIZES = {"40 rows": 40, "500,000 rows": 500_000}
AWKWARD = ((16, 0.1), (60, 0.7), (1000, 0.3))  # rows, and the noise's standard deviation
CURVES = {
    "exponential": (lambda x, a, rate: a * np.exp(rate * x), (2, 0.2)),
    "decay": (lambda x, a, rate, c: a * np.exp(-rate * x) + c, (5, 0.6, 1)),
    "power": (lambda x, a, exponent: a * x**exponent, (2, 0.7)),
    "logistic": (lambda x, top, rate, mid: top * expit(rate * (x - mid)), (5, 1.2, 4)),
    "gompertz": (lambda x, top, rate, mid: top * np.exp(-np.exp(-rate * (x - mid))), (5, 0.9, 3)),
    "4pl": (four_pl, (1, 5, 3, 3)),
    "michaelis-menten": (lambda x, vmax, km: vmax * x / (km + x), (5, 1.5)),
    "gaussian": (lambda x, h, m, s, c: h * np.exp(-((x - m) ** 2) / (2 * s * s)) + c, (4, 5, 1, 1)),
    "sine": (
        lambda x, a, period, phase, c: a * np.sin(2 * np.pi * x / period + phase) + c,
        (2, 3.7, 1, 1),
    ),
}


def races():
    rng = np.random.default_rng()
    for suite in (inputs, shapes, losses, named_curves, awkward_curves, answers):
        yield from suite(rng)


def inputs(rng):
    x, weights = rng.uniform(0, 10, (2, 3 * 10**6))
    y = 1 + 2 * x + rng.normal(size=len(x))

    def race(name, ours_x, ours_y, peer, tolerance=1e-6, **options):
        return Race(
            f"line, 3M rows, {name}",
            fitted(ours_x, ours_y, "poly:1", **options),
            {"polars-ds": peer},
            tolerance=tolerance,
        )

    yield race("weights", x, y, lin_reg([x], y, weights=weights), weights=weights)
    blanked = np.where(rng.random(len(y)) < 0.01, np.nan, y)
    yield race("1% blanks", x, blanked, lin_reg([x], blanked, null_policy="skip"))
    narrow = x.astype(np.float32), y.astype(np.float32)
    yield race("float32", *narrow, lin_reg(narrow[:1], narrow[1]))
    pairs = np.column_stack([x, y])
    yield race("strided", *pairs.T, lambda: lin_reg(pairs.T[:1], pairs[:, 1])())
    yield race("pandas frame", "x", "y", lin_reg([x], y), data=pd.DataFrame({"x": x, "y": y}))
    dates = np.datetime64("2020-01-01", "us") + (x * 86_400e6).astype("timedelta64[us]")
    yield race(
        "dates", dates, y, lambda: lin_reg([(dates - dates.min()) / np.timedelta64(1, "D")], y)()
    )
    lists = x[:1000].tolist(), y[:1000].tolist()
    yield Race(
        "line, lists of 1,000", fitted(*lists), {"numpy.polyfit": lambda: np.polyfit(*lists, 1)}
    )
    few = pd.DataFrame({"x": x[:100], "y": y[:100]})
    peers = {"numpy.polyfit": lambda: np.polyfit(few["x"], few["y"], 1)}
    yield Race("line, pandas frame of 100", fitted("x", "y", data=few), peers, target=0)


def shapes(rng):
    wide = rng.normal(size=(50_000, 200))
    y = wide @ rng.normal(size=200) + rng.normal(size=len(wide))
    yield Race("200 columns, 50,000 rows", fitted(wide, y), {"polars-ds": lin_reg(wide.T, y)})
    x = rng.uniform(-1, 1, 10**6)
    wavy, grid = np.sin(9 * x) + rng.normal(size=len(x)), np.linspace(-1, 1, 9)
    peers = {"numpy Chebyshev.fit": lambda: np.polynomial.Chebyshev.fit(x, wavy, 20)(grid)}
    yield Race("degree 20, 1M rows", lambda: cs.fit(x, wavy, "poly:20").predict(grid), peers)
    positive = x + 2
    peers = {"polars-ds": lambda: lin_reg([np.log(positive)], wavy)()}
    yield Race("logarithmic, 1M rows", fitted(positive, wavy, "logarithmic"), peers)


def losses(rng):
    x = rng.uniform(0, 10, 500_000)
    y, design = 1 + 2 * x + rng.standard_t(3, len(x)), np.vander(x, 2)
    yield Race(
        "quantile 0.999, 500,000 rows",
        fitted(x, y, loss="quantile:0.999"),
        {"R quantreg pfn": quantreg(design, y, 0.999)},
        tolerance=1e-3,
    )
    tied_x, tied_y = x.round(), x.round() + rng.integers(-2, 3, len(x))
    yield Race(
        "median, heavy ties, 500,000 rows",
        fitted(tied_x, tied_y, loss="absolute"),
        {"R quantreg fn": quantreg(np.vander(tied_x, 2), tied_y, method="fn")},
    )
    weights = rng.uniform(0.5, 2, len(x))
    yield Race(
        "median, weights, 500,000 rows",
        fitted(x, y, loss="absolute", weights=weights),
        {"R quantreg pfn": quantreg(design * weights[:, None], y * weights)},
        tolerance=1e-4,
    )
    wide = rng.normal(size=(100_000, 20))
    sums = wide.sum(axis=1) + rng.standard_t(3, len(wide))
    yield Race(
        "median, 100,000 rows by 20",
        fitted(wide, sums, loss="absolute"),
        {"R quantreg pfn": quantreg(sm.add_constant(wide), sums)},
        tolerance=1e-4,
    )
    yield Race(
        "median, 41 rows",
        fitted(x[:41], y[:41], loss="absolute"),
        {"R quantreg br": quantreg(design[:41], y[:41], method="br")},
        target=0.7,
    )
    for label, rows in SIZES.items():
        u, v = x[:rows], y[:rows]
        peers = {
            "statsmodels RLM": lambda u=u, v=v: sm.RLM(v, np.vander(u, 2)).fit().params,
            "scikit-learn HuberRegressor": lambda u=u, v=v: (
                HuberRegressor(alpha=0).fit(u[:, None], v) and None
            ),
        }
        yield Race(f"huber line, {label}", fitted(u, v, loss="huber"), peers, tolerance=1e-4)
        yes = 1.0 * (rng.random(rows) < expit(0.3 * u - 1.5))
        peers = {
            "statsmodels Logit": lambda u=u, yes=yes: (
                sm.Logit(yes, np.vander(u, 2, True)).fit(disp=0).params
            ),
            "scikit-learn newton-cholesky": scikit_logit(u[:, None], yes, "newton-cholesky"),
        }
        yield Race(f"logit, {label}", fitted(u, yes, "logit"), peers, tolerance=1e-4)

    (decay, truth), u = CURVES["decay"], x[:20_000]
    v = decay(u, *truth) + 0.1 * rng.standard_t(3, len(u))
    peers = {
        "least_squares, true start and scale": lambda: (
            least_squares(lambda p: decay(u, *p) - v, truth, loss="huber", f_scale=0.153).x
        )
    }
    yield Race(
        "huber decay, 20,000 rows", fitted(u, v, "decay", loss="huber"), peers, tolerance=1e-3
    )
    peers = {
        "Nelder-Mead, true start": lambda: (
            minimize(lambda p: np.abs(decay(u, *p) - v).sum(), truth, method="Nelder-Mead").x
        )
    }
    yield Race(
        "median decay, 20,000 rows", fitted(u, v, "decay", loss="absolute"), peers, tolerance=1e-3
    )


def named_curves(rng):
    for (name, (curve, truth)), (label, rows) in itertools.product(CURVES.items(), SIZES.items()):
        x = np.linspace(0.1, 10, rows)
        y, start = curve(x, *truth) + rng.normal(0, 0.1, rows), np.multiply(truth, 1.03)
        peers = {
            "curve_fit, start within 3%": lambda curve=curve, x=x, y=y, start=start: curve_fit(
                curve, x, y, start
            )[0]
        }
        target = 0.5 if name in ("gaussian", "sine") and rows < 100 else 1
        yield Race(f"{name}, {label}, no start", fitted(x, y, name), peers, target, 1e-4)


def awkward_curves(rng):
    """Rows that are fewer, noisier or less even, so that the search cannot end early."""
    for name, (rows, noise) in itertools.product(("4pl", "gaussian", "sine"), AWKWARD):
        (curve, truth), x = CURVES[name], (np.arange(rows) + rng.random(rows)) * 10 / rows
        y = curve(x, *truth) + rng.normal(0, noise, rows)
        peers = {
            "curve_fit from the truth": lambda curve=curve, x=x, y=y, start=truth: curve_fit(
                curve, x, y, start
            )[0]
        }
        label = f"{name}, {rows:,} uneven rows, noise of {noise}"
        yield Race(label, fitted(x, y, name), peers, target=0, tolerance=1e-3)


def answers(rng):
    x, new = rng.uniform(0.1, 10, 200), rng.uniform(0.1, 10, 10**6)
    y = four_pl(x, 1, 5, 3, 3) + rng.normal(0, 0.1, len(x))
    cubic, dose, peer = cs.fit(x, y, "cubic"), cs.fit(x, y, "4pl"), sm.OLS(y, np.vander(x, 4)).fit()
    best = list(dose.params.values())
    yield Race(
        "predict a cubic, 1M rows",
        lambda: cubic.predict(new),
        {"numpy.polyval": lambda: np.polyval(peer.params, new)},
    )
    yield Race(
        "predict a cubic, one x",
        lambda: cubic.predict(2.5),
        {"numpy.polyval": lambda: np.polyval(peer.params, 2.5)},
    )
    yield Race(
        "predict a 4pl, 1M rows",
        lambda: dose.predict(new),
        {"NumPy expression": lambda: four_pl(new, *best)},
    )
    peers = {"statsmodels": lambda: peer.get_prediction(np.vander(new, 4)).conf_int(obs=True).T}
    textbook = cs.fit(x, y, "cubic", errors="classical")
    yield Race("prediction band, 1M rows", lambda: textbook.band(new, "prediction"), peers)
    # The cubic is the wrong curve, so by default its band follows the residuals, and differs.
    yield Race(
        "the same, with scatter that varies",
        lambda: cubic.band(new, "prediction"),
        {"statsmodels, with even scatter": lambda: peers["statsmodels"]().size and None},
    )
    yield Race(
        "invert a 4pl, with its interval",
        lambda: dose.invert(3)[0],
        {"brentq on a hand-made band": inverse_by_hand(x, y, best)},
        tolerance=1e-4,
    )

    def fit_each():
        for degree in (1, 2, 3):
            np.polyfit(x, y, degree)
        for name in ("decay", "logistic", "4pl"):
            curve_fit(CURVES[name][0], x, y, CURVES[name][1], maxfev=10**4)

    models = ["line", "quadratic", "cubic", "decay", "logistic", "4pl"]
    peers = {
        "polyfit and curve_fit, on all rows and 5 folds": lambda: (
            [fit_each() for _ in range(6)] and None
        )
    }
    yield Race("compare 6 models, 200 rows", lambda: cs.compare(x, y, models).table(), peers)

    many = four_pl(new, 1, 5, 3, 3) + rng.normal(0, 0.1, len(new))
    for label, (u, v) in {"200": (x, y), "1M": (new, many)}.items():
        fit = cs.fit(u, v, "cubic")
        yield Race(
            f"plot with residuals, {label} rows",
            lambda fit=fit: fit.plot().savefig(io.BytesIO()),
            {"Matplotlib by hand": plot_by_hand(u, v)},
        )


def inverse_by_hand(x, y, start):
    from scipy import stats

    best, covariance = curve_fit(four_pl, x, y, start)
    variance, t = (
        ((y - four_pl(x, *best)) ** 2).sum() / (len(x) - 4),
        stats.t.ppf(0.975, len(x) - 4),
    )

    def edge(at, side):
        slopes = (four_pl(at, *(best + 1e-7 * np.eye(4)).T) - four_pl(at, *best)) / 1e-7
        return four_pl(at, *best) + side * t * (variance + slopes @ covariance @ slopes) ** 0.5 - 3

    return lambda: [brentq(edge, 0.1, 10, (side,)) for side in (0, 1, -1)]


def plot_by_hand(x, y):
    curve, grid = np.polyfit(x, y, 3), np.linspace(x.min(), x.max(), 200)

    def run():
        figure = Figure(layout="constrained")
        top, bottom = figure.subplots(2, sharex=True)
        top.plot(x, y, ".", grid, np.polyval(curve, grid))
        bottom.plot(x, y - np.polyval(curve, x), ".")
        figure.savefig(io.BytesIO())

    return run
