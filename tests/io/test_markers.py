"""Numbers that stand for a missing value."""

import numpy as np
import polars as pl
import pytest

from curvesmith.errors import InputError
from curvesmith.io import open_table

pytestmark = pytest.mark.usefixtures("either_way")


def table(marker, values=(15.1, 16.2, 14.3, 15.4) * 5):
    return "x,y\n" + "".join(f"{x},{y}\n" for x, y in enumerate([*values, marker, values[0]]))


@pytest.mark.parametrize(
    ("declaration", "marker"),
    [
        ("# (-99.99 missing data)", "-99.99"),
        ("# Missing values are denoted by -9999.", "-9999.0"),
        ("NODATA_value -32768", "-32768"),
        ("# _FillValue = 1e+30", "1.0E30"),
        ("Missing value code:,-7", "-7"),
        ("# missing: M", "M"),
    ],
)
def test_a_declared_marker_is_missing(write, read, declaration, marker):
    path = write(f"{declaration}\n{table(marker)}")
    assert read(path)[1][-3:] == [15.4, None, 15.1]
    assert "declared missing" in open_table(path).description


@pytest.mark.parametrize(
    ("remark", "value"),
    [
        ("# Number of missing values: 2", 2),
        ("# 16 missing days were filled", 16),
        ("# -1 no data for the count in a month", -1),
    ],
)
def test_other_numbers_in_a_preamble_are_no_markers(write, read, remark, value):
    assert read(write(f"{remark}\n{table(value, (-3.5, 2.5, 20.0))}"))[1][-2] == value


@pytest.mark.parametrize("marker", ["-999", "-9999", "99.99", "1e+30", "-99.9"])
def test_a_customary_marker_far_outside_is_refused_with_both_remedies(write, read, marker):
    path = write(table(marker))
    with pytest.raises(InputError, match=r"line 22.*--missing \S+ to skip.*--keep") as refusal:
        read(path)
    advised = str(refusal.value).split("--missing ")[1].split()[0]
    assert read(path, missing=[advised])[1][-2] is None
    assert read(path, keep=[advised])[1][-2] == float(marker)


def test_such_a_number_among_its_like_is_a_value(write, read):
    assert read(write(table(99.99, (12.5, 80.0, 61.2))))[1][-2] == 99.99
    assert read(write(table(99.9, (98.1, 98.2, 98.3))))[1][-2] == 99.9
    assert read(write(table(-999, (-1200, 300, -800))))[1][-2] == -999


def test_a_marker_in_single_precision(tmp_path, read):
    y = np.array([1, 2, 3, -99.99], np.float32)
    pl.DataFrame({"x": range(4), "y": y}).write_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"--missing -99\.99 "):
        read(path)
    assert read(path, missing=["-99.99"])[1] == [1, 2, 3, None]
