"""The simplex method on rows that are at hand, carried to the last digit."""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.kernels.linalg.normal_equations import DOUBLE_DOUBLE_NOISE
from curvesmith.kernels.optimise import simplex
from curvesmith.kernels.optimise.screen import Space
from curvesmith.kernels.optimise.simplex import JITTER, KEY, NORM, TARGET, TERMS
from curvesmith.kernels.optimise.tableau import Position, lay_out, pass_through, pinball_sum
from curvesmith.solvers.medians import median

MOST_ROUNDS = 8
TIE_DISTANCE = 1e-150  # anything nearer is a row on the curve, placed by its jitter alone
WIDEST_TIE = 1e-10  # of y's range
FIRST_BLUR, MOST_BLUR = 1e-13, 1e-6  # residuals within this share of a step are ties
LEAST_SLIDE = 1e-9  # of a typical residual, for another optimum to count as different
CELLS_PER_CALL = 10**8  # keeps Ctrl-C prompt


class Kept(NamedTuple):
    """The rows that a screening kept, and what stands for the others."""

    block: Block
    jitters: Vector
    score: Vector
    other_cost: float

    @classmethod
    def alone(cls, block: Block, size: int) -> "Kept":
        """Rows that stand for no others."""
        return cls(block, np.empty(0), np.zeros(size), 0.0)


def tie_sizes(block: Block) -> tuple[float, float]:
    """A typical size of y, and the most that may count as a tie."""
    sizes = block.y[block.y != 0]
    glance = sorted(map(abs, sizes[:: len(sizes) // 50 + 1].tolist())) or [TIE_DISTANCE]
    low, high = block.bounds[:, -1].tolist()
    return glance[len(glance) // 2], WIDEST_TIE * (high - low) or np.inf


class Simplex:
    """The simplex method on the kept rows, restarted from exact residuals until it stays put."""

    def __init__(self, space: Space, kept: Kept, start: Position) -> None:
        self.space, self.kept, self.position = space, kept, start
        block, size = kept.block, len(space.whitening)
        self.tableau, self.residuals = lay_out(
            space, start, block.x, block.y, block.weight, kept.jitters
        )
        self.basis = np.array([simplex.FREE] * size, np.int64)
        self.travelled = self.tilt = np.zeros(size)

    @property
    def rows(self) -> Matrix:
        return self.tableau[:, : len(self.residuals)]

    def run(self) -> bool:
        """Walk to the optimum. False if there is none, since too many rows were replaced."""
        block, (curve, moved, jitter_curve) = self.kept.block, self.position
        for _ in range(MOST_ROUNDS):
            status, vertex, edges, self.tilt = self._simplex(self.basis, self.kept.score)
            if status != simplex.OPTIMAL:
                return False
            step = vertex[TARGET]
            if not (any(step.tolist()) or any(self.residuals[self.basis].tolist())):
                break
            curve, self.residuals = pass_through(
                self.space, curve, step, self.basis, edges, block.x, block.y, self.tableau
            )
            self.travelled = self.travelled + step
        self.position = Position(curve, moved + self.travelled, jitter_curve + vertex[JITTER])
        return True

    def _simplex(self, basis: Indices, score: Vector) -> tuple[int, Matrix, Matrix, Vector]:
        space, blur, made = self.space, FIRST_BLUR, 0
        moves = min(max(CELLS_PER_CALL // self.tableau.size, 5), 30 + 10 * len(basis))
        while True:
            result = simplex.walk_vertices(
                self.tableau, basis, score, space.above, space.below, space.mass, blur, moves
            )
            if result[0] != simplex.UNFINISHED or blur > MOST_BLUR:
                return result
            made += moves
            if made > 500 + 100 * len(basis):  # near-ties at the edge of the blur can still circle
                blur, made = 30 * blur, 0

    def distances(self, metric: Matrix) -> Vector:
        """How far the curve may move before it meets each row; next to nothing for a tie."""
        rows = self.rows
        norms = np.linalg.norm(metric @ rows[TERMS:], axis=0) if len(metric) else rows[NORM]
        with np.errstate(all="ignore"):
            distances: Vector = np.abs(rows[KEY] / norms)
        return np.where(distances == distances, distances, np.inf)

    def cost(self) -> float:
        space, (_, _, score, other_cost) = self.space, self.kept
        cost = pinball_sum(space, self.tableau, self.residuals) + other_cost
        cost += float(score.dot(self.travelled))
        return cost if cost > DOUBLE_DOUBLE_NOISE * space.typical_y * space.mass else 0.0

    def can_slide(self) -> bool:
        """Whether other curves cost the same. Ties may block a level edge, so tilt it and see."""
        if not any(self.tilt.tolist()):
            return False
        status, vertex, _, _ = self._simplex(self.basis.copy(), self.kept.score + self.tilt)
        misses = np.abs(self.rows[TARGET])
        typical = median(misses[misses > 0]) if misses.any() else self.space.typical_y
        return status != simplex.OPTIMAL or math.hypot(
            *vertex[TARGET]
        ) > LEAST_SLIDE * typical * math.sqrt(self.space.mass)
