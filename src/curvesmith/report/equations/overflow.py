"""Make an equation as code give a value wherever the fitted curve has one."""

import math

from curvesmith.formula.calculus import expand
from curvesmith.formula.stable import stabilised
from curvesmith.formula.tree import ONE, ZERO, Node, call, negate, number, substitute, walk

LARGEST_EXPONENT = 700  # of e, with room for a factor before float64 overflows at 709
STEEP_POWER = 20  # a lower power overflows only for a base of 1e15 or more


def guarded(node: Node) -> Node:
    """The tree as it was written, but for the products and quotients that the fit must guard.

    Those are exp*erfc, which overflows, and the likes of sin(x)/x, which have only a limit.
    """
    if node.op in ("*", "/") and _count_guards(node) > sum(map(_count_guards, node.args)):
        return _shortened(stabilised(expand(node)))
    return Node(node.op, tuple(map(guarded, node.args)), node.value)


def _count_guards(node: Node) -> int:
    plain = expand(node)
    before, after = ([part.op for part in walk(each)] for each in (plain, stabilised(plain)))
    return after.count("if") - before.count("if")


def _shortened(node: Node) -> Node:
    """The guard of exp(u)*erfc(v) with one erfcx in it, which C and Excel have to spell out."""
    match node.op, node.args:
        case "if", (Node("<", (v, _)) as test, Node("-", (Node("*", (_, growth)), _)), tail) if (
            growth.op == "exp" and node.args[1].args[1] == tail
        ):
            tail = substitute(tail, call("if", test, negate(v), v), call("abs", v))
            # NumPy works out both branches, and would warn of an overflow in the idle one.
            growth = call("exp", call("min", *growth.args, number(LARGEST_EXPONENT)))
            plain = call("*", growth, call("erfc", v))
            return call("if", test, plain, substitute(tail, call("exp", ZERO), ONE))
    return Node(node.op, tuple(map(_shortened, node.args)), node.value)


def capped(node: Node, room: float = math.inf) -> Node:
    """The tidy tree, with a ceiling on whatever only shrinks the result as it grows.

    Where floating point gives infinity, and so the right plateau, a spreadsheet gives an error.
    `room` is the largest logarithm that the node may have, if it is such a part.
    """
    match node.op, node.args:
        case "/", (top, bottom):
            return call("/", capped(top), capped(bottom, LARGEST_EXPONENT))
        case "exp", (exponent,) if room < math.inf:
            return call("exp", call("min", capped(exponent), number(math.floor(room))))
        case "exp", (exponent,) if exponent.op == "neg":
            return call("exp", capped(exponent, LARGEST_EXPONENT))
        case "^", (base, power) if room < math.inf and base.op == "number" and base.value > 1:
            most = number(math.floor(room / math.log(base.value)))
            return call("^", base, _within(capped(power), call("neg", most), most))
        case "^", (base, power) if room < math.inf and power.op == "number":
            inner = capped(base, room / max(power.value, 1))
            if inner == base and power.value > STEEP_POWER:
                most = number(float(f"{math.exp(room / power.value):.5g}"))
                # Only a whole power takes a negative base, which a floor would change.
                least = number(float(f"{1 / most.value:.5g}"))
                inner = _within(base, least, most) if power.value % 1 else call("min", base, most)
            return call("^", inner, power)
        case (("sum" | "neg" | "*"), parts):
            return call(node.op, *(capped(part, room) for part in parts))
    return Node(node.op, tuple(map(capped, node.args)), node.value)


def _within(node: Node, least: Node, most: Node) -> Node:
    """LibreOffice also gives an error for a power that underflows."""
    return call("max", call("min", node, most), least)
