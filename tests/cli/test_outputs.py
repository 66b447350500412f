"""What the command writes loses nothing, and what it is told twice is not half heard."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from curvesmith.cli import run

COMMAND = [sys.executable, "-m", "curvesmith"]
LINE = "x,y\n1,1\n2,3\n3,2\n4,3\n5,5\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text(LINE)


def residuals(file, *options):
    assert run(["fit", file, *options, "--residuals", "out.csv"]) == 0
    return list(csv.reader(io.StringIO(Path("out.csv").read_text("utf-8"), newline="")))


@pytest.mark.parametrize(
    "options",
    [
        "--loss absolute --loss huber",
        "--header 1 --header 0",
        "--save a.json --save b.json",
        "--level 0.9 --level 0.8",
        "--fix slope=1 --fix slope=2",
        "--bound slope=0:1 --bound slope=2:3",
    ],
)
def test_a_second_value_is_refused(capsys, options):
    assert run(["fit", "line.csv", *options.split()]) == 2
    error = capsys.readouterr().err
    assert options.split()[0] in error
    assert "Keep one" in error


def test_residuals_have_one_decimal_mark():
    Path("a.csv").write_text("x;y;z;n\n1;1,5;7,125;a,b\n2;2,5;1.234,5;007\n3;4;8;c\n")
    rows = residuals("a.csv", "-x", "x", "-y", "y")
    assert [row[:4] for row in rows[1:]] == [
        ["1", "1.5", "7.125", "a,b"],
        ["2", "2.5", "1234.5", "007"],
        ["3", "4", "8", "c"],
    ]


def test_residuals_read_back_under_the_same_names(capsys):
    Path("a.csv").write_text(
        "n,-log(c),y\n#1,1,1\n=A1,2,3\n# 3,3,2\nd,4,5\n".replace("# 3", '"# 3"')
    )
    rows = residuals("a.csv", "-x", "-log(c)", "-y", "y")
    assert (rows[0][1], rows[2][0]) == ("'-log(c)", "'=A1")
    capsys.readouterr()
    assert run(["fit", "out.csv", "-x", "-log(c)", "-y", "y", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["params"]["slope"] == pytest.approx(1.1)


def test_typed_columns_are_written_as_they_are():
    times = pd.date_range("2024-01-01 12:00", periods=3, freq="h", tz="+05:30")
    columns = {"x": [1.0, 2.0, 3.0], "y": [1, 3, 2], "t": times, "ok": [True, False, True]}
    columns["id"] = pd.array([2**60 + 1, None, 6], "Int64")
    pd.DataFrame(columns).to_parquet("a.parquet")
    first = residuals("a.parquet", "-x", "x", "-y", "y")[1]
    assert first[:5] == ["1", "1", "2024-01-01 12:00:00+05:30", "true", str(2**60 + 1)]


def test_predictions_are_utf_8_on_any_stream_and_keep_their_cells():
    Path("new.csv").write_text("name,x\n東京 é,6\nb,7.50\n", "utf-8")
    assert run(["fit", "line.csv", "--save", "m.json"]) == 0
    done = subprocess.run(
        [*COMMAND, "predict", "m.json", "new.csv"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    rows = list(csv.reader(done.stdout.decode().splitlines()))
    assert [row[:2] for row in rows[1:]] == [["東京 é", "6"], ["b", "7.50"]]


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdout")
@pytest.mark.parametrize("mode", ["a", "w"])
def test_standard_output_as_a_file_is_written_in_turn(mode):
    Path("log").write_text("earlier\n")
    with Path("log").open(mode) as log:
        subprocess.run([*COMMAND, "fit", "line.csv", "--residuals", "/dev/stdout"], stdout=log)
    text = Path("log").read_text()
    assert text.startswith("earlier\n" * (mode == "a") + "x,y,fitted,residual\n")
    assert "\ny = 0.8*x + 0.4\n" in text


def test_an_output_that_is_a_loop_of_links(capsys):
    Path("loop").symlink_to("loop")
    for path in ("loop", "loop/m.json"):
        assert run(["fit", "line.csv", "--save", path]) == 2
        assert "links that form a loop" in capsys.readouterr().err


def test_no_part_of_a_folder_is_overwritten(capsys):
    Path("set").mkdir()
    pd.read_csv("line.csv").to_parquet("set/part")
    assert run(["fit", "set", "--save", "set/part"]) == 2
    assert "would overwrite the input" in capsys.readouterr().err
