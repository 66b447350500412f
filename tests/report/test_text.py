"""To accept a change of wording, run with UPDATE_STORED=1 and read the difference."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import curvesmith as cs
from curvesmith.api.single import points
from curvesmith.api.spec import FitSpec
from curvesmith.inference.summary import summarise
from curvesmith.models.catalogue import CURVES, FLEXIBLE, POLYNOMIAL, REGRESSIONS
from curvesmith.report import spelling
from curvesmith.report.render import text
from curvesmith.report.render.terminal_plot import fit_sketch, points_sketch

STORED = Path(__file__).parent / "stored"
X, Y = [1, 2, 3, 4, 5, 6, 7], [20, 19, 17, 18, 15, 13, 5]
GRID = cs.Grid({"slope": (-3, 0, 0.5), "intercept": (0, 20, 5)})
REPORTS = {
    "line": lambda _: cs.fit([*X, 8], [*Y, None]).summary(predict=[4, 9], invert=15),
    "no_freedom": lambda _: cs.fit([1, 2], [3, 5]).summary(predict=1.5, invert=4),
    "formula": lambda _: cs.fit(
        X, Y, "log(y) = a + b*x + c*x^2", fix={"c": -0.05}, sigma=0.2
    ).summary(invert=100, level=0.9),
    "collinear": lambda _: cs.fit(np.column_stack([X, np.multiply(X, 2)]), Y),
    "descent": lambda _: text.fit_text(
        summarise(cs.fit(X, Y, solver=cs.GradientDescent(0.02, 300)).estimate), trace=True
    ),
    "grid": lambda _: text.fit_text(
        summarise(cs.fit(X, Y, solver=GRID).estimate), trace=True, width=50
    ),
    "dates": lambda data: cs.fit("seen", "level", data=data).summary(
        predict="2023-01-01", invert=10
    ),
    "logit": lambda data: cs.fit("age", "ill", "logit", data=data).summary(predict=40),
    "categories": lambda data: cs.fit(["age", "site"], "score", data=data).summary(
        predict={"age": [30], "site": ["south"]}
    ),
    "groups": lambda _: cs.fit_groups(X, Y, by=list("aaabbbc")),
    "comparison": lambda _: cs.compare(X, Y, ["line", "quadratic", "poly:4", "log(y) = a + b*x"]),
    "points": lambda data: text.points_text(points(FitSpec(["seen", "site"], "score", data=data))),
}


@pytest.mark.parametrize("name", REPORTS)
def test_reports_match_the_stored_ones(name, patients):
    report, path = f"{REPORTS[name](patients)}\n", STORED / f"{name}.txt"
    if os.environ.get("UPDATE_STORED"):
        path.write_text(report, encoding="utf-8")
    assert report == path.read_text(encoding="utf-8")


def test_a_loaded_model_has_the_same_summary(assay, reloaded):
    questions = {"predict": [0, 5], "invert": [1, 3]}
    original = assay.summary(**questions).splitlines()
    kept = [line for line in original if not line.startswith("Read ")]
    assert reloaded(assay).summary(**questions).splitlines() == kept


def test_predictions_come_without_the_summary(assay):
    lines = text.predictions_text(summarise(assay.estimate, [2, -1])).splitlines()
    assert lines[1].split()[:2] == ["dose", "response"]
    assert float(lines[2].split()[1]) == pytest.approx(assay.predict(2), rel=1e-5)
    assert lines[3].split() == ["-1", "undefined"]


def test_the_catalogue_lists_every_model():
    listed = text.models_text()
    for name, curve in {**CURVES, **POLYNOMIAL, **FLEXIBLE, **REGRESSIONS}.items():
        assert f"{name} {curve.formula} {curve.purpose}" in " ".join(listed.split())


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ((1.23456, 7.0), "1.235 to 7"),
        ((1700000000.123, 1700000003.5), "1700000000.1 to 1700000003.5"),
        ((-2.5e-9, 3.14159e20), "-2.5e-09 to 3.142e+20"),
        ((2.0, math.inf), "2 or more"),
        ((-math.inf, 2.0), "2 or less"),
        ((-math.inf, math.inf), "unbounded"),
    ],
)
def test_an_interval_shows_its_width_or_says_that_it_has_none(ends, expected):
    assert spelling.interval(ends) == expected


def test_wide_characters_keep_columns_aligned():
    table = str(cs.fit_groups(X[:6], Y[:6], by=["東京"] * 3 + ["Oslo"] * 3)).splitlines()
    tokyo, oslo = table[-3:-1]
    assert len(tokyo) == len(oslo) - 2


def test_no_name_or_label_can_command_the_terminal(hostile):
    x, label, y = hostile
    fit, alone = cs.fit([x, label], y, data=hostile), points(FitSpec(x, y, data=hostile))
    for output in (
        fit.summary(predict=hostile),
        text.fit_text(
            summarise(cs.fit([x, label], y, data=hostile, solver="descent").estimate), trace=True
        ),
        str(cs.fit_groups(x, y, by=label, data=hostile)),
        str(cs.compare([x, label], y, data=hostile)),
        text.points_text(alone),
        fit_sketch(summarise(fit.estimate), 80, False),
        points_sketch(alone, 80, False),
    ):
        assert output.replace("\n", "").isprintable()
        assert "\\x9b" in output


def test_a_summary_imports_no_heavy_library():
    script = (
        "import sys, curvesmith as cs; str(cs.fit([1, 2, 3], [1, 3, 4]));"
        "print(*{'rich', 'matplotlib', 'polars', 'jinja2', 'plotext'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
