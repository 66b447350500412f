"""Which decimal mark each column of a table of text is written with."""

import re
from collections.abc import Sequence

from curvesmith.io.cells.numbers import evident_decimals, stated_decimal
from curvesmith.io.cells.raw import Marks
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.layout import Layout

# Most places that write 25.03.2024 also write 1.200 for twelve hundred.
_DOTTED_DATE = r"\d\d?\.\d\d?\.\d{2,4}(?![\d.])"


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
    is_continental = any(
        re.match(_DOTTED_DATE, cell) for row in layout.sample[:1] for cell in row.cells
    )
    return [
        Marks((marks or shared)[0])
        if marks or shared
        else _presumed(cells, delimiter, is_continental)
        for marks, cells in zip(own, columns, strict=True)
    ]


def _presumed(cells: Sequence[str], delimiter: str, is_continental: bool) -> Marks:
    """Points are decimal, except where semicolons, dates or whole numbers suggest thousands."""
    wholes = {len(cell) for cell in cells if cell.isdigit() and cell != "0"}
    # A program that pads 1.2 to 1.200 would pad 50 as well.
    is_padded = any("." in cell and cell.endswith("0") for cell in cells)
    written = "".join(cells)
    suggests_thousands = (
        3 in wholes or (is_padded and bool(wholes & {1, 2})) or (is_continental and "." in written)
    )
    if delimiter == ";" or (suggests_thousands and delimiter != ","):
        return Marks(None, doubts_points=True)
    return Marks("." if "." in written and "," not in written else None)
