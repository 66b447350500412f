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

from curvesmith.errors import InputError
from curvesmith.io import as_column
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


def test_a_name_can_say_that_they_are_minutes(write, read):
    x, _ = read(write("t (mm:ss),y\n1:30,1\n2:00,2\n"), {"t (mm:ss)": "number"})
    assert np.array(x) * 86_400 == pytest.approx([90, 120])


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
