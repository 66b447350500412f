"""How often 95% intervals hold the truth by default: `python -m benchmarks.coverage`."""

import argparse
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

import curvesmith as cs

SERIES = Path(__file__).resolve().parents[2] / "shared" / "reference" / "series"
CLEAN, OTHERWISE = (93, 97), (90, 98)
FEW_COUNTS = (93, 100)  # a band holds all of a whole count's chance or none


class Setting(NamedTuple):
    """`draw` gives rows about their means. New rows are drawn at the first x and at the last."""

    name: str
    x: np.ndarray
    truth: dict
    curve: Callable
    draw: Callable
    options: dict = {}  # noqa: RUF012
    promise: tuple = OTHERWISE
    others: tuple = ()  # a `draw` for each further group, which shares the intercept


def spread(scatter):
    return lambda rng, x, mean: mean + scatter(x, mean) * rng.normal(size=len(mean))


def serial(correlation):
    def draw(rng, x, mean):
        shocks = rng.normal(0, 0.3, len(mean))
        shocks[1:] *= (1 - correlation**2) ** 0.5
        return mean + lfilter([1], [1, -correlation], shocks)

    return draw


def drifting(correlation, scatter):
    """Readings at one x share an AR(1) drift, and each adds a scatter of its own."""

    def draw(rng, x, mean):
        times, which = np.unique(x, return_inverse=True)
        return rng.normal(mean + serial(correlation)(rng, times, 0 * times)[which], scatter)

    return draw


def settings():
    def along(rows):
        return np.linspace(0.4, 10, rows)

    line = {"slope": 2, "intercept": 3}, lambda x: 2 * x + 3
    decay = {"amplitude": 5, "rate": 0.4, "baseline": 1}, lambda x: 5 * np.exp(-0.4 * x) + 1
    even, with_x = spread(lambda x, mean: 0.1), spread(lambda x, mean: 0.1 * x)
    with_curve = spread(lambda x, mean: 0.05 * mean)
    curved, huber = {"model": "decay"}, {"loss": "huber"}
    for rows in (8, 30, 200, 10_000):
        yield Setting(f"clean line, {rows:,} rows", along(rows), *line, even, {}, CLEAN)
    yield Setting("clean decay, 30 rows", along(30), *decay, even, curved, CLEAN)
    yield Setting("clean Huber line, 200 rows", along(200), *line, even, huber, CLEAN)
    yield Setting(
        "clean median line, 200 rows", along(200), *line, even, {"loss": "absolute"}, CLEAN
    )
    weighted = {"weights": "1/y^2"}
    yield Setting(
        "clean line weighted `1/y^2`, 200 rows", along(200), *line, with_curve, weighted, CLEAN
    )
    logit = {"intercept": -2.5, "x": 0.5}, lambda x: expit(0.5 * x - 2.5)
    outcomes = lambda rng, x, mean: rng.binomial(1, mean)  # noqa: E731
    yield Setting("clean logit, 200 rows", along(200), *logit, outcomes, {"model": "logit"}, CLEAN)
    counts = {"intercept": 3, "x": 0.2}, lambda x: np.exp(3 + 0.2 * x)
    poisson, chance = {"model": "poisson"}, lambda rng, x, mean: rng.poisson(mean)
    yield Setting("clean counts, 100 rows", along(100), *counts, chance, poisson, CLEAN)
    few = {"intercept": 0.6, "x": 0.1}, lambda x: np.exp(0.6 + 0.1 * x)
    yield Setting("clean counts of 2 to 5, 100 rows", along(100), *few, chance, poisson, FEW_COUNTS)
    thrice = along(60).repeat(3)
    yield Setting("clean line, 60 times thrice", thrice, *line, even, {}, CLEAN)
    timed = np.column_stack([np.random.default_rng(0).random((120, 2)), along(120)])
    plane = {"intercept": 1, "x1": 2, "x2": -1, "x3": 0.1}, lambda x: 1 + x @ [2, -1, 0.1]
    yield Setting("clean, a time among three predictors, 120 rows", timed, *plane, even, {}, CLEAN)
    yield Setting("clean, three groups of 40 rows", along(40), *line, even, {}, CLEAN, (even, even))

    for rows in (24, 200):
        yield Setting(f"scatter grows with x, {rows} rows", along(rows), *line, with_x)
    standards = np.geomspace(0.1, 100, 8).repeat(3)
    yield Setting("scatter grows with the curve, 8 standards thrice", standards, *line, with_curve)
    yield Setting("scatter grows with a decay, 60 rows", along(60), *decay, with_curve, curved)
    yield Setting("scatter grows with x, Huber, 200 rows", along(200), *line, with_x, huber)
    columns = np.column_stack([np.random.default_rng(0).random((150, 2)), along(150)])
    with_one = spread(lambda x, mean: 0.1 * x[:, 2])
    yield Setting("scatter grows with one of three predictors, 150 rows", columns, *plane, with_one)
    minority, noisy = 1.0 * (np.arange(200) >= 180), spread(lambda x, mean: 1 + 4 * x)
    yield Setting("a noisy tenth, 200 rows", minority, *line, noisy)
    yield Setting("a noisy tenth, Huber, 200 rows", minority, *line, noisy, huber)
    at_end = spread(lambda x, mean: 1 + 4 * (x > 9))
    yield Setting("a noisy end of the range, 200 rows", along(200), *line, at_end)
    skewed = lambda rng, x, mean: mean + rng.exponential(size=len(mean)) - 1  # noqa: E731
    yield Setting("skewed noise, 200 rows", along(200), *line, skewed)
    for name, loss in (("", "squared"), (", Huber", "huber"), (", median", "absolute")):
        name, tenfold = f"one noisy group of three{name}, 40 rows", spread(lambda x, mean: 1)
        yield Setting(name, along(40), *line, tenfold, {"loss": loss}, others=(even, even))

    for correlation in (0.25, 0.7, 0.9):
        yield Setting(f"AR(1) at {correlation}, 120 rows", along(120), *line, serial(correlation))
    yield Setting("AR(1) at 0.7, decay, 120 rows", along(120), *decay, serial(0.7), curved)
    yield Setting("AR(1) at 0.7, Huber, 120 rows", along(120), *line, serial(0.7), huber)
    yield Setting("AR(1) at 0.8, a time among three predictors", timed, *plane, serial(0.8))
    yield Setting("AR(1) at 0.8, 60 times thrice", thrice, *line, drifting(0.8, 0.05))
    yield Setting("AR(1) at 0.8 under noise, 60 times thrice", thrice, *line, drifting(0.8, 0.3))
    name, alike = "AR(1) at 0.9 in one group of three, 100 rows", (spread(lambda x, mean: 0.3),) * 2
    yield Setting(name, along(100), *line, serial(0.9), others=alike)
    for name, shape in (("4 times", lambda mean: mean / 3), ("negative binomial", lambda mean: 5)):

        def draw(rng, x, mean, shape=shape):
            return rng.poisson(rng.gamma(shape(mean), mean / shape(mean)))

        yield Setting(f"overdispersed counts, {name}, 100 rows", along(100), *counts, draw, poisson)


def first_fit(x, ys, **options):
    if len(ys) == 1:
        return cs.fit(x, ys[0], **options)
    by = np.arange(len(ys)).repeat(len(x))
    return cs.fit_groups(np.tile(x, len(ys)), np.hstack(ys), by=by, share="intercept", **options)[0]


def simulate(setting, repeats):
    """Percentages: for each parameter, for a new row at each end, and of the textbook's numbers."""
    name, x, truth, curve, draw, options, _, others = setting
    rng, ends, hits = np.random.default_rng(len(name)), x[[0, -1]], []
    for _ in range(repeats):
        ys = [each(rng, x, curve(x)) for each in (draw, *others)]
        fit, textbook = first_fit(x, ys, **options), first_fit(x, ys, errors="classical", **options)
        intervals = ((fit.interval(name), value) for name, value in truth.items())
        held, is_same = (
            [low <= value <= high for (low, high), value in intervals],
            fit.stderr == textbook.stderr,
        )
        new_rows = [np.nan] * 2
        if fit.model != "logit":
            low, high = band = fit.band(ends, "prediction")
            new = np.array([draw(rng, ends, curve(ends)) for _ in range(10)])
            new_rows = ((low <= new) & (new <= high)).mean(axis=0)
            is_same &= np.array_equal(band, textbook.band(ends, "prediction"))
        hits.append([*held, *new_rows, is_same])
    return 100 * np.mean(hits, axis=0)


def coverage_table(repeats, only):
    print("| Data | Parameters | New row, first x | New row, last x | The textbook's numbers |")
    print("| --- | ---: | ---: | ---: | ---: |")
    as_promised = True
    for setting in settings():
        if not re.search(only, setting.name):
            continue
        *parameters, first, last, same = shares = simulate(setting, repeats)
        cells = [f"{min(parameters):.1f} to {max(parameters):.1f}%"]
        cells += ["none" if np.isnan(share) else f"{share:.1f}%" for share in (first, last, same)]
        print(f"| {setting.name} | {' | '.join(cells)} |", flush=True)
        low, high = setting.promise
        as_promised &= not ((shares[:-1] < low) | (shares[:-1] > high)).any()
        as_promised &= setting.promise != CLEAN or same >= 97
    return as_promised


def interval_score(band, y):
    """Winkler's: the width, and 40 times any distance outside it."""
    low, high = band
    return np.mean(high - low + 40 * np.maximum(np.maximum(low - y, y - high), 0))


def forecast_table():
    print("\n| Series | Model chosen | Last fifth held | Interval score, over a textbook line's |")
    print("| --- | --- | ---: | ---: |")
    shares, scores = [], []
    for path in sorted(SERIES.glob("*.csv")):
        x, y = np.loadtxt(path, delimiter=",", skiprows=1).T
        cut = round(0.8 * len(x))
        best = cs.compare(x[:cut], y[:cut], rank="forecast")[0]
        line = cs.fit(x[:cut], y[:cut], errors="classical")
        ours, theirs = (fit.band(x[cut:], "prediction") for fit in (best, line))
        shares.append(100 * np.mean((ours[0] <= y[cut:]) & (y[cut:] <= ours[1])))
        scores.append(interval_score(ours, y[cut:]) / interval_score(theirs, y[cut:]))
        print(f"| {path.stem} | {best.model} | {shares[-1]:.0f}% | {scores[-1]:.2f} |")
    typical = np.exp(np.mean(np.log(scores)))
    print(f"| all (mean, and geometric mean) | | {np.mean(shares):.0f}% | {typical:.2f} |")
    return np.mean(shares) >= 80 and typical <= 0.6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--only", default="", help="run only the rows whose name matches")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cs.FitWarning)
    as_promised = coverage_table(arguments.repeats, arguments.only)
    if not SERIES.is_dir():
        print("\nSKIPPED the forecasts: their series are not at ../shared/reference/series.")
    elif re.search(arguments.only, "forecast"):
        as_promised &= forecast_table()
    return 0 if as_promised else "Some coverage is outside what the manual promises."


if __name__ == "__main__":
    sys.exit(main())
