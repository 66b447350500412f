import gzip
import io
import os
import sys
import threading
from datetime import datetime

import dask
import dask.dataframe as dd
import pandas as pd
import polars as pl
import pytest

from curvesmith.errors import InputError
from curvesmith.io import limits, open_table

X = list(range(100))
Y = [x + 0.5 for x in X]
TEXT = "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
WANTED = [("x", "number"), ("y", "number")]

pytestmark = pytest.mark.usefixtures("tiny_blocks")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_large_file_comes_in_chunks_with_progress(write, read, pack):
    table = open_table(write(pack(TEXT.encode())))
    fractions = [chunk.fraction_read for chunk in table.chunks(WANTED)]
    assert len(fractions) > 5
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert read(table) == (X, Y, list(range(2, 102)))


def test_line_ends_inside_cells_keep_line_numbers_true(write, read):
    path = write("x,n,y\n" + "".join(f'{x},"a,\n""b""\nc",{x}.5\n' for x in X))
    assert read(path) == (X, Y, list(range(2, 302, 3)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"7,oops", "line 102, column 'y': 'oops'"),
        (b"7,8,9", "line 102 has 3 fields"),
        (b'7,"8,5"', "line 102.*decimal point"),
        (b"7,\xe9", "line 102 is not valid UTF-8"),
    ],
)
def test_a_late_fault_has_its_line(write, read, line, message, monkeypatch):
    monkeypatch.setattr(limits, "HEAD_BYTES", 200)
    with pytest.raises(InputError, match=message):
        read(write(TEXT.encode() + line + b"\n1,2" * 30))


def test_late_cells_settle_early_ones(write, read):
    path = write("x;y\n" + "01/02/2024;1.234\n" * 50 + "01/13/2024;2,5\n")
    x, y, _ = read(path, {"x": "date", "y": "number"})
    assert (x[0], y[0], y[-1]) == (datetime(2024, 1, 2), 1234, 2.5)


def test_a_late_point_among_decimal_commas_is_thousands(write, read):
    assert read(write("x;y\n" + "1;2,5\n" * 50 + "1;1.234\n"))[1][-1] == 1234


def test_a_file_that_changes_is_refused(write):
    table = open_table(write(TEXT))
    chunks = table.chunks(WANTED)
    next(chunks)
    write(TEXT + "1,2\n")
    for remaining in (chunks, table.chunks(WANTED)):
        with pytest.raises(InputError, match="changed while"):
            list(remaining)


@pytest.mark.parametrize("form", ["text", "gzip", "parquet"])
def test_a_large_pipe_can_be_read_twice(monkeypatch, read, form):
    parquet = io.BytesIO()
    pl.DataFrame({"x": X, "y": Y}).write_parquet(parquet)
    content = {"text": TEXT.encode(), "gzip": gzip.compress(TEXT.encode())}
    piped = io.BytesIO(content.get(form, parquet.getvalue()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    table = open_table("-")
    assert read(table)[:2] == read(table)[:2] == (X, Y)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path, read):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[TEXT], daemon=True).start()
    assert read(tmp_path / "pipe")[:2] == (X, Y)


def test_parquet(tmp_path, read):
    pl.DataFrame({"x": X, "y": Y}).write_parquet(tmp_path / "a[1].parquet", row_group_size=30)
    table = open_table(tmp_path / "a[1].parquet")
    assert not table.fits_in_memory
    assert read(table) == (X, Y, list(range(1, 101)))


@pytest.mark.parametrize("repeats", [1, 20])
def test_a_glob_is_one_table_in_natural_order(write, read, tmp_path, repeats):
    write("x,y\n" + "3,b\n" * repeats, "part10.csv")
    write("y;x\n" + "a;1,5\n" * repeats, "part2.csv")
    x, y, rows = read(tmp_path / "part*.csv", {"x": "number", "y": "text"})
    assert (x, y) == ([1.5] * repeats + [3] * repeats, ["a"] * repeats + ["b"] * repeats)
    assert rows == list(range(1, 2 * repeats + 1))
    for content, message in [("x,z\n1,2\n", "has the columns x, z"), ("x,y\n1,2\nq,3\n", "line 3")]:
        write(content, "part11.csv")
        with pytest.raises(InputError, match=f"part11.csv.*{message}"):
            read(tmp_path / "part*.csv", {"x": "number"})


def test_dask_runs_the_function_on_the_chosen_scheduler(read):
    frame = pd.DataFrame({"x": X, "y": [str(y) for y in Y]})
    table = open_table(dd.from_pandas(frame, npartitions=4))
    assert (table.fits_in_memory, table.kind("y")) == (False, "number")
    assert read(table) == (X, Y, list(range(1, 101)))

    def summarise(chunk):
        return chunk.places[0], chunk.columns[0].sum(), threading.get_ident()

    with dask.config.set(scheduler="threads"):
        starts, sums, threads = zip(*table.map(WANTED, summarise), strict=True)
    assert (starts, sums) == ((1, 26, 51, 76), (300, 925, 1550, 2175))
    assert threading.get_ident() not in threads
