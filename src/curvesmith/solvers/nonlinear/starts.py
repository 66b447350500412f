"""Read from a formula's structure how each nonlinear parameter relates to the data.

From each place where a parameter occurs, climb the tree until something fixes its scale: an
exponential or a wave that it feeds, a known quantity that it is added to, or y itself. Parameters
are settled in turn, the least ambiguous first, and later ones may refer to earlier ones. So in
exp(-(x - m)^2/s^2), m is drawn among the x values, and then s to suit the distances from m.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from curvesmith.formula.assemble import Assembler
from curvesmith.formula.tree import (
    ONE,
    ZERO,
    Node,
    add,
    call,
    data,
    divide,
    has,
    leaves,
    multiply,
    negate,
    number,
    parameter,
    power,
    replace,
    variables,
)
from curvesmith.kernels.optimise.draws import MATCH, ORDER_ONE, RATE, WAVE, Heuristics

Path = tuple[tuple[Node, int], ...]  # each ancestor and which of its arguments leads back, upward

# How much a guess at another parameter counts against a heuristic.
UNSETTLED, LINEAR, FROM_Y = 1, 10, 3


class _Heuristic(NamedTuple):
    doubt: int
    kind: int
    term: Node
    target: Node
    power: Node
    positive: bool


def plan_draws(
    curve: Node,
    nonlinear: Sequence[str],
    linear: Sequence[str],
    columns: int,
    positive: Collection[str],
) -> Heuristics:
    """Heuristics for an expanded formula. Their program sees y as one more column of data."""
    assembler, table, outputs = Assembler(columns + 1, nonlinear), [], []
    waiting = list(nonlinear)
    while waiting:
        doubts = {parameter(name): UNSETTLED for name in waiting} | {
            parameter(name): LINEAR for name in linear
        }
        name, heuristic = min(
            (
                (name, _best_heuristic(curve, parameter(name), doubts, data(columns)))
                for name in waiting
            ),
            key=lambda option: option[1].doubt,
        )
        waiting.remove(name)
        parts = [heuristic.term, heuristic.target, heuristic.power]
        assembler.segment(parts)
        outputs += parts
        leaders = [nonlinear.index(other) for part in parts for other in leaves(part, "parameter")]
        table.append(
            (
                nonlinear.index(name),
                heuristic.kind,
                heuristic.positive or name in positive,
                (*leaders, -1)[0],
            )
        )
    return Heuristics(assembler.program(outputs), np.array(table, np.int64).reshape(-1, 4))


def _best_heuristic(curve: Node, unknown: Node, doubts: dict[Node, int], y: Node) -> _Heuristic:
    heuristics = (_climb(path, doubts, y) for path in _paths(curve, unknown))
    return min(
        heuristics,
        key=lambda heuristic: heuristic.doubt,
        default=_Heuristic(0, ORDER_ONE, ONE, ONE, ONE, False),
    )


def _paths(node: Node, unknown: Node, above: Path = ()) -> Iterator[Path]:
    if node == unknown:
        yield above
    for index, argument in enumerate(node.args):
        if unknown in variables(argument):
            yield from _paths(argument, unknown, ((node, index), *above))


def _climb(path: Path, doubts: dict[Node, int], y: Node) -> _Heuristic:
    term, exponent, beside, doubt, positive = ONE, ONE, ZERO, 0, False

    def guessed(node: Node) -> Node:
        nonlocal doubt
        unknown = variables(node) & doubts.keys()
        doubt += sum(doubts[each] for each in unknown)
        return replace(node, dict.fromkeys(unknown, ONE)) if unknown else node

    def heuristic(kind: int, target: Node = ONE) -> _Heuristic:
        return _Heuristic(doubt, kind, term, target, exponent, positive)

    for node, index in path:
        other = node.args[-1 - index]
        if node.op == "if" and index:
            continue
        if node.op in ("+", "-", "neg"):
            if node.op == "neg" or (node.op == "-" and index == 1):
                term, beside = negate(term), negate(beside)
            if node.op != "neg":
                known, is_partial = _known_addends(other, doubts)
                beside = add(beside, negate(known) if node.op == "-" and index == 0 else known)
                doubt += UNSETTLED * (is_partial and has(other, "data") and not has(term, "data"))
            continue
        if node.op in ("sin", "cos") and (
            beside == ZERO or not has(beside, "data") or not has(term, "data")
        ):
            return heuristic(WAVE)
        if beside != ZERO:
            return heuristic(MATCH, negate(beside))
        match node.op:
            case "*":
                term = multiply(term, guessed(other))
            case "/" if index == 0:
                term = divide(term, guessed(other))
            case "/":
                term, exponent = divide(guessed(other), term), negate(exponent)
            case "^" if index == 1 and variables(other):
                return heuristic(ORDER_ONE)
            case "^" if index == 1:
                term = multiply(term, call("log", other))
                return heuristic(RATE)
            case "^" if other.op != "number" and has(term, "data"):
                return heuristic(MATCH)
            case "^" | "sqrt" | "abs":
                raised = (
                    guessed(other) if node.op == "^" else number(0.5 if node.op == "sqrt" else 1)
                )
                positive |= (
                    term == ONE
                    or node.op == "abs"
                    or (raised.op == "number" and raised.value % 2 == 0)
                )
                term, exponent = power(call("abs", term), raised), multiply(exponent, raised)
            case "voigt" if index:
                positive = True
                term, exponent = divide(guessed(node.args[0]), term), negate(exponent)
                return heuristic(RATE)
            case "max" | "min" | "<":
                return heuristic(MATCH, guessed(other))
            case "log" | "sign":
                return heuristic(MATCH, ONE if has(term, "data") else data(0))
            case _:
                return heuristic(RATE)
    doubt += FROM_Y
    return heuristic(MATCH, add(y, negate(beside)))


def _known_addends(node: Node, doubts: dict[Node, int]) -> tuple[Node, bool]:
    """The sum of a node's addends that hold no unknown, and whether any was left out."""
    if variables(node).isdisjoint(doubts):
        return node, False
    if node.op not in ("+", "-", "neg"):
        return ZERO, True
    known = [_known_addends(argument, doubts)[0] for argument in node.args]
    known[-1] = known[-1] if node.op == "+" else negate(known[-1])
    return add(*known) if len(known) == 2 else known[0], True
