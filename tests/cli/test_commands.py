import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from curvesmith.cli import run

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(autouse=True)
def among_the_examples(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "line.csv").write_text("x,y\n1,1\n2,3\n3,2\n4,3\n5,5\n")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    def printed(line, *more, status=0):
        assert run([*line.split(), *more]) == status
        output, errors = capsys.readouterr()
        return (
            errors
            if status
            else json.loads(output, parse_constant=pytest.fail)
            if "--json" in line
            else output
        )

    return printed


def test_the_main_job(command):
    summary = command("fit falling.csv quadratic --loss absolute --predict 8 --plot fit.png")
    assert summary.startswith("y = ")
    assert "not unique" in summary
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_json_has_the_promised_members(command):
    result = command("fit line.csv --json --predict 6 --predict -1")
    assert result.items() >= {
        "model": "line", "equation": "y = 0.8*x + 0.4", "params": {"slope": 0.8, "intercept": 0.4},
        "cost": 2.4, "mse": 0.48, "origin": 0, "rows_used": 5, "rows_skipped": 0, "converged": True,
    }.items()  # fmt: skip
    assert [(each["x"], each["y"]) for each in result["predictions"]] == [(6, 5.2), (-1, -0.4)]
    assert [note["code"] for note in result["notes"]] == ["extrapolation"]


def test_a_solvers_options_imply_it(command):
    descent = command("fit line.csv --json --rate 0.05 --epochs 200 --trace")
    assert descent["params"]["slope"] == pytest.approx(0.8015166734)
    assert descent["trace"][0] == {
        "epoch": 0,
        "params": {"slope": 0, "intercept": 0},
        "gradient": pytest.approx({"slope": -20, "intercept": -5.6}),
        "loss": pytest.approx(9.6),
        "update": {
            "rate": 0.05,
            "values": {"slope": 0, "intercept": 0},
            "gradient": pytest.approx({"slope": -20, "intercept": -5.6}),
        },
    }
    grid = command(
        "fit falling.csv quadratic --json --loss absolute --grid -9.9:9.9:0.1 --grid "
        "c=-9.9:19.9:0.1"
    )
    assert grid["params"] == {"a": -0.6, "b": 2.4, "c": 18}


def test_start_fix_and_bound(command):
    result = command(
        "fit cooling.csv decay --json --fix baseline=21 --start rate=0.01 --bound rate=:0.05"
    )
    assert (result["params"]["baseline"], result["params"]["rate"]) == (21, 0.05)


def test_dates_are_spoken(command):
    Path("dates.csv").write_text("day;level\n01.03.2024;1,5\n15.03.2024;8,5\n11.03.2024;6,5\n")
    result = command("fit dates.csv --json --predict 2024-04-01 --invert 11.5 --save model.json")
    assert (result["origin"], result["predictions"][0]["y"]) == ("2024-03-01", 17)
    assert result["inversions"][0]["solutions"][0]["x"] == "2024-03-21"
    assert (
        command("predict model.json --json --at 2024-04-01")["predictions"] == result["predictions"]
    )


def test_the_wild_files_need_only_their_columns(command, reference):
    for name, expected in json.loads((reference / "wild" / "wild.json").read_text()).items():
        result = command(
            "fit --json",
            str(reference / "wild" / name),
            "-x",
            str(expected["x"]),
            "-y",
            str(expected["y"]),
        )
        assert result["params"]["slope"] == pytest.approx(
            expected.get("slope") or expected["slope_per_day"], rel=1e-12
        )
        assert (result["rows_used"], result["rows_skipped"]) == (
            expected["rows"],
            expected["rows_skipped"],
        )


def test_several_predictors_from_a_saved_model(command):
    fitted = command(
        "fit exam.csv logit -x hours -x class -y passed --json --save model.json --predict",
        "Class=morning, hours=11.3",
    )
    assert (fitted["modelled"], fitted["predictions"][0]["x"]) == (
        "yes",
        {"hours": 11.3, "class": "morning"},
    )
    first = next(csv.DictReader(io.StringIO(command("predict model.json exam.csv"))))
    assert (first["passed"], float(first["predicted"])) == ("yes", fitted["predictions"][0]["y"])


def test_residuals_keep_every_row_and_text_stays_text(command):
    Path("notes.csv").write_text('x,y,=note\n1,1,=1+1\n2,3,-5\n3,2,"@a,b"\n9,,gap\n4,3,\n5,5,+x\n')
    command("fit notes.csv --residuals out.csv")
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert header == ["x", "y", "'=note", "fitted", "residual"]
    assert [row[2] for row in rows] == ["'=1+1", "-5", "'@a,b", "gap", "", "'+x"]
    assert [float(row[4]) if row[4] else None for row in rows] == pytest.approx(
        [-0.2, 1, -0.8, None, -0.6, 0.6]
    )


def test_groups(command):
    result = command("fit assay.csv 4pl --by plate --json --residuals out.csv")
    assert [each["plate"] for each in result["groups"]] == ["A", "B", "C"]
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert sum(float(row["residual"]) ** 2 for row in rows if row["plate"] == "B") == pytest.approx(
        result["groups"][1]["cost"]
    )
    assert "dose at 1" in command("fit assay.csv 4pl --by plate --invert 1 --predict 5")


def test_the_other_commands(command):
    assert command("compare cooling.csv line decay --json")["models"][0]["model"] == "decay"
    assert "michaelis-menten" in command("models")
    assert "temperature" in command("plot cooling.csv")
    command("plot cooling.csv --plot points.svg")
    assert "<svg" in Path("points.svg").read_text()


@pytest.mark.parametrize("option", ["--save", "--residuals", "--report", "--plot"])
def test_no_output_may_overwrite_the_input(command, option):
    before = Path("line.csv").read_bytes()
    Path("link.png").symlink_to("line.csv")
    for file, output in (
        ("line.csv", "./line.csv"),
        ("line.csv", "link.png"),
        ("l*.csv", "line.csv"),
    ):
        assert "would overwrite the input" in command(f"fit {file} {option} {output}", status=2)
    assert Path("line.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit line.csv --rate 0.2", 1, "largest stable rate"),
        ("fit line.csv cubic -x y", 2, "both x and y"),
        ("fit missing.csv", 2, "missing.csv"),
        ("fit line.csv --nonsense", 2, "No such option"),
        ("fit line.csv --fix slope", 2, "NAME=VALUE"),
        ("fit line.csv --grid 1:2", 2, "LOW:HIGH:STEP"),
        ("fit line.csv --rate 0.1 --solver grid", 2, "Choose one solver"),
        ("fit line.csv --trace", 2, "no steps"),
        ("fit line.csv --predict soon", 2, "soon"),
        ("fit line.csv --level 95", 2, "between 0 and 1"),
        ("fit line.csv --plot fit.bmp", 2, "png"),
        ("fit line.csv --save nowhere/model.json", 2, "folder that exists"),
        ("fit line.csv --save out --residuals out", 2, "same file"),
        ("predict line.csv --at 1", 2, "not a saved model"),
    ],
)
def test_failures_have_a_status_and_a_message(command, line, status, message):
    assert message in command(line, status=status)
