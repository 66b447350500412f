"""Which decimal mark each column of a table of text is written with."""

from collections.abc import Sequence

from curvesmith.io.cells.numbers import evident_decimals, stated_decimal
from curvesmith.io.cells.raw import Marks
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.layout import Layout


def find_marks(layout: Layout, delimiter: str, options: ReadOptions) -> list[Marks]:
    """A column's own cells decide, or else those of the others if they agree."""
    if stated := stated_decimal(options):
        return [Marks(stated)] * len(layout.names)
    columns = [
        layout.cells(column) if layout.kind(column) == "number" else []
        for column in range(len(layout.names))
    ]
    own = [evident_decimals(cells, options.thousands)[:1] for cells in columns]
    seen = {mark for marks in own for mark in marks}
    shared = list(seen) if len(seen) == 1 else []
    return [
        Marks((marks or shared)[0]) if marks or shared else _presumed(cells, delimiter)
        for marks, cells in zip(own, columns, strict=True)
    ]


def _presumed(cells: Sequence[str], delimiter: str) -> Marks:
    """Points are decimal, except where semicolons, or 987 beside 1.234, suggest thousands."""
    has_hundreds = any(len(cell) == 3 and cell.isdigit() for cell in cells)
    if delimiter == ";" or (has_hundreds and delimiter != ","):
        return Marks(None, doubts_points=True)
    written = "".join(cells)
    return Marks("." if "." in written and "," not in written else None)
