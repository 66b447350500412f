"""Figures for papers: the plot options, fonts, and the user's own Matplotlib settings."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font

import curvesmith as cs
from curvesmith.cli import run

ASSAY = str(Path(__file__).parents[2] / "examples" / "assay.csv")
X = np.arange(20.0)
Y = 100 * np.exp(-X / 3) * (1 + 0.1 * np.sin(X**2))


def texts_in(path):
    return ["".join(each.itertext()) for each in ElementTree.parse(path).iterfind(".//{*}text")]


def heights_of(ax, x, y):
    ax.figure.draw_without_rendering()
    return (ax.transData + ax.transAxes.inverted()).transform(np.column_stack([x, y]))[:, 1]


@pytest.mark.parametrize("how", ["option", "before", "after"])
def test_a_log_y_axis_spreads_the_points_out(how):
    fit, ax = cs.fit(X, Y, "exponential"), Figure().subplots()
    if how == "option":
        ax = fit.plot(yscale="log").axes[0]
    elif how == "before":
        ax.set_yscale("log")
        fit.plot(ax=ax)
    else:
        fit.plot(ax=ax)
        ax.set_yscale("log")
    heights = heights_of(ax, X, Y)
    assert 0 < heights.min() < 0.25 < 0.85 < heights.max() < 1
    assert np.corrcoef(heights, np.log(Y))[0, 1] == pytest.approx(1)


def test_a_log_axis_says_what_it_cannot_show():
    figure = cs.fit(X - 2, Y - 1).plot(xscale="log", yscale="log")
    hidden = ((X <= 2) | (Y <= 1)).sum()
    assert f"leaves out {hidden} points" in figure.texts[1].get_text()
    with pytest.raises(cs.InputError, match="above zero"):
        cs.fit(X, -Y).plot(yscale="log")


@pytest.mark.parametrize(("points", "bar"), [("mean-sd", 2), ("mean-sem", 2 / 3**0.5)])
def test_replicates_can_be_drawn_as_their_mean(points, bar):
    fit = cs.fit([1, 1, 1, 2, 2, 2, 3], [1, 3, 5, 4, 5, 6, 9])
    (ax,) = fit.plot(points=points, residuals=False, bands="none").axes
    (means,) = (line for line in ax.lines if line.get_marker() == "o")
    assert means.get_xydata().tolist() == [[1, 3], [2, 5], [3, 9]]
    (bars,) = ax.collections
    assert bars.get_segments()[0][:, 1] == pytest.approx([3 - bar, 3 + bar])


@pytest.mark.parametrize(
    "command", ["fit 4pl", "fit 4pl --by plate", "compare 4pl line", "plot"], ids=str
)
def test_every_plot_of_the_command_takes_the_options(command, tmp_path):
    name, *rest = command.split()
    line = "--title T --xlabel X --ylabel Y --xscale linear --no-residuals --width 3.5"
    options = line.split()
    assert run([name, ASSAY, *rest, *options, "--plot", str(tmp_path / "a.svg")]) == 0
    texts = texts_in(tmp_path / "a.svg")
    assert {"T", "X", "Y", "200"} <= set(texts)
    assert not {"residual", "dose", "signal"} & set(texts)
    assert ElementTree.parse(tmp_path / "a.svg").getroot().get("width") == "252pt"


@pytest.mark.parametrize("option", [{"xlabl": "t"}, {"yscale": "ln"}, {"title": 1}, {"width": 0}])
def test_a_wrong_option_is_named(option):
    with pytest.raises(cs.InputError, match=next(iter(option))):
        cs.fit(X, Y).plot(**option)


def test_a_forecast_is_drawn_beyond_the_data():
    fit = cs.fit(X, Y, "decay")
    figure = fit.plot(forecast=5)
    assert figure.axes[0].get_xlim()[1] > 24
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels[-1] == f"predicted {fit.predict(24):.4g} at 24"


def test_a_plot_of_groups_has_their_answers_equations_and_method(tmp_path):
    fits = cs.fit_groups(model="4pl", data=ASSAY, by="plate", loss="huber", weights="1/(1 + x)")
    fits.plot(tmp_path / "a.svg", invert=1)
    shown = "\n".join(texts_in(tmp_path / "a.svg"))
    assert "huber loss · weights 1/(1 + x)" in shown
    for plate, fit in fits.items():
        assert f"{plate}: {fit.equation()}" in shown
        assert f"plate {plate}: reaches 1 at {fit.invert(1)[0].x:.5g}" in shown


@pytest.mark.filterwarnings("error")
def test_other_scripts_use_an_installed_font_and_stay_text(tmp_path):
    name = "濃度ひらがな"
    covers = (
        get_font(each.fname).get_char_index(ord("濃"))
        for each in fontManager.ttflist
        if "Last Resort" not in each.name
    )
    if not any(covers):
        pytest.skip("no font with Japanese is installed")
    fit = cs.fit(name, "y", data={name: X, "y": Y})
    fit.plot(tmp_path / "a.pdf")
    fit.plot(tmp_path / "a.svg")
    assert name in texts_in(tmp_path / "a.svg")
    assert b"LastResort" not in (tmp_path / "a.pdf").read_bytes()


def test_a_character_that_no_font_has_gets_one_clear_warning(tmp_path):
    with pytest.warns(UserWarning, match="No installed font") as caught:
        cs.fit(X, Y).plot(tmp_path / "a.png", xlabel="\U00018b00\U00018b01")
    assert len(caught) == 1


def test_the_users_style_changes_nothing_in_a_saved_plot(tmp_path):
    fit = cs.fit(X, Y, "decay")
    fit.plot(tmp_path / "plain.png")
    odd = {"text.usetex": True, "font.size": 30, "savefig.bbox": "tight", "axes.grid": False}
    with matplotlib.style.context(["dark_background", odd]):
        fit.plot(tmp_path / "styled.png")
        assert matplotlib.rcParams["font.size"] == 30
    assert (tmp_path / "styled.png").read_bytes() == (tmp_path / "plain.png").read_bytes()


def test_an_unknown_backend_is_no_obstacle(tmp_path):
    command = [sys.executable, "-m", "curvesmith", "fit", ASSAY, "--plot", tmp_path / "a.png"]
    subprocess.run(command, env=os.environ | {"MPLBACKEND": "inline"}, check=True)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_comparison_draws_the_measure_that_ranked_it():
    x = np.arange(40.0)
    figure = cs.compare(x, 5 + x + np.sin(x**2), ["line", "poly:2"], rank="forecast").plot()
    assert figure.axes[1].get_xlabel() == "mean miss in backtests"
    assert any("best by forecast" in text.get_text() for text in figure.texts)


def test_a_figure_is_laid_out_afresh_each_time_that_it_is_saved(tmp_path):
    figure = cs.fit([1, 2, 3, 4], [2, 3, 5, 6]).plot(tmp_path / "first.png")
    left = figure.axes[0].get_position().x0
    figure.axes[0].set_ylabel("three\nwhole\nlines")
    figure.savefig(tmp_path / "second.svg", bbox_inches="tight")
    assert figure.axes[0].get_position().x0 > left + 0.02
