"""The very first command in a new installation.

The package is installed with pip once and never run. Each turn runs in a new copy of that
installation, with an empty home folder. The peers have run before.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.commands import CURVE_FIT, DECAY, EXAMPLES, READ, million_rows, printing, script
from benchmarks.commands import ours as in_this_installation
from benchmarks.harness import Race, SelfTimed, Timed, Unavailable

GAUSSIAN = (
    "curve_fit(lambda x, a, m, s, c: a*np.exp(-(x - m)**2/(2*s*s)) + c, x, y, (8, 5, 1, 0))[0]"
)
LM = "cat(sprintf('%.17g', rev(coef(lm(y ~ x + I(x^2), read.csv(commandArgs(TRUE)))))))"


@cache
def installation(folder):
    place = folder / "installed"
    subprocess.run([sys.executable, "-m", "venv", place], check=True)
    subprocess.run([place / "bin" / "pip", "install", "--quiet", EXAMPLES.parent], check=True)
    return place


def first_run(folder, *arguments):
    """A runner that times the command as it is typed, and checks that it leaves no file behind."""
    answer = in_this_installation(*arguments, "--json")() if arguments[0] == "fit" else None

    def run():
        with tempfile.TemporaryDirectory(dir=folder) as home:
            copy = Path(home, "installed")
            shutil.copytree(installation(folder), copy, symlinks=True, copy_function=os.link)
            files = set(Path(home).rglob("*"))
            command = [copy / "bin" / "python", copy / "bin" / "curvesmith", *arguments]
            started = time.perf_counter()
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True, env={"HOME": home})
            seconds = time.perf_counter() - started
            assert set(Path(home).rglob("*")) == files, "the command wrote a cache"
        return Timed(answer, seconds)

    return SelfTimed(run)


def lm(file):
    def run():
        if not shutil.which("Rscript"):
            raise Unavailable("needs R")
        return list(map(float, subprocess.check_output(["Rscript", "-e", LM, file]).split()))

    return run


def races():
    falling, cooling = EXAMPLES / "falling.csv", EXAMPLES / "cooling.csv"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        x = np.linspace(0, 10, 21)
        y = 9 * np.exp(-((x - 4.6) ** 2) / 3) + 1 + np.random.default_rng().normal(0, 0.2, len(x))
        np.savetxt(peak := folder / "peak.csv", np.c_[x, y], "%.3f", ",", header="x,y", comments="")
        yield Race(
            "gaussian, 21 rows",
            first_run(folder, "fit", peak, "gaussian"),
            {"pandas + curve_fit, given a start": script(CURVE_FIT + printing(GAUSSIAN), peak)},
            2,
            tolerance=1e-4,
        )
        yield Race(
            "compare, 21 rows",
            first_run(folder, "compare", cooling),
            {"pandas + curve_fit, one model": script(CURVE_FIT + DECAY, cooling)},
        )
        large = million_rows(folder)
        yield Race(
            "quadratic, 1M rows",
            first_run(folder, "fit", large, "quadratic"),
            {"pandas + polyfit": script(READ + printing("np.polyfit(x, y, 2)"), large)},
            1.2,
        )
        yield Race(
            "quadratic, 7 rows",
            first_run(folder, "fit", falling, "quadratic"),
            {"Rscript with lm": lm(falling)},
            0.8,
        )
