import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from curvesmith.errors import InputError
from curvesmith.io import as_column, kind_of, open_table

ONE_GAP_ZERO = [
    [1, None, 0],
    (Decimal(1), pd.NA, Fraction(0)),
    [True, None, False],
    ["1", "n/a", " 0.0 "],
    ["True", None, 0],
    [[1], [np.nan], [0]],
    np.ma.array([1, 9, 0], mask=[0, 1, 0]),
    np.array([1, "NaT", 0], "timedelta64[D]"),
    [timedelta(hours=24), None, timedelta(0)],
    pd.Series([1, None, 0], dtype="Int64"),
    pd.Series([True, None, False], dtype="boolean"),
    pd.Series([1, None, 0], dtype="int32[pyarrow]"),
    pd.Series(["1", None, "0"]),
    pd.DataFrame({"a": [1, None, 0]}),
    pl.Series([True, None, False]),
    pl.Series([Decimal(1), None, Decimal(0)]),
    pl.DataFrame({"a": [1, None, 0]}),
    pa.chunked_array([[1], [None, 0]]),
]
NEW_YEAR = [
    [date(2024, 1, 1), None],
    [datetime(2024, 1, 1, 2, tzinfo=timezone(timedelta(hours=2))), None],
    [pd.Timestamp("2024-01-01"), pd.NaT],
    [np.datetime64("2024-01-01"), None],
    ["1 Jan 2024", ""],
    np.array(["2024-01", "NaT"], "datetime64[M]"),
    pd.Series(pd.to_datetime(["2024-01-01 09:00", None])).dt.tz_localize("Asia/Tokyo"),
    pd.PeriodIndex(["2024-01", None], freq="M"),
    pd.Series([date(2024, 1, 1), None], dtype="date32[pyarrow]"),
    pl.Series([date(2024, 1, 1), None]),
    pl.Series([datetime(2024, 1, 1, tzinfo=UTC), None]).dt.convert_time_zone("Asia/Tokyo"),
]


@pytest.mark.parametrize("values", ONE_GAP_ZERO)
def test_numbers(values):
    np.testing.assert_array_equal(as_column(values, "x"), [1, np.nan, 0])


@pytest.mark.parametrize("values", NEW_YEAR)
def test_dates(values):
    column = as_column(values, "x")
    assert (kind_of(column), column.dtype) == ("date", "datetime64[us]")
    assert column.tolist() == [datetime(2024, 1, 1), None]


def test_labels_come_in_order_of_appearance():
    labels = as_column([2.0, 1.5, np.nan, 2.0], "run", "text")
    assert (labels.levels, labels.codes.tolist()) == (("2", "1.5"), [0, 1, -1, 0])
    assert as_column(pd.Categorical(["b", None, "a"]), "run").levels == ("b", "a")
    assert as_column(pd.Categorical([1, None, 0]), "run").levels == ("1", "0")
    assert as_column(pd.Categorical([1, 0]), "x", "number").tolist() == [1, 0]
    assert as_column(["+", "-"], "test").levels == ("+", "-")


@pytest.mark.parametrize(
    ("values", "kind", "message"),
    [
        ([1, 2, "three"], None, "Row 3, column 'x': 'three' is not a number"),
        ([date(2024, 1, 1)], "number", "not a number"),
        ([1.5], "date", "a date is needed"),
        (np.ones((3, 2)), None, r"shape is \(3, 2\)"),
        ([[1], [2, 3]], None, "one column"),
        ([1j], None, "real numbers"),
        ("abc", None, "not a str"),
        (3.0, None, "not a float"),
    ],
)
def test_refusals(values, kind, message):
    with pytest.raises(InputError, match=message):
        as_column(values, "x", kind)


def structured(columns):
    return pd.DataFrame(columns).to_records(index=False)


@pytest.mark.parametrize(
    "make", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, structured]
)
def test_tables(read, make):
    data = make({"X ": [1, 2], "y": [0.5, None], "g": ["a", "b"], "unused": [[1], [2, 3]]})
    kinds = {"x": "number", "y": "number", "g": "text"}
    assert read(data, kinds) == ([1, 2], [0.5, None], ["a", "b"], [1, 2])
    assert [open_table(data).kind(name) for name in kinds] == list(kinds.values())


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame])
def test_floats_are_not_copied(make):
    data = make({"x": np.arange(9.0)})
    (chunk,) = open_table(data).chunks([("x", "number")])
    assert np.shares_memory(chunk.columns[0], np.asarray(data["x"]))


def test_columns_of_unequal_length_are_refused(read):
    with pytest.raises(InputError, match="'x' has 2, 'y' has 1"):
        read({"x": [1, 2], "y": [1]})


def test_plain_numbers_need_no_table_library():
    program = (
        "import sys; from curvesmith.io import open_table\n"
        "list(open_table({'x': [1.5, None], 'y': range(2)}).chunks([('x', 'number')]))\n"
        "sys.exit(bool({'polars', 'pandas', 'fastexcel', 'dask'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
