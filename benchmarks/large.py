"""Whole commands on a CSV file of 30 million rows."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.commands import COMMAND, READ, ours, printing, script
from benchmarks.harness import Race, spelled

DUCKDB = "import sys, json, duckdb\n" + printing(
    "duckdb.execute('select regr_slope(y, x), regr_intercept(y, x) from read_csv(?)', "
    "sys.argv[1:]).fetchone()"
)
# A child's peak counts its parent's memory at the fork, so a small process must be the parent.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
    "capture_output=True); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@functools.cache
def file_of(millions):
    folder, rng = tempfile.mkdtemp(), np.random.default_rng()
    atexit.register(shutil.rmtree, folder)
    with (path := Path(folder) / "large.csv").open("wb") as file:
        for part in range(millions):
            x = rng.uniform(0, 100, 10**6)
            pl.DataFrame({"x": x, "y": 3 + 2 * x + rng.standard_t(3, len(x))}).write_csv(
                file, include_header=not part, float_precision=6
            )
    return path


def races():
    path = file_of(30)
    line = ours("fit", path, "--json")
    yield Race(
        "line", line, {"pandas + polyfit": script(READ + printing("np.polyfit(x, y, 1)"), path)}, 2
    )
    yield Race("the same, beside DuckDB", line, {"DuckDB regr_slope": script(DUCKDB, path)}, 1.2)


def extra():
    print(
        "\n| Command | 3M rows | Peak memory | 30M rows | Peak memory |\n| --- | ---: | ---: | "
        "---: | ---: |"
    )
    for options in (
        ["--loss", "squared"],
        ["--loss", "absolute"],
        ["--loss", "huber"],
        ["--residuals", os.devnull],
    ):
        cells = [f"`{' '.join(options)}`".replace(os.devnull, "FILE")]
        ours("fit", file_of(3), *options)()
        for millions in (3, 30):
            path, started = file_of(millions), time.perf_counter()
            kilobytes = int(
                subprocess.check_output([COMMAND[0], "-c", PEAK, *COMMAND, "fit", path, *options])
            )
            cells += [spelled(time.perf_counter() - started), f"{kilobytes * 1024 / 1e6:.0f} MB"]
        print(f"| {' | '.join(cells)} |", flush=True)
