import pytest

from curvesmith.io import ReadOptions, open_table
from curvesmith.workbench.caches import CachedTable
from curvesmith.workbench.sheet import Sheet


@pytest.mark.parametrize(
    ("text", "options", "written"),
    [
        ("x;y\n1;2\n3;4\n", {}, "x;y"),
        ("x y\n1 2\n3 4\n", {}, "x\ty"),
        ("x|y\n1|2\n3|4\n", {}, "x\ty"),
        ("x;1;3;5\ny;2;4;6\n", {"transpose": True}, "x;y"),
        ("tab-separated\nx,1,3,5\ny,2,4,6\n\nB\nx,1,3,5\ny,2,4,7\n", {"transpose": True}, "x,y"),
    ],
)
def test_a_sheet_is_written_with_a_delimiter_like_its_source(tmp_path, text, options, written):
    (path := tmp_path / "a.txt").write_text(text)
    Sheet.of(CachedTable(open_table(path, ReadOptions(**options)))).write(path)
    assert path.read_text().splitlines()[0] == written
