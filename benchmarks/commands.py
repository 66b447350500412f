"""Whole commands, beside the script that each replaces."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Race

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
COMMAND = [sys.executable, "-m", "curvesmith"]
READ = (
    "import sys, json, numpy as np, pandas as pd; t = pd.read_csv(sys.argv[1]); x, y = t.iloc[:, "
    "-2], t.iloc[:, -1]\n"
)
STATSMODELS = READ + "import statsmodels.api as sm\n"
CURVE_FIT = READ + "from scipy.optimize import curve_fit\n"
DECAY = "curve_fit(lambda x, a, r, c: a*np.exp(-r*x) + c, x, y, (60, 0.05, 20))[0]"


def ours(*arguments):
    """A runner that gives the parameters, if the command prints any as JSON."""

    def run():
        output = subprocess.run([*COMMAND, *arguments], capture_output=True, check=True).stdout
        return list(json.loads(output)["params"].values()) if "--json" in arguments else None

    return run


def script(code, file):
    """A runner that gives the list on the script's last line of output, if there is one."""

    def run():
        output = subprocess.run(
            [sys.executable, "-c", code, file], capture_output=True, check=True, text=True
        ).stdout
        return json.loads(output) if output.startswith("[") else None

    return run


def printing(expression):
    return f"print(json.dumps(list({expression})))"


def million_rows(folder):
    x = np.random.default_rng().uniform(0, 60, 10**6)
    table = pl.DataFrame({"x": x, "y": 68 * np.exp(-x / 17) + 21 + np.sin(1e4 * x)})
    table.write_csv(file := Path(folder, "large.csv"), float_precision=4)
    return file


def races():
    falling, cooling, assay = (EXAMPLES / f"{name}.csv" for name in ("falling", "cooling", "assay"))
    ols = STATSMODELS + printing("sm.OLS(y, np.vander(x, 3)).fit().params")
    yield Race(
        "7 rows, quadratic",
        ours("fit", falling, "quadratic", "--json"),
        {"pandas + statsmodels": script(ols, falling)},
        3,
    )
    median = STATSMODELS + "print(sm.QuantReg(y, np.vander(x, 3)).fit().summary())"
    yield Race(
        "7 rows, absolute loss and a prediction",
        ours("fit", falling, "quadratic", "--loss", "absolute", "--predict", "8"),
        {"pandas + statsmodels": script(median, falling)},
        3,
    )
    yield Race(
        "21 rows, decay",
        ours("fit", cooling, "decay", "--json"),
        {"pandas + curve_fit": script(CURVE_FIT + printing(DECAY), cooling)},
        tolerance=1e-4,
    )
    plates = CURVE_FIT + (
        "for _, g in t.groupby('plate'): curve_fit(lambda x, b, t, e, h: b + (t - b)/(1 + "
        "(e/x)**h), g.dose, g.signal, (0, 2, 5, 1))"
    )
    yield Race(
        "3 groups, 4pl",
        ours("fit", assay, "4pl", "--by", "plate"),
        {"pandas + curve_fit": script(plates, assay)},
    )
    yield Race("--help", ours("--help"), {"import pandas": script("import pandas", "")})

    with tempfile.TemporaryDirectory() as folder:
        picture, model = Path(folder, "fit.png"), Path(folder, "model.json")
        drawing = READ + (
            "import matplotlib.pyplot as p; p.plot(x, y, '.', x, np.polyval(np.polyfit(x, y, "
            f"2), x)); p.savefig({str(picture)!r})"
        )
        yield Race(
            "7 rows, with a plot",
            ours("fit", falling, "quadratic", "--plot", picture),
            {"pandas + Matplotlib": script(drawing, falling)},
        )

        large = million_rows(folder)
        yield Race(
            "1M rows, decay",
            ours("fit", large, "decay", "--json"),
            {"pandas + curve_fit": script(CURVE_FIT + printing(DECAY), large)},
        )
        ours("fit", cooling, "quadratic", "--save", model)()
        writing = READ + "t['predicted'] = np.polyval([1, 2, 3], x); print(t.to_csv())"
        yield Race(
            "predict 1M rows to CSV",
            ours("predict", model, large),
            {"pandas, with no bands": script(writing, large)},
        )
