"""The templates' environment, and how much room a table needs on a page."""

import base64
import re
from functools import cache
from typing import Any

import jinja2

from curvesmith.report.spelling import columns_taken, printable
from curvesmith.report.summary.tables import TextTable

# In characters. The style sheet has a rule for each, since it cannot measure a table itself.
TABLE_WIDTHS = (30, 34, 38, 42, 46, 52, 60, 68, 76, 86, 96, 106, 118, 200)
HALF_PAGE = 46
LETTER_WIDTH = 0.9  # on average, beside the digit that CSS measures by
LONGEST_WORD, LONGEST_NUMBER = 18, 44  # a longer one may break anywhere
BROKEN_WIDTH, PADDING = 12, 2


def is_lengthy(text: str, side: str) -> bool:
    longest = max(map(columns_taken, text.split()), default=0)
    return longest > LONGEST_WORD or (side == ">" and len(text) > LONGEST_NUMBER)


def pieces(number: str) -> list[str]:
    """A value and its error, or an interval's two ends, between which a line may break."""
    return re.split(r" (?=± )|(?<= to) ", number)


def _least_width(text: str, side: str, wraps: bool) -> int:
    if side == "=" or is_lengthy(text, side):
        return BROKEN_WIDTH
    return max(map(columns_taken, text.split() if wraps else pieces(text)), default=0)


def width_needed(table: TextTable) -> int:
    """With words wrapped, and numbers and verdicts whole."""
    needed = 4 * bool(table.grades)
    for at, (heading, side) in enumerate(zip(table.header, table.alignment, strict=False)):
        wraps = side != ">" and not (table.grades and at == 1)
        cells = (_least_width(row[at], side, wraps) for row in table.rows)
        needed += PADDING + max(_least_width(heading, side, True), *cells, 0)
    return next(
        (width for width in TABLE_WIDTHS if width >= LETTER_WIDTH * needed), TABLE_WIDTHS[-1]
    )


def is_broad(table: TextTable) -> bool:
    """Whether it should have the page's whole width."""
    longest = max(len("  ".join(row)) for row in (table.header, *table.rows))
    return bool(table.header) and (
        bool(table.grades)
        or "=" in table.alignment
        or width_needed(table) > HALF_PAGE
        or longest > 1.4 * HALF_PAGE
    )


@cache
def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("curvesmith.report.render"),
        autoescape=True,
        auto_reload=False,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"width_needed": width_needed, "pieces": pieces, "data_address": _data_address}
    made.tests |= {"lengthy": is_lengthy, "broad": is_broad}
    made.globals["table_widths"] = TABLE_WIDTHS
    return made


def render(template: str, **content: Any) -> str:
    return environment().get_template(template).render(content)


def part(macro: str, *arguments: Any) -> str:
    """One macro of parts.html."""
    return str(getattr(environment().get_template("parts.html").module, macro)(*arguments))


def _data_address(figure: Any) -> str:
    """As an image of its own, an SVG's ids and styles cannot clash with the page's."""
    from curvesmith.report.render.plots.picture import rendered

    return "data:image/svg+xml;base64," + base64.b64encode(rendered(figure, "svg", 120)).decode()
