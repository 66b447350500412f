import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import curvesmith as cs
from curvesmith.cli import run
from curvesmith.workbench.examples import EXAMPLES, FOLDER

ASSAY, EXAM = ((FOLDER / name).read_text() for name in ("assay.csv", "exam.csv"))
REPLICATES = (FOLDER / "replicates.csv").read_text()
SPECTRUM, COOLING = ((FOLDER / name).read_text() for name in ("spectrum.csv", "cooling.csv"))
LINE = "x,y\n1,3\n2,5\n3,7.5\n4,9\n"
CURVE = {"x": ["dose"], "y": ["signal"]}


@pytest.mark.parametrize(
    ("content", "model", "options"),
    [
        (
            ASSAY,
            "4pl",
            CURVE | {"by": ["plate"], "invert": ["1"], "predict": ["5"], "level": ["0.9"]},
        ),
        (
            ASSAY,
            "4pl",
            CURVE | {"where": ["plate == 'A'"], "exclude": ["3,5-6"], "weights": ["1/y"]},
        ),
        (ASSAY, "4pl", CURVE | {"fix": ["bottom=0"], "bound": ["hill=:1"], "title": ["\"$T'"]}),
        (ASSAY, "-a*exp(-x/b)", CURVE | {"loss": ["quantile:0.9"], "no_residuals": ["on"]}),
        (
            EXAM,
            "logit",
            {"x": ["hours", "class"], "y": ["passed"], "predict": ["hours=5,class=evening"]},
        ),
        (REPLICATES, "4pl", {"x": ["dose"], "y": ["rep1", "rep2"], "each": ["on"]}),
        (
            REPLICATES,
            "4pl",
            {"x": ["dose"], "y": ["rep1", "rep2"], "pool": ["on"], "points": ["mean-sd"]},
        ),
        (
            LINE,
            "line",
            {"solver": ["descent"], "rate": ["0.01", "0.05"], "batch": ["2"], "grid": ["x"]},
        ),
        (
            LINE,
            "line",
            {"solver": ["grid"], "grid": ["-5:5:0.5", "slope=0:3:0.1"], "header": ["1"]},
        ),
        (EXAM, "hours ~ class*passed", {"x": ["hours"], "anova": ["on"], "errors": ["robust"]}),
        (LINE, "line", {"derive": ["root=-intercept/slope"], "forecast": ["3"]}),
        (ASSAY, "4pl", {"by": ["plate"], "derive": ["span=top - bottom"]}),
        (ASSAY, "4pl", {"by": ["plate"], "share": ["top,bottom"], "same": ["ec50"]}),
        (ASSAY, "4pl", {"by": ["plate"], "share": ["top", "hill"], "ratio": ["ec50=A"]}),
        (SPECTRUM, "gaussian:3 + line", {"near": ["470"]}),
        (LINE, "line", {"sigma": ["0.2"], "sigma_x": ["0.1"]}),
        (COOLING, "smooth", {"predict": ["5"]}),
        (COOLING, "piecewise:1", {"invert": ["40"]}),
        ("day,n\n2024-01-01,1\n2024-02-01,3\n2024-03-01,4\n", "", {"predict": ["2025-01-01"]}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_the_command_and_the_python_give_what_is_on_screen(
    client, content, model, options, tmp_path, monkeypatch, capsys
):
    state = client.state(content, model, "my%20data.csv", **options)
    assert "error" not in client.call("picture", state)
    words = client.call("words", state)
    monkeypatch.chdir(tmp_path)
    Path("my data.csv").write_bytes(client.download(state, "data"))
    _, name, *arguments = shlex.split(words["command"])
    assert run([name, "--json", *arguments]) == 0
    assert json.loads(capsys.readouterr().out) == client.results(state)
    run([name, *arguments])
    printed = capsys.readouterr().out
    exec(words["python"], {})
    assert capsys.readouterr().out == printed
    assert Path("fit.png").read_bytes() == client.download(state, "png")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.file)
def test_every_example_fits_without_a_doubt(client, example):
    state = {"data": example.file, "model": example.model, "options": example.options}
    assert "verdict good" in client.call("words", state)["verdict"] or example.file == "members.csv"
    assert client.call("picture", state)["picture"]["scenes"]


def test_every_option_of_the_command_has_a_field(client):
    sections = client.call("start")["sections"]
    fields = {field["flag"]: field for section in sections for field in section["fields"]}
    assert fields.keys() == {option.flag for option in client.service.command.options}
    assert fields["--yscale"]["choices"] == ["auto", "linear", "log"]
    assert "log" not in fields["--loss"]["choices"]


def test_a_mistake_is_placed_in_the_formula(client):
    formula = "a*x + " * 12 + "b*exp(x]"
    reply = client.call("picture", client.state(LINE, formula))
    assert formula[reply["at"]] == "]"
    assert reply["picture"]["scenes"][0]["series"][0]["points"]["y"] == [3, 5, 7.5, 9]


@pytest.mark.parametrize("name", ["picture", "compare"])
def test_a_bad_cell_is_named_with_the_users_own_file(client, name):
    state = client.state(LINE + "5,about 11\n", name="run.csv")
    assert client.call(name, state)["error"].startswith("run.csv, line 6, column 'y'")


def test_a_formula_that_names_columns_chooses_them(client):
    state = client.state(REPLICATES, "rep3 = a*rep1 + b*rep2", x=["dose"], y=["rep1"])
    assert client.call("words", state)["columns"] == {"-x": ["rep1", "rep2"], "-y": ["rep3"]}
    results = client.results(state | {"model": "rep2*x"})
    assert (results["x"], list(results["params"])) == (["dose"], ["rep2"])


def test_another_models_settings_wait_until_it_is_back(client):
    state = client.state(LINE, fix=["intercept=0", "top=2"], bound=["intercept=1:2"])
    assert client.results(state)["params"] == pytest.approx({"slope": 71.5 / 30, "intercept": 0})
    assert "top" not in client.call("words", state)["command"]


@pytest.mark.parametrize(
    "content",
    [
        "Run 7\n\nx;y\n1;1,25\n2;2,500\n\n3;9,999\n4;5,125\n",
        "x\ty\n1\t1,25\n2\t2,5\n3\t9,999\n4\t5,125\n",
        '# note\nx,y\n1,"1.25"\n2,2.5\n3,9.999\n4,5.125\n',
    ],
)
def test_an_edit_changes_only_its_cell_and_keeps_the_same_rows_out(client, content):
    line = next(n for n, text in enumerate(content.split("\n"), 1) if "999" in text)
    state = client.state(content, x=["x"], y=["y"], exclude=[str(line)])
    edits = [[-1, 1, "mass"], [0, 0, "0"], [4, 0, "5"], [4, 1, "6"]]
    edited = client.call("edit", {"state": state, "edits": edits})["state"]
    expected = np.polyfit([0, 2, 4, 5], [1.25, 2.5, 5.125, 6], 1)
    assert list(client.results(edited)["params"].values()) == pytest.approx(expected)
    assert (client.results(edited)["y"], client.results(state)["y"]) == ("mass", "y")


def test_a_long_run_of_edits_can_be_undone_to_any_point(client):
    states = [client.state(LINE)]
    for value in range(12):
        edit = {"state": states[-1], "edits": [[value % 2, 1, str(value)]]}
        states.append(client.call("edit", edit)["state"])
        client.call("picture", states[-1])
    assert client.download(states[3], "data") == b"x,y\n1,2\n2,1\n3,7.5\n4,9\n"


def test_an_edited_cell_stays_text_in_a_spreadsheet(client):
    edit = {"state": client.state(LINE), "edits": [[0, 2, "=1+1"]]}
    assert b"1,3,'=1+1" in client.download(client.call("edit", edit)["state"], "data")
    assert "may add" in client.call("edit", edit | {"edits": [[10**12, 0, "1"]]})["error"]


def test_the_given_file_is_read_again_when_it_changes(client, tmp_path):
    (path := tmp_path / "given.csv").write_text(LINE)
    client.service.begin_with(str(path), {})
    state = client.call("start")["state"]
    client.call("picture", state)
    path.write_text(LINE + "5,11\n")
    assert "5 rows" in client.call("picture", state)["picture"]["caption"]
    with pytest.raises(cs.InputError, match="absent"):
        client.service.begin_with(str(tmp_path / "absent.csv"), {})


def test_a_crowd_is_thinned_but_keeps_its_outlier(client):
    x = np.arange(9000)
    y = np.where(x == 4321, 50, np.sin(x))
    content = "x,y\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True))
    (series,) = client.call("picture", client.state(content))["picture"]["scenes"][0]["series"]
    assert len(series["points"]["x"]) < 2500
    assert series["points"]["places"][series["points"]["y"].index(50)] == 4323
