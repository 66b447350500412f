"""The peers, each used in its fastest ordinary way, and made to give comparable answers."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numba
import numpy as np
import polars as pl
import polars_ds

import curvesmith as cs
from benchmarks.harness import SelfTimed, Timed, Unavailable


def fitted(*arguments, errors=False, **options):
    """A runner for one of our fits, which gives its parameters."""

    def run():
        fit = cs.fit(*arguments, **options)
        if errors:
            assert None not in fit.stderr.values()
        return list(fit.params.values())

    return run


def lin_reg(columns, y, degree=1, weights=None, **options):
    """polars-ds on a frame that is made beforehand. It gives the intercept first."""
    frame = pl.DataFrame(
        {f"x{index}": column for index, column in enumerate(columns)} | {"y": y}, nan_to_null=True
    )
    terms = [pl.col(name) for name in frame.columns[:-1]]
    while len(terms) < degree:
        terms.append((terms[-1] * terms[0]).alias(f"power{len(terms)}"))
    if weights is None:
        query = polars_ds.lin_reg(*terms, target="y", add_bias=True, **options)
    else:  # its own option for weights fails with Polars 2
        frame, root = frame.with_columns(w=weights), pl.col("w").sqrt()
        query = polars_ds.lin_reg(*(term * root for term in terms), root, target=pl.col("y") * root)
    return lambda: np.roll(frame.select(query).item().to_numpy(), 1)


QUANTREG = """
suppressMessages(library(quantreg))
arguments <- commandArgs(TRUE)
cells <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
table <- matrix(cells, ncol = as.integer(arguments[2]))
design <- table[, -1]; y <- table[, 1]; calls <- max(1, 1e5 %/% length(y))
share <- as.numeric(arguments[3])
run <- function() suppressWarnings(rq.fit(design, y, share, arguments[4]))$coefficients
set.seed(1); answer <- run()
seconds <- system.time(for (call in seq_len(calls)) run())[["elapsed"]] / calls
cat(sprintf("%.17g", c(seconds, answer)))
"""


def quantreg(design, y, share=0.5, method="pfn"):
    """R's `rq.fit`, timed inside R."""

    def run():
        if not shutil.which("Rscript"):
            raise Unavailable("needs R and Debian's r-cran-quantreg")
        with tempfile.TemporaryDirectory() as folder:
            np.vstack([y, design.T]).tofile(table := Path(folder) / "table")
            (script := Path(folder) / "fit.R").write_text(QUANTREG)
            done = subprocess.run(
                ["Rscript", script, table, str(design.shape[1] + 1), str(share), method],
                capture_output=True,
                text=True,
            )
        if done.returncode:
            raise Unavailable(f"R failed: {' '.join(done.stderr.split())[:80]}")
        seconds, *answer = map(float, done.stdout.split())
        return Timed(answer, seconds)

    return SelfTimed(run)


@numba.njit(fastmath=True)
def descent_loop(x, y, rate, epochs):
    slope = intercept = 0.0
    for _ in range(epochs):
        by_slope = by_intercept = 0.0
        for row in range(len(x)):
            miss = slope * x[row] + intercept - y[row]
            by_slope += miss * x[row]
            by_intercept += miss
        slope -= rate * 2 * by_slope / len(x)
        intercept -= rate * 2 * by_intercept / len(x)
    return slope, intercept


@numba.njit
def grid_loop(x, y, a_values, b_values, c_values):
    least, best = np.inf, (0.0, 0.0, 0.0)
    for a in a_values:
        for b in b_values:
            for c in c_values:
                cost = 0.0
                for row in range(len(x)):
                    cost += abs(y[row] - (a * x[row] * x[row] + b * x[row] + c))
                if cost < least - 1e-9:
                    least, best = cost, (a, b, c)
    return best
