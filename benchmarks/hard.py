"""The search on hard real curves, in two systems of units: `python -m benchmarks.hard`."""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import least_squares
from scipy.special import voigt_profile

import curvesmith as cs
from curvesmith.models.build import build_model
from curvesmith.solvers.nonlinear import multistart

HARD = Path(__file__).resolve().parents[2] / "shared" / "reference" / "hard"
CLOSE = 1.001
X_FACTOR, Y_FACTOR = 1e3, 1e-6


def fitted(problem, is_rescaled=False, **options):
    """The fit, and its cost in the file's own units."""
    table = pl.read_csv(HARD / problem["file"], infer_schema_length=None).cast(pl.Float64)
    data = {name: table[name].to_numpy() for name in table.columns}
    unit_cost = 1
    if is_rescaled:
        data[problem["x"][0]] = data[problem["x"][0]] * (X_FACTOR if problem["scale_x"] else 1)
        data |= {name: data[name] * Y_FACTOR for name in ("y", problem["sigma"]) if name}
        unit_cost = 1 if problem["sigma"] or problem["formula"].startswith("log") else Y_FACTOR**2
    fit = cs.fit(
        problem["x"], "y", problem["formula"], data=data, sigma=problem["sigma"], **options
    )
    return fit, fit.cost / unit_cost


def is_sensible(problem, params):
    return bool(eval(problem["sensible"], {}, dict(params)))


def scipy_cost(problem):
    """Where SciPy ends from the expert's start."""
    table = pl.read_csv(HARD / problem["file"], infer_schema_length=None).cast(pl.Float64)
    model = build_model(problem["formula"], tuple(problem["x"]), "y")
    x, y = table[problem["x"]].to_numpy().T, model.to_fitted_scale(table["y"].to_numpy())
    sigma = table[problem["sigma"]].to_numpy() if problem["sigma"] else 1
    start = [problem["expert_start"][name] for name in model.free]
    return 2 * least_squares(lambda p: (model.values(p, x) - y) / sigma, start, x_scale="jac").cost


def row(problem, seeds):
    reached, meaningful, ratios, seconds = np.zeros(2, int), 0, [], []
    for multistart.SEED in seeds:
        for is_rescaled in (False, True):
            started = time.process_time()
            fit, cost = fitted(problem, is_rescaled)
            seconds.append(time.process_time() - started)
            ratios.append(cost / problem["best_cost"])
            reached[int(is_rescaled)] += ratios[-1] <= CLOSE
            if not is_rescaled:
                meaningful += any(
                    is_sensible(problem, each.params) for each in (fit, *fit.alternatives)
                )
    multistart.SEED = 0
    expert, cost = fitted(problem, start=problem["expert_start"])
    verdict = "sensible" if is_sensible(problem, expert.params) else "no dearer"
    if verdict != "sensible" and cost > CLOSE * scipy_cost(problem):
        verdict = "DEARER"
    spread = f"{min(ratios):.4f} to {max(ratios):.4f}"
    return *reached, spread, meaningful, verdict, f"{np.median(seconds):.3f}"


def timings():
    """Many peaks with sign bounds, and breaks, beside the cost of the curve that made the data."""
    rng = np.random.default_rng(0)
    x = np.linspace(0, 100, 2000)
    centres, widths = (np.arange(6) + rng.uniform(0.1, 0.9, 6)) * 100 / 6, rng.uniform(0.7, 2.5, 6)
    peaks = sum(
        20 * w * voigt_profile(x - m, w, 0.6 * w) for m, w in zip(centres, widths, strict=True)
    )
    voigts = "a + b*x" + "".join(f" + h{i}*voigt(x - m{i}, s{i}, g{i})" for i in range(6))
    bends = np.maximum(x[::2] - 30, 0) / 5 - np.maximum(x[::2] - 70, 0) / 3
    print("\n| Fit | Cost over the true curve's | CPU milliseconds |\n| --- | ---: | ---: |")
    for name, at, curve, formula, bounds in (
        (
            "6 Voigt peaks, 2,000 rows",
            x,
            2 + x / 50 + peaks,
            voigts,
            {f"h{i}": (0, None) for i in range(6)},
        ),
        (
            "2 breaks, 1,000 rows",
            x[::2],
            bends,
            "a + b*x + c*max(x - k, 0) + d*max(x - l, 0)",
            None,
        ),
    ):
        ratios, seconds = [], []
        for noise in rng.normal(0, 0.1, (9, len(at))):
            started = time.process_time()
            ratios.append(cs.fit(at, curve + noise, formula, bounds=bounds).cost / (noise @ noise))
            seconds.append(time.process_time() - started)
        print(f"| {name} | at most {max(ratios):.4f} | {1e3 * np.median(seconds):.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only problems whose name holds one of these")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--problems", type=Path, default=HARD / "problems.json")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        f"| Problem | Reached, of {arguments.seeds} | In other units | Cost over best | Sensible, "
        "or offered | From the expert's start | CPU seconds |\n| --- |" + " ---: |" * 6
    )
    for name, problem in json.loads(arguments.problems.read_text()).items():
        if any(part in name for part in arguments.names or [""]):
            cells = map(str, row(problem, range(arguments.seeds)))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    timings()


if __name__ == "__main__":
    main()
