"""The tree of a formula, and constructors that keep derived trees small."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple


class Node(NamedTuple):
    """An operator or function with its arguments, or a leaf with its value.

    The leaves are a "number", a "constant" (pi or e), a "parameter" by name, a column of "data"
    by index, and a "name" that the parser has read but nobody has given a meaning yet.
    """

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None


def number(value: float) -> Node:
    return Node("number", (), float(value))


def parameter(name: str) -> Node:
    return Node("parameter", (), name)


def data(index: int) -> Node:
    return Node("data", (), index)


def call(op: str, *args: Node) -> Node:
    return Node(op, args)


ZERO, ONE = number(0), number(1)


def add(a: Node, b: Node) -> Node:
    if a.op == b.op == "number":
        return number(a.value + b.value)
    return a if b == ZERO else b if a == ZERO else call("+", a, b)


def subtract(a: Node, b: Node) -> Node:
    is_plain = ZERO in (a, b) or a.op == b.op == "number"
    return add(a, negate(b)) if is_plain else call("-", a, b)


def negate(a: Node) -> Node:
    if a.op == "number":
        return number(-a.value)
    return a.args[0] if a.op == "neg" else call("neg", a)


def multiply(a: Node, b: Node) -> Node:
    if ZERO in (a, b):
        return ZERO
    if a.op == b.op == "number":
        return number(a.value * b.value)
    return a if b == ONE else b if a == ONE else call("*", a, b)


def divide(a: Node, b: Node) -> Node:
    return a if a == ZERO or b == ONE else call("/", a, b)


def power(base: Node, exponent: Node) -> Node:
    if exponent == ZERO or base == ONE:
        return ONE
    return base if exponent == ONE else call("^", base, exponent)


def choose(test: Node, then: Node, otherwise: Node) -> Node:
    return then if then == otherwise else call("if", test, then, otherwise)


SIMPLIFYING: dict[str, Callable[..., Node]] = {
    "+": add,
    "-": subtract,
    "neg": negate,
    "*": multiply,
    "/": divide,
    "^": power,
    "if": choose,
}


def sum_of(terms: Sequence[Node]) -> Node:
    """A balanced sum, so that a model of many columns is not a deep tree."""
    if len(terms) <= 1:
        return terms[0] if terms else ZERO
    middle = (len(terms) + 1) // 2
    return call("+", sum_of(terms[:middle]), sum_of(terms[middle:]))


def addends(node: Node) -> Iterator[Node]:
    """The terms of a sum, whatever their signs."""
    if node.op in ("+", "-", "neg"):
        for argument in node.args:
            yield from addends(argument)
    else:
        yield node


def walk(node: Node) -> Iterator[Node]:
    """Every node, in the order in which it is written."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(reversed(node.args))


def factors(node: Node) -> list[Node]:
    """What a product, or the top of a quotient, multiplies together."""
    if node.op == "*":
        return [factor for argument in node.args for factor in factors(argument)]
    return factors(node.args[0]) if node.op in ("/", "neg") else [node]


def leaves(node: Node, op: str) -> tuple[Any, ...]:
    """The values of one kind of leaf, each once, in the order in which they are written."""
    return tuple(dict.fromkeys(each.value for each in walk(node) if each.op == op))


@lru_cache(maxsize=8192)
def variables(node: Node) -> frozenset[Node]:
    """The parameters and columns that a tree depends on."""
    if node.op in ("parameter", "data"):
        return frozenset({node})
    return frozenset().union(*map(variables, node.args))


def has(node: Node, op: str) -> bool:
    """Whether a tree depends on any "parameter", or on any "data"."""
    return any(variable.op == op for variable in variables(node))


def replace(node: Node, leaves: Mapping[Node, Node]) -> Node:
    """The tree with some leaves replaced, and otherwise as it was written."""
    if not node.args:
        return leaves.get(node, node)
    return Node(node.op, tuple(replace(argument, leaves) for argument in node.args))


def substitute(node: Node, old: Node, new: Node) -> Node:
    """The tree with one part replaced wherever it occurs."""
    if node == old:
        return new
    return Node(node.op, tuple(substitute(each, old, new) for each in node.args), node.value)


def simplify(node: Node) -> Node:
    """The tree without its additions of zero, multiplications by one, and the like."""
    arguments = [simplify(argument) for argument in node.args]
    if node.op in SIMPLIFYING:
        return SIMPLIFYING[node.op](*arguments)
    return Node(node.op, tuple(arguments), node.value)
