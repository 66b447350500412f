import re

import plotext
import pytest

import curvesmith as cs
from curvesmith.api.single import points
from curvesmith.api.spec import FitSpec
from curvesmith.inference.summary import summarise
from curvesmith.report.render.terminal_plot import fit_sketch, points_sketch

BRAILLE = re.compile("[\u2801-\u28ff]")


@pytest.mark.parametrize("width", [40, 63, 200])
def test_a_sketch_fits_its_window(assay, width):
    sketch = fit_sketch(summarise(assay.estimate), width, False)
    assert max(map(len, sketch.splitlines())) == min(width, 80)
    assert "dose (log scale)" in sketch
    assert "•" in sketch
    assert BRAILLE.search(sketch)


def test_points_land_where_they_belong():
    sketch = points_sketch(points(FitSpec([0, 10], [5, 1])), 40, False)
    top, bottom = (line for line in sketch.splitlines() if "•" in line)
    assert top.startswith("5┤•")
    assert re.fullmatch("1┤ +•│", bottom)


def test_colour_adds_nothing_but_colour(assay):
    plain, coloured = (
        fit_sketch(summarise(assay.estimate), 60, colour) for colour in (False, True)
    )
    assert "\x1b" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == plain


def test_there_is_no_sketch_without_room_or_sense(assay, patients, reloaded):
    several = cs.fit(["age", "weight"], "score", data=patients)
    assert "fitted score" in fit_sketch(summarise(several.estimate), 80, False)
    assert fit_sketch(summarise(reloaded(several).estimate), 80, False) == ""
    assert fit_sketch(summarise(assay.estimate), 39, False) == ""
    assert points_sketch(points(FitSpec([1, 1], [1, 2])), 80, False) == ""


def test_a_loaded_model_shows_its_curve_alone(assay, reloaded):
    sketch = fit_sketch(summarise(reloaded(assay).estimate), 80, False)
    assert BRAILLE.search(sketch)
    assert "•" not in sketch


def test_the_users_own_plotext_figure_is_left_alone(assay):
    before = plotext.figure.build().string()
    fit_sketch(summarise(assay.estimate), 60, True)
    assert plotext.figure.build().string() == before
