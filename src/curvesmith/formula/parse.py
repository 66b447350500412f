"""Text to tree, by recursive descent over this grammar:

formula = {name "=" test ";"} [test "="] test ["#" comment]
test    = sum {("<" | "<=" | ">" | ">=" | "==" | "!=") sum}
sum     = product {("+" | "-") product}
product = signed {("*" | "/") signed}
signed  = ("+" | "-") signed | atom [("^" | "**") signed]
atom    = number | name | `any name` | function "(" test {"," test} ")" | "(" test ")"
"""

import math
import re
from functools import lru_cache, partial, reduce
from typing import NamedTuple, NoReturn

from curvesmith.errors import InputError
from curvesmith.formula.functions import FUNCTIONS, OTHER_SPELLINGS
from curvesmith.formula.tree import Node, call, number

LONGEST = 4000  # characters
DEEPEST = 100  # operations inside one another, which a long sum's terms count as too

NAME = re.compile(r"[^\W\d]\w*")
QUOTED = r"`(?:[^`]|``)+`"
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>{NAME.pattern})
      | (?P<quoted>{QUOTED})
      | (?P<end>\#.*|\Z)
      | (?P<symbol>\*\*|[<>=!]=|\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
_AS_TYPESET = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!="}
_TURNED_ROUND = {">": "<", ">=": "<="}
_ARGUMENTS = {1: "one argument", 2: "two arguments", 3: "three arguments"}
_ADVICE = {
    "~": "A formula has either one ~, as in R, or one =",
    "[": "Use round brackets, or backticks around a column's name or a label, as in `site[east]`",
    "&": "Multiply tests that must all hold, as in (x > 1)*(t < 2)",
    "|": "Write abs(x) for a size, and max(x < 1, x > 2) for either of two tests",
    "{": "Use round brackets",
    "`": "This backtick is never closed",
    ".": "Write functions with no prefix, as in exp(x), and put backticks around a name with a dot",
    ",": "Write decimals with a point, as in 0.5",
    "=": "A formula has at most one =",
    ")": "This bracket was never opened",
}


class Sides(NamedTuple):
    left: Node | None
    right: Node


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


@lru_cache(maxsize=512)
def parse(text: str) -> Sides:
    """The two sides of a formula, with every name still a "name" leaf."""
    check_length(text, "formula")
    return _Parser(text).formula()


def check_length(text: str, kind: str) -> None:
    if len(text) > LONGEST:
        raise InputError(f"The {kind} has {len(text):,} characters; the limit is {LONGEST:,}.")


def error_at(text: str, place: int, message: str) -> InputError:
    """With the text around the place, and a caret under it."""
    first = max(0, place - 50)
    shown = "".join(c if c.isprintable() else " " for c in text[first : place + 25])
    return InputError(f"{message}:\n    {shown}\n    {' ' * (place - first)}^")


def definitions(text: str) -> dict[str, Node]:
    """What each name in `a = ...; b = ...` stands for, with the earlier ones written out."""
    parser = _Parser(text)
    left, right = parser.formula()
    assert left is not None
    return parser.defined | {left.value: right}


def quoted(name: str) -> str:
    """A name as it must be written in a formula."""
    return name if NAME.fullmatch(name) else "`" + name.replace("`", "``") + "`"


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.matches = _TOKEN.finditer(text)
        self.token = _Token("start", "", 0)
        self.nesting = 0
        self.defined: dict[str, Node] = {}
        self.advance()

    def advance(self) -> _Token:
        taken = self.token
        if taken.kind != "end":
            match = next(self.matches)
            kind = str(match.lastgroup)
            self.token = _Token(kind, _AS_TYPESET.get(match[kind], match[kind]), match.start(kind))
        return taken

    def accept(self, *symbols: str) -> str | None:
        found = self.token.kind == "symbol" and self.token.text in symbols
        return self.advance().text if found else None

    def fail(self, message: str, token: _Token) -> NoReturn:
        raise error_at(self.text, token.start, message)

    def unexpected(self, wanted: str) -> NoReturn:
        token = self.token
        if token.kind == "symbol" and token.text in _ADVICE:
            self.fail(_ADVICE[token.text], token)
        found = "the formula ends" if token.kind == "end" else f"there is {token.text!r}"
        self.fail(f"Expected {wanted}, but {found}", token)

    def formula(self) -> Sides:
        start, (left, right) = self.token, self.equation()
        while self.accept(";"):
            if left is None or left.op != "name":
                self.fail("Before a ; define a new name, as in u = x - m; a*exp(-u^2)", start)
            self.defined[left.value] = self.bounded(right)
            start, (left, right) = self.token, self.equation()
        if self.token.kind != "end":
            self.unexpected("an operator")
        return Sides(left and self.bounded(left), self.bounded(right))

    def equation(self) -> Sides:
        first = self.test()
        return Sides(first, self.test()) if self.accept("=") else Sides(None, first)

    def bounded(self, node: Node) -> Node:
        """Checked a level at a time, since the tree may be too deep or too large to walk."""
        depth, size, level = 0, 0, [node]
        while level := [argument for each in level for argument in each.args]:
            depth, size = depth + 1, size + len(level)
            if size > LONGEST:
                raise InputError("The formula is too long with its definitions written out.")
            if depth > DEEPEST:
                self.too_deep()
        return node

    def too_deep(self) -> NoReturn:
        raise InputError(
            f"The formula nests or chains more than {DEEPEST} operations. Simplify it, or use the "
            "model 'linear' for many columns."
        )

    def test(self) -> Node:
        """As in mathematics, a < x < b asks for both."""
        left, tests = self.sum(), []
        while symbol := self.accept("<", "<=", ">", ">=", "==", "!="):
            right, turned = self.sum(), _TURNED_ROUND.get(symbol)
            tests.append(call(turned, right, left) if turned else call(symbol, left, right))
            left = right
        return reduce(partial(call, "*"), tests) if tests else left

    def sum(self) -> Node:
        node = self.product()
        while symbol := self.accept("+", "-"):
            node = call(symbol, node, self.product())
        return node

    def product(self) -> Node:
        node = self.signed()
        while symbol := self.accept("*", "/"):
            node = call(symbol, node, self.signed())
        if self.token.kind in ("number", "name", "quoted") or self.token.text == "(":
            advice = "Write * to multiply, as in 2*x, or put backticks around a name with spaces"
            self.fail(f"An operator is missing. {advice}", self.token)
        return node

    def signed(self) -> Node:
        self.nesting += 1
        if self.nesting > DEEPEST:
            self.too_deep()
        if symbol := self.accept("+", "-"):
            node = self.signed() if symbol == "+" else call("neg", self.signed())
        else:
            node = self.atom()
            if self.accept("^"):
                node = call("^", node, self.signed())
        self.nesting -= 1
        return node

    def atom(self) -> Node:
        if self.accept("("):
            return self.closed([self.test()])[0]
        if self.token.kind not in ("number", "name", "quoted"):
            self.unexpected("a number, a name or a bracket")
        token = self.advance()
        if token.kind == "number":
            if math.isinf(float(token.text)):
                self.fail("This number is too large for float64", token)
            return number(float(token.text))
        if token.kind == "quoted":
            return Node("name", (), token.text[1:-1].replace("``", "`"))
        if self.accept("("):
            return self.function(token)
        if superscript := re.search("[²³]", token.text):
            self.fail(
                "Write a power with ^, as in x^2",
                token._replace(start=token.start + superscript.start()),
            )
        return self.defined.get(token.text) or Node("name", (), token.text)

    def function(self, token: _Token) -> Node:
        name = OTHER_SPELLINGS.get(token.text.lower(), token.text.lower())
        if name not in FUNCTIONS:
            self.fail(
                f"There is no function {token.text!r}. To multiply, write {token.text}*(...). "
                f"The functions are {', '.join(FUNCTIONS)}",
                token,
            )
        arguments = [self.test()]
        while self.accept(","):
            arguments.append(self.test())
        if len(arguments) != (wanted := FUNCTIONS[name].arguments):
            self.fail(f"{name} takes {_ARGUMENTS[wanted]}", token)
        return call(name, *self.closed(arguments))

    def closed(self, inside: list[Node]) -> list[Node]:
        if not self.accept(")"):
            self.unexpected("a closing bracket")
        return inside
