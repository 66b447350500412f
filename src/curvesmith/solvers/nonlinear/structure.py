"""Read a formula as a sum of terms, such as peaks, decays or waves, with their own parameters."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from curvesmith.formula.calculus import derivative, linear_parameters
from curvesmith.formula.tree import (
    ZERO,
    Node,
    call,
    divide,
    has,
    leaves,
    multiply,
    number,
    parameter,
    replace,
    simplify,
    sum_of,
    variables,
    walk,
)

BOUNDED_FUNCTIONS = ("atan", "tanh", "erf", "erfc", "sign", "<")


class Term(NamedTuple):
    """Its parameters are places among the formula's, in an order that like terms share."""

    nonlinear: tuple[int, ...]
    linear: tuple[int, ...]
    tree: Node
    shape: Node  # the tree with its own parameters numbered, which is equal for like terms
    has_waves: bool
    centre: tuple[int, int] | None  # a parameter that is taken from a column, and that column


class Structure(NamedTuple):
    nonlinear: tuple[int, ...]
    linear: tuple[int, ...]
    terms: tuple[Term, ...]
    shared: tuple[int, ...]  # the nonlinear parameters of no one term
    base: tuple[int, ...]  # the linear ones of no term, such as a baseline's
    amplitudes: tuple[int, ...]  # the linear ones that multiply something nonlinear
    wave_columns: tuple[int, ...]

    @property
    def families(self) -> list[list[Term]]:
        """Each set of two or more like terms."""
        by_shape: dict[Node, list[Term]] = {}
        for term in self.terms:
            by_shape.setdefault(term.shape, []).append(term)
        return [family for family in by_shape.values() if len(family) > 1]


def structure_of(curve: Node, names: Sequence[str]) -> Structure:
    """Of an expanded tree with these parameters."""
    place = {name: index for index, name in enumerate(names)}
    linear = linear_parameters(curve, names)
    columns = {name: derivative(curve, parameter(name)) for name in linear}
    in_offset = leaves(offset_of(curve, linear), "parameter")
    reach = {
        name: frozenset(each for each in linear if parameter(name) in variables(columns[each]))
        for name in names
        if name not in linear and name not in in_offset
    }
    terms = []
    for amplitudes, own in _groups(reach):
        parts = [multiply(parameter(each), columns[each]) for each in linear if each in amplitudes]
        tree = sum_of(parts)
        members = [name for name in leaves(tree, "parameter") if name in own or name in amplitudes]
        numbered = {parameter(name): parameter(f"#{index}") for index, name in enumerate(members)}
        centres = [(place[name], column) for name, column in _centres(tree) if name in own]
        terms.append(
            Term(
                tuple(place[name] for name in members if name in own),
                tuple(place[name] for name in members if name in amplitudes),
                tree,
                replace(tree, numbered),
                bool(_wave_columns(tree)),
                centres[0] if centres else None,
            )
        )
    taken = {index for term in terms for index in term.nonlinear + term.linear}
    nonlinear = tuple(place[name] for name in names if name not in linear)
    return Structure(
        nonlinear,
        tuple(place[name] for name in linear),
        tuple(sorted(terms, key=lambda term: min(term.linear))),
        tuple(index for index in nonlinear if index not in taken),
        tuple(place[name] for name in linear if place[name] not in taken),
        tuple(place[name] for name in linear if has(columns[name], "parameter")),
        _wave_columns(curve),
    )


def offset_of(curve: Node, linear: Sequence[str]) -> Node:
    """The part of a curve that none of its linear parameters multiplies."""
    return simplify(replace(curve, {parameter(name): ZERO for name in linear}))


def _groups(reach: dict[str, frozenset[str]]) -> list[tuple[set[str], set[str]]]:
    """Each term's linear and nonlinear names, given the linear ones that each nonlinear reaches.

    The parameters that reach least mark the terms out. One that reaches several terms is shared.
    """
    groups: list[tuple[set[str], set[str]]] = []
    for name in sorted(reach, key=lambda name: len(reach[name])):
        met = [group for group in groups if not reach[name].isdisjoint(group[0])]
        if not met and reach[name]:
            groups.append((set(reach[name]), {name}))
        elif len(met) == 1:
            met[0][0].update(reach[name])
            met[0][1].add(name)
    return groups


def _centres(tree: Node) -> Iterator[tuple[str, int]]:
    for node in walk(tree):
        if node.op == "-" and {each.op for each in node.args} == {"data", "parameter"}:
            yield leaves(node, "parameter")[0], leaves(node, "data")[0]


def _wave_columns(tree: Node) -> tuple[int, ...]:
    """The columns that can turn a sine with a parameter in it any number of times."""

    def unbounded(node: Node) -> Iterator[int]:
        if node.op == "data":
            yield node.value
        for argument in node.args if node.op not in BOUNDED_FUNCTIONS else ():
            yield from unbounded(argument)

    waves = (node for node in walk(tree) if node.op in ("sin", "cos") and has(node, "parameter"))
    return tuple(dict.fromkeys(column for wave in waves for column in unbounded(wave)))


def without_log(curve: Node) -> tuple[Node, float] | None:
    """A tree u and a number c for which the curve is c*log(u), if u shows more linear structure."""
    addends = list(_addends(curve, 1.0))
    for index, (scale, addend) in enumerate(addends):
        if addend.op != "log" or not has(addend, "parameter"):
            continue
        inside = addend.args[0]
        for factor, other in addends[:index] + addends[index + 1 :]:
            if other.op == "log" and abs(factor) == abs(scale):
                inside = (multiply if factor == scale else divide)(inside, other.args[0])
            else:
                inside = multiply(inside, call("exp", multiply(number(factor / scale), other)))
        if linear_parameters(inside, leaves(addend, "parameter")):
            return inside, scale
    return None


def _addends(node: Node, factor: float) -> Iterator[tuple[float, Node]]:
    """The parts of a sum, each with the number that multiplies it."""
    match node.op, node.args:
        case "+" | "-", (a, b):
            yield from _addends(a, factor)
            yield from _addends(b, factor if node.op == "+" else -factor)
        case "neg", (a,):
            yield from _addends(a, -factor)
        case "/", (a, Node("number", _, value)) if value:
            yield from _addends(a, factor / value)
        case "*", (Node("number", _, value), a) | (a, Node("number", _, value)):
            yield from _addends(a, factor * value)
        case _:
            yield factor, node
