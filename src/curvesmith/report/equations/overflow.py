"""Keep a curve that levels out from overflowing on the way.

Where floating point gives infinity, and so the right plateau, a spreadsheet gives an error.
"""

import math

from curvesmith.formula.tree import Node, call, number

LARGEST_EXPONENT = 700  # of e, with room for a factor before float64 overflows at 709
STEEP_POWER = 20  # a lower power overflows only for a base of 1e15 or more


def capped(node: Node, room: float = math.inf) -> Node:
    """The tidy tree, with a ceiling on whatever only shrinks the result as it grows.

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
