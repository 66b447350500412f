"""How often 95% intervals hold the truth: `python -m benchmarks.coverage`."""

import sys
import warnings

import numpy as np
from scipy.special import expit

import curvesmith as cs

ROWS, REPEATS, AT = 200, 2000, 7.0
LINE = {"slope": 2, "intercept": 3}


def normal(rng, mean):
    return mean + rng.normal(0, 0.3, np.shape(mean))


# The options of the fit, the true parameters, the true curve, and how a row is drawn from it.
SETTINGS = {
    "line": ({}, LINE, lambda x: 2 * x + 3, normal),
    "line weighted `1/y^2`": (
        {"weights": "1/y^2"},
        LINE,
        lambda x: 2 * x + 3,
        lambda rng, mean: mean * rng.normal(1, 0.1, np.shape(mean)),
    ),
    "decay": (
        {"model": "decay"},
        {"amplitude": 5, "rate": 0.5, "baseline": 1},
        lambda x: 5 * np.exp(-0.5 * x) + 1,
        normal,
    ),
    "logit": (
        {"model": "logit"},
        {"intercept": -2.5, "x": 0.5},
        lambda x: expit(0.5 * x - 2.5),
        lambda rng, mean: rng.random(np.shape(mean)) < mean,
    ),
    "median line": ({"loss": "absolute"}, LINE, lambda x: 2 * x + 3, normal),
    "huber line": ({"loss": "huber"}, LINE, lambda x: 2 * x + 3, normal),
}


def holds(interval, value):
    return interval[0] <= value <= interval[1]


def simulate(options, truth, curve, draw):
    """The percentages for each parameter, the curve and a new row, and of fits with a note."""
    rng, x, hits = np.random.default_rng(2027), np.linspace(0, 10, ROWS), []
    for _ in range(REPEATS):
        fit = cs.fit(x, draw(rng, curve(x)), **options)
        new_row = (
            np.nan
            if fit.model == "logit"
            else holds(fit.band(AT, "prediction"), draw(rng, curve(AT)))
        )
        parameters = [holds(fit.interval(name), value) for name, value in truth.items()]
        hits.append([*parameters, holds(fit.band(AT), curve(AT)), new_row, bool(fit.notes)])
    return 100 * np.mean(hits, axis=0)


def main():
    warnings.simplefilter("ignore", cs.FitWarning)
    print(
        "| Fit | Parameters | Confidence band | Prediction band | Fits with a note |\n| --- | "
        "--- | ---: | ---: | ---: |"
    )
    as_promised = True
    for name, setting in SETTINGS.items():
        *parameters, band, new_row, noted = simulate(*setting)
        listed = ", ".join(
            f"{each} {share:.1f}%" for each, share in zip(setting[1], parameters, strict=True)
        )
        print(
            f"| {name} | {listed} | {band:.1f}% | "
            f"{'none' if np.isnan(new_row) else f'{new_row:.1f}%'} | {noted:.1f}% |"
        )
        as_promised &= noted <= 10 and not any(
            abs(share - 95) > 2 for share in (*parameters, band, new_row)
        )
    return 0 if as_promised else "Coverage is outside 93 to 97%, or notes are too frequent."


if __name__ == "__main__":
    sys.exit(main())
