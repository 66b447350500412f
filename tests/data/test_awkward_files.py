"""Files whose layout or values could be taken in two ways."""

from datetime import time

import numpy as np
import openpyxl
import pytest

import curvesmith as cs


def fit_text(folder, text, *columns):
    (folder / "data.csv").write_text(text)
    return cs.fit(*columns, data=folder / "data.csv")


@pytest.mark.parametrize("first_row", [",OVER", "0,ND", "blank,ND", "1 mg,2 V"])
def test_a_first_row_of_readings_in_words_is_no_header(tmp_path, first_row):
    with pytest.raises(cs.InputError, match="line 2, column"):
        fit_text(tmp_path, f"x,y\n{first_row}\n2,4\n3,6\n4,8.1\n")


def test_a_short_year_first_is_not_taken_for_a_day(tmp_path):
    with pytest.raises(cs.InputError, match="its day or its year"):
        fit_text(tmp_path, "day,y\n24/01/15,1\n24/01/16,2\n24/01/17,3\n")
    assert fit_text(tmp_path, "day,y\n15/01/24,1\n16/01/24,2\n17/01/24,3\n").params["slope"] == 1


def test_accounting_negatives_and_row_names_from_r(tmp_path):
    assert fit_text(tmp_path, 'x,y\n0,"$(1,200.00)"\n1,$300.50\n').params["slope"] == 1500.5
    assert fit_text(tmp_path, '"x" "y"\n"1" 10 21\n"2" 20 41\n"3" 30 61\n').params == {
        "slope": 2,
        "intercept": 1,
    }


def test_an_excel_equation_counts_a_time_of_day_as_its_cell_does(tmp_path):
    book = openpyxl.Workbook()
    for row in [("t", "y"), (time(12, 0), 0), (time(12, 10), 10), (time(12, 25), 25)]:
        book.active.append(row)
    book.save(tmp_path / "times.xlsx")
    assert cs.fit(data=tmp_path / "times.xlsx").equation("excel") == "=1440*A2 - 720"


@pytest.mark.parametrize(("low", "high"), [("<25", "25-29"), ("<65", "≥65"), ("<65", ">=65")])
def test_two_ranges_are_labels(tmp_path, low, high):
    fit = fit_text(tmp_path, f"a,y\n{low},1\n{low},2\n{low},3\n{high},6\n{high},8\n", "a", "y")
    assert fit.predict([low, high]) == pytest.approx([2, 7])


@pytest.mark.parametrize("cells", [("<1", "<5", "<1"), ("<1", "3", ">9")])
def test_readings_beyond_a_limit_are_no_labels(tmp_path, cells):
    with pytest.raises(cs.InputError, match="'<1' is not a number"):
        fit_text(tmp_path, "a,y\n{},1\n{},2\n{},4\n".format(*cells), "a", "y")


def test_nanoseconds_are_refused_only_where_rounding_would_show(tmp_path):
    start, y = 1_700_000_000_000_000_000, np.arange(20)
    close = start + 100 * y
    with pytest.raises(cs.InputError, match="steps of 256, but they span only 1900"):
        cs.fit("t", "y", data={"t": close, "y": y})
    with pytest.raises(cs.InputError, match="'x2' are near"):
        cs.fit(np.column_stack([y**2, close]), y)
    with pytest.raises(cs.InputError, match="--dates %s"):
        fit_text(tmp_path, "t,y\n" + "".join(map("{},{}\n".format, close, y)))
    dated = cs.fit(data=tmp_path / "data.csv", read=cs.ReadOptions(dates="%s"))
    assert dated.params["slope"] == pytest.approx(86_400e9 / 100, rel=1e-12)
    apart = cs.fit("t", "y", data={"t": start + 10**6 * y, "y": y})
    assert apart.params["slope"] == pytest.approx(1e-6, rel=1e-5)
