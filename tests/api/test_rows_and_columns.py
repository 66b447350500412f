"""Choosing rows with `where` and `exclude`, and tables with several y or `by` columns."""

import csv
import json
import pickle
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import curvesmith as cs
from curvesmith.cli import run
from curvesmith.io import limits

RNG = np.random.default_rng(5)
X = np.tile(np.arange(1.0, 13), 4)
FRAME = pd.DataFrame(
    {
        "x": X,
        "plate": np.repeat(["A", "B"], 24),
        "read": np.tile(np.repeat([2, 1], 12), 2),
        "day": pd.date_range("2024-01-01", periods=48),
        "Time (s)": np.where(np.arange(48) % 7, X * 60, np.nan),
    }
    | {f"S{k}": (k * X + RNG.normal(size=48)).round(3) for k in (1, 2, 3)}
)
FRAME.loc[4, "S2"] = np.nan


def line(rows, y="S1"):
    rows = rows.dropna(subset=y)
    return pytest.approx(np.polyfit(rows.x, rows[y], 1), rel=1e-9)


def params(fit):
    return [fit.params["slope"], fit.params["intercept"]]


@pytest.fixture(params=["frame", "file", "streamed", "parquet", "dask"])
def source(request, tmp_path, monkeypatch):
    """The data, and what its first row is called."""
    if request.param in ("streamed", "parquet"):
        for name, size in {"LARGE_BYTES": 40, "BLOCK_BYTES": 300, "SLICE_ROWS": 7}.items():
            monkeypatch.setattr(limits, name, size)
    if request.param in ("frame", "dask"):
        return FRAME if request.param == "frame" else dd.from_pandas(FRAME, npartitions=3), 1
    if request.param == "parquet":
        FRAME.to_parquet(tmp_path / "a")
        return tmp_path / "a", 1
    FRAME.to_csv(tmp_path / "a", index=False)
    return tmp_path / "a", 2


TIME = FRAME["Time (s)"]
CONDITIONS = {
    "x < 9 and plate == 'A'": (FRAME.x < 9) & (FRAME.plate == "A"),
    'plate != "A" or (read = 1 & x >= 3)': (FRAME.plate != "A") | ((FRAME.read == 1) & (X >= 3)),
    "2 < x <= 7": (X > 2) & (X <= 7),
    "not (x + 1)*2 > 14": X <= 6,
    "abs(S1 - x) < 1": abs(FRAME.S1 - X) < 1,
    "x not in (1, 2) and plate in ['B', 'C']": (X > 2) & (FRAME.plate == "B"),
    "day >= '2024-01-20'": FRAME.day >= "2024-01-20",
    "Time (s) != 120": TIME.notna() & (TIME != 120),
    "not `Time (s)`/60 < 4": TIME >= 240,
    "read == '1' and y > -pi": FRAME.read == 1,
}


@pytest.mark.parametrize("where", CONDITIONS)
def test_where(where):
    fit, rows = cs.fit("x", "S1", data=FRAME, where=where), FRAME[CONDITIONS[where]]
    assert params(fit) == line(rows)
    assert (fit.rows_used, fit.rows_skipped, fit.rows_excluded) == (len(rows), 0, 48 - len(rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "plate == A"}, "names 'A'.*quotes"),
        ({"where": "day > 2024-01-05"}, "quotes: '2024-01-05'"),
        ({"where": "plate == 'a'"}, "Every row is excluded"),
        ({"where": "(x < 3"}, "never closed"),
        ({"where": "x < "}, "missing"),
        ({"where": "1 < 2"}, "names no column"),
        ({"where": "__import__('os').getcwd() == 1"}, "no function"),
        ({"where": FRAME.x < 3}, "must be text"),
        ({"exclude": [0]}, "from 1"),
        ({"exclude": FRAME.x < 3}, "give where"),
        ({"exclude": [49]}, "no row 49"),
    ],
)
def test_a_wrong_choice_of_rows(options, message):
    with pytest.raises(cs.InputError, match=message):
        cs.fit("x", "S1", data=FRAME, **options)


def test_where_and_exclude_on_every_source(source):
    data, first = source
    where = "plate == 'A' and day > '2024-01-02'"
    fit = cs.fit("x", "S2", data=data, where=where, exclude=[first + 9, first + 40])
    assert params(fit) == line(FRAME[2:24].drop(9), "S2")
    assert (fit.rows_used, fit.rows_skipped, fit.rows_excluded) == (20, 1, 27)
    assert "20 used, 1 skipped, 27 excluded" in str(fit)
    assert pickle.loads(pickle.dumps(fit)).to_dict()["rows_excluded"] == 27
    with pytest.raises(cs.InputError, match=r"no \w+ 50"):
        cs.fit("x", "S2", data=data, exclude=[50])


def test_arrays_take_them_too():
    y, weights = FRAME.S1.to_numpy(), np.where(np.arange(48) == 2, -1.0, 1.0)
    assert params(cs.fit(X, y, exclude=3, weights=weights)) == line(FRAME.drop(2))
    assert params(cs.fit(X, y, where="x > 3 and y < 99")) == line(FRAME[X > 3])


def test_an_excluded_row_has_no_say(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("t,g,y\n2020-01-01,z,-999\n2024-01-01,a,1\n2024-01-02,b,OVER\n")
    with path.open("a") as file:
        file.write("2024-01-03,a,3\n2024-01-04,b,5\n2024-01-06,b,7\n")
    fit = cs.fit(["t", "g"], "y", data=path, exclude=[4], where="g != 'z'")
    assert fit.origin == datetime(2024, 1, 1)
    assert list(fit.params.values()) == pytest.approx([1, 1, 1])


def hollow(figure):
    lines = [each for each in figure.axes[0].lines if each.get_markerfacecolor() == "none"]
    return [tuple(point) for each in lines for point in each.get_xydata()]


def test_excluded_rows_are_drawn_hollow(source):
    data, first = source
    point = [(FRAME.x[30], FRAME.S1[30])]
    assert hollow(cs.fit("x", "S1", data=data, exclude=[first + 30]).plot()) == point
    assert hollow(cs.plot("x", "S1", data=data, exclude=[first + 30])) == point
    ranking = cs.compare("x", "S1", ["line", "cubic"], data=data, exclude=[first + 30])
    assert hollow(ranking.plot()) == point
    groups = cs.fit_groups("x", "S1", data=data, by="plate", exclude=[first + 30])
    assert hollow(groups.plot()) == point
    assert [groups[plate].rows_excluded for plate in "AB"] == [0, 1]


def test_pooled_columns(source):
    long = FRAME.melt(["x"], ["S1", "S2", "S3"])
    for y in (["S1", "S2", "S3"], "S*"):
        fit = cs.fit("x", y, data=source[0], pool=True)
        assert params(fit) == line(long, "value")
        assert (fit.rows_used, fit.rows_skipped) == (143, 1)
    assert "S1, S2, S3 against x" in str(fit)


def test_pooled_arrays_share_their_rows_weights():
    wide, weights = FRAME[["S1", "S3"]], 1 / X
    expected = np.polyfit(np.tile(X, 2), wide.to_numpy().T.ravel(), 1, w=np.tile(weights, 2) ** 0.5)
    for y in (wide, wide.to_numpy(), wide.to_numpy().tolist()):
        assert params(cs.fit(X, y, pool=True, weights=weights)) == pytest.approx(expected)


def test_several_y_columns_need_a_word_on_what_to_do():
    with pytest.raises(cs.InputError, match=r"'S1', 'S2'.*--pool.*--each"):
        cs.fit("x", ["S1", "S2"], data=FRAME)


def test_a_fit_for_each_column(source):
    fits = cs.fit_groups("x", ["S3", "S2"], data=source[0], where="x > 1")
    assert list(fits) == fits.table()["column"].to_list() == ["S3", "S2"]
    assert [params(fits[name]) for name in fits] == [line(FRAME[X > 1], name) for name in fits]


def test_several_by_columns(source):
    fits = cs.fit_groups("x", "S1", data=source[0], by=["plate", "read"])
    assert list(fits) == [("A", 1), ("A", 2), ("B", 1), ("B", 2)]
    assert fits.table().select("plate", "read").rows() == list(fits)
    for key, rows in FRAME.groupby(["plate", "read"]):
        assert params(fits[key]) == line(rows)
    assert "B, 2" in str(fits)


def test_by_with_several_y_columns(source):
    each = cs.fit_groups("x", "S*", data=source[0], by="plate", where="plate == 'B'")
    assert (list(each), each.errors) == ([("B", "S1"), ("B", "S2"), ("B", "S3")], {})
    assert params(each["B", "S3"]) == line(FRAME[24:], "S3")
    pooled = cs.fit_groups("x", "S*", data=source[0], by="plate", pool=True)
    assert params(pooled["A"]) == line(FRAME[:24].melt(["x"], ["S1", "S2", "S3"]), "value")


def test_a_row_that_lacks_one_of_its_keys_has_no_group():
    data = FRAME.assign(plate=FRAME.plate.mask(FRAME.index < 2))
    fits = cs.fit_groups("x", "S1", data=data, by=["plate", "read"])
    assert (list(fits.errors), fits["A", 2].rows_used) == ([None], 10)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("a.csv", index=False)

    def printed(options, *more):
        assert run(["fit", "a.csv", "-x", "x", "--json", *options.split(), *more]) == 0
        return json.loads(capsys.readouterr().out)

    return printed


def written():
    return list(csv.DictReader(Path("out.csv").read_text().splitlines()))


def test_the_command_takes_lists(command):
    result = command("-y S1 --by plate --by read --residuals out.csv")
    assert (result["by"], len(result["groups"])) == (["plate", "read"], 4)
    slope, intercept = np.polyfit(X[36:], FRAME.S1[36:], 1)
    assert float(written()[-1]["fitted"]) == pytest.approx(12 * slope + intercept)
    result = command("-y S1 --exclude 2,4-6 --exclude 9 --where x<12 --where read==2")
    assert result["rows_used"] == 17
    assert run(["fit", "a.csv", "-x", "x", "-y", "S1", "-y", "S2", "--by", "plate"]) == 2


def test_the_columns_pick_the_table_and_the_result_says_what_was_left_out(command):
    Path("a.csv").write_text("t,u\n1,9\n2,8\n3,7\n\nx,S1\n1,2\n2,4\n3,6\nEnd of run\n")
    result = command("-y S1")
    assert result["params"]["slope"] == 2
    assert result["read"].endswith("line 10 below the table left out")
    assert result["read"] in str(cs.fit("x", "S1", data="a.csv"))


def test_residuals_of_a_wide_table_keep_its_shape(command):
    command("-y S1 -y S3 --each --exclude 3 --residuals out.csv")
    rows = written()
    assert [row["excluded"] for row in rows[:3]] == ["false", "true", "false"]
    for name in ("S1", "S3"):
        fitted = np.polyval(np.polyfit(np.delete(X, 1), FRAME[name].drop(1), 1), X)
        assert [float(row[f"{name}_residual"]) for row in rows] == pytest.approx(
            FRAME[name] - fitted
        )


def test_no_output_replaces_the_file_that_was_fitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("a.svg", index=False)
    Path("link.svg").symlink_to("a.svg")
    fit, groups = cs.fit("x", "S1", data="a.svg"), cs.fit_groups("x", "S*", data="*.svg")
    ranking = cs.compare("x", "S1", ["line", "quadratic"], data="a.svg")
    for write in (fit.save, fit.report, fit.plot, groups.report, groups["S1"].save, ranking.plot):
        with pytest.raises(cs.InputError, match="would overwrite the input"):
            write(tmp_path / "link.svg")
    assert Path("a.svg").read_text().startswith("x,plate")


NEW_YORK = ZoneInfo("America/New_York")
HOURS = pd.date_range("2024-03-09", periods=72, freq="h", tz=NEW_YORK)


def test_a_time_with_no_zone_is_in_the_fits_own(tmp_path):
    fit = cs.fit(HOURS, np.arange(72.0))
    fit.save(tmp_path / "m.json")
    for each in (fit, cs.load(tmp_path / "m.json")):
        # The clocks went forward on the 10th.
        assert each.predict(["2024-03-09 10:00", "2024-03-11 00:00"]) == pytest.approx([10, 47])
        assert each.predict("2024-03-09T15:00Z") == pytest.approx(10)
        assert each.invert(10)[0].x == datetime(2024, 3, 9, 10, tzinfo=NEW_YORK)
    with pytest.raises(cs.InputError, match="twice or never"):
        fit.predict("2024-03-10 02:30")
    assert cs.fit(HOURS, np.arange(72.0), where="x < '2024-03-09 10:00'").rows_used == 10


def test_times_whose_clock_is_unknown_are_refused():
    with pytest.raises(cs.InputError, match="differing offsets"):
        cs.fit([each.isoformat() for each in HOURS], np.arange(72.0)).predict("2024-03-09 10:00")
    with pytest.raises(cs.InputError, match="no time zone"):
        cs.fit(HOURS.tz_localize(None), np.arange(72.0)).predict("2024-03-09T10:00Z")


def test_a_line_over_nanoseconds():
    t = np.datetime64("2024-01-01T00:00:00.000000250") + np.arange(50) * np.timedelta64(100, "ns")
    fit = cs.fit(t, np.arange(50.0))
    assert fit.params["slope"] == pytest.approx(86_400e7, rel=1e-12)
    assert fit.predict(t[7]) == pytest.approx(7)
    assert cs.fit_groups(t, np.arange(50.0), by=np.arange(50) // 25)[1].predict(
        t[30]
    ) == pytest.approx(30)
