import json
from datetime import date, datetime, timedelta

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import curvesmith as cs
from curvesmith.errors import InputError
from curvesmith.io import ReadOptions, open_table


def parse_dates(texts, name, order=None):
    table = open_table({name: texts}, ReadOptions(dates=order))
    return next(table.chunks([(name, "date")])).columns[0]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25",
        "2024/3/25",
        "25/03/2024",
        "3/25/24",
        "25.03.2024",
        "25 Mar 2024",
        "25-MAR-24",
        "25Mar2024",
        "20240325",
        "20240325.0",
        "20,240,325",
        "March 25th, 2024",
        "Mon, 25 Mar 2024 00:00:00 GMT",
        "2024-03-25T05:30+05:30",
        "2024-03-24 19:00:00-0500",
        "3/25/2024 12:00 AM",
        "2024-03-24T24:00",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_dates([text], "t").tolist() == [datetime(2024, 3, 25)]


@pytest.mark.parametrize("text", ["2024-04", "Apr 2024", "04/2024", "2024Q2", "01.04.2024"])
def test_a_period_is_its_first_day(text):
    assert parse_dates([text], "t").tolist() == [datetime(2024, 4, 1)]


def test_times_and_changing_offsets():
    texts = ["2024-03-31T01:30:00+01:00", "2024-03-31T03:30:00.25+02:00", "NA"]
    expected = [datetime(2024, 3, 31, 0, 30), datetime(2024, 3, 31, 1, 30, 0, 250_000), None]
    assert parse_dates(texts, "t").tolist() == expected
    assert parse_dates(["31 Mar 2024 12:30 am Z", *texts[1:]], "t").tolist() == expected


@pytest.mark.parametrize(
    ("texts", "order", "month"),
    [
        (["01/02/2024", "13/02/2024"], None, 2),
        (["01/02/2024", "02/13/2024"], None, 1),
        (["01/02/2024"], "day-first", 2),
        (["01/02/2024"], "month-first", 1),
        (["20240301"], "%Y%m%d", 3),
        ([20240301], "%Y%m%d", 3),
    ],
)
def test_the_whole_column_or_the_option_gives_the_order(texts, order, month):
    assert parse_dates(texts, "t", order).tolist()[0].month == month


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024", "03/04/2024"], "2024-01-02 or 2024-02-01.*--dates day-first"),
        (["13/02/2024", "02/13/2024"], "Row 2.*is not day-first"),
        (["24-01-15", "24-01-16"], "2015-01-24 or 2024-01-15"),
        (["29/03/58"], "1958 or 2058"),
        (["2024-02-28", "2024-02-30"], "Row 2.*not a date"),
        (["2024-02-28 25:00"], "no such time"),
        (["2024-02-28 10:00Z", "2024-02-28 11:00"], "Row 2.*no time zone"),
    ],
)
def test_doubtful_dates_are_refused(texts, message):
    with pytest.raises(InputError, match=message):
        parse_dates(texts, "t")


def test_a_format_makes_a_column_of_digits_dates(write, read):
    path = write("x,y\n20240131,1\n20240201,2\n")
    days, _ = read(path, {"x": "date"}, dates="%Y%m%d")
    assert days == [datetime(2024, 1, 31), datetime(2024, 2, 1)]


WEEKS = [date(2023, 11, 1) + timedelta(7 * week) for week in range(20)]
WEEKLY = pd.DataFrame({"x": [int(f"{day:%Y%m%d}") for day in WEEKS], "y": range(0, 140, 7)})


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet", "to_excel", "to_json"])
def test_compact_dates_in_a_file_are_dates(tmp_path, writer):
    path = tmp_path / "a.xlsx"
    getattr(WEEKLY, writer)(path, **({"orient": "records"} if writer == "to_json" else {}))
    fit = cs.fit("x", "y", data=path)
    assert fit.params["slope"] == pytest.approx(1)
    for new in (20231201, "20231201", "2023-12-01"):
        assert fit.predict(new) == pytest.approx(30)
    assert fit.predict(WEEKLY) == pytest.approx(WEEKLY["y"], abs=1e-9)
    assert cs.fit("x", "y", data=path, read=ReadOptions(dates="none")).origin == 0


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("DATE", [20231130, 20231201], "date"),
        ("TIMESTAMP_START", [202311302330, 202312010000], "date"),
        ("date", ["20231130.0", "20231201.0"], "date"),
        ("date", ["2023.1101", "2023.1201"], "number"),
        ("x", [20231130, 20231201], "number"),
        ("updates", [20231130, 20231201], "number"),
        ("hertz", range(20000101, 20000131), "number"),
        ("people", [19870412, 19931877, 20010305, 20104466, 20201130], "number"),
        ("time", range(1801011200, 1801011300), "number"),
    ],
)
def test_only_a_name_or_their_leaps_make_digits_dates(write, name, cells, kind):
    path = write(f"{name},y\n" + "".join(f"{cell},1\n" for cell in cells))
    assert open_table(path).kind(name) == kind


@pytest.mark.usefixtures("either_way")
def test_compact_times_and_a_slip_among_them(write, read):
    text = "x,y\n2023113023,1\n202311302330,1\nNA,1\n20231201000005,1\n"
    assert read(write(text), {"x": "date"})[0] == [
        datetime(2023, 11, 30, 23),
        datetime(2023, 11, 30, 23, 30),
        None,
        datetime(2023, 12, 1, 0, 0, 5),
    ]
    with pytest.raises(InputError, match=r"line 22.*'20241301' is not a date"):
        cs.fit(data=write(WEEKLY.to_csv(index=False) + "20241301,9\n"))


@pytest.mark.parametrize("frame", [WEEKLY, dd.from_pandas(WEEKLY, 2)], ids=["pandas", "dask"])
def test_numbers_in_memory_are_dates_only_with_a_format(frame):
    assert cs.fit("x", "y", data=frame).origin == 0
    fit = cs.fit("x", "y", data=frame, read=ReadOptions(dates="%Y%m%d"))
    assert fit.params["slope"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("1700000000", "2023-11-14T22:13:20"),
        ("999999999.25", "2001-09-09T01:46:39.25"),
        ("1700000000123", "2023-11-14T22:13:20.123"),
        ("1700000000123456789", "2023-11-14T22:13:20.123456789"),
    ],
)
def test_unix_time(write, cell, moment):
    for data in (write(f"x,y\n{cell},5\n{cell},6\n"), {"x": [json.loads(cell)], "y": [5]}):
        table = open_table(data, ReadOptions(dates="%s"))
        assert (table.kind("x"), table.kind("y")) == ("date", "number")
        assert next(table.chunks([("x", "date")])).columns[0][0] == np.datetime64(moment)
    with pytest.raises(InputError, match=r"Row 2.*no Unix time"):
        parse_dates([cell, "17"], "t", "%s")


@pytest.mark.parametrize("form", ["%Q", "%Y-%", "%s.%f", "ymd"])
def test_a_format_that_can_fit_nothing_is_refused(form):
    with pytest.raises(InputError, match="--dates must be"):
        ReadOptions(dates=form)
