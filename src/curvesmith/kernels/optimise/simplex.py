"""The exact minimum of a pinball loss, from vertex to vertex (after Barrodale and Roberts).

A vertex is a curve through as many rows as there are parameters: the *basis*. Releasing one of
them gives an edge. The walk takes the steepest edge to its lowest point, a weighted median, where
another row joins the basis. It is at the optimum when no edge leads down, which is checked anew
from all rows at every vertex.

Ties would let the walk circle. So each row carries a random *jitter*, thought of as added to y in
an amount too small to measure, and a row that lies on the curve takes its side from that alone.
"""

import numpy as np

from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.kernels.runtime import allocating, helper, inline, kernel
from curvesmith.kernels.simd.lanes import Lanes, add_multiple, dot, fill, sqrt, strips, total, where

# The rows of a tableau, which are followed by the whitened terms. NORM is those terms' length.
TARGET, JITTER, WEIGHT, NORM, KEY, RATE, CROSSING, TERMS = range(8)
OPTIMAL, UNFINISHED, UNBOUNDED = range(3)
FREE = -1  # a place in the basis that no row has taken yet

UNMEASURABLE = 1e-200
LEVEL_SLOPE = 1e-14
SMALLEST_PIVOT = 1e-11


@inline
def tie_broken(residual: Lanes, jitter: Lanes, slack: Lanes) -> Lanes:
    """A number that sorts as the residual does once the jitter is added."""
    return where(abs(residual) > slack, residual, UNMEASURABLE * jitter)


@inline
def _along(tableau: Matrix, row: int, edges: Matrix, place: int) -> float:
    """How fast a row's fitted value changes along an edge."""
    rate = 0.0
    for term in range(edges.shape[1]):
        rate += tableau[TERMS + term, row] * edges[place, term]
    return rate


@inline
def _length(vector: Vector) -> float:
    square = 0.0
    for value in vector:
        square += value * value
    return float(sqrt(square))


@helper
def _exchange(tableau: Matrix, row: int, edges: Matrix, place: int) -> None:
    """Update the edges (the inverse of the basis) as `row` takes `place`."""
    size, pivot = len(edges), _along(tableau, row, edges, place)
    for term in range(size):
        edges[place, term] /= pivot
    for other in range(size):
        rate = _along(tableau, row, edges, other) if other != place else 0.0
        for term in range(size):
            edges[other, term] -= rate * edges[place, term]


@allocating
def _edges_of(tableau: Matrix, basis: Indices) -> Matrix:
    """Work out the edges afresh, so that rounding does not build up. Reorders the basis."""
    size, rows = len(basis), basis.copy()
    edges = np.zeros((size, size))
    for place in range(size):
        edges[place, place], basis[place] = 1.0, FREE
    for row in rows:
        best, best_rate = FREE, 0.0
        for place in range(size if row != FREE else 0):
            rate = abs(_along(tableau, row, edges, place)) if basis[place] == FREE else 0.0
            if rate > best_rate:
                best, best_rate = place, rate
        if best != FREE:
            _exchange(tableau, row, edges, best)
            basis[best] = row
    return edges


@helper
def _interpolate(tableau: Matrix, of: int, basis: Indices, edges: Matrix, vertex: Matrix) -> None:
    """Set vertex[of] to the curve through the basis rows' values of TARGET or JITTER."""
    vertex[of].fill(0.0)
    for _ in range(2):  # the second sweep removes the first one's rounding
        for place, row in enumerate(basis):
            miss = tableau[of, row] - _along(tableau, row, vertex, of) if row != FREE else 0.0
            for term in range(len(basis)):
                vertex[of, term] += miss * edges[place, term]


@helper
def _take_sides(
    tableau: Matrix,
    basis: Indices,
    vertex: Matrix,
    above: float,
    below: float,
    blur: float,
    gradient: Vector,
) -> None:
    """Set each row's KEY, and add to `gradient` the score of the rows outside the basis."""
    width, slack = tableau.shape[1], blur * _length(vertex[TARGET])
    for at in strips(width):
        residual, jitter = tableau[TARGET, at], tableau[JITTER, at]
        for term in range(len(basis)):
            residual = residual - vertex[TARGET, term] * tableau[TERMS + term, at]
            jitter = jitter - vertex[JITTER, term] * tableau[TERMS + term, at]
        key = tie_broken(residual, jitter, slack * tableau[NORM, at])
        tableau[KEY, at] = key
        tableau[RATE, at] = tableau[WEIGHT, at] * where(key > 0.0, -above, below)
    for row in basis:
        if row != FREE:
            tableau[KEY, row], tableau[RATE, row] = np.nan, 0.0
    for term in range(len(basis)):
        gradient[term] += dot(tableau, RATE, TERMS + term, width)


@helper
def _lowest_point(tableau: Matrix, edge: Vector, way: float, drop: float) -> int:
    """The row at whose crossing the rows crossed so far make up for the `drop` in slope."""
    width, least = tableau.shape[1], SMALLEST_PIVOT * _length(edge)
    fill(tableau, RATE, 0.0, width)
    for term in range(len(edge)):
        add_multiple(tableau, RATE, way * edge[term], TERMS + term, width)
    for at in strips(width):
        rate, key = tableau[RATE, at], tableau[KEY, at]
        ahead = where(where(key > 0.0, rate, -rate) > least * tableau[NORM, at], key / rate, np.inf)
        tableau[CROSSING, at] = where(tableau[WEIGHT, at] > 0.0, abs(ahead), np.inf)
        tableau[RATE, at] = abs(rate) * tableau[WEIGHT, at]

    # Each crossing that falls inside the bracket narrows it, by about half if the rows come in no
    # particular order. A stride that shares no factor with their number sees to that.
    stride = int(0.618 * width) | 1
    while np.gcd(stride, width) != 1:
        stride += 2
    short, enough, found, row = -1.0, np.inf, FREE, 0
    for _ in range(width):
        row = row + stride - width if row + stride >= width else row + stride
        crossing = tableau[CROSSING, row]
        if (short < crossing) & (crossing < enough):
            crossed = 0.0
            for at in strips(width):
                crossed = crossed + where(tableau[CROSSING, at] <= crossing, tableau[RATE, at], 0.0)
            if total(crossed) >= drop:
                enough, found = crossing, row
            else:
                short = crossing
    return found


@helper
def _steepest_edge(
    tableau: Matrix,
    basis: Indices,
    edges: Matrix,
    gradient: Vector,
    above: float,
    below: float,
    mass: float,
    tilt: Vector,
) -> tuple[int, float, float]:
    """The place to release, which way, and how fast the cost drops. FREE if no edge leads down.

    Places that no row has taken come first. Level edges are gathered into `tilt`.
    """
    tilt.fill(0.0)
    best, best_way, best_drop, steepest = FREE, 0.0, 0.0, 0.0
    for place, row in enumerate(basis):
        slope, length = 0.0, _length(edges[place])
        for term in range(len(basis)):
            slope += gradient[term] * edges[place, term]
        level = LEVEL_SLOPE * length * sqrt(mass)
        if row == FREE:
            return place, (1.0 if slope <= 0 else -1.0), abs(slope) - level
        weight = tableau[WEIGHT, row]
        near_level = 100 * level + 1e-9 * weight * min(above, below)
        for way in (1.0, -1.0):
            drop = -way * slope - weight * (below if way > 0 else above) - level
            if drop > steepest * length:
                best = place
                best_way = way
                best_drop = drop
                steepest = drop / length
            if drop > -near_level:
                for term in range(len(basis)):
                    tilt[term] -= 4 * near_level * way * tableau[TERMS + term, row]
    return best, best_way, best_drop


@kernel
def walk_vertices(
    tableau: Matrix,
    basis: Indices,
    score: Vector,
    above: float,
    below: float,
    mass: float,
    blur: float,
    moves: int,
) -> tuple[int, Matrix, Matrix, Vector]:
    """Make at most `moves` exchanges in `basis`, to lower the tableau's loss plus `score` . step.

    `mass` is the total weight, those rows included that `score` stands for, and residuals within
    `blur` of the step's size are ties. Returns the status, the vertex, its edges, and a *tilt*: a
    slight extra score under which every level edge leads down.
    """
    size = len(basis)
    edges = _edges_of(tableau, basis)
    vertex = np.zeros((2, size))
    tilt = np.zeros(size)
    for move in range(moves + 1):
        _interpolate(tableau, TARGET, basis, edges, vertex)
        _interpolate(tableau, JITTER, basis, edges, vertex)
        gradient = score.copy()
        _take_sides(tableau, basis, vertex, above, below, blur, gradient)

        best, best_way, best_drop = _steepest_edge(
            tableau, basis, edges, gradient, above, below, mass, tilt
        )
        if best == FREE or move == moves:
            return (OPTIMAL if best == FREE else UNFINISHED), vertex, edges, tilt

        row = _lowest_point(tableau, edges[best], best_way, best_drop / (above + below))
        if row == FREE and best_drop <= 0:
            row = _lowest_point(tableau, edges[best], -best_way, best_drop)
        if row == FREE:
            break
        _exchange(tableau, row, edges, best)
        basis[best] = row
    return UNBOUNDED, vertex, edges, tilt
