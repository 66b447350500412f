"""Multiply a tree out, so that large terms cancel in algebra and not in float64."""

from collections import Counter
from functools import reduce
from typing import TypeAlias

from curvesmith.formula.tree import (
    ONE,
    Node,
    call,
    divide,
    multiply,
    number,
    power,
    sum_of,
    variables,
)
from curvesmith.tolerances import ROUNDING

MOST_TERMS = 40
# Each product of powers of other trees, with its coefficient.
Monomial: TypeAlias = frozenset[tuple[Node, int]]
Polynomial: TypeAlias = dict[Monomial, float]
Meanings: TypeAlias = dict[Node, Polynomial]


def less_square(u: Node, v: Node) -> Node:
    """u - v^2, multiplied out if that leaves at most one term, as it does for a broadened decay.

    x may be measured from one of the parameters to that end.
    """
    leaves = sorted(variables(u) | variables(v), key=repr)
    columns, parameters = (
        [each for each in leaves if each.op == op] for op in ("data", "parameter")
    )
    shifts = [{x: _atom(call("-", x, p)) | _atom(p)} for x in columns for p in parameters]
    for meanings in ({}, *shifts):
        terms = _sum(_polynomial(u, meanings), _square(v, meanings), -1)
        if len(terms) <= 1:
            return sum_of([_tree(*term) for term in terms.items()])
    return call("-", u, call("*", v, v))


def _atom(node: Node) -> Polynomial:
    return {frozenset({(node, 1)}): 1.0}


def _polynomial(node: Node, meanings: Meanings) -> Polynomial:
    match node.op, node.args:
        case "number", _:
            return {frozenset(): node.value}
        case "sqrt", (Node("number", _, value),) if value > 0:
            return {frozenset(): value**0.5}
        case "neg", (a,):
            return _sum({}, _polynomial(a, meanings), -1)
        case "+" | "-", (a, b):
            sign = 1 if node.op == "+" else -1
            return _sum(_polynomial(a, meanings), _polynomial(b, meanings), sign)
        case "*" | "/", (a, b):
            return _product(node, _polynomial(a, meanings), _polynomial(b, meanings))
        case "^", (a, Node("number", _, 2)):
            return _square(a, meanings)
    return meanings.get(node) or _atom(node)


def _square(node: Node, meanings: Meanings) -> Polynomial:
    if node.op == "sqrt":
        return _polynomial(node.args[0], meanings)
    if node.op in ("*", "/"):
        a, b = (call("^", each, number(2)) for each in node.args)
        return _polynomial(call(node.op, a, b), meanings)
    terms = _polynomial(node, meanings)
    return _product(call("*", node, node), terms, terms)


def _sum(a: Polynomial, b: Polynomial, sign: int = 1) -> Polynomial:
    sums = {key: a.get(key, 0) + sign * b.get(key, 0) for key in a | b}
    return {key: value for key, value in sums.items() if abs(value) > ROUNDING * abs(a.get(key, 0))}


def _product(node: Node, a: Polynomial, b: Polynomial) -> Polynomial:
    """Of a product or a quotient, given its two sides."""
    sign = 1 if node.op == "*" else -1
    if len(a) * len(b) > MOST_TERMS or (sign < 0 and (len(b) != 1 or 0 in b.values())):
        return _atom(node)
    result: Polynomial = {}
    for first, left in a.items():
        for second, right in b.items():
            powers = Counter(dict(first))
            powers.update({base: sign * exponent for base, exponent in second})
            key = frozenset(each for each in powers.items() if each[1])
            result = _sum(result, {key: left * right if sign > 0 else left / right})
    return result


def _tree(monomial: Monomial, coefficient: float) -> Node:
    parts = sorted(monomial, key=repr)
    top, bottom = (
        reduce(multiply, [power(base, number(side * n)) for base, n in parts if side * n > 0], ONE)
        for side in (1, -1)
    )
    return divide(multiply(number(coefficient), top), bottom)
