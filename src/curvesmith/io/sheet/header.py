"""Which of the rows above the data name its columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from curvesmith.io.names import Aliases, unescaped
from curvesmith.io.options import AUTOMATIC
from curvesmith.io.sheet.rows import VALUES, Row, Shape

_SENTENCE = re.compile(
    r"(?i)\S (?:is|are|was|were|has|have|by|from|the|this|these|with|and|for|as|recorded|taken"
    r"|generated|created|exported|collected|logged|(?:measured|sampled) \w+ly)(?: \S|(?<=ly)$)"
    r"|\w \w{3,}[.!]$"
)
# Between names that commas separate, these are common: "time in s, mass in g".
_SPACED_SENTENCE = re.compile(r"(?i)\S (?:in|of|at|on|per|to|vs\.?|=) \S|\w[,:;] ")
_TITLE = re.compile(
    r"(?:Annual|Yearly|Monthly|Weekly|Daily|Hourly) .*|[A-Z][a-z]+(?: \S+)+ (?:data|dataset|file"
    r"|results|record|series|readings|measurements|observations|means|values|levels|log|export"
    r"|experiment|study|calibration|curve)"
)
# Three words or more, written as a title is. Names seldom differ so in case, but they may.
_PHRASE = re.compile(r"[A-Z][a-z]+ [a-z]{2,}(?: [A-Za-z][a-z]+)+")
_LINKING_WORD = re.compile(r" (?:of|by|from|the|with|and|for|at|on|vs|versus|against) ")
# The name of a last column that is mostly left empty.
_REMARKS = re.compile(r"(?i)comments?|notes?|remarks?|flags?|events?")
# What stands before the names without being one, as in "Fields: time level".
_TAG = re.compile(r"[#;%!/*]*|.*[:=]")
_ROWS_TRIED = 10


def find_header(
    above: Sequence[Row], data: Sequence[Row], shape: Shape, spaced: bool
) -> Row | None:
    """The row that best names the data's columns, with a cell for each.

    `spaced` says that blanks separate the cells, so that any sentence splits into several.
    """
    candidates: list[Row] = []
    is_cut_off = False
    for written in above:
        row = _aligned(written, data, shape, spaced)
        if spaced and _is_title(row, above, data):
            continue
        if _could_name(row, shape, spaced):
            # Names above an earlier table are that table's.
            candidates = [row] if is_cut_off else [*candidates, row]
            is_cut_off = False
        elif row.is_comment:
            # Only the last comment names columns. Any other has the right width by chance.
            if re.search(r"\w", row.text) and not row.is_units():
                candidates = [each for each in candidates if not each.is_comment]
        else:
            is_cut_off |= row.value_count > 1
    # Only a row just below other names can be their units: "nm, A" alone is a header.
    places = {row.place for row in candidates}
    named = [row for row in candidates if not (row.place - 1 in places and row.is_units())]
    # Nor is a further row below the units that leaves the first column blank.
    units = places - {row.place for row in named}
    named = [row for row in named if row.cells[0] or row.place - 1 not in units]
    labels = {cell for row in data for cell in enumerate(row.cells)} if len(named) > 1 else set()

    def rank(row: Row) -> tuple[int, ...]:
        is_words = not row.count(shape.values, *VALUES)
        # The first column is left out, as an index often has no name.
        filled = row.count(range(1, shape.width), "text")
        # Names neither repeat themselves, as "n.d., n.d." does, nor come again in their column.
        recurs = any(cell in labels for cell in enumerate(row.cells) if cell[1])
        is_distinct = len(set(row.cells)) > 1 and not recurs
        is_names = not row.has_readings()
        variety = len(set(row.cells[1 : shape.width]))
        is_phrase = spaced and _PHRASE.fullmatch(row.text)
        return (
            not is_phrase,
            not row.is_comment,
            is_words,
            filled,
            is_distinct,
            is_names,
            variety,
            row.place,
        )

    header = max(named, key=rank, default=None)
    return header and (_numbered_above(header, above) or header)


def continues_header(row: Row, previous: Row, shape: Shape) -> bool:
    """Whether a row just below the header, or below `previous`, is still part of it."""
    # Dashes alone underline the names, or say that there are no units.
    if row.is_rule() or row.is_units() or set(row.text) <= {"-", " "}:
        return True
    # Two words may be a first row of data, which is reported when it is read and never dropped.
    words = row.count(shape.values, "text")
    is_words = not row.value_count and not row.has_readings() and 2 * words >= len(shape.values)
    return is_words and (words > 2 or previous.is_units())


def headings(header: Row) -> list[str]:
    return [unescaped(" ".join(cell.split())) for cell in header.cells]


def find_aliases(header: Row, above: Sequence[Row]) -> Aliases:
    """Where the header has several rows: each column's cell in every one, and those joined."""
    if header.is_comment:
        return ()
    width = len(header.cells)
    rows = {row.place: row for row in above if row.cells and not row.is_comment}
    upper = rows.get(header.place - 1)
    lower = takewhile(bool, map(rows.get, range(header.place + 1, header.place + 4)))
    stack = [headings(header), *(headings(row) for row in lower if row and not row.is_rule())]
    if upper and 1 < len(upper.cells) <= width and "text" in upper.kinds[1:]:
        # A name that spans several columns is written over the first of them.
        spans = [*headings(upper), *[""] * (width - len(upper.cells))]
        for at in range(1, width):
            spans[at] = spans[at] or spans[at - 1]
        stack.insert(0, spans)
    if len(stack) == 1:
        return ()
    columns = ([row[at] for row in stack if at < len(row) and row[at]] for at in range(width))
    return [(*cells, *(" ".join(cells[: at + 1]) for at in range(len(cells)))) for cells in columns]


def _could_name(row: Row, shape: Shape, spaced: bool) -> bool:
    if not row.cells or row.is_rule() or len(row.cells) == 1 < shape.width:
        return False
    if (spaced or row.is_comment) and len(row.cells) != shape.width:
        return False
    if (row.is_comment and _is_sentence(row, spaced)) or (spaced and _TITLE.fullmatch(row.text)):
        return False
    enough = 1 if len(shape.values) == 1 or not row.cells[0] else 2
    return row.count(shape.values, "text") >= max(enough, row.count(shape.values, *VALUES))


def _is_title(row: Row, above: Sequence[Row], data: Sequence[Row]) -> bool:
    """Whether it is a phrase that reads as one, or that a blank line parts from all below it."""
    if not _PHRASE.fullmatch(row.text):
        return False
    is_apart = all(other.place != row.place + 1 for other in (*above, *data[:1]))
    return is_apart or bool(_LINKING_WORD.search(row.text))


def _is_sentence(row: Row, spaced: bool) -> bool:
    if not spaced:
        return any(map(_SENTENCE.search, row.cells))
    text = re.sub(r"\(.*?\)|\[.*?\]", "", row.text)
    return bool(_SENTENCE.search(text) or _SPACED_SENTENCE.search(text))


def _aligned(row: Row, data: Sequence[Row], shape: Shape, spaced: bool) -> Row:
    """The row with its cells over the columns that they would name."""
    if spaced and len(row.cells) > shape.width:
        row = _with_units_attached(row)
    if len(row.cells) == shape.width + 1 and _TAG.fullmatch(row.cells[0]):
        is_tag = bool(row.cells[0]) or row.is_comment
        if is_tag and (spaced or row.is_comment or 0 in shape.values):
            return replace(row, cells=row.cells[1:], kinds=row.kinds[1:])
    if spaced and len(row.cells) == shape.width + 1 and _REMARKS.fullmatch(row.cells[-1]):
        return replace(row, cells=row.cells[:-1], kinds=row.kinds[:-1])
    if len(row.cells) == shape.width - 1 and _has_row_names(row, data, spaced):
        return replace(row, cells=("", *row.cells), kinds=("empty", *row.kinds))
    return row


def _has_row_names(header: Row, data: Sequence[Row], spaced: bool) -> bool:
    """Whether rows numbered from 1 follow at once, as R writes them under a header one short."""
    if len(header.cells) < 2 or not data or data[0].place != header.place + 1:
        return False
    # Otherwise 1,2,5 under x,y might have a decimal comma.
    is_plain = spaced or any("." in cell for row in data for cell in row.cells)
    return is_plain and all(
        row.cells[0] == str(number) for number, row in enumerate(data[:_ROWS_TRIED], 1)
    )


def _with_units_attached(row: Row) -> Row:
    """Undo the splitting of "Time (s)" at its space."""
    cells: list[str] = []
    for cell in row.cells:
        if cells and cell.startswith(("(", "[")):
            cells[-1] += f" {cell}"
        else:
            cells.append(cell)
    return Row.of(row.place, cells, AUTOMATIC, row.is_comment)


def _numbered_above(header: Row, above: Sequence[Row]) -> Row | None:
    """The true names, where `header` is the units of columns that are called 1, 2, ..."""
    upper = next((row for row in above if row.place == header.place - 1), None)
    if upper is None or len(upper.cells) != len(header.cells) or not header.is_units():
        return None
    is_numbered = len(upper.cells) > 2 or upper.cells[-1] in ("1", "2", "3", "4")
    is_named = upper.kinds[0] == "text" and not upper.is_comment
    return upper if is_named and is_numbered and upper.value_count else None
