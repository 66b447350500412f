"""Derivatives, inverses, and which parameters enter a formula linearly."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import islice

from curvesmith.errors import InputError
from curvesmith.formula.functions import COMPARISONS, CONSTANTS, FUNCTIONS
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import (
    ONE,
    ZERO,
    Node,
    add,
    call,
    choose,
    data,
    divide,
    leaves,
    multiply,
    negate,
    number,
    parameter,
    power,
    replace,
    simplify,
    subtract,
    variables,
    walk,
)

# A meaning may repeat its argument, so that nesting multiplies the number of nodes.
LARGEST_EXPANSION = 1000
# Beyond this, the two terms of erfcx's derivative cancel, and its asymptotic series is the better.
ERFCX_TAIL = 100
ERFCX_SLOPE = f"""s = 1/u^2; tail = -s*(1 - s*(1.5 - s*(3.75 - s*13.125)))/{math.sqrt(math.pi)};
    if(u > {ERFCX_TAIL}, tail, 2*u*erfcx(u) - {2 / math.sqrt(math.pi)})"""


def _applied(template: str, *arguments: Node) -> Node:
    names = (Node("name", (), name) for name in "uvw")
    return replace(parse(template).right, dict(zip(names, arguments, strict=False)))


def bind(node: Node, columns: Mapping[str, int]) -> Node:
    """Give each name its meaning: a column, else a constant, else a parameter."""
    meanings = {}
    for name in leaves(node, "name"):
        other = Node("constant", (), name) if name in CONSTANTS else parameter(name)
        meanings[Node("name", (), name)] = data(columns[name]) if name in columns else other
    return replace(node, meanings)


def expand(node: Node) -> Node:
    """The same tree, simplified, in the operations that `derivative` and the machine know."""
    return simplify(_expanded(node))


def _expanded(node: Node) -> Node:
    if node.op == "constant":
        return number(CONSTANTS[node.value])
    if node.op == "^" and node.args[0] == Node("constant", (), "e"):
        return call("exp", _expanded(node.args[1]))
    if meaning := FUNCTIONS[node.op].meaning if node.op in FUNCTIONS else COMPARISONS.get(node.op):
        meant = _applied(meaning, *map(_expanded, node.args))
        if next(islice(walk(meant), LARGEST_EXPANSION, None), None):
            raise InputError(f"The formula nests {node.op} and its like too deeply. Simplify it.")
        return _expanded(meant)
    arguments = tuple(simplify(a) if a.op == "neg" else a for a in map(_expanded, node.args))
    if node.op == "/" and arguments[0].op == arguments[1].op == "number" and arguments[1].value:
        return number(arguments[0].value / arguments[1].value)
    return Node(node.op, arguments, node.value)


@lru_cache(maxsize=8192)
def derivative(node: Node, by: Node) -> Node:
    """The derivative of an expanded tree by a parameter or a column."""
    if by not in variables(node):
        return ZERO
    if node == by:
        return ONE
    slopes = [derivative(argument, by) for argument in node.args]
    match node.op, node.args:
        case "+", _:
            return add(*slopes)
        case "-", _:
            return subtract(*slopes)
        case "neg", _:
            return negate(*slopes)
        case "<", _:
            return ZERO
        case "if", (test, _, _):
            return choose(test, *slopes[1:])
        case "*", (a, b):
            return add(multiply(slopes[0], b), multiply(a, slopes[1]))
        case "/", (_, b):
            return divide(subtract(slopes[0], multiply(node, slopes[1])), b)
        case "^", (base, exponent):
            lowered = multiply(exponent, power(base, subtract(exponent, ONE)))
            if exponent.op != "number" and slopes[1] != ZERO:
                lowered = divide(multiply(exponent, node), base)  # saves a second power
            return add(
                multiply(lowered, slopes[0]), multiply(multiply(node, call("log", base)), slopes[1])
            )
    result = ZERO
    for partial, slope in zip(_partial_derivatives(node), slopes, strict=True):
        result = add(result, multiply(partial, slope))
    return result


def _partial_derivatives(node: Node) -> list[Node]:
    match node.op, node.args:
        case "voigt", arguments:
            return [call(f"voigt by {each}", *arguments) for each in ("x", "sigma", "gamma")]
        case "gamma", (u,):
            return [multiply(node, call("digamma", u))]
        case "lgamma", (u,):
            return [call("digamma", u)]
        case "erfcx", (u,):
            return [simplify(_applied(ERFCX_SLOPE, u))]
    return [simplify(_applied(template, *node.args)) for template in FUNCTIONS[node.op].derivatives]


def is_linear(node: Node, unknowns: frozenset[Node]) -> bool:
    """Whether a tree is a sum of the unknowns, each times something that holds none of them."""
    involved = [not unknowns.isdisjoint(variables(argument)) for argument in node.args]
    if not any(involved):
        return True
    allowed = {"+": True, "-": True, "neg": True, "*": not all(involved), "/": not involved[-1]}
    allowed["if"] = not involved[0]
    return allowed.get(node.op, False) and all(is_linear(part, unknowns) for part in node.args)


def linear_parameters(node: Node, names: Iterable[str]) -> tuple[str, ...]:
    """A large set of the names in which a tree is linear all at once."""

    def greedy(order: Iterable[str]) -> list[str]:
        chosen: list[str] = []
        for name in order:
            if is_linear(node, frozenset(map(parameter, [*chosen, name]))):
                chosen.append(name)
        return chosen

    names = [name for name in names if is_linear(node, frozenset({parameter(name)}))]
    if is_linear(node, frozenset(map(parameter, names))):
        return tuple(names)
    # In a*(b + c*x), taking `a` first would shut out both of the others.
    best = max(
        (greedy(names[first:] + names[:first]) for first in range(len(names))), key=len, default=[]
    )
    return tuple(name for name in names if name in best)


def inverse(node: Node, unknown: Node) -> Node | None:
    """The function of `unknown` that undoes a tree in which it occurs, or None if there is none."""
    result = unknown
    while node != unknown:
        holders = [unknown in variables(argument) for argument in node.args]
        if sum(holders) != 1:
            # y/(1 - y) is the one common transform that names y twice.
            if node == divide(unknown, subtract(ONE, unknown)):
                return divide(result, add(ONE, result))
            return None
        first, other = holders[0], node.args[-1 if holders[0] else 0]
        match node.op:
            case "neg":
                result = negate(result)
            case "+":
                result = subtract(result, other)
            case "-":
                result = add(result, other) if first else subtract(other, result)
            case "*":
                result = divide(result, other)
            case "/":
                result = multiply(result, other) if first else divide(other, result)
            case "^" if first:
                result = power(result, divide(ONE, other))
            case "^":
                result = divide(call("log", result), call("log", other))
            case name if name in FUNCTIONS and (template := FUNCTIONS[name].inverse):
                result = _applied(template, result)
            case _:
                return None
        node = node.args[holders.index(True)]
    return result
