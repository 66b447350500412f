"""R's notation for linear models, `log(price) ~ log(sqft)*type + beds`, as a list of terms.

sum     = ["-"] product {("+" | "-") product}
product = nested {"*" nested}
nested  = crossed {"/" crossed}
crossed = power {":" power}
power   = atom ["^" whole number]
atom    = "0" | "1" | "." | name | function "(" anything ")" | "(" sum ")"
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, NoReturn

from curvesmith.errors import InputError
from curvesmith.formula.parse import (
    DEEPEST,
    NAME,
    QUOTED,
    Sides,
    check_length,
    error_at,
    parse,
    quoted,
)
from curvesmith.formula.tree import Node, call, leaves, number, sum_of

MOST_TERMS, HIGHEST_POWER = 1000, 40
_TOKEN = re.compile(rf"\s*({QUOTED}|(?:np\.)?{NAME.pattern}|[0-9]+(?:\.[0-9]*)?|\S|\Z)")
_AS_CATEGORY = ("C", "factor")
OTHERS = "."


class Factor(NamedTuple):
    """One column, or a function of columns. `poly` has a label and a tree for each power."""

    label: str
    parts: tuple[tuple[str, Node], ...]
    is_category: bool = False  # as it was declared; a column of text is one in any case
    is_offset: bool = False


Term = tuple[Factor, ...]  # the empty one is the intercept


class Design(NamedTuple):
    left: Node
    terms: tuple[Term, ...]  # from the simplest, and otherwise as they were written
    mentioned: tuple[Factor, ...]  # those taken away too
    has_others: bool  # whether a dot stands for the other columns


def has_tilde(text: str) -> bool:
    return "~" in text and "~" in _masked(text)


def _masked(text: str) -> str:
    """With the quoted names blanked out, and without a comment."""
    return re.sub(QUOTED, lambda name: " " * len(name[0]), text).partition("#")[0]


def sides(text: str) -> Sides:
    """For any formula, trees that hold the names on each side."""
    if not has_tilde(text):
        return parse(text)
    design = parse_design(text)
    used = dict.fromkeys(factor for term in design.terms for factor in term)
    return Sides(design.left, sum_of([tree for factor in used for _, tree in factor.parts]))


@lru_cache(maxsize=128)
def parse_design(text: str, others: tuple[str, ...] = ()) -> Design:
    """`others` are the columns that a dot stands for."""
    check_length(text, "formula")
    masked = _masked(text)
    at = masked.index("~")
    if re.match(r"\s*cbind\b", text):
        raise InputError("Put the successes alone before the ~, and give their total as trials.")
    left = _tree(text[:at]) if text[:at].strip() else Node("name", (), "y")
    parser = _Parser(text[: len(masked)], at + 1, others)
    terms = parser.sum([()])
    if parser.token:
        parser.fail("Expected +, -, * or :")
    ordered = tuple(sorted(terms, key=len))
    return Design(left, ordered, tuple(parser.factors.values()), parser.has_others)


def _tree(text: str) -> Node:
    left, right = parse(re.sub(r"\bnp\.", "", text))
    if left is not None:
        raise InputError(f"A formula with ~ has no = in it, but there is one in {text.strip()!r}.")
    return right


def _distinct(terms: Sequence[Term]) -> list[Term]:
    """Each as it was first written, whatever the order of its factors."""
    found: dict[frozenset[Factor], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    if len(found) > MOST_TERMS:
        raise InputError(f"The formula has more than {MOST_TERMS:,} terms. Use fewer interactions.")
    return list(found.values())


def _crossed(some: Sequence[Term], others: Sequence[Term]) -> list[Term]:
    return _distinct([tuple(dict.fromkeys(a + b)) for a in some for b in others])


class _Parser:
    def __init__(self, text: str, start: int, others: tuple[str, ...]) -> None:
        self.text, self.end, self.others = text, start, others
        self.factors: dict[tuple[Node, ...], Factor] = {}
        self.has_others, self.depth, self.token, self.start = False, 0, "", start
        self.advance()

    def advance(self) -> str:
        match = _TOKEN.match(self.text, self.end)
        assert match is not None
        taken, self.token, (self.start, self.end) = self.token, match[1], match.span(1)
        return taken

    def accept(self, *symbols: str) -> str:
        return self.advance() if self.token in symbols else ""

    def fail(self, message: str) -> NoReturn:
        raise error_at(self.text, self.start, message)

    def sum(self, terms: list[Term]) -> list[Term]:
        sign = self.accept("-", "+") or "+"
        while sign:
            is_zero = bool(self.accept("0"))
            more = [()] if is_zero else self.product()
            if (sign == "+") != is_zero:
                terms = _distinct([*terms, *more])
            else:
                terms = [term for term in terms if set(term) not in map(set, more)]
            sign = self.accept("+", "-")
        return terms

    def product(self) -> list[Term]:
        terms = self.nested()
        while self.accept("*"):
            more = self.nested()
            terms = _distinct([*terms, *more, *_crossed(terms, more)])
        return terms

    def nested(self) -> list[Term]:
        terms = self.crossed()
        while self.accept("/"):
            whole = tuple(dict.fromkeys(factor for term in terms for factor in term))
            terms = _distinct([*terms, *_crossed([whole], self.crossed())])
        return terms

    def crossed(self) -> list[Term]:
        terms = self.power()
        while self.accept(":"):
            terms = _crossed(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        terms = base = self.atom()
        if self.token != "^":
            return terms
        if len(base) == 1:  # R would silently take x^2 for x
            self.fail("After a ~, write a power as I(x^2), or all powers up to it as poly(x, 2)")
        self.advance()
        if not re.fullmatch("[1-9]", self.token):
            self.fail("Expected the highest order of interaction, from 1 to 9")
        for _ in range(int(self.advance()) - 1):
            terms = _distinct([*terms, *_crossed(terms, base)])
        return terms

    def atom(self) -> list[Term]:
        if self.accept("1"):
            return [()]
        if self.accept(OTHERS):
            self.has_others = True
            return [(self.factor(name, Node("name", (), name)),) for name in self.others]
        if self.accept("("):
            self.depth += 1
            if self.depth > DEEPEST // 2:
                self.fail("The brackets nest too deeply")
            terms = self.sum([])
            if not self.accept(")"):
                self.fail("Expected a closing bracket")
            self.depth -= 1
            return terms
        if not (NAME.match(self.token) or re.fullmatch(QUOTED, self.token)):
            self.fail("Expected a column or a function. Arithmetic goes inside I(...)")
        start, name = self.start, self.advance()
        if self.token != "(":
            tree = _tree(name)
            return [(self.factor(tree.value, tree),)]
        return [(self.function(name, start),)]

    def function(self, name: str, start: int) -> Factor:
        inner, depth, commas = self.end, 0, []
        while depth := depth + (self.token == "(") - (self.token == ")"):
            commas += [self.start] * (self.token == "," and depth == 1)
            if not self.advance():
                self.fail("Expected a closing bracket")
        inside, label = self.text[inner : self.start], " ".join(self.text[start : self.end].split())
        first = self.text[inner : commas[0]] if commas else inside
        self.advance()
        if name == "poly":
            return self.polynomial(label, first, inside[len(first) + 1 :])
        if name in _AS_CATEGORY:
            if (tree := _tree(inside)).op != "name":
                raise InputError(f"{name}(...) takes the name of one column, not {inside!r}.")
            return self.factor(tree.value, tree, is_category=True)
        label = label.replace("np.", "")
        tree = _tree(inside if name in ("I", "offset") else label)
        return self.factor(label, tree, is_offset=name == "offset")

    def polynomial(self, label: str, column: str, degree: str) -> Factor:
        match = re.fullmatch(
            r"\s*(?:degree\s*=)?\s*([0-9]{1,2})\s*(,\s*raw\s*=\s*T\w*\s*)?", degree
        )
        if not match or not 0 < int(match[1]) <= HIGHEST_POWER:
            raise InputError(
                f"In {label}, give a degree from 1 to {HIGHEST_POWER}, as in poly(x, 3)."
            )
        tree = _tree(column)
        base = tree.value if tree.op == "name" else " ".join(column.split())
        raised = quoted(base) if tree.op == "name" else f"({base})" if tree.op in "+-*/^" else base
        powers = [
            (f"{raised}^{k}", call("^", tree, number(k))) for k in range(2, int(match[1]) + 1)
        ]
        return self.known(Factor(label, ((base, tree), *powers)))

    def factor(self, label: str, tree: Node, **kind: bool) -> Factor:
        if not leaves(tree, "name"):
            raise InputError(f"{label} names no column, so it is no term. Leave it out.")
        return self.known(Factor(label, ((label, tree),), **kind))

    def known(self, factor: Factor) -> Factor:
        """The same factor, however it was spelled before."""
        key = (
            *(tree for _, tree in factor.parts),
            number(factor.is_offset + 2 * factor.is_category),
        )
        return self.factors.setdefault(key, factor)
