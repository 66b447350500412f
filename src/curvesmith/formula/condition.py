"""A test of rows, such as `conc < 20 and plate == 'A'`, as a tree. Nothing in it is executed.

any        = all {("or" | "|") all}
all        = single {("and" | "&") single}
single     = ("not" | "!" | "~") single | "(" any ")" | comparison
comparison = operand {("<" | "<=" | "==" | "!=" | ">=" | ">") operand}
           | operand ["not"] "in" "(" operand {"," operand} ")"
operand    = 'label' | a column's name or a formula, which is left as "text"
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NoReturn

from curvesmith.errors import InputError
from curvesmith.formula.parse import DEEPEST, check_length
from curvesmith.formula.tree import Node, call

COMPARISONS = ("<", "<=", "==", "!=", ">=", ">")

_TOKEN = re.compile(
    r"""`(?:[^`]|``)+`|'(?:[^']|'')*'|"(?:[^"]|"")*"|[‘“][^’”]*[’”]|[<>=!]=|<>|&&|\|\||[\w.]+|\S"""  # noqa: RUF001
)
_QUOTES = "'\"‘“"  # noqa: RUF001
_SPELLINGS = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "[": "(", "]": ")"}
_SPELLINGS |= {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "~": "not"}
_SPELLINGS |= {word.upper(): word for word in ("and", "or", "not", "in")}

_Tokens = Sequence[re.Match[str]]


def parse_condition(text: str) -> Node:
    """Its leaves are a "label", which was quoted, or any other "text"."""
    check_length(text, "condition")
    return _Parser(text).any(list(_TOKEN.finditer(text)), 0)


def _word(token: re.Match[str]) -> str:
    return _SPELLINGS.get(token[0], token[0])


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text

    def fail(self, cause: str) -> NoReturn:
        raise InputError(
            f"{cause} in the condition {self.text!r}. Write it as in: conc < 20 and plate == 'A'"
        )

    def any(self, tokens: _Tokens, depth: int) -> Node:
        if depth > DEEPEST:
            self.fail("There are too many brackets")
        for joint in ("or", "and"):
            if len(parts := self.split(tokens, [joint])[0]) > 1:
                return call(joint, *(self.any(part, depth + 1) for part in parts))
        if tokens and _word(tokens[0]) == "not":
            return call("not", self.any(tokens[1:], depth + 1))
        if self.is_bracketed(tokens):
            return self.any(tokens[1:-1], depth + 1)
        return self.comparison(tokens)

    def comparison(self, tokens: _Tokens) -> Node:
        parts, _ = self.split(tokens, ["in"])
        if len(parts) > 1 and self.is_bracketed(parts[-1]):
            left = tokens[: -len(parts[-1]) - 1]
            is_negated = bool(left) and _word(left[-1]) == "not"
            subject = self.operand(left[:-1] if is_negated else left)
            members = filter(None, self.split(parts[-1][1:-1], [","])[0])
            test = call("or", *(call("==", subject, self.operand(each)) for each in members))
            if not test.args:
                self.fail("A list is empty")
            return call("not", test) if is_negated else test
        parts, symbols = self.split(tokens, COMPARISONS)
        operands = list(map(self.operand, parts))
        if not symbols:  # A column of yes or no.
            return call("!=", operands[0], Node("text", (), "0"))
        pairs = zip(symbols, pairwise(operands), strict=True)
        return call("and", *(call(symbol, *pair) for symbol, pair in pairs))

    def operand(self, tokens: _Tokens) -> Node:
        if not tokens:
            self.fail("Something is missing")
        if len(tokens) == 1 and len(quoted := tokens[0][0]) > 1 and quoted[0] in _QUOTES:
            return Node("label", (), quoted[1:-1].replace(quoted[0] * 2, quoted[0]))
        return Node("text", (), self.text[tokens[0].start() : tokens[-1].end()])

    def split(self, tokens: _Tokens, words: Collection[str]) -> tuple[list[_Tokens], list[str]]:
        """The parts between these words, outside any brackets, and the words that part them."""
        cuts = [at for at in self.outermost(tokens) if _word(tokens[at]) in words]
        parts = [tokens[start + 1 : stop] for start, stop in pairwise([-1, *cuts, len(tokens)])]
        return parts, [_word(tokens[at]) for at in cuts]

    def is_bracketed(self, tokens: _Tokens) -> bool:
        return len(tokens) > 1 and list(self.outermost(tokens)) == [len(tokens) - 1]

    def outermost(self, tokens: _Tokens) -> Iterator[int]:
        """The positions of the tokens after which no bracket is open."""
        depth = 0
        for at, token in enumerate(tokens):
            depth += (_word(token) == "(") - (_word(token) == ")")
            if depth < 0:
                self.fail("A bracket was never opened")
            if depth == 0:
                yield at
        if depth:
            self.fail("A bracket is never closed")
