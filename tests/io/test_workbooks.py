from datetime import datetime

import openpyxl
import pandas as pd
import pytest
import xlwt

from curvesmith.errors import InputError
from curvesmith.io import open_table

PRECISE = 1.234567890123e-12
TABLE = [["x", "y"], [1, 2], [3, 4]]


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


def test_titles_units_gaps_and_numbers_typed_as_text(book, read):
    rows = [["Trial"], [], ["x", "y"], ["(s)", "(V)"], [1, PRECISE], [], [2, " 2.5"], [3, "#N/A"]]
    path = book(data=[[], *([None, *row] for row in rows)])
    assert read(path) == ([1, 2, 3], [PRECISE, 2.5, None], [6, 8, 9])


def test_text_follows_its_own_marks_and_stored_numbers_stay(book, read):
    path = book(data=[["x", "y"], [1, 1.234], [2, "1.234"], [3, "2,5"]])
    assert read(path)[1] == [1.234, 1234, 2.5]


def test_date_cells_beside_dates_as_text(book, read):
    moment = datetime(2024, 1, 2, 3, 4, 5, 250_000)
    path = book(data=[["x", "y"], [moment, 1], ["25/01/2024", 2]])
    assert open_table(path).kind("x") == "date"
    assert read(path, {"x": "date"})[0] == [moment, datetime(2024, 1, 25)]


def test_a_format_applies_to_text_and_leaves_date_cells_alone(book, read):
    path = book(data=[["x", "y"], [datetime(2024, 1, 2), 1], ["03/01/24", 2]])
    days, _ = read(path, {"x": "date"}, dates="%d/%m/%y")
    assert days == [datetime(2024, 1, 2), datetime(2024, 1, 3)]


def test_a_bad_cell_is_named(book, read):
    with pytest.raises(InputError, match=r"sheet 'data', row 4, column 'y': '<0\.05'"):
        read(book(data=[*TABLE, [5, "<0.05"]]))


def test_choosing_a_sheet(book, read):
    assert read(book(notes=[["Read me"], ["Version", 2]], blank=[], data=TABLE))[1] == [2, 4]
    path = book(a=TABLE, b=[*TABLE, [5, 6]])
    assert read(path, sheet="B")[1] == read(path, sheet=2)[1] == [2, 4, 6]
    with pytest.raises(InputError, match=r"'a', 'b'.*--sheet"):
        open_table(path)
    with pytest.raises(InputError, match="no sheet 'c'"):
        read(path, sheet="c")


def test_older_and_open_formats(tmp_path, read):
    pd.DataFrame(TABLE).to_excel(tmp_path / "book.ods", header=False, index=False)
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for row, cells in enumerate(TABLE):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    workbook.save(tmp_path / "book.xls")
    assert read(tmp_path / "book.ods") == read(tmp_path / "book.xls") == ([1, 3], [2, 4], [2, 3])


def test_hidden_sheets_count_only_when_named(book, read):
    path = book(old=[*TABLE, [5, 6]], data=TABLE)
    workbook = openpyxl.load_workbook(path)
    workbook["old"].sheet_state, workbook.active = "hidden", 1
    workbook.save(path)
    assert read(path)[1] == read(path, sheet=1)[1] == [2, 4]
    assert read(path, sheet="old")[1] == [2, 4, 6]


def test_the_named_columns_pick_the_sheet(book, read):
    assert read(book(other=[["a", "b"], [7, 8], [9, 9]], data=TABLE))[1] == [2, 4]


def test_formulas_with_no_stored_values(book, read):
    with pytest.raises(InputError, match=r"cell B2 is a formula.*save it again"):
        read(book(data=[["x", "y"], [1, "=A2*2"], [2, "=A3*2"]]))


def test_a_newer_error_value_is_missing(book, read):
    path = book(data=[*TABLE, [5, 6]])
    workbook = openpyxl.load_workbook(path)
    workbook.active["A3"] = "#SPILL!"
    workbook.active["A3"].data_type = "e"
    workbook.save(path)
    assert read(path)[:2] == ([1, None, 5], [2, 4, 6])


def test_tables_and_footers_far_down_a_sheet(book, read):
    rows = [[x, x / 2] for x in range(1500)]
    path = book(data=[["x", "y"], *rows, [], ["Second"], *TABLE, [], ["Checked by", "AB"]])
    with pytest.raises(InputError, match="2 tables"):
        read(path)
    assert read(path, table=1)[0] == list(range(1500))
    assert read(path, table=2)[0] == [1, 3]


def test_series_along_the_rows_of_a_sheet(book, read):
    path = book(data=[["Plate 1"], ["x", 1, 2, 3], ["y", PRECISE, None, 1.234]])
    assert read(path, transpose=True)[:2] == ([1, 2, 3], [PRECISE, None, 1.234])
