"""Where a table starts and ends, what its columns are called, and which of several is meant."""

import pytest

from curvesmith.errors import InputError
from curvesmith.io import ReadOptions, limits, open_table

pytestmark = pytest.mark.usefixtures("either_way")

X = list(range(1, 41))
Y = [x * x + 0.5 for x in X]


def rows(start=0, stop=40, form="{},{}\n", shift=0):
    return "".join(
        form.format(x, y + shift) for x, y in zip(X[start:stop], Y[start:stop], strict=True)
    )


TABLE = "x,y\n" + rows()
LABELLED = "n,x,y\n" + rows(form="s{0},{0},{1}\n")
SPACED = "x y\n" + rows(form="{} {}\n")

ONE_TABLE = {
    "end marker": TABLE + ">>>>>End of data<<<<<\n",
    "notes": TABLE + "\nNotes: taken by hand, twice, at noon\nSource: lab 2\n",
    "a count of rows": TABLE + "(40 rows affected)\n",
    "statistics": TABLE + "\nMean,554\nSD,490\nMin,1.5\nMax,1600.5\n",
    "many settings below": TABLE + "\n" + "".join(f"setting {n},{n}\n" for n in range(60)),
    "a total": LABELLED + "Total,820,22160\n",
    "statistics under labels": LABELLED + "\nMean,20.5,554\nSD,11,490\n",
    "a remark under labels": LABELLED + "\nExported on Monday\n",
    "a spaced footer": SPACED + "End of the run at 12 h\n",
    "a plate below": TABLE + "\nResults\n,1,2,3\nA,0.1,0.2,0.3\nB,0.4,0.5,0.6\n",
    "a plate below a margin": ",x,y\n" + rows(form=",{},{}\n") + "\n,,1,2,3\n,A,1,2,5\n,,4,5,7\n",
    "another table below": TABLE + "\nt,u,v\n" + rows(form="{0},{1},{0}\n"),
    "another table above": "t,u,v\n" + rows(form="{0},{1},{0}\n") + "\n" + TABLE,
    "a longer table above": "t,u\n" + rows() * 3 + "CURVE 2\n" + TABLE,
    "tags": "<data>\n" + TABLE + "</data>\n" + '<pane id="1" size="0.5, 2" />\n' * 50,
    "a repeated header": "x,y\n" + rows(0, 20) + "x,y\n" + rows(20),
    "repeated with units": "x,y\ns,mm\n" + rows(0, 20) + "\nx,y\ns,mm\n" + rows(20),
    "pages": "x,y\n"
    + rows(0, 15)
    + "\nPage 2\nx,y\n"
    + rows(15, 30)
    + "\nPage 3\nx,y\n"
    + rows(30),
    "a header at the end": TABLE + "x,y\n",
    "a blank line": "x,y\n" + rows(0, 20) + "\n\n" + rows(20),
    "four header rows": '"LOG","site","v2"\n"x","y"\n"RN","mV"\n"","Smp"\n' + rows(),
    "tagged rows": "HEAD,x,y\nUNITS,secs,ppm\n" + rows(form="DATA,{},{}\n"),
    "a longer header": "x,y,Comment\n" + rows(),
    "a tag before the names": "Fields: x y\n" + rows(form="{} {}\n"),
    "a sentence below the names": "# x y\n# ------\n" + rows(form="{} {}\n"),
    "a longer spaced header": "x y comment\n" + rows(form="{} {}\n"),
    "a total in a later column": "x,n,y\n" + rows(form="{},shop,{}\n") + ",Total,22160\n",
    "row names": '"x","y"\n' + rows(form='"{0}",{0},{1}\n'),
}


@pytest.mark.parametrize("name", ONE_TABLE)
def test_only_the_table_is_read(write, read, name):
    assert read(write(ONE_TABLE[name]))[:2] == (X, Y)


def test_the_description_says_what_was_left_out(write, read):
    table = open_table(write("x,y\n" + rows(0, 20) + "x,y\n" + rows(20) + "\nEnd\nof it\n"))
    assert read(table)[2] == [*range(2, 22), *range(23, 43)]
    assert table.description.endswith(
        "repeated headers left out, lines 44 to 45 below the table left out"
    )


def test_a_header_repeated_more_often_than_is_examined(write, read, monkeypatch):
    monkeypatch.setattr(limits, "HEADINGS_EXAMINED", 2)
    monkeypatch.setattr(limits, "HEAD_ROWS", 12)
    pages = ("x,y\n" + "".join(f"{40 * page + x},1\n" for x in X) for page in range(30))
    assert read(write("".join(pages)))[0] == list(range(1, 1201))


@pytest.mark.parametrize(
    "stray", ["lamp changed", "lamp changed,going on", "\nPAUSE\n", "ERROR,ERROR", "Subtotal,2880"]
)
def test_numbers_after_a_stray_line_are_never_dropped(write, read, stray):
    with pytest.raises(InputError, match=r"line 2[23], column 'x'") as refusal:
        read(write(f"x,y\n{rows(0, 20)}{stray}\n{rows(20)}"))
    assert "--last-row" not in str(refusal.value)


def test_the_remedy_for_a_stray_line_keeps_every_row(write, read):
    x, _, _ = read(write(f"x,y\n{rows(0, 20)}lamp changed\n{rows(20)}"), missing=["lamp changed"])
    assert x == [*X[:20], None, *X[20:]]


SECOND_TABLES = ["\nRun 2\nx,y\n", "\nx,y\n", "\ny,x,z\n", "\nRun 2\n"]


@pytest.mark.parametrize("between", SECOND_TABLES)
def test_several_tables_are_listed_and_one_is_picked(write, read, between):
    form = "{1},{0},0\n" if "z" in between else "{},{}\n"
    path = write("Run 1\n" + TABLE + between + rows(form=form, shift=7))
    with pytest.raises(InputError, match=r"(?s)2 tables.*--table.*1: 'Run 1', lines 3 to 42.*2:"):
        read(path)
    assert read(path, table=1)[:2] == (X, Y)
    assert read(path, table=2)[:2] == (X, [y + 7 for y in Y])
    with pytest.raises(InputError, match="no table 3"):
        read(path, table=3)


def test_blocks_under_the_same_comment_are_separate_tables(write, read):
    path = write(f"# {SPACED}\n\n# {SPACED}")
    with pytest.raises(InputError, match="2 tables"):
        read(path)
    assert read(path, table=2)[2] == list(range(45, 85))


def test_even_one_row_below_a_remark_is_not_dropped(write, read):
    with pytest.raises(InputError, match="2 tables"):
        read(write("3,1\n1,2\n2,5\n4,4\n" * 9 + "\nnote\n7,1\n"), {1: "number"})


def test_first_and_last_row_are_obeyed(write, read):
    assert read(write(TABLE), last_row=31)[:2] == (X[:30], Y[:30])
    assert read(write(TABLE), first_row=4, last_row=6)[2] == [4, 5, 6]
    assert read(write(LABELLED + "Total,7,8\n"), last_row=42)[0] == [*X, 7]
    assert read(write(TABLE + "\n" + TABLE), header=1, last_row=83)[0] == X + X


@pytest.mark.parametrize(
    "comment",
    [
        "# CO2 measured hourly",
        "# time in s",
        "# level of CO2",
        "# Monthly CO2 data",
        "# x y z\n# Made by hand.",
    ],
)
def test_a_sentence_is_not_the_names(write, comment):
    table = open_table(write(f"{comment}\n" + rows(form="{0} {1} {0}\n")))
    assert table.names == ("column1", "column2", "column3")


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("axis,1,2\nsecond,Volt,Volt\n", ("axis", "1", "2")),
        ("t,CO2,H2O\nsecs,ppm,ppm\n", ("t", "CO2", "H2O")),
        ("# t,CO2,H2O\n# s,ppm,ppm\n", ("t", "CO2", "H2O")),
    ],
)
def test_units_are_not_the_names(write, heading, names):
    assert open_table(write(heading + rows(form="{0},{1},{0}\n"))).names == names


def test_any_row_of_a_tall_header_names_a_column(write):
    table = open_table(write(",Left,,Right,\nt,mass,size,mass,size\n" + rows(form="{},{},1,2,3\n")))
    assert table.find("Right mass") == "mass[4]"


@pytest.mark.parametrize("error", ["#SPILL!", "#ZAHL!", "#¡DIV/0!", "#NV"])
def test_a_spreadsheet_error_in_the_first_column_is_a_cell(write, read, error):
    x, y, _ = read(write(f"n,x,y\n{rows(0, 30, '{0},{0},{1}' + chr(10))}{error},31,2\n1,32,3\n"))
    assert (x[-2:], y[-2:]) == ([31, 32], [2, 3])


def test_series_along_rows(write, read):
    def block(shift):
        return f"x;{';'.join(map(str, X))}\ny;{';'.join(str(y + shift) for y in Y)}\n"

    path = write(f"Reader;v2\n\nOD\n{block(0)}\nGFP\n{block(7)}\nEnd;noon\n".replace(".", ","))
    assert read(path, transpose=True) == (X, Y, list(range(2, 42)))
    assert read(path, transpose=True, table=2)[1] == [y + 7 for y in Y]
    assert (
        "table 1 of 2 (see --table), 'OD'"
        in open_table(path, ReadOptions(transpose=True)).description
    )
    with pytest.raises(InputError, match="--transpose"):
        read(write(block(0)))


@pytest.mark.parametrize("title", ["", "Plate\n"])
def test_blocks_of_series_that_are_not_named_channels_need_a_choice(write, read, title):
    path = write(f"{title}x,1,2,3\ny,4,5,7\n\n\n{title}x,1,2,3\ny,8,9,6\n")
    with pytest.raises(InputError, match=r"2 tables(.|\n)*lines \d to \d: 'x', 'y'"):
        read(path, transpose=True)
    assert read(path, transpose=True, table=2)[1] == [8, 9, 6]


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("Cooling curve experiment\n", "column1 column2 column3"),
        ("# Calibration of probe\n", "column1 column2 column3"),
        ("Run by Anna\n", "column1 column2 column3"),
        ("Second pendulum swing\n\n", "column1 column2 column3"),
        ("Second pendulum swing\n# t u v\n", "t u v"),
        ("t u v\nSecond pendulum swing\n", "t u v"),
        ("Time voltage current\n", "Time voltage current"),
        ("Time voltage current\ns V A\n", "Time voltage current"),
        ("Time Voltage Current\n\n", "Time Voltage Current"),
        ("time on off\n", "time on off"),
    ],
)
def test_a_title_with_a_word_for_each_column_does_not_name_them(write, read, top, names):
    path = write(top + rows(form="{0} {0} {1}\n"))
    assert open_table(path).names == tuple(names.split())
    assert read(path, {2: "number", 3: "number"})[:2] == (X, Y)


def test_an_error_in_a_transposed_table_names_a_column_and_a_row(write, read):
    with pytest.raises(InputError, match="column 4, row 'y': 'oops'"):
        read(write("x,1,2,3,4\ny,5,6,oops,8\n"), transpose=True)
