import numpy as np
import pytest

from curvesmith.io import Labels, ReadOptions, limits, open_table


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read():
    """Columns as plain lists, with None for missing, and then the places of their rows."""

    def plain(column):
        if isinstance(column, Labels):
            return [column.levels[code] if code >= 0 else None for code in column.codes]
        return np.where(np.isnan(column), None, column.astype(object)).tolist()

    def read(data, kinds=None, **options):
        kinds = kinds or {"x": "number", "y": "number"}
        table = open_table(data, ReadOptions(**options), [str(name) for name in kinds])
        chunks = list(table.chunks([(table.find(name), kind) for name, kind in kinds.items()]))
        assert len(chunks) == 1 or not table.fits_in_memory
        columns = [
            [value for chunk in chunks for value in plain(chunk.columns[index])]
            for index in range(len(kinds))
        ]
        return *columns, [int(place) for chunk in chunks for place in chunk.places]

    return read


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Makes a few dozen rows a large file, of which the layout sees only the start."""
    sizes = {"LARGE_BYTES": 40, "BLOCK_BYTES": 61, "SLICE_ROWS": 7, "HEAD_ROWS": 12}
    for name, size in sizes.items():
        monkeypatch.setattr(limits, name, size)


@pytest.fixture(params=["whole", "streamed"])
def either_way(request):
    if request.param == "streamed":
        request.getfixturevalue("tiny_blocks")
