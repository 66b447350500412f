"""Rewrite a formula so that float64 can compute it wherever mathematics gives it a value."""

from curvesmith.formula.calculus import derivative
from curvesmith.formula.cancel import less_square
from curvesmith.formula.tree import (
    ONE,
    SIMPLIFYING,
    ZERO,
    Node,
    call,
    divide,
    factors,
    has,
    multiply,
    negate,
    number,
    parameter,
    simplify,
    substitute,
    walk,
)

HIGHEST_ORDER = 4  # of a zero that l'Hopital's rule is asked to cancel
LARGEST_QUOTIENT = 400  # in nodes, since each derivative multiplies them
_VANISHING = parameter("")
_AT_ZERO = dict.fromkeys(("exp", "cos", "erfc", "erfcx"), ONE) | dict.fromkeys(
    ("sin", "atan", "tanh", "asinh", "erf", "expm1", "log1p", "sqrt"), ZERO
)
# These have corners, or no second derivative that the machine knows.
_NOT_SMOOTH = {"abs", "sign", "max", "min", "<", "if", "voigt", "gamma", "lgamma"}


def stabilised(node: Node) -> Node:
    """An expanded tree with limits for 0/0 and 0*log(0), and safe forms of exp*erfc and 1 - exp."""
    if not node.args or not has(node, "data"):
        return node
    node = Node(node.op, tuple(map(stabilised, node.args)))
    match node.op, node.args:  # or a search would fit the rounding errors of a tiny exponent
        case "-", (one, Node("exp", (u,))) if one == ONE:
            return negate(call("expm1", u))
        case "-", (Node("exp", (u,)), one) if one == ONE:
            return call("expm1", u)
    if node.op == "/":
        return _with_limit(node)
    return _with_log_limit(_fused(node)) if node.op == "*" else node


def _fused(product: Node) -> Node:
    parts = [part for part in factors(product) if has(part, "data")]
    growth = next((part for part in parts if part.op == "exp"), None)
    for part in parts if growth else ():
        if growth and (argument := _erfc_argument(part)):
            fused = _exp_erfc(growth.args[0], argument)
            return simplify(_with_factor(_with_factor(product, growth, ONE), part, fused))
    return product


def _exp_erfc(u: Node, v: Node) -> Node:
    """exp(u)*erfc(v), with no factor larger than the product needs."""
    is_negative = call("<", v, ZERO)
    size = call("if", is_negative, negate(v), v)
    tail = multiply(call("exp", less_square(u, v)), call("erfcx", size))
    return call("if", is_negative, call("-", call("*", number(2), call("exp", u)), tail), tail)


def _erfc_argument(node: Node) -> Node | None:
    """The v for which a tree is erfc(v)."""
    match node.op, node.args:
        case "erfc", (v,):
            return v
        case "-", (one, Node("erf", (v,))) if one == ONE:
            return v
        case "+", (one, Node("erf", (v,))) | (Node("erf", (v,)), one) if one == ONE:
            return negate(v)
    return None


def _with_factor(product: Node, old: Node, new: Node) -> Node:
    """With the first factor that is `old` replaced."""
    if product == old:
        return new
    arguments = list(product.args)
    index = 0 if old in factors(arguments[0]) else 1
    arguments[index] = _with_factor(arguments[index], old, new)
    return Node(product.op, tuple(arguments))


def _with_log_limit(product: Node) -> Node:
    for log, other in (product.args, product.args[::-1]) if product.op == "*" else ():
        if log.op == "log" and has(log, "data") and _vanishes(other, log.args[0]):
            return call("if", log.args[0], product, ZERO)
    return product


def _with_limit(quotient: Node) -> Node:
    """Where some part of the divisor makes both sides zero, l'Hopital's rule gives the value."""
    for part in dict.fromkeys(walk(quotient.args[1])):
        if not (has(part, "data") and all(_vanishes(side, part) for side in quotient.args[::-1])):
            continue
        top, bottom = (substitute(side, part, _VANISHING) for side in quotient.args)
        for _ in range(HIGHEST_ORDER):
            if not _can_differentiate(call("/", top, bottom)):
                break
            top, bottom = derivative(top, _VANISHING), derivative(bottom, _VANISHING)
            above, below = _at_zero(top, _VANISHING), _at_zero(bottom, _VANISHING)
            if below != ZERO:
                return call("if", part, quotient, divide(above, below))
            if above != ZERO:
                break
    return quotient


def _can_differentiate(node: Node) -> bool:
    parts = list(walk(node))
    return len(parts) <= LARGEST_QUOTIENT and not any(
        part.op in _NOT_SMOOTH and _VANISHING in walk(part) for part in parts
    )


def _vanishes(node: Node, part: Node) -> bool:
    return _at_zero(node, part) == ZERO


def _at_zero(node: Node, part: Node) -> Node:
    """The tree where one of its parts is zero, worked out as far as that is plain."""
    if node == part:
        return ZERO
    arguments = [_at_zero(argument, part) for argument in node.args]
    if node.op in _AT_ZERO and arguments[0] == ZERO:
        return _AT_ZERO[node.op]
    if node.op == "log" and arguments[0] == ONE:
        return ZERO
    if node.op == "^" and arguments[0] == ZERO and arguments[1].op == "number":
        return ZERO if arguments[1].value > 0 else call("^", *arguments)
    if node.op in SIMPLIFYING and not (node.op == "/" and arguments[1] == ZERO):
        return SIMPLIFYING[node.op](*arguments)
    return Node(node.op, tuple(arguments), node.value)
