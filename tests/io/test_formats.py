"""JSON, zip and Parquet, and what is said of the formats that are not read."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sys
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from curvesmith.errors import InputError
from curvesmith.io import open_table

X = list(range(30))
Y = [None if x == 3 else x / 4 for x in X]
RECORDS = [{"x": x, "y": y} for x, y in zip(X, Y, strict=True)]
FRAME = pd.DataFrame(RECORDS)
CSV = FRAME.to_csv(index=False)


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook():
    FRAME.to_excel(content := io.BytesIO(), index=False)
    return content.getvalue()


SAME_TABLE = {
    "records": json.dumps(RECORDS, indent=1),
    "records with a mark": json.dumps(RECORDS).encode("utf-8-sig"),
    "records with NaN": json.dumps(FRAME.assign(note="NaN").to_dict("records")),
    "records in an object": json.dumps({"tags": ["a"], "result": {"rows": RECORDS}}),
    "numbers as text": json.dumps(
        [{"x": str(x), "y": "NA" if y is None else y} for x, y in zip(X, Y, strict=True)]
    ),
    "columns": json.dumps({"x": X, "y": Y, "unit": "m"}),
    "pandas' columns": FRAME.to_json(),
    "lines": FRAME.to_json(orient="records", lines=True),
    "lines with gaps": "\r\n\r\n".join(
        json.dumps(row).replace(', "y": null', "") for row in RECORDS
    ),
    "packed lines": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "zip": zipped(**{"a/data.csv": CSV, "__MACOSX/a/._data.csv": "x", "README.txt": "Hello"}),
    "zipped Parquet": zipped(data=FRAME.to_parquet()),
    "zipped workbook": zipped(data=workbook()),
}


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_container_gives_the_same_numbers(write, read, name):
    assert read(write(SAME_TABLE[name]))[:2] == (X, Y)


def test_a_zip_through_a_pipe(monkeypatch, read):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(zipped(data=CSV))))
    assert read("-")[:2] == (X, Y)


def test_nested_members_and_the_lines_of_records(write, read):
    path = write('{"x": 1, "s": {"y": 2}}\n\n{"x": 3, "s": {"y": 4}}\n')
    assert read(path, {"x": "number", "s.y": "number"}) == ([1, 3], [2, 4], [1, 3])


def saved_array():
    np.save(content := io.BytesIO(), np.ones((3, 2)))
    return content.getvalue()


REFUSED = [
    (zipped(a=CSV, b=CSV), "holds 'a', 'b'. Unpack"),
    (b'[{"x": 1, "y": 2}, {"x": 2', "line 1 is not valid JSON at character 27"),
    (b'{"x": 1, "y": 2}\n{"x": 2, "y": }\n', "line 2 is not valid JSON"),
    (b'[{"x": 1, "y": 2}, {"x": 2, "y": "high"}]', "record 2, column 'y': 'high'"),
    (b"[[1, 2], [3, 4]]", "list of lists"),
    (b'{"name": "run"}', "one list of records"),
    (bz2.compress(CSV.encode()), "bzip2.*Unpack"),
    (lzma.compress(CSV.encode()), "xz.*Unpack"),
    (saved_array(), "NumPy.*numpy.load"),
    (pickle.dumps(RECORDS), "pickle"),
    (b"\x89HDF\r\n\x1a\n" + bytes(99), "HDF5.*CSV"),
    (b"%PDF-1.7\n1 0 obj\n", "a PDF"),
    (b"<html><table><tr><td>1</td></tr></table>", "HTML.*spreadsheet"),
    ("時間、分,温度\n1,2\n3,4\n".encode("shift_jis"), "--encoding.*shift_jis"),
    ("Čas,Hmotnost ř\n1,2\n3,4\n".encode("cp1250"), "garbled.*--encoding.*cp1250"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=range(len(REFUSED)))
def test_each_refusal_has_its_own_cause(write, read, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


def test_a_loop_of_links(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match="links that form a loop"):
        open_table(tmp_path / "loop")


def test_layout_options_are_refused_where_there_are_no_lines(write, read):
    for data in (FRAME, write(FRAME.to_parquet()), write(json.dumps(RECORDS), "a.json")):
        with pytest.raises(InputError, match="--last-row does not apply"):
            read(data, last_row=5)


@pytest.mark.usefixtures("either_way")
def test_a_folder_of_parquet_has_its_partition_columns(tmp_path, read):
    frame = FRAME.assign(site=["north pole"] * 10 + ["south"] * 20, year=[2020] * 20 + [2021] * 10)
    frame.to_parquet(tmp_path / "set", partition_cols=["site", "year"])
    (tmp_path / "set" / "_SUCCESS").touch()
    kinds = {"x": "number", "y": "number", "site": "text", "year": "number"}
    assert read(tmp_path / "set", kinds)[:4] == (X, Y, list(frame.site), list(frame.year))


def test_a_parquet_zone_that_is_an_offset(write, read):
    times = pd.date_range("2024-01-01 12:00", periods=30, freq="h", tz="+05:30")
    path = write(FRAME.assign(t=times).to_parquet())
    assert read(path)[:2] == (X, Y)
    assert read(path, {"t": "date"})[0][0] == datetime(2024, 1, 1, 6, 30)


@pytest.mark.parametrize(
    "frequency",
    ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-MON", "W-SAT", "D", "h", "min", "s"],
)
def test_periods_mean_through_parquet_what_they_do_in_pandas(write, read, frequency):
    periods = pd.period_range("1969-11-05", periods=12, freq=frequency)
    path = write(pd.DataFrame({"t": periods.insert(12, pd.NaT)}).to_parquet())
    assert open_table(path).kind("t") == "date"
    assert read(path, {"t": "date"})[0] == [*periods.to_timestamp(), None]


def test_categories_stay_labels_through_parquet(write, read):
    path = write(pd.DataFrame({"diet": pd.Categorical([3, 1, None, 3])}).to_parquet())
    assert open_table(path).kind("diet") == "text"
    assert read(path, {"diet": "text"})[0] == ["3", "1", None, "3"]
