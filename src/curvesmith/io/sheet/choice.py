"""Which of a file's tables the user means."""

from collections.abc import Sequence
from typing import NamedTuple

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.cells.raw import locate
from curvesmith.io.names import Aliases, columns_called, columns_like, is_position, listed
from curvesmith.io.options import ReadOptions
from curvesmith.io.sheet.layout import Layout, span

# A table this many times shorter than the main one, with other columns, is only its settings.
_MINOR = 10
_TABLES_LISTED = 12
NAMES_LISTED = 4


class Choice(NamedTuple):
    layout: Layout
    # Such as "table 2 of 3", where there was a choice.
    description: str


class Listing(NamedTuple):
    """A table as it is offered to the user."""

    title: str
    place: str
    names: str


def names_held(holding: Sequence[str], names: Sequence[str], aliases: Aliases = ()) -> int:
    """How many of the user's names, positions aside, are among a table's."""
    asked = (name for name in holding if not is_position(name))
    return sum(
        bool(columns_called(name, names, aliases) or columns_like(name, names)) for name in asked
    )


def choose(
    tables: Sequence[Layout], holding: Sequence[str], options: ReadOptions, source: str, word: str
) -> Choice:
    """`holding` are the names that the user has given for columns, and `word` is line or row."""
    rivals = _rivals(tables, holding, options.table is not None)
    number = options.table or 1
    if options.table is None and len(rivals) > 1:
        raise several_tables(listings(rivals, word), source)
    if number <= len(rivals):
        table = rivals[number - 1]
    else:
        # The user may well have counted all the file's tables.
        proper = [table for table in tables if _is_proper(table)]
        if number > len(proper) or proper[number - 1] not in rivals:
            raise InputError(
                f"{source} has no table {number} with these columns. It has:\n"
                + _numbered(listings(rivals, word))
            )
        table, number = proper[number - 1], rivals.index(proper[number - 1]) + 1
    _require_columns(table, holding, options, source, word)
    return Choice(table, f"table {number} of {len(rivals)}" if len(rivals) > 1 else "")


def several_tables(tables: Sequence[Listing], source: str) -> InputError:
    return InputError(
        f"{source} has {len(tables)} tables that could be meant. Choose one with --table, as in "
        f"--table 1 (in Python, ReadOptions(table=1)).\n{_numbered(tables)}"
    )


def _rivals(tables: Sequence[Layout], holding: Sequence[str], is_chosen: bool) -> list[Layout]:
    counts = [names_held(holding, table.names, table.aliases) for table in tables]
    holders = [table for table, count in zip(tables, counts, strict=True) if count == max(counts)]
    main = max(holders, key=lambda table: table.length * len(table.shape.values) ** 2)

    def is_like(table: Layout) -> bool:
        return table.names == main.names and (bool(table.header) or table.shape == main.shape)

    rivals = [each for each in holders if each is main or is_like(each) or _is_proper(each)]
    is_minor = [
        each is not main
        and not is_like(each)
        and (each.length < 3 or _MINOR * each.length < main.length)
        for each in rivals
    ]
    return [main] if sum(is_minor) == len(rivals) - 1 and not (is_chosen or max(counts)) else rivals


def _is_proper(table: Layout) -> bool:
    return len(table.sample) > 1 and len(table.shape.values) > 1


def listings(tables: Sequence[Layout], word: str) -> list[Listing]:
    return [
        Listing(
            table.title,
            span(word, table.first_place, table.first_place + max(table.length - 1, 0)),
            listed(table.names, NAMES_LISTED)
            if table.header
            else f"{len(table.names)} unnamed columns",
        )
        for table in tables
    ]


def _numbered(tables: Sequence[Listing]) -> str:
    lines = [
        f"  {number}:{f' {title[:40]!r},' if title else ''} {place}: {names}"
        for number, (title, place, names) in enumerate(tables[:_TABLES_LISTED], 1)
    ]
    if len(tables) > _TABLES_LISTED:
        lines.append(f"  and {len(tables) - _TABLES_LISTED} more")
    return "\n".join(lines)


def _require_columns(
    table: Layout, holding: Sequence[str], options: ReadOptions, source: str, word: str
) -> None:
    if options.header and not table.header:
        place = locate(source, word, options.header)
        raise InputError(f"{place} is empty or absent, so it cannot be the --header.")
    if not table.names:
        raise InputError(f"{source} holds no table.")
    require_few_columns(len(table.names), source)
    # To ask for a column by a word in that row is to say that the row names them.
    words = {name for name in holding if not is_position(name)}
    if table.header and table.is_doubtful and words.isdisjoint(table.header.cells):
        line = table.header.place
        raise InputError(
            f"{locate(source, word, line)} ({', '.join(table.header.cells[:6])}) could be names or "
            f"data. If it names the columns, give --header {line}; if it is data, --header 0; "
            "if each series runs along a row, --transpose."
        )


def require_few_columns(width: int, source: str) -> None:
    if width > limits.MAX_COLUMNS:
        raise InputError(
            f"{source} has {width:,} columns, and the limit is {limits.MAX_COLUMNS:,}. "
            "If each series runs along a row, give --transpose."
        )
