"""Exact absolute and quantile fits of linear models.

Few rows go straight to the simplex method. For many, a sample gives a pilot curve, and every row
that is more than some radius from it is replaced by its score, which is what it contributes while
it stays on its side. If the optimum of the rest lies within that radius of the pilot, no replaced
row can have changed sides, so it is the optimum of all rows. If not, it is the next pilot.

Where the noise spans decades, the pilot is far surer near the quiet rows than a round radius
allows for. So after a failure, refits of the sample show the shape that the radius should have.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block, join
from curvesmith.data.rows import Rows
from curvesmith.errors import FitError, Note
from curvesmith.kernels.arrays import DoubleDoubleMatrix, Matrix, Vector
from curvesmith.kernels.linalg.normal_equations import TOTAL_WEIGHT, Shape
from curvesmith.kernels.optimise.screen import Space, draw_sample, screen
from curvesmith.kernels.optimise.tableau import Position
from curvesmith.losses import Quantile
from curvesmith.models.curves import LinearCurve
from curvesmith.solvers.linear import least_squares
from curvesmith.solvers.linear.least_squares import Factored
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.quantile.vertex_walk import TIE_DISTANCE, Kept, Simplex, tie_sizes

ROWS_SOLVED_WHOLE = 3000
MOST_RECENTRINGS = 4
ROUND = np.empty((0, 0))  # the plain metric
THINNEST = 1e-11  # a metric's shortest axis over its longest, so that lengths keep five digits
MARGIN = 1.001  # for the digits that they lose

NOT_UNIQUE = Note(
    "not-unique",
    "The optimum is not unique: other curves have exactly the same cost, and this is one of them. "
    "Add rows, or use the huber or squared loss, for a single answer.",
)


class Vertex(NamedTuple):
    curve: DoubleDoubleMatrix  # one row of a combination
    cost: float
    distance: float  # from the least-squares curve, in whitened units
    is_unique: bool


def solve(problem: Problem) -> Solution:
    form = problem.model.linear
    assert form is not None
    rows = least_squares.term_rows(problem.rows, form)
    factored = least_squares.factor(rows, form.shape)
    solution = least_squares.as_solution(problem, factored)
    assert isinstance(problem.loss, Quantile)
    optimum = minimise(rows, form.shape, factored, problem.loss)
    combination = np.concatenate([factored.independent().combination[:-1], optimum.curve])
    solution.curve = LinearCurve.of(problem.model, form, factored.frame, combination)
    solution.cost = optimum.cost
    solution.squares = solution.squares + optimum.distance**2 if optimum.cost else 0.0
    solution.notes += () if optimum.is_unique else (NOT_UNIQUE,)
    return solution


def regress(
    rows: Rows, columns: int, loss: Quantile, is_near_zero: bool = False
) -> tuple[Vector, float] | None:
    """The best multiple of each column of x, with no intercept, and the cost; if there is one."""
    shape = Shape(np.ones(columns, np.int64), np.arange(1, columns + 1), False)
    factored = least_squares.factor(rows, shape)
    try:
        optimum = (
            minimise(rows, shape, factored, loss, is_near_zero) if factored.is_kept.any() else None
        )
    except FitError:
        return None
    return optimum and (optimum.curve[0, 1:-1].real * factored.frame[1, :-1], optimum.cost)


def minimise(
    rows: Rows, shape: Shape, factored: Factored, loss: Quantile, is_near_zero: bool = False
) -> Vertex:
    combination = factored.independent().combination
    count, size = len(rows), len(combination) - 1
    mass = float(factored.measures[TOTAL_WEIGHT])
    terms = shape.degrees, factored.frame, combination[:-1], loss.above, loss.below, mass
    position = Position(combination[-1:], np.zeros(size), np.zeros(size))

    def alone(block: Block) -> Simplex:
        return Simplex(Space(*terms, *tie_sizes(block)), Kept.alone(block, size), position)

    if is_near_zero and count > ROWS_SOLVED_WHOLE:  # so zero is a better pilot than a sample's
        position, near = position._replace(curve=0 * position.curve), 3 * math.sqrt(size / count)
        if optimum := _screened(rows, alone(rows.sample(int(30 / near))), near, ROUND):
            return optimum
    for attempt, (sampled, near) in enumerate(_attempts(count, size, loss.share)):
        draw = partial(_sample, Space(*terms, 0.0, 0.0), sampled / count, sampled / size / 3)
        pilot = alone(join(list(rows.map(draw))))
        if pilot.run():
            position = pilot.position
            if optimum := _screened(rows, pilot, near, _metric(pilot) if attempt else ROUND):
                return optimum

    walk = alone(rows.whole())
    if not walk.run():
        raise FitError(
            "The terms are too nearly collinear for an exact robust fit. Use fewer, or a lower "
            "degree."
        )
    return _optimum(walk, is_unique=not walk.can_slide())


def _attempts(count: int, size: int, share: float) -> Iterator[tuple[float, float]]:
    """Ever more rows to sample, and shares of all rows to keep, while that still saves work."""
    if count <= ROWS_SOLVED_WHOLE:
        return
    # A pilot from m rows may miss by spread/sqrt(m) of all rows. This m keeps as many as it draws.
    spread = 2 * (math.sqrt(size) + 1.8) * math.sqrt(size * share * (1 - share))
    sampled = max((spread * count) ** (2 / 3), 10 * size / min(share, 1 - share))
    near = spread / math.sqrt(sampled) + 20 * size / count
    while sampled / count + near < 0.7:
        yield sampled, near
        sampled, near = 1.5 * sampled, 2 * near


def _metric(pilot: Simplex) -> Matrix:
    """The axes along which the pilot moves when its rows are weighted at random, each to scale."""
    block, size = pilot.kept.block, len(pilot.basis)
    generator, moves = np.random.default_rng(0), []
    for _ in range(2 * size + 6):
        reweighted = block.having(weight=block.weights * generator.exponential(size=len(block)))
        refit = Simplex(pilot.space, Kept.alone(reweighted, size), pilot.position)
        if not refit.run():
            return ROUND
        moves.append(refit.travelled)
    _, lengths, axes = np.linalg.svd(moves, full_matrices=False)
    if not lengths[0] > 0:  # ties hold it still
        return ROUND
    metric: Matrix = np.maximum(lengths / lengths[0], THINNEST)[:, np.newaxis] * axes
    return metric


def _length(step: Vector, metric: Matrix) -> float:
    if not len(metric):
        return math.hypot(*step)
    return MARGIN * math.hypot(*(metric @ step / (metric * metric).sum(axis=1)))


def _screened(rows: Rows, pilot: Simplex, near: float, metric: Matrix) -> Vertex | None:
    """The optimum, if keeping this share of the rows, those nearest the curve, proves it."""
    distances, position = pilot.distances(metric), pilot.position
    rank = int(near * len(distances))
    radius = float(np.partition(distances, rank)[rank])
    for _ in range(MOST_RECENTRINGS):
        if radius == math.inf:
            break
        walk = Simplex(pilot.space, _gather(rows, pilot.space, position, radius, metric), position)
        if not walk.run():
            break
        position = walk.position
        if _length(walk.travelled, metric) <= radius:
            if not walk.can_slide():
                return _optimum(walk, is_unique=True)
            if radius > TIE_DISTANCE:
                return _optimum(walk, is_unique=False)
        if radius < TIE_DISTANCE:  # the ties that were left out may matter, so keep them all
            radius = float(distances[distances > TIE_DISTANCE].min(initial=math.inf))
    return None


def _optimum(walk: Simplex, is_unique: bool) -> Vertex:
    return Vertex(
        walk.position.curve, walk.cost(), math.hypot(*walk.position.moved.tolist()), is_unique
    )


def _seed(block: Block) -> float:
    return float(block.places[0] % 2**31)


def _sample(space: Space, least: float, per_leverage: float, block: Block) -> Block:
    """Rows drawn by chance, each weighted to stand for those that were not."""
    seed = _seed(block) + 0.37  # not the numbers that become the jitters
    kept, chances = draw_sample(block.x, block.y, block.weight, space, seed, least, per_leverage)
    sample = block.take(kept)
    return sample.having(weight=sample.weights / chances)


def _gather(rows: Rows, space: Space, at: Position, radius: float, metric: Matrix) -> Kept:
    parts = rows.map(partial(_near, space, at, radius, metric))
    blocks, jitters, scores, costs = zip(*parts, strict=True)
    return Kept(join(blocks), np.concatenate(jitters), np.sum(scores, axis=0), math.fsum(costs))


def _near(space: Space, at: Position, radius: float, metric: Matrix, block: Block) -> Kept:
    x, y, weight = block.x, block.y, block.weight
    kept, jitters, score, cost = screen(
        x, y, weight, space, at.curve, _seed(block), at.jitter_curve, radius, metric
    )
    return Kept(block.take(kept), jitters, score, cost)
