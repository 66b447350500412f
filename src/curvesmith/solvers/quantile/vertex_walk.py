"""The simplex method on rows that are at hand, carried to the last digit."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import DoubleDoubleMatrix, Indices, Matrix, Vector
from curvesmith.kernels.linalg.normal_equations import DOUBLE_DOUBLE_NOISE
from curvesmith.kernels.linalg.terms import combine
from curvesmith.kernels.optimise import simplex
from curvesmith.kernels.optimise.screen import scatter, slack
from curvesmith.kernels.optimise.simplex import JITTER, NORM, TARGET, TERMS, WEIGHT
from curvesmith.kernels.simd.lanes import new_tile, padded
from curvesmith.losses import Quantile
from curvesmith.models.curves import stepped
from curvesmith.solvers.linear.least_squares import with_residual

MOST_ROUNDS = 8
TIE_DISTANCE = 1e-150  # anything nearer is a row on the curve, placed by its jitter alone
WIDEST_TIE = 1e-10  # of y's range
FIRST_BLUR, MOST_BLUR = 1e-13, 1e-6  # residuals within this share of a step are ties
LEAST_SLIDE = 1e-9  # of a typical residual, for another optimum to count as different
CELLS_PER_CALL = 10**8  # keeps Ctrl-C prompt


class Position(NamedTuple):
    curve: DoubleDoubleMatrix
    moved: Vector  # from the least-squares curve, in whitened units
    jitter_curve: Vector


class Kept(NamedTuple):
    """The rows that a screening kept, and what stands for the others."""

    block: Block
    jitters: Vector
    score: Vector
    other_cost: float

    @classmethod
    def alone(cls, block: Block, size: int) -> "Kept":
        """Rows that stand for no others."""
        return cls(block, scatter(np.arange(len(block), dtype=np.float64)), np.zeros(size), 0.0)


@dataclass(frozen=True)
class Space:
    """The whitened terms, in which every part of the problem is posed."""

    degrees: Indices
    frame: Matrix
    whitening: DoubleDoubleMatrix
    loss: Quantile
    mass: float
    slacks: Vector  # a typical size of y, and the most that may count as a tie

    def evaluate(self, block: Block, combination: DoubleDoubleMatrix) -> Matrix:
        return combine(block.x, block.y, self.degrees, self.frame, combination)

    def residuals(self, block: Block, curve: DoubleDoubleMatrix) -> Vector:
        return self.evaluate(block, with_residual(self.whitening[:0], curve))[0]  # type: ignore[no-any-return]

    def without_rounding(self, block: Block, residuals: Vector) -> Vector:
        """The residuals, with zero for those that are only y's own rounding."""
        return residuals * (np.abs(residuals) > slack(block.y, *self.slacks))  # type: ignore[no-any-return]

    def stepped(self, curve: DoubleDoubleMatrix, step: Vector) -> DoubleDoubleMatrix:
        return stepped(np.concatenate([self.whitening, curve]), step)

    def scaled_to(self, block: Block) -> "Space":
        """With the slacks that suit these rows' y."""
        sizes = np.abs(block.y[block.y != 0])
        glance = np.sort(sizes[:: len(sizes) // 100 + 1])
        typical = glance[len(glance) // 2] if len(glance) else TIE_DISTANCE
        return replace(self, slacks=np.array([typical, WIDEST_TIE * np.ptp(block.y) or np.inf]))


class Simplex:
    """The simplex method on the kept rows, restarted from exact residuals until it stays put."""

    def __init__(self, space: Space, kept: Kept, start: Position) -> None:
        self.space, self.kept, self.position = space, kept, start
        size, self.count = len(space.whitening), len(kept.block)
        self.tableau = new_tile(TERMS + size, padded(max(self.count, 1)))
        self.rows = self.tableau[:, : self.count]
        evaluated = space.evaluate(kept.block, with_residual(space.whitening, start.curve))
        self.rows[TERMS:], self.residuals = evaluated[:-1], evaluated[-1]
        self.rows[JITTER] = kept.jitters - np.einsum("j,ji->i", start.jitter_curve, evaluated[:-1])
        self.rows[WEIGHT] = kept.block.weight if len(kept.block.weight) else 1.0
        self.rows[NORM] = np.sqrt(np.einsum("ji,ji->i", evaluated[:-1], evaluated[:-1]))
        self.basis = np.full(size, simplex.FREE, np.int64)
        self.travelled, self.tilt = np.zeros(size), np.zeros(size)

    def run(self) -> bool:
        """Walk to the optimum. False if there is none, since too many rows were replaced."""
        space = self.space
        block = self.kept.block
        curve, moved, jitter_curve = self.position
        for _ in range(MOST_ROUNDS):
            self.rows[TARGET] = space.without_rounding(block, self.residuals)
            status, vertex, edges, self.tilt = self._simplex(self.basis, self.kept.score)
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
        self.position = Position(curve, moved + self.travelled, jitter_curve + vertex[JITTER])
        return True

    def _simplex(self, basis: Indices, score: Vector) -> tuple[int, Matrix, Matrix, Vector]:
        loss, blur, made = self.space.loss, FIRST_BLUR, 0
        moves = min(max(CELLS_PER_CALL // self.tableau.size, 5), 30 + 10 * len(basis))
        while True:
            result = simplex.walk_vertices(
                self.tableau, basis, score, loss.above, loss.below, self.space.mass, blur, moves
            )
            if result[0] != simplex.UNFINISHED or blur > MOST_BLUR:
                return result
            made += moves
            if made > 500 + 100 * len(basis):  # near-ties at the edge of the blur can still circle
                blur, made = 30 * blur, 0

    def distances(self) -> Vector:
        """How far the curve may move before it meets each row; next to nothing for a tie."""
        with np.errstate(all="ignore"):
            distances: Vector = np.abs(self.rows[simplex.KEY] / self.rows[NORM])
        return np.where(distances == distances, distances, np.inf)

    def cost(self) -> float:
        loss, residuals = self.space.loss, self.residuals
        losses = self.rows[WEIGHT] * np.maximum(loss.above * residuals, -loss.below * residuals)
        own_cost = math.fsum(losses) if self.count <= 500 else losses.sum()
        cost = float(own_cost + self.kept.other_cost + self.kept.score @ self.travelled)
        return cost if cost > DOUBLE_DOUBLE_NOISE * self.space.slacks[0] * self.space.mass else 0.0

    def can_slide(self) -> bool:
        """Whether other curves cost the same. Ties may block a level edge, so tilt it and see."""
        if not self.tilt.any():
            return False
        status, vertex, _, _ = self._simplex(self.basis.copy(), self.kept.score + self.tilt)
        misses = np.abs(self.rows[TARGET])
        typical = float(np.median(misses[misses > 0])) if misses.any() else self.space.slacks[0]
        return status != simplex.OPTIMAL or math.hypot(
            *vertex[TARGET]
        ) > LEAST_SLIDE * typical * math.sqrt(self.space.mass)
