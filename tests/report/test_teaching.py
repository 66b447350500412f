"""What a class is shown of a descent or a grid search."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import curvesmith as cs
from curvesmith.cli import run
from curvesmith.report.scenes.progress import landscape, loss_scene

FALLING = str(Path(__file__).parents[2] / "examples" / "falling.csv")


def test_a_divergence_fails_but_leaves_its_steps_plot_and_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text("x,y\n1,3\n2,5\n3,7\n4,9\n")
    command = "fit line.csv --rate 0.2 --trace --plot a.svg --report a.html --save a.json"
    assert run(command.split()) == 1
    shown = capsys.readouterr()
    assert "slope      <- 0 - 0.2 * (-35) = 7" in shown.out
    assert "largest stable rate is 0.1198" in shown.err
    assert "DIVERGED" in Path("a.svg").read_text()
    page = Path("a.html").read_text()
    assert ('id="walkthrough"' in page, "Std. error" in page) == (True, False)
    assert not Path("a.json").exists()
    assert run(["fit", "line.csv", "--rate", "0.2", "--trace", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["trace"][1]["params"]["slope"] == pytest.approx(7)


@pytest.mark.parametrize("grid", ["-9.9:9.9:0.1", "-0.4:30:0.2"])
def test_the_option_that_a_grids_edge_suggests_reaches_the_optimum(grid, capsys):
    command = ["fit", FALLING, "quadratic", "--loss", "absolute", "--grid", grid, "--json"]
    run(command)
    first = json.loads(capsys.readouterr().out)
    (option,) = re.findall(r"as with (--grid \S+)\. ", first["notes"][0]["message"])
    run([*command, *shlex.split(option)])
    second = json.loads(capsys.readouterr().out)
    assert (second["notes"], second["params"]) == ([], {"a": -0.6, "b": 2.4, "c": 18})


def test_contours_show_the_parameter_on_the_edge_and_ring_the_optimum():
    from matplotlib.path import Path as Outline

    fit = cs.fit(model="quadratic", data=FALLING, loss="absolute", solver=cs.Grid((-9.9, 9.9, 0.1)))
    land = landscape(fit.estimate)
    assert land.y_axis.variable.name == "c"
    assert (land.searched.y.min(), land.searched.y.max()) == (-9.9, 9.9)
    innermost = Outline(np.transpose(land.rings[0]))
    assert innermost.contains_point(np.ravel(land.optimum))
    assert not innermost.contains_point((land.path.x[-1], land.path.y[-1]))


def test_the_loss_curve_goes_as_low_as_the_numbers_do():
    fit = cs.fit([1, 2, 3, 4], [3, 5, 7, 9], solver=cs.GradientDescent(0.05, 5000))
    scene, least = loss_scene(fit.estimate), min(step.loss for step in fit.trace)
    assert scene.y_range()[0] == least < 1e-24
    ax = fit.plot().axes[-1]
    assert (ax.get_ylabel(), ax.lines[0].get_ydata()[-1]) == ("mean loss", fit.trace[-1].loss)
