"""Numbers that stand for "no value": those that a file declares, and the customary ones."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.cells.raw import Where, first

# Matched against a number's first seven digits, which single precision keeps.
_CUSTOMARY = re.compile(
    r"-?(?:9{3,}(?:\.9+)?|99\.9+|9\.9{3,}e\+\d+|1e\+(?:20|3\d|99|30\d)|9\.91?e\+37|9\.96921e\+36"
    r"|3\.402823e\+38)|-(?:99|[09]\.99+|999\.25|3276[78]|2\.147484e\+09|8888|7777|6999|7999)"
)
# A marker is far outside its column if it alone is negative, or if its distance from the other
# values is this many times their range, and this share of their size: 99.9 is near 98.1 and 98.2.
_FAR, _SHARE = 2, 0.25
# Fewer other values than these show neither.
_FEWEST_OTHERS = 3

# These stay as text, as they are slow to compile and few files have a use for them.
_GAP = (
    r"(?:missing|no[ _-]?data|fill[ _-]?value|null|(?:bad|invalid|undefined|error)[ _-]"
    r"(?:data|values?|readings?)|not[ _](?:available|measured|recorded)|fehl(?:end|wert)\w*"
    r"|manquant\w*)"
)
_MENTION = rf"(?i)(?<![a-z]){_GAP}"
_NUMBER = r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_LONE_NUMBER = rf"(?<![\w.:/-]){_NUMBER}(?![\w%/-]|[.,:]\d)"
# Wordings that leave no doubt that what follows is a marker, and not a count of gaps.
_STATED = (
    rf"(?i)(?:{_GAP}(?:[ _](?:data|values?))?[ _](?:code|marker|flag|indicator|symbol)s?"
    rf"|(?:missing|no_?data|fill|null)[ _]?value\b)(?: is)?[ :=]+[\"']?([^\s\"']+)"
    rf"|{_GAP}.*\b(?:denoted|coded|marked|indicated|flagged|shown|written) (?:as|by|with) "
    r"[\"']?([^\s\"']+)"
)
_WORD = rf"(?i){_GAP}(?:[ _](?:data|values?))? *[:=] *([^\d\s]\S*)$|(\S+) *= *{_GAP}"


def is_customary(value: float) -> bool:
    return bool(_CUSTOMARY.fullmatch(f"{value:.7g}"))


def declared_markers(preamble: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each marker that these lines declare, and whether it is meant for some columns only."""
    mentions = partial(re.search, _MENTION)
    for line in filter(mentions, preamble):
        for clause in filter(mentions, re.split(r";|\. +(?=[A-Z][a-z])", line)):
            is_narrow = bool(re.search(r"(?i)\b(?:for|in|column)\b", clause))
            for text in re.findall(_LONE_NUMBER, clause):
                if is_customary(value := float(text.replace(",", "."))):
                    yield text, False
                elif value < 0:
                    yield text, is_narrow
            if stated := re.search(_STATED, clause):
                marker = (stated[1] or stated[2]).rstrip(".,)")
                # In "marked by negative numbers", the sentence merely goes on.
                if not (
                    marker.isalpha() and marker.islower() and clause[stated.end() :].strip("\"' .")
                ):
                    yield marker, is_narrow
            elif (word := re.search(_WORD, clause)) and not re.fullmatch(
                _LONE_NUMBER, word[2] or ""
            ):
                yield word[1] or word[2], False


class MarkerWatch:
    """Follows a column to its end, and then refuses a customary marker far outside it."""

    def __init__(self, kept: Iterable[float]) -> None:
        self._kept = set(kept)
        self._low, self._high, self._others = math.inf, -math.inf, 0
        # Each marker seen, as it is typed, and where it first stands.
        self._seen: dict[str, str] = {}

    def add(self, values: NDArray[Any], where: Where, excluded: NDArray[np.bool_] | None) -> None:
        others = values if excluded is None else values[~excluded]
        while len(others):
            ends = np.fmin.reduce(others), np.fmax.reduce(others)
            if np.isnan(ends[0]):
                return
            marker = next((end for end in ends if self._is_suspect(end)), None)
            if marker is None:
                self._low, self._high = min(self._low, ends[0]), max(self._high, ends[1])
                if self._others < _FEWEST_OTHERS:
                    self._others += int(np.count_nonzero(others == others))
                return
            text = str(marker).removesuffix(".0")
            is_marker = values == marker if excluded is None else (values == marker) & ~excluded
            self._seen.setdefault(text, where.describe(first(is_marker), text))
            others = others[others != marker]

    def finish(self) -> None:
        if self._others < _FEWEST_OTHERS:
            return
        low, high = float(self._low), float(self._high)
        for text, cell in self._seen.items():
            marker = float(text)
            reach = max(_FAR * (high - low), _SHARE * max(high, -low))
            if marker < 0 <= low or max(low - marker, marker - high) > reach:
                raise InputError(
                    f"{cell} often stands for a missing value, and the rest of the column lies "
                    f"between {low:.6g} and {high:.6g}. Give --missing {text} to skip such rows, "
                    f"or --keep {text} if it is a real value."
                )

    def _is_suspect(self, value: np.number[Any]) -> bool:
        return is_customary(float(value)) and float(str(value)) not in self._kept
