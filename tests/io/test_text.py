import gzip
import io
import sys

import pytest

from curvesmith.errors import InputError
from curvesmith.io import ReadOptions, limits, open_table

SAME_TABLE = {
    "no final line end": "x,y\n1,2.5\n2,-1234.5",
    "bare returns": "x,y\r1,2.5\r2,-1234.5\r",
    "doubled returns": "x,y\r\r\n1,2.5\r\r\n2,-1234.5\r\r\n",
    "sep line": "sep=|\nx|y\n1|2.5\n2|-1234.5\n",
    "decimal comma": "x;y\n1;2,5\n2;-1.234,5\n",
    "quoted decimal comma": 'x,y\n1,"2,5"\n2,"-1234,5"\n',
    "spaces and decimal comma": "x y\n1,0 2,5\n2,0 -1234,5\n",
    "typeset": "x\ty\n1\t2,5\n2\t−1\u202f234,5\n",
    "accounts": 'x,y\n1,$2.50\n2,"($1,234.50)"\n',
    "a lone minus sign": "x,y\n1,2.5\n2,−1234.5\n",
    "no units": "x,y\n,-\n1,2.5\n2,-1234.5\n",
    "one label with a hash": "color,x,y\n#ff0000,1,2.5\nred,2,-1234.5\n",
    "dos end of file": "x,y\r\n1,2.5\r\n2,-1234.5\r\n\x1a",
    "percent": "x,y\n1,2.5%\n2,-1234.5 %\n",
    "fortran": "  x   y\n  1   0.25D+01\n  2  -1.2345D+03\n",
    "settings above": "Gain,4\nRate,50\nTemp,21.5\n\nx,y\n1,2.5\n2,-1234.5\n",
    "many settings": "".join(f"Scans of kind {n}: 10\n" for n in "abcdefghijklmnopqrstuvw")
    + "x\ty\n1\t2.5\n2\t-1234.5\n",
    "wide title": "Run 7, Tuesday, Ann\nx,y\n1,2.5\n2,-1234.5\n",
    "units": "x,y\ns,mg/L\n1,2.5\n2,-1234.5\n",
    "group names": "Input,Output\nx,y\n1,2.5\n2,-1234.5\n",
    "rule": "x    y\n---  ---\n1    2.5\n2    -1234.5\n",
    "names in a comment": "# made by hand\n# x y\n1 2.5\n2 -1234.5\n",
    "comments among rows": 'x,y\n1,2.5\n# lamp "B, new, warm\n#9,9\n2,-1234.5\n',
    "labels with a hash": "id,x,y\n#1,1,2.5\n#2,2,-1234.5\n",
    "empty rows and columns": ",x,,y,\n,1,,2.5,\n,,,,\n\n \n,2,,-1234.5,\n,,,,\n",
    "stray quote": 'n,x,y\n5" disk,1,2.5\nb,2,-1234.5\n',
    "quote after a space": 'n, x, y\n "a,b", 1, 2.5\n "c", 2, -1234.5\n',
    "a hash in a cell": 'x,y,n\n1,2.5,"a\n# b, 2\n#c"\n# "d\n2,-1234.5,"#e"\n',
    "commas in a cell": 'x,y,n\n1,2.5,"see\n3,4,and 5"\n2,-1234.5,c\n',
    "semicolon comments": "; run 7\n;x\ty\n1\t2.5\n; paused\n2\t-1234.5\n",
    "percent comments": "% made by a script\n% x y\n1 2.5\n2 -1234.5\n",
    "a spaced sign": 'x,y\n1,+ $2.50\n2,"- $1,234.50"\n',
    "a shared unit": "x,y\n1 MiB,2.5 ms\n2 MiB,-1234.5 ms\n",
    "json above": '{"gain": 4}\nx,y\n1,2.5\n2,-1234.5\n',
    "line end in a cell": 'x,y,"long\nnote"\n1,2.5,"a\nb"\n2,-1234.5,c\n',
    "utf-16": "x\ty\r\n1\t2.5\r\n2\t-1234.5\r\n".encode("utf-16"),
    "windows-1252": "é;x;y\nà;1;2,5\nç;2;-1234,5\n".encode("cp1252"),
    "gzip": gzip.compress(b"x,y\n1,2.5\n2,-1234.5\n"),
}

REFUSED = {
    "x,y\n1,<0.05\n2,3\n3,4\n": r"line 2, column 'y': '<0.05' is not a number",
    "x,y\noops,1\n2,3\n3,4\n": r"line 2, column 'x': 'oops'",
    "x,y\nlow,low\n2,3\n3,4\n": r"line 2, column 'x': 'low'",
    "n,x,y\na,1,2\nb,2,3\nc,3,1\nd,4,1\n,10,7\n": r"line 6 holds the sums",
    "n,x,y\na,1,2\nb,2,3\nMean,1.5,2.5": r"line 4: 'Mean'",
    "x,y\n1,2\n2,3,5\n3,4\n": r"line 3 has 3 fields",
    "x,y,\n1,2,\n2,3,5\n3,4,\n": r"line 3 has 3 fields",
    "x y z\n1 2 3\n4 5\n6 7 8\n": r"line 3 has 2 of the 3 fields",
    "x;y\n1;1,234\n2;2,345\n": r"line 2.*1234 or 1.234.*--decimal",
    "x;y\n1;1.234\n2;987\n": r"line 2.*--decimal",
    "x\ty\n1\t50\n2\t1.200\n": r"line 3.*1.2 or 1200.*--decimal",
    "day\tx\ty\n25.03.2024\t1\t1.234\n26.03.2024\t2\t2.345\n": r"line 2.*--decimal",
    "x;y\n1;1,5\n2;2,5\n3;3.5\n": r"line 4.*decimal comma",
    "x,y\n1,5%\n2,0.06\n": r"line 2.*same unit",
    "x,y\n1,$5\n2,€6\n": r"line 3.*same unit",
    "x,y\n1,5 ms\n2,6 s\n": r"line 3.*same unit",
    "x,y\n1,5\n2,6 s\n3,4\n": r"line 3.*'6 s' is not a number",
    "x,y\n1,10²\n2,3\n": r"'10²' is not a number",
    "x,y\n1,2\n####,3\n4,5\n": r"line 3, column 'x'",
    'x,y,n\n1,2,"a\n2,3,b\n': r"line 2.*never closed",
    'x,y,n\n1,2,a\n2,3,"\n3,4,"\n': r"line 3.*swallows",
    "name,2019,2020\na,1,5\nb,3,4\n": r"line 1.*--header 1",
    "x,y\na,oops\na,1\nb,2\n": r"line 2",
    "abc,1\n2,3\n4,5\n": r"line 1.*--header 1",
    "": r"is empty",
    bytes(range(256)): r"not a text table",
    gzip.compress(b"x,y\n" + b"1,2\n" * 99)[:-12]: r"Cannot read",
    b"PK\x03\x04junk": r"Cannot read",
    b"PAR1\x15junk": r"Cannot read",
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_way_of_saving_gives_the_same_numbers(write, read, name):
    assert read(write(SAME_TABLE[name]))[:2] == ([1, 2], [2.5, -1234.5])


@pytest.mark.parametrize(("content", "message"), REFUSED.items(), ids=range(len(REFUSED)))
def test_refusals_name_the_cause(write, read, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


def test_missing_markers_keep_their_lines_and_empty_rows_vanish(write, read):
    path = write("x,y\n1,NA\n\n#N/A,2\n,\n3,-\n4\nNA,NA\n5,-999.0\n6,gone\n7,8\n")
    assert read(path, missing=["-999", "gone"]) == (
        [1, None, 3, 4, None, 5, 6, 7],
        [None, 2, None, None, None, None, None, 8],
        [2, 4, 6, 7, 8, 9, 10, 11],
    )


@pytest.mark.parametrize(
    ("content", "options", "y"),
    [
        ("x;y\n1;1,234\n2;2,345\n", {"decimal": ","}, [1.234, 2.345]),
        ("x;y\n1;1,234\n2;2,345\n", {"thousands": ","}, [1234, 2345]),
        ("x;y\n1,5;1.234\n2,5;987\n", {}, [1234, 987]),
        ("x,y\n1,1.234\n2,987\n", {}, [1.234, 987]),
        ("x\ty\n1\t0\n2\t1.200\n", {}, [0, 1.2]),
        ("x\ty\n1\t2\n2\t1.234\n", {}, [2, 1.234]),
        ("x,y\n1,TRUE\n2,false\n", {}, [1, 0]),
        ("x:y\n1:2\n3:4\n", {"delimiter": ":"}, [2, 4]),
        ("x,y\nfoo,bar\n1,2\n3,4\n", {"header": 1, "first_row": 3}, [2, 4]),
        ("x,y\n1,2\n3,4\n".encode("utf-16-be"), {"encoding": "utf-16-be"}, [2, 4]),
    ],
)
def test_options_and_neighbours_settle_a_column(write, read, content, options, y):
    assert read(write(content), **options)[1] == y


@pytest.mark.parametrize(
    "options",
    [{"delimiter": "ab"}, {"decimal": ";"}, {"header": -1}, {"dates": "uk"}, {"encoding": "hex"}],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        ReadOptions(**options)


def test_without_a_header_no_row_is_lost(write, read):
    path = write("A title\n1,\n2,3\n4,5\n")
    assert open_table(path).names == ("column1", "column2")
    assert read(path, {1: "number", 2: "number"}) == ([1, 2, 4], [None, 3, 5], [2, 3, 4])


def test_kinds_and_description(write):
    table = open_table(write("T\na;b;c;d;Na\n1,5;2024-01-02;u;;1\nx;2024-01-03;v;;2\n3;;w;;3\n"))
    assert [table.kind(name) for name in table.names] == [
        "number",
        "date",
        "text",
        "empty",
        "number",
    ]
    assert table.description == "semicolon-separated, decimal comma, header on line 2"


def test_a_recurring_word_is_no_total(write, read):
    assert read(write("n,x,y\naverage,1,2\ngood,2,3\naverage,3,4"))[1] == [2, 3, 4]


def test_labels(write, read):
    path = write("g,y\n1.0,1\n 1 ,2\nNone,3\nNA,4\n007,5\n")
    assert read(path, {"g": "text"})[0] == ["1", "1", "None", None, "007"]


def test_finding_a_column(write):
    table = open_table(write("Mass,t,T,2,v,v\n1,2,3,4,5,6\n"))
    found = [table.find(asked) for asked in (" mass ", "T", "2", 2, "3", 6)]
    assert found == ["Mass", "T", "2", "t", "T", "v[6]"]
    for asked, message in [("v", r"'v\[5\]', 'v\[6\]'"), ("t ", "Several"), (7, "are 'Mass'")]:
        with pytest.raises(InputError, match=message):
            table.find(asked)


def test_standard_input(monkeypatch, read):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x,y\n1,2\n3,4\n")))
    assert read("-") == ([1, 3], [2, 4], [2, 3])


def test_paths_that_hold_no_file(tmp_path):
    for name, message in [("none.csv", "No such file"), ("", "directory"), ("*.csv", "No file")]:
        with pytest.raises(InputError, match=message):
            open_table(tmp_path / name)


def test_limits(write, read):
    with pytest.raises(InputError, match="the limit is 20,000"):
        open_table(write("1," * limits.MAX_COLUMNS + "1\n"))
    for rows in (1, 2000):
        with pytest.raises(InputError, match=f"line {rows + 2} is longer"):
            read(write("x,y,n\n" + "1,2,a\n" * rows + "1,2," + "a" * 2_000_000 + "\n"))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("count", range(30, 41))  # so that the last row is once a block by itself
@pytest.mark.parametrize("y", ["2", "2%"])  # a block is parsed as numbers, or as text
def test_a_cell_below_plain_numbers_reads_alike_wherever_blocks_end(write, read, count, y):
    def last_x(cell):
        path = write("x,y\n" + f"1.5,{y}\n" * count + f"{cell},{y}\n")
        return read(path, missing=["-9"])[0][-1]

    cells = {"-0.25": -0.25, "+3": 3, "1e-3": 0.001, " 7 ": 7, "NA": None, "": None, "-9": None}
    assert {cell: last_x(cell) for cell in cells} == cells
    for cell in ("1_0", "5 mg", "5%"):
        with pytest.raises(InputError, match=f"line {count + 2}"):
            last_x(cell)
