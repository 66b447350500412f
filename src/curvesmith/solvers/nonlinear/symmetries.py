"""The changes to a formula's parameters that leave its curve as it is.

They are found once for each formula, by trying every candidate on made-up numbers.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from curvesmith.formula.tree import Node, leaves, parameter, replace, walk
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.machine import evaluate, evaluate_groups
from curvesmith.kernels.optimise.draws import PARAMETER, POSITIVE
from curvesmith.solvers.nonlinear.multistart import SearchPlan
from curvesmith.solvers.nonlinear.structure import Term

PRODUCT_PARTS = {"*", "/", "neg", "number", "parameter", "data"}
PROBE_ROWS, PROBES = 24, 6
SAME = 1e-9  # the relative difference below which made-up values are equal
FEW_PARAMETERS = 10  # among this many nonlinear ones, every pair is tried
FAR_AWAY, STILL_BOUNDED = 80.0, 10.0  # a distance from a centre, and how much larger a term may be


class Flip(NamedTuple):
    leader: int  # the parameter that it can make positive
    signs: Vector


class Phase(NamedTuple):
    place: int
    signs: Vector  # what half a turn does to the parameters


class Family(NamedTuple):
    """Like terms, which can be in any order."""

    places: np.ndarray  # a row of parameters for each term, starting with the one to sort by


class Twin(NamedTuple):
    """A change to nonlinear parameters for which the linear ones, and `scale`, can make up."""

    order: np.ndarray
    signs: Vector
    scale: tuple[int, ...]


class Symmetries(NamedTuple):
    flips: tuple[Flip, ...] = ()
    phases: tuple[Phase, ...] = ()
    families: tuple[Family, ...] = ()
    twins: tuple[Twin, ...] = ()
    centres: tuple[tuple[int, int], ...] = ()  # of peaks and edges, each with its column
    alike: tuple[tuple[int, ...], ...] = ()  # sets of parameters that as a rule share their sign


@lru_cache(maxsize=128)
def symmetries_of(plan: SearchPlan) -> Symmetries:
    if plan.traits.is_monotone or not plan.nonlinear:
        return Symmetries()
    plan = plan.inside_log[0] if plan.inside_log else plan
    with np.errstate(all="ignore"):
        probe = _Probe(plan)
        if not probe.x.size:
            return Symmetries()
        terms = plan.structure.terms
        centres = tuple(term.centre for term in terms if term.centre and probe.is_local(term))
        if plan.traits.conventional:
            return Symmetries(centres=centres, alike=_alike(plan))
        phases = probe.phases()
        flips = probe.flips({phase.place for phase in phases})
        families = _families(plan, {phase.place for phase in phases})
        twins = probe.twins(flips, families)
    return Symmetries(flips, phases, families, twins, centres, _alike(plan))


class _Probe:
    """Made-up parameters and rows at which the formula has a value."""

    def __init__(self, plan: SearchPlan) -> None:
        self.plan, self.size, random = plan, len(plan.names), np.random.default_rng(0)
        self.x, self.point = np.empty((plan.columns, 0)), np.ones(self.size)
        for attempt in range(PROBES):
            point = random.uniform(0.6, 1.7, self.size)
            x = random.uniform(0.2, 3, (plan.columns, PROBE_ROWS)) * (1, 0.2, 5)[attempt % 3]
            x = x[:, np.isfinite(evaluate(plan.slope_program, point, x)).all(axis=0)]
            if x.size > self.x.size:
                self.x, self.point = x, point
            if x.shape[1] == PROBE_ROWS:
                break
        self.slopes = evaluate(plan.slope_program, self.point, self.x)
        self.outputs = [*plan.linear, -1]
        self.columns = self.slopes[self.outputs]

    def columns_at(self, points: list[Vector]) -> Matrix:
        """For each point, the linear parameters' columns and then the offset."""
        program, rows = self.plan.slope_program, self.x.shape[1]
        program = program._replace(cuts=program.cuts[:-1], outputs=program.outputs[self.outputs])
        stack, ends = np.reshape(points, (-1, self.size)), np.arange(len(points) + 1) * rows
        found = evaluate_groups(program, stack, ends, np.tile(self.x, len(points)))
        return found.reshape(len(self.outputs), len(points), rows).swapaxes(0, 1)

    def linear_signs(self, columns: Matrix) -> Vector | None:
        """The signs that make these columns give the same curve, if any do."""
        same, opposite = (
            (np.abs(columns - sign * self.columns) - SAME * np.abs(self.columns)).max(axis=1) <= 0
            for sign in (1, -1)
        )
        if not (same[-1] and (same | opposite).all()):
            return None
        signs = np.ones(self.size)
        signs[[*self.plan.linear]] = np.where(same[:-1], 1, -1)
        return signs

    def negating(self, places: tuple[int, ...]) -> Vector:
        signs = np.ones(self.size)
        signs[[*places]] = -1
        return signs

    def phases(self) -> tuple[Phase, ...]:
        places = self.plan.nonlinear if self.plan.has_waves else ()
        turned = self.columns_at(
            [self.point + math.pi * (self.negating((at,)) < 0) for at in places]
        )
        found = zip(places, map(self.linear_signs, turned), strict=True)
        return tuple(Phase(at, signs) for at, signs in found if signs is not None)

    def flips(self, phases: set[int]) -> tuple[Flip, ...]:
        plan, table = self.plan, self.plan.heuristics.table
        widths = set(table[table[:, POSITIVE] > 0, PARAMETER].tolist())
        groups = [term.nonlinear for term in plan.structure.terms]
        groups = [plan.nonlinear] if len(plan.nonlinear) <= FEW_PARAMETERS else groups
        sets = [(at,) for at in plan.nonlinear] + [
            two for each in groups for two in combinations(each, 2)
        ]
        flips: list[Flip] = []
        flipped = self.columns_at([self.point * self.negating(each) for each in sets])
        for places, columns in zip(sets, flipped, strict=True):
            is_new = not any(flip.leader in places for flip in flips)
            if is_new and (signs := self.linear_signs(columns)) is not None:
                leader = min(places, key=lambda at: (at in phases, at not in widths, at))
                flips.append(Flip(leader, signs * self.negating(places)))
        return tuple(flips)

    def twins(self, flips: tuple[Flip, ...], families: tuple[Family, ...]) -> tuple[Twin, ...]:
        plan, usual = self.plan, np.arange(self.size)
        if len(plan.nonlinear) > FEW_PARAMETERS or self.x.shape[1] <= len(self.outputs) + 2:
            return ()
        ratios = self.slopes[:-1] / plan.values(self.point, self.x)
        is_scale = np.ptp(ratios, axis=1) < SAME * np.abs(ratios).max(axis=1)
        scale = tuple(at for at in plan.nonlinear if is_scale[at])[:1]
        shaping = [at for at in plan.nonlinear if not is_scale[at]]
        explained = {flip.leader for flip in flips}
        candidates = [
            Twin(usual, self.negating((at,)), scale) for at in shaping if at not in explained
        ]
        # A mirror image negates everything but the places along x, and may exchange two sides.
        centres = [term.centre[0] for term in plan.structure.terms if term.centre]
        mirrored = tuple(at for at in shaping if at not in (*centres, *explained))
        mirrors = [self.negating(mirrored)] * (
            len(mirrored) > 1 and not (families or plan.has_waves)
        )
        candidates += [Twin(usual, signs, scale) for signs in mirrors]
        for a, b in combinations(shaping, 2):
            if not any(a in family.places and b in family.places for family in families):
                order = usual.copy()
                order[[a, b]] = b, a
                candidates += [
                    Twin(order, signs, scale) for signs in (np.ones(self.size), *mirrors)
                ]
        changed = self.columns_at([self.point[each.order] * each.signs for each in candidates])
        curve = np.append(self.point[[*plan.linear]], 1) @ self.columns
        pairs = zip(candidates, changed, strict=True)
        return tuple(twin for twin, columns in pairs if _spans(columns, curve))

    def is_local(self, term: Term) -> bool:
        """Whether a term is a peak or an edge: finite all along, and no larger far away."""
        assert term.centre is not None
        at, column = term.centre
        x = np.repeat(self.x[:, :1], 7, axis=1)
        x[column] = self.point[at] + np.array([-FAR_AWAY, FAR_AWAY, -1, -0.3, 0, 0.3, 1])
        sizes = np.abs(evaluate(self.plan.slope_program, self.point, x)[[*term.linear]])
        return not term.has_waves and bool(sizes.max() < STILL_BOUNDED * sizes[:, 2:].max())


def _spans(columns: Matrix, curve: Vector) -> bool:
    if not np.isfinite(columns).all():
        return False
    columns = columns / (np.abs(columns).max(axis=1, keepdims=True) + np.finfo(float).tiny)
    left = curve - np.linalg.lstsq(columns.T, curve)[0] @ columns
    return bool(np.abs(left).max() <= SAME * np.abs(curve).max())


def _families(plan: SearchPlan, phases: set[int]) -> tuple[Family, ...]:
    families = []
    for terms in plan.structure.families:
        places = np.array([term.nonlinear + term.linear for term in terms])
        key = places[0].tolist().index(_sort_key(plan, terms[0], phases))
        families.append(Family(np.roll(places, -key, axis=1)))
    taken = {at for family in families for at in family.places.ravel().tolist()}
    others = [at for at in plan.nonlinear if at not in taken]
    # As in (x - a)*(x - b), where nothing linear sets the two apart.
    written = _unordered(plan.expanded)
    while 1 < len(others) <= FEW_PARAMETERS:
        first, *rest = (parameter(plan.names[at]) for at in others)
        swapped = [_unordered(replace(plan.expanded, {first: each, each: first})) for each in rest]
        like = [at for at, tree in zip(others, [written, *swapped], strict=True) if tree == written]
        others = [at for at in others if at not in like]
        families += [Family(np.array(like)[:, np.newaxis])] * (len(like) > 1)
    return tuple(families)


def _sort_key(plan: SearchPlan, term: Term, phases: set[int]) -> int:
    """A wave's frequency or period, a peak's centre, or else the first nonlinear parameter."""
    waves = [node for node in walk(term.tree) if node.op in ("sin", "cos") and term.has_waves]
    inside = [plan.names.index(name) for wave in waves for name in leaves(wave, "parameter")]
    centre = term.centre[:1] if term.centre else ()
    keys = [*(at for at in inside if at not in (*phases, *centre)), *centre, *term.nonlinear]
    return next(at for at in keys if at in term.nonlinear)


def _unordered(node: Node) -> str:
    """Text that is the same for trees that differ only in the order of sums and products."""

    def operands(each: Node) -> list[str]:
        if each.op != node.op:
            return [_unordered(each)]
        return [text for argument in each.args for text in operands(argument)]

    parts = sorted(operands(node)) if node.op in ("+", "*") else map(_unordered, node.args)
    return f"{node.op}{node.value!r}({','.join(parts)})"


def _alike(plan: SearchPlan) -> tuple[tuple[int, ...], ...]:
    """The sizes, widths and rates of like peaks and decays. Waves and steps take either sign."""
    switches, alike = {switch.place for switch in plan.switches}, []
    for terms in plan.structure.families:
        first = terms[0]
        if first.has_waves or not switches.isdisjoint(first.nonlinear):
            continue
        alike.append(tuple(term.linear[0] for term in terms))
        is_decay = not first.centre and len(first.nonlinear) == 1
        for places in zip(*(term.nonlinear for term in terms), strict=True):
            alike += [places] * (is_decay or plan.divides_by(places[0]))
    taken = {at for terms in plan.structure.families for term in terms for at in term.nonlinear}
    by_role: dict[Node, dict[int, None]] = {}
    for name, role in _roles(plan.expanded):
        if (at := plan.names.index(name)) in plan.nonlinear and at not in taken:
            by_role.setdefault(role, {})[at] = None
    return (*alike, *dict.fromkeys(tuple(each) for each in by_role.values() if len(each) > 1))


def _roles(curve: Node) -> Iterator[tuple[str, Node]]:
    """The parameters of each simple power or exponential of the data, and their places in it.

    This finds like terms that are not simply added up, as in w*(a*x)^n + (1 - w)*(b*x)^m.
    """
    for node in walk(curve):
        inside = {part.op for argument in node.args for part in walk(argument)}
        if node.op in ("^", "exp") and "data" in inside and inside <= PRODUCT_PARTS:
            names = leaves(node, "parameter")
            for name in names:
                marks = {parameter(each): parameter("#" * (each == name)) for each in names}
                yield name, replace(node, marks)
