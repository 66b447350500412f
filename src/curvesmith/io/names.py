"""What columns are called, and how a name that the user types finds one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

# A name or label that a spreadsheet would run as a formula. We write it after an apostrophe.
FORMULA = r"(?:\s*[-=+@]|[\t\r])"

_ESCAPE = re.compile(f"^'(?={FORMULA})")
_NAMES_LISTED = 40

# For each column, what the other rows of its header call it.
Aliases = Sequence[Sequence[str]]


def unique_names(headings: Iterable[object]) -> tuple[str, ...]:
    """A name for each column: a blank third heading is `column3`, a repeated one `mass[3]`."""
    names = [str(heading) or f"column{position}" for position, heading in enumerate(headings, 1)]
    while len(counts := Counter(names)) < len(names):
        names = [
            _numbered(name, position) if counts[name] > 1 else name
            for position, name in enumerate(names, 1)
        ]
    return tuple(names)


def columns_called(asked: str, names: Sequence[str], aliases: Aliases = ()) -> list[str]:
    """The columns with exactly this name, or else the same but for case and spaces, or alias."""
    if asked in names:
        return [asked]
    folded = fold(asked)
    return (
        [name for name in names if fold(name) == folded]
        or [
            name
            for position, name in enumerate(names, 1)
            if fold(name) == fold(_numbered(asked.strip(), position))
        ]
        or [
            name
            for name, others in zip(names, aliases, strict=False)
            if folded in map(fold, others) and not is_position(asked)
        ]
    )


def columns_like(pattern: str, names: Sequence[str]) -> list[str]:
    """The columns that match, where * is any text and ? any one character. Case counts first."""
    if "*" not in pattern and "?" not in pattern:
        return []
    literal = pattern.replace("[", "[[]")  # Brackets are common in names, as in "Time [s]".
    exact = [name for name in names if fnmatchcase(name, literal)]
    return exact or [name for name in names if fnmatchcase(fold(name), fold(literal))]


def is_position(asked: str) -> bool:
    return bool(re.fullmatch(r"\s*\d{1,9}\s*", asked))


def unescaped(text: str) -> str:
    return _ESCAPE.sub("", text) if text.startswith("'") else text


def fold(name: str) -> str:
    # The same accent or micro sign has several spellings, and keyboards differ from files.
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed(names: Sequence[str], most: int = _NAMES_LISTED) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def _numbered(name: str, position: int) -> str:
    return f"{name}[{position}]"
