"""Correct digits on NIST's certified problems: `python -m benchmarks.accuracy`."""

import contextlib
import json
import math
import sys
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import statsmodels.api as sm

import curvesmith as cs
from benchmarks.targets import NIST, nist_curve_fit


def digits(found, certified):
    """The fewest correct digits, at most 15; counted from the point where the truth is zero."""
    pairs = zip(found, map(Fraction, certified), strict=True)
    worst = max(abs(Fraction(value) - truth) / (abs(truth) or 1) for value, truth in pairs)
    return min(15.0, -math.log10(worst)) if worst else 15.0


def problems(kind):
    for name, problem in json.loads((NIST / "certified.json").read_text()).items():
        if problem["class"] == kind:
            table = pd.read_csv(NIST / f"{name}.csv", dtype=float, float_precision="round_trip")
            yield name, problem, {column: table[column].to_numpy() for column in table}


def linear():
    print("| Problem | Coefficients | The limit of float64 inputs | Errors | statsmodels (QR) |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, problem, columns in problems("linear"):
        fit, truth = (
            cs.fit(model=problem["formula"], data=columns, errors="classical"),
            problem["params"],
        )
        right, y = problem["formula"].split("=")[1], columns["y"]
        terms = [
            0 * y + eval(right, columns | {each: each == one for each in truth}) for one in truth
        ]
        peer = sm.OLS(y, np.column_stack(terms)).fit(method="qr").params
        found = (
            digits(fit.params.values(), truth.values()),
            problem["float64_limit_digits"],
            digits(fit.stderr.values(), problem["stderr"].values()),
            digits(peer, truth.values()),
        )
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in found)} |")


def is_certified(name, problem, cost):
    return cost < 1e-24 if name == "Lanczos1" else abs(cost / float(problem["rss"]) - 1) < 1e-7


def nonlinear():
    every = list(problems("nonlinear"))
    print("\n| Nonlinear problems | Result |\n| --- | --- |")
    for unit in (1, 1e3, 1e-6):
        solved = []
        for name, problem, columns in every:
            if unit == 1 or name != "ENSO":  # its period is fixed at 12
                scaled = {
                    key: values * (1 if key == "y" else unit) for key, values in columns.items()
                }
                solved.append(
                    is_certified(name, problem, cs.fit(model=problem["formula"], data=scaled).cost)
                )
        print(f"| certified cost, no start, x times {unit:g} | {sum(solved)} of {len(solved)} |")

    peer_solved, params, errors = 0, [], []
    for name, problem, columns in every:
        with contextlib.suppress(RuntimeError):
            from_ones = problem | {"start2": dict.fromkeys(problem["start2"], 1)}
            peer_solved += is_certified(name, problem, nist_curve_fit(from_ones, columns)())
        fit = cs.fit(
            model=problem["formula"], data=columns, start=problem["start2"], errors="classical"
        )
        params.append(digits(map(fit.params.get, problem["params"]), problem["params"].values()))
        if name != "Lanczos1":  # its residuals are float64's own rounding
            errors.append(
                digits(map(fit.stderr.get, problem["stderr"]), problem["stderr"].values())
            )
    print(
        f"| the same for `curve_fit` with its defaults, x times 1 | {peer_solved} of {len(every)} |"
    )
    print(f"| fewest correct digits of a parameter, from NIST's second start | {min(params):.1f} |")
    print(f"| the same for a standard error, Lanczos1 aside | {min(errors):.1f} |")


if __name__ == "__main__":
    if not NIST.is_dir():
        sys.exit("This needs the NIST data in ../shared/reference.")
    warnings.simplefilter("ignore")
    linear()
    nonlinear()
