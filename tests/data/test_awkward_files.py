"""Files whose layout or values could be taken in two ways."""

from datetime import time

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
