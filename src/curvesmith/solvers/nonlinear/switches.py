"""Find the parameters at which a formula steps or breaks, as k in sign(x - k) or max(x - k, 0)."""

from collections.abc import Sequence
from typing import NamedTuple

from curvesmith.formula.assemble import assemble
from curvesmith.formula.calculus import derivative
from curvesmith.formula.tree import (
    ZERO,
    Node,
    call,
    data,
    leaves,
    multiply,
    number,
    parameter,
    replace,
    simplify,
    subtract,
    walk,
)
from curvesmith.kernels.evaluate.machine import Program
from curvesmith.solvers.nonlinear.structure import offset_of

JUMPS, KINKS = ("sign", "<"), ("abs", "max", "min")


class Switch(NamedTuple):
    place: int  # among the parameters
    column: int
    may_jump: bool
    is_pure_step: bool  # whether the curve is the same anywhere between two rows
    moving: tuple[int, ...]  # the linear parameters whose columns it changes
    steady: tuple[int, ...]
    # For the left side and then the right: the moving columns, the offset, and the slopes of those
    # in the switch's place. Last, the steady columns.
    program: Program
    sides: Program  # the whole curve as it is on the left, and as it is on the right


def switches_of(
    curve: Node, names: Sequence[str], linear: Sequence[str], columns: int
) -> list[Switch]:
    found: dict[str, dict[Node, tuple[int, float]]] = {}
    for node in walk(curve):
        if node.op in JUMPS + KINKS and (crossing := _crossing(subtract(*(*node.args, ZERO)[:2]))):
            name, column, direction = crossing
            found.setdefault(name, {})[node] = column, direction
    return [
        _switch(curve, names, linear, columns, name, nodes)
        for name, nodes in found.items()
        if len({column for column, _ in nodes.values()}) == 1
    ]


def _crossing(difference: Node) -> tuple[str, int, float] | None:
    """If a tree is a number times x - k: k's name, x's column, and that number's sign."""
    names, columns = leaves(difference, "parameter"), leaves(difference, "data")
    if len(names) != 1 or len(columns) != 1:
        return None
    k, x = parameter(names[0]), data(columns[0])
    slope = derivative(difference, x)
    if slope.op != "number" or slope == ZERO or derivative(difference, k) != number(-slope.value):
        return None
    is_zero_at_k = simplify(replace(difference, {k: ZERO, x: ZERO})) == ZERO
    return (names[0], columns[0], 1.0 if slope.value > 0 else -1.0) if is_zero_at_k else None


def _switch(
    curve: Node,
    names: Sequence[str],
    linear: Sequence[str],
    columns: int,
    name: str,
    nodes: dict[Node, tuple[int, float]],
) -> Switch:
    k = parameter(name)
    signs = [{node: side * sign for node, (_, sign) in nodes.items()} for side in (-1, 1)]
    sides = [simplify(_decided(curve, each)) for each in signs]
    slopes = {each: derivative(curve, parameter(each)) for each in linear}
    moving = [each for each in linear if k in walk(slopes[each])]
    steady = [each for each in linear if each not in moving]
    outputs = []
    for side in sides:
        values = [*(derivative(side, parameter(each)) for each in moving), offset_of(side, linear)]
        outputs += values + [derivative(value, k) for value in values]
    return Switch(
        names.index(name),
        next(iter(nodes.values()))[0],
        any(node.op in JUMPS for node in nodes),
        not any(k in walk(side) for side in sides),
        tuple(map(names.index, moving)),
        tuple(map(names.index, steady)),
        assemble([outputs + [slopes[each] for each in steady]], columns, names),
        assemble([sides], columns, names),
    )


def _decided(node: Node, signs: dict[Node, float]) -> Node:
    """The tree, given the sign of the first argument less the second at some of its nodes."""
    arguments = [_decided(argument, signs) for argument in node.args]
    if node.op == "if" and (test := simplify(arguments[0])).op == "number":
        return arguments[1 if test.value else 2]
    if (sign := signs.get(node)) is None:
        return call(node.op, *arguments) if arguments else node
    match node.op:
        case "sign":
            return number(sign)
        case "<":
            return number(sign < 0)
        case "abs":
            return multiply(number(sign), arguments[0])
    return arguments[(node.op == "max") == (sign < 0)]
