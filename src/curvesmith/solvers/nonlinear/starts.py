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
from curvesmith.kernels.optimise.draws import MATCH, ORDER_ONE, RANK, RATE, SHARE, WAVE, Heuristics

Path = tuple[tuple[Node, int], ...]  # each ancestor and which of its arguments leads back, upward

# How much a guess at another parameter counts against a heuristic. Leaving out an addend that holds
# one counts least, since what remains is still in the right units.
LEFT_OUT, UNSETTLED, LINEAR, FROM_Y = 1, 2, 20, 6


class _Heuristic(NamedTuple):
    doubt: int
    kind: int
    term: Node
    target: Node
    power: Node
    positive: bool
    unknowns: frozenset[Node]  # those on whose settling it could change


def plan_draws(
    curve: Node,
    names: Sequence[str],
    linear: Sequence[str],
    columns: int,
    positive: Collection[str],
) -> Heuristics:
    """Heuristics for an expanded formula. Their program sees y as one more column of data."""
    assembler, table, outputs = Assembler(columns + 1, names), [], []
    doubts = {parameter(name): LINEAR if name in linear else UNSETTLED for name in names}
    paths = {name: list(_paths(curve, parameter(name))) for name in names if name not in linear}
    waiting = {name: _best_heuristics(paths[name], doubts, data(columns)) for name in paths}
    axes: list[tuple[bool, int]] = []
    while waiting:
        name = min(waiting, key=lambda name: waiting[name][0].doubt)
        heuristics = waiting.pop(name)
        del doubts[parameter(name)]
        for other, (earlier, *_) in waiting.items():
            if parameter(name) in earlier.unknowns:
                waiting[other] = _best_heuristics(paths[other], doubts, data(columns))
        for rank, (_, kind, term, target, exponent, is_even, _) in enumerate(heuristics):
            assembler.segment(parts := [term, target, exponent])
            outputs += parts
            whole = call("+", *parts)
            axes += [(kind != WAVE, each) for each in leaves(whole, "data") if each < columns]
            leader = next((names.index(other) for other in leaves(whole, "parameter")), -1)
            divides = rank == 0 and exponent.op == "number" and exponent.value < 0
            is_place = kind == MATCH and not has(term, "data")
            is_positive = is_even or name in positive
            table.append((names.index(name), kind, is_positive, leader, divides, is_place, rank))
    axis = min(axes, key=lambda each: each[0], default=(True, 0))[1]
    return Heuristics(
        assembler.program(outputs), np.array(table, np.int64).reshape(-1, RANK + 1), axis
    )


def _best_heuristics(paths: Sequence[Path], doubts: dict[Node, int], y: Node) -> list[_Heuristic]:
    """One of each kind among the least doubtful, since any one of them may be a poor guide."""
    found = sorted((_climb(path, doubts, y) for path in paths), key=lambda each: each.doubt)
    found = found or [_Heuristic(0, ORDER_ONE, ONE, ONE, ONE, False, frozenset())]
    unknowns = frozenset().union(*(each.unknowns for each in found))
    by_kind: dict[int, _Heuristic] = {}
    for each in found:
        if each.doubt <= max(found[0].doubt, LEFT_OUT):
            by_kind.setdefault(each.kind, each._replace(unknowns=unknowns))
    return list(by_kind.values())


def _paths(node: Node, unknown: Node, above: Path = ()) -> Iterator[Path]:
    if node == unknown:
        yield above
    for index, argument in enumerate(node.args):
        if unknown in variables(argument):
            yield from _paths(argument, unknown, ((node, index), *above))


def _climb(path: Path, doubts: dict[Node, int], y: Node) -> _Heuristic:
    term, exponent, beside, doubt, positive = ONE, ONE, ZERO, 0, False
    passed: frozenset[Node] = frozenset()

    def guessed(node: Node) -> Node:
        nonlocal doubt
        known, is_partial = _known_addends(node, doubts)
        if is_partial and has(known, "data"):
            doubt += LEFT_OUT
            return known
        unknown = variables(node) & doubts.keys()
        doubt += sum(doubts[each] for each in unknown)
        return replace(node, dict.fromkeys(unknown, ONE)) if unknown else node

    def heuristic(kind: int, target: Node = ONE) -> _Heuristic:
        if kind == MATCH and not (has(term, "data") or has(target, "data")):
            kind = SHARE
        return _Heuristic(doubt, kind, term, target, exponent, positive, passed)

    for node, index in path:
        other, passed = node.args[-1 - index], variables(node)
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
