"""Exact absolute and quantile fits of linear models.

Few rows go straight to the simplex method. For many, a sample gives a pilot curve, and every row
that is more than some radius from it is replaced by its pull, which is what it contributes while
it stays on its side. If the optimum of the rest lies within that radius of the pilot, no replaced
row can have changed sides, so it is the optimum of all rows. If not, everything is widened.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block, join
from curvesmith.data.rows import Rows
from curvesmith.errors import FitError, Note
from curvesmith.kernels import simplex
from curvesmith.kernels.lanes import new_tile, padded
from curvesmith.kernels.loss import Rule
from curvesmith.kernels.normal_equations import TOTAL_WEIGHT, WIDE_NOISE, Shape
from curvesmith.kernels.runtime import Indices, Matrix, Vector, WideMatrix
from curvesmith.kernels.screen import scatter, screen, slack
from curvesmith.kernels.simplex import JITTER, REACH, TARGET, TERMS, WEIGHT
from curvesmith.kernels.terms import combine
from curvesmith.kernels.wide import matmul
from curvesmith.models.curves import LinearCurve
from curvesmith.solvers import least_squares
from curvesmith.solvers.least_squares import Factored, with_residual
from curvesmith.solvers.problem import Problem, Solution

ROWS_SOLVED_WHOLE = 3000
MOST_ROUNDS = 8
CELLS_PER_CALL = 10**8  # keeps Ctrl-C prompt
NO_CHANCES = np.empty(0)

NOT_UNIQUE = Note(
    "not-unique",
    "The optimum is not unique: other curves have exactly the same cost, and this is one of them. "
    "Add rows, or use the huber or squared loss, for a single answer.",
)


class Optimum(NamedTuple):
    curve: WideMatrix  # one row of a combination
    cost: float
    distance: float  # from the least-squares curve, in whitened units
    is_unique: bool


def solve(problem: Problem) -> Solution:
    form = problem.model.linear
    assert form is not None
    rows = least_squares.term_rows(problem.rows, form)
    factored = least_squares.factor(rows, form.shape)
    solution = least_squares.as_solution(problem, factored)
    optimum = minimise(rows, form.shape, factored, problem.loss.rule)
    combination = np.concatenate([factored.independent().combination[:-1], optimum.curve])
    return replace(
        solution,
        curve=LinearCurve.of(problem.model, form, factored.frame, combination),
        cost=optimum.cost,
        squares=solution.squares + optimum.distance**2 if optimum.cost else 0.0,
        notes=solution.notes + (() if optimum.is_unique else (NOT_UNIQUE,)),
    )


def regress(rows: Rows, columns: int, rule: Rule) -> tuple[Vector, float] | None:
    """The best multiple of each column of x, with no intercept, and the cost; if there is one."""
    shape = Shape(np.ones(columns, np.int64), np.arange(1, columns + 1), False)
    factored = least_squares.factor(rows, shape)
    try:
        optimum = minimise(rows, shape, factored, rule) if factored.is_kept.any() else None
    except FitError:
        return None
    return optimum and (optimum.curve[0, 1:-1].real * factored.frame[1, :-1], optimum.cost)


class _Position(NamedTuple):
    curve: WideMatrix
    moved: Vector  # from the least-squares curve, in whitened units
    jitter_curve: Vector


class _Kept(NamedTuple):
    """The rows that a screening kept, and what stands for the others."""

    block: Block
    numbers: Vector  # each row's chance of being in a sample, or else its jitter
    pull: Vector
    other_cost: float


@dataclass(frozen=True)
class _Space:
    """The whitened terms, in which every part of the problem is posed."""

    degrees: Indices
    frame: Matrix
    whitening: WideMatrix
    rule: Rule
    mass: float
    slacks: Vector  # a typical size of y, and the most that may count as a tie

    def evaluate(self, block: Block, combination: WideMatrix) -> Matrix:
        return combine(block.x, block.y, self.degrees, self.frame, combination)

    def residuals(self, block: Block, curve: WideMatrix) -> Vector:
        return self.evaluate(block, with_residual(self.whitening[:0], curve))[0]  # type: ignore[no-any-return]

    def without_rounding(self, block: Block, residuals: Vector) -> Vector:
        """The residuals, with zero for those that are only y's own rounding."""
        return residuals * (np.abs(residuals) > slack(block.y, *self.slacks))  # type: ignore[no-any-return]

    def stepped(self, curve: WideMatrix, step: Vector) -> WideMatrix:
        amounts = np.append(step, 1).astype(np.complex128)[np.newaxis]
        return matmul(amounts, np.concatenate([self.whitening, curve]))

    def screen(self, at: _Position, chances: Vector, radius: float, block: Block) -> _Kept:
        # Sampling and jitter must draw on different random numbers.
        first_index = int(block.places[0]) % 2**31 + (0.37 if len(chances) else 0.0)
        kept, numbers, rest = screen(
            block.x,
            block.y,
            block.weight,
            self.degrees,
            self.frame,
            with_residual(self.whitening, at.curve),
            first_index,
            chances,
            at.jitter_curve,
            radius,
            self.slacks,
            self.rule.above,
            self.rule.below,
        )
        return _Kept(block.take(kept), numbers, rest[:-1], rest[-1])


def minimise(rows: Rows, shape: Shape, factored: Factored, rule: Rule) -> Optimum:
    combination = factored.independent().combination
    count, size, mass = len(rows), len(combination) - 1, float(factored.measures[TOTAL_WEIGHT])
    space = _Space(shape.degrees, factored.frame, combination[:-1], rule, mass, np.zeros(2))
    position = _Position(combination[-1:], np.zeros(size), np.zeros(size))

    # A pilot from m rows misses by about sqrt(size * share * (1 - share) / m) of all rows.
    share = rule.above / (rule.above + rule.below)
    band = 2 * (math.sqrt(size) + 1.8) * math.sqrt(size * share * (1 - share))
    sampled = max((band * count) ** (2 / 3), 10 * size / min(share, 1 - share))
    near = band / math.sqrt(sampled) + 20 * size / count
    while count > ROWS_SOLVED_WHOLE and sampled / count + near < 0.7:
        chances = np.array([sampled / count, sampled / size / 3])
        sample = _gather(rows, space, position, chances, 0.0)
        space = replace(space, slacks=_slacks(sample.block))
        weighted = sample.block.having(weight=sample.block.weights / sample.numbers)
        pilot = _Walk(
            space, sample._replace(block=weighted, numbers=_jitter(len(weighted))), position
        )
        if pilot.run():
            position, radius = pilot.position, pilot.radius(near)
            if radius < math.inf:
                walk = _Walk(space, _gather(rows, space, position, NO_CHANCES, radius), position)
                if walk.run() and math.hypot(*walk.travelled) <= radius:
                    return walk.optimum(radius)
        sampled, near = 1.5 * sampled, 2 * near

    block = join(list(rows.map(_whole)))
    walk = _Walk(
        replace(space, slacks=_slacks(block)),
        _Kept(block, _jitter(count), np.zeros(size), 0.0),
        position,
    )
    if not walk.run():
        raise FitError(
            "The terms are too nearly collinear for an exact robust fit. Use fewer, or a lower "
            "degree."
        )
    return walk.optimum(math.inf)


def _whole(block: Block) -> Block:
    return block


def _jitter(count: int) -> Vector:
    return scatter(np.arange(count, dtype=np.float64))  # type: ignore[no-any-return]


def _slacks(block: Block) -> Vector:
    sizes = np.abs(block.y[block.y != 0])
    glance = np.sort(sizes[:: len(sizes) // 100 + 1])
    typical = glance[len(glance) // 2] if len(glance) else 1e-150
    return np.array([typical, 1e-10 * np.ptp(block.y) or np.inf])


def _gather(rows: Rows, space: _Space, at: _Position, chances: Vector, radius: float) -> _Kept:
    parts = list(rows.map(partial(space.screen, at, chances, radius)))
    if len(parts) == 1:
        return parts[0]
    blocks, numbers, pulls, costs = zip(*parts, strict=True)
    return _Kept(join(blocks), np.concatenate(numbers), np.sum(pulls, axis=0), math.fsum(costs))


class _Walk:
    """The simplex method on the kept rows, restarted from exact residuals until it stays put."""

    def __init__(self, space: _Space, kept: _Kept, start: _Position) -> None:
        self.space, self.kept, self.position = space, kept, start
        size, self.count = len(space.whitening), len(kept.block)
        self.tableau = new_tile(TERMS + size, padded(max(self.count, 1)))
        self.rows = self.tableau[:, : self.count]
        evaluated = space.evaluate(kept.block, with_residual(space.whitening, start.curve))
        self.rows[TERMS:], self.residuals = evaluated[:-1], evaluated[-1]
        self.rows[JITTER] = kept.numbers - np.einsum("j,ji->i", start.jitter_curve, evaluated[:-1])
        self.rows[WEIGHT] = kept.block.weight if len(kept.block.weight) else 1.0
        self.rows[REACH] = np.sqrt(np.einsum("ji,ji->i", evaluated[:-1], evaluated[:-1]))
        self.basis = np.full(size, simplex.FREE, np.int64)
        self.travelled, self.tilt = np.zeros(size), np.zeros(size)

    def run(self) -> bool:
        """Walk to the optimum. False if there is none, since too many rows were replaced."""
        space, block, (curve, moved, jitter_curve) = self.space, self.kept.block, self.position
        for _ in range(MOST_ROUNDS):
            self.rows[TARGET] = space.without_rounding(block, self.residuals)
            status, vertex, edges, self.tilt = self._simplex(self.basis, self.kept.pull)
            if status != simplex.OPTIMAL:
                return False
            if not vertex[TARGET].any() and not self.residuals[self.basis].any():
                break
            # Pass through the basis rows to all digits, so that their ties show as ties.
            curve, basis_rows = space.stepped(curve, vertex[TARGET]), block.take(self.basis)
            for _ in range(2):
                curve = space.stepped(curve, space.residuals(basis_rows, curve) @ edges)
            self.residuals = space.residuals(block, curve)
            self.residuals[self.basis] = 0
            self.travelled += vertex[TARGET]
        self.position = _Position(curve, moved + self.travelled, jitter_curve + vertex[JITTER])
        return True

    def _simplex(self, basis: Indices, pull: Vector) -> tuple[int, Matrix, Matrix, Vector]:
        rule, blur, made = self.space.rule, 1e-13, 0
        moves = min(max(CELLS_PER_CALL // self.tableau.size, 5), 30 + 10 * len(basis))
        while True:
            result = simplex.walk_vertices(
                self.tableau, basis, pull, rule.above, rule.below, self.space.mass, blur, moves
            )
            if result[0] != simplex.UNFINISHED or blur > 1e-6:
                return result
            made += moves
            if made > 500 + 100 * len(basis):  # near-ties at the edge of the blur can still circle
                blur, made = 30 * blur, 0

    def radius(self, share: float) -> float:
        """How far the curve may move before it has met this share of the rows."""
        with np.errstate(all="ignore"):
            distances = np.abs(self.rows[simplex.KEY] / self.rows[REACH])
        rank = int(share * self.count)
        radius = float(np.partition(distances, rank)[rank])
        return radius if radius == radius else math.inf

    def optimum(self, radius: float) -> Optimum:
        rule, residuals = self.space.rule, self.residuals
        losses = self.rows[WEIGHT] * np.maximum(rule.above * residuals, -rule.below * residuals)
        own_cost = math.fsum(losses) if self.count <= 500 else float(losses.sum())
        cost = max(own_cost + self.kept.other_cost + float(self.kept.pull @ self.travelled), 0.0)
        if cost < WIDE_NOISE * self.space.slacks[0] * self.space.mass:
            cost = 0.0
        return Optimum(
            self.position.curve, cost, math.hypot(*self.position.moved), self._is_unique(radius)
        )

    def _is_unique(self, radius: float) -> bool:
        """Tied rows may block a level edge at once, so tilt it and see if the curve slides."""
        if not self.tilt.any():
            return True
        status, vertex, _, _ = self._simplex(self.basis.copy(), self.kept.pull + self.tilt)
        slide = min(math.hypot(*vertex[TARGET]) if status == simplex.OPTIMAL else math.inf, radius)
        misses = np.abs(self.rows[TARGET])
        typical = float(np.median(misses[misses > 0])) if misses.any() else self.space.slacks[0]
        return slide <= 1e-9 * typical * math.sqrt(self.space.mass)
