"""Elapsed times, zones and nanoseconds."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

import curvesmith as cs
from curvesmith.errors import InputError
from curvesmith.io import as_column, open_table
from curvesmith.io.cells.zones import zone_of


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["0:14:24", "24:14:24", "100:00:00"], [0.24, 24.24, 100]),
        (["1:30", "2:45"], [1.5, 2.75]),
        (["11:30 AM", "12:30 PM", "1:30 PM"], [11.5, 12.5, 13.5]),
        (["0 days 06:00:00", "2 days 00:00:01.8"], [6, 48.0005]),
        (["-0:30:00", "0:00:00"], [-0.5, 0]),
        (["23:00:00", "23:30:00", "00:15:00"], [23, 23.5, 24.25]),
        (["8:00", "20:00", "8:00", "20:00"], [8, 20, 8, 20]),
    ],
)
@pytest.mark.usefixtures("either_way")
def test_times_count_in_days(write, read, cells, hours):
    x, _, _ = read(write("x,y\n" + "".join(f"{cell},1\n" for cell in cells)))
    assert np.array(x) * 24 == pytest.approx(hours, rel=1e-14)


def test_dilutions_are_not_times(write, read):
    with pytest.raises(InputError, match="'1:10' is not a number"):
        read(write("dilution,y\n1:10,1\n1:20,2\n"), {"dilution": "number"})


@pytest.mark.parametrize(
    ("name", "cells", "times", "seconds"),
    [
        ("t (mm:ss)", ["1:30", "2:00"], None, [90, 120]),
        ("Time [min]", ["1:30", "2:00"], None, [90, 120]),
        ("t", ["1:30", "2:00"], "mm:ss", [90, 120]),
        ("t", ["1:30", "1:45.5"], None, [90, 105.5]),
        ("t", ["59:30", "1:00:15"], None, [3570, 3615]),
        ("t (h:min)", ["1:30", "2:00:15"], None, [5400, 7215]),
        ("t", ["1:00:00", "25:00", "26:00:15"], None, [3600, 90_000, 93_615]),
        ("t", ["23:00", "1:00"], "as-written", [82_800, 3600]),
    ],
)
def test_what_shows_that_times_are_minutes(write, read, name, cells, times, seconds):
    path = write(f"{name},y\n" + "".join(f"{cell},1\n" for cell in cells))
    x, _ = read(path, {name: "number"}, times=times)
    assert np.array(x) * 86_400 == pytest.approx(seconds)


@pytest.mark.usefixtures("either_way")
def test_a_night_without_readings_is_pointed_out_and_can_be_settled(write):
    path = write("time,y\n8:00,8\n14:00,14\n20:00,20\n9:00,33\n15:00,39\n21:00,45\n7:00,55\n")
    cs.fit(data=(table := open_table(path)))
    assert "is hours:minutes (see --times), 'time' steps back in line 5" in table.description
    fit = cs.fit(data=path, read=cs.ReadOptions(times="next-day"))
    assert fit.params["slope"] == pytest.approx(24)


@pytest.mark.usefixtures("tiny_blocks")
def test_a_long_log_is_never_carried_past_midnight_in_part(write, read):
    hours = [*range(20, 24), *range(24), 15]
    with pytest.raises(InputError, match=r"line 30, column 'x'.*--times next-day"):
        read(write("x,y\n" + "".join(f"{hour}:00,1\n" for hour in hours)))


def test_the_summary_says_how_percentages_count(write):
    fit = cs.fit(data=write("x,y\n1,10%\n2,20%\n3,30%\n"))
    assert fit.params["slope"] == pytest.approx(10)
    assert "'y' is in percent (12% is 12)" in " ".join(str(fit).split())


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        ([timedelta(days) for days in (0.5, 59, 60, 61.25, 400)], [0.5, 59, 60, 61.25, 400]),
        ([timedelta(days) for days in (70, 80.5)], [70, 80.5]),
        ([time(6), time(18)], [0.25, 0.75]),
    ],
)
def test_durations_in_a_workbook(tmp_path, read, cells, days):
    workbook = openpyxl.Workbook()
    for row in [["x", "y"], *([cell, 1] for cell in cells)]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx")[0] == pytest.approx(days, rel=1e-14)


def test_times_in_opendocument(tmp_path, read):
    document, sheet = OpenDocumentSpreadsheet(), Table(name="data")
    rows = [[{"valuetype": "string", "stringvalue": name} for name in "xy"]] + [
        [{"valuetype": "time", "timevalue": span}, {"valuetype": "float", "value": 1}]
        for span in ("PT06H00M00S", "PT36H00M00S")
    ]
    for cells in rows:
        sheet.addElement(row := TableRow())
        for attributes in cells:
            row.addElement(cell := TableCell(**attributes))
            cell.addElement(P(text="shown"))
    document.spreadsheet.addElement(sheet)
    document.save(tmp_path / "a.ods")
    assert read(tmp_path / "a.ods")[0] == [0.25, 1.5]


FINE = np.array(["2024-01-01T00:00:00.000000100", "2024-01-01T00:00:00.123456789"], "M8[ns]")


@pytest.mark.parametrize(
    "make", [np.array, list, pd.Series, pl.Series, pa.array, lambda each: list(map(str, each))]
)
def test_nanoseconds_are_kept(make):
    np.testing.assert_array_equal(as_column(make(FINE), "t"), FINE)


NOON = pd.Series(pd.to_datetime(["2024-07-01 12:00"]))


@pytest.mark.parametrize(
    ("values", "zone", "hour"),
    [
        (NOON, None, "12:00"),
        (NOON.dt.tz_localize("Europe/Paris"), "Europe/Paris", "10:00"),
        (pl.Series(NOON.dt.tz_localize("Europe/Paris")), "Europe/Paris", "10:00"),
        (pa.array(NOON.dt.tz_localize("+05:30")), "+05:30", "06:30"),
        ([datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Asia/Tokyo"))], "Asia/Tokyo", "03:00"),
        (["2024-07-01T12:00-04:00"], "-04:00", "16:00"),
        (["1 Jul 2024 12:00 UTC"], "UTC", "12:00"),
        (["2024-07-01T12:00+02:00", "2024-12-01T12:00+01:00"], "varied", "10:00"),
    ],
)
def test_a_column_remembers_its_zone(values, zone, hour):
    column = as_column(values, "t")
    assert (zone_of(column), column[0]) == (zone, np.datetime64(f"2024-07-01T{hour}"))
