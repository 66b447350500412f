"""A natural cubic spline with a penalty on its curvature, whose weight is chosen by REML.

The spline is solved for in its values at the knots, on the means of fine bins of x, so that any
number of rows costs one pass. Other losses are reweighted least squares, at a pass for each round.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.census import census_of
from curvesmith.errors import FitError, InputError
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.loss import VALUE
from curvesmith.losses import Huber, Loss, Squared
from curvesmith.losses.robust import MEDIAN_OF_NORMAL_SIZE
from curvesmith.models.curves import FormulaCurve
from curvesmith.models.flexible import smooth
from curvesmith.solvers.medians import median
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import NOT_CONVERGED, Problem, Solution

BINS = 4096
FEWEST_KNOTS, FIRST_KNOTS, MOST_KNOTS = 6, 20, 160
CROWDED = 0.8  # of the knots: a curve that uses more degrees of freedom may need more knots
WORTH_MORE_KNOTS = 4.0  # in deviance
CLOSEST_KNOTS = 1e-3  # of the range. Closer, the equation's terms would cancel in too many digits
MOST_ROUNDS, ROUNDS_OF_KNOTS, SETTLED = 100, 3, 1e-7
SAMPLE_ROWS = 20_000
SKEWED = 0.1  # x spans decades if its median is below this share of its largest
WORTH_A_LOG = 10.0  # in AIC
ROOMY_PARAMETERS = 15  # with no more than these, some of the first knots fell on each other
MOST_MISSED = 0.01  # of y's variance
FARTHEST = 6.0  # median sizes of a residual
CLOSING_IN = 0.8  # while those shrink this fast, outliers still bend it and its knots may be few
PATTERNED = 0.5  # Durbin and Watson's statistic, which is 2 for noise
BUNCHED = (
    "Most rows lie in a few very short stretches of x, within which a smooth curve cannot follow "
    "them. Leave out the far rows with where, or fit each stretch as a group."
)
LOPSIDED = (
    "Nearly all the weight falls on one x, or a mean runs off to the end of its range, so no "
    "smooth curve can be found. Use milder weights, or a simpler model."
)


class _Bins(NamedTuple):
    """Weighted means of x, as a share of its range, and of y."""

    x: Vector
    y: Vector
    weight: Vector
    within: float  # the squares of y about those means
    rows: int


class _Spline(NamedTuple):
    knots: Vector
    values: Matrix  # at the knots: the directions and, last, the curve
    effective_parameters: float
    deviance: float

    def at(self, x: Vector) -> Vector:
        piece, multiples = _pieces(self.knots, x)
        values, second = self.values[-1], _curvatures(self.knots)[0] @ self.values[-1]
        ends = values[piece], values[piece + 1], second[piece], second[piece + 1]
        return np.einsum("pr,pr->r", multiples, ends)  # type: ignore[no-any-return]


@np.errstate(all="ignore")  # weights that run off end in an error
def solve(problem: Problem) -> Solution:
    """Along x or, if x spans decades and that is clearly likelier, along its logarithm."""
    if not problem.loss.is_smooth or problem.bounds or problem.model.fixed:
        raise InputError(
            "A smooth curve takes no bounds, fixed values or quantile loss. Use the huber loss "
            "against outliers, or the model piecewise:N."
        )
    low, high = census_of(problem.rows).bounds[:, 0].tolist()
    sample = problem.rows.sample(SAMPLE_ROWS)
    solution = _along(problem, sample, low, high, is_log=False)
    if low > 0 and median(sample.x[0]) < SKEWED * high:
        other = _along(problem, sample, math.log(low), math.log(high), is_log=True)
        # Under one loss and by a robust scatter, or else a single outlier could decide.
        plain, logged = (
            other.loss.parts(sample.y, each.curve.values(sample.x), sample.weights).cost
            for each in (solution, other)
        )
        price = 2 * (other.rank - solution.rank) + WORTH_A_LOG
        if (plain - logged).sum() > price * median(logged) / MEDIAN_OF_NORMAL_SIZE**2:
            solution = other
    _refuse_if_bunched(solution, sample)
    return solution


def _refuse_if_bunched(solution: Solution, sample: Block) -> None:
    """Raise if the curve misses a pattern among rows that lie too close together for its knots."""
    has_room = len(solution.curve.params) > ROOMY_PARAMETERS
    is_close = not solution.squares > MOST_MISSED * solution.total_squares > 0
    if has_room or is_close or len(np.unique(sample.x)) < 2 * FIRST_KNOTS:
        return
    rows = sample.take(np.argsort(sample.x[0], kind="stable"))
    misses = solution.loss.parts(rows.y, solution.curve.values(rows.x), rows.weights).residual
    if (np.diff(misses) ** 2).sum() < PATTERNED * (misses**2).sum():
        raise FitError(BUNCHED)


def _logged(block: Block) -> Block:
    return block.having(x=np.log(block.x))


def _along(problem: Problem, sample: Block, low: float, high: float, is_log: bool) -> Solution:
    loss, rows = problem.loss, problem.rows
    if is_log:
        rows, sample = rows.through(_logged), _logged(sample)
    places = np.unique((sample.x[0] - low) / (high - low or 1))
    if len(places) < 4:
        raise InputError("A smooth curve needs at least 4 distinct x values. Fit a line instead.")
    centre = float(loss.working_rows(sample).y[0])
    binned = partial(_sums, low, high - low, centre)
    working, before = rows.through(loss.working_rows), np.full(len(sample), np.inf)
    reach, is_closing_in = math.inf, True
    for done in range(MOST_ROUNDS):
        bins = _means(working.fold(binned, operator.add), centre, len(rows))
        if done < ROUNDS_OF_KNOTS or is_closing_in:
            spline = _with_enough_knots(bins, places, low, high, loss.known_dispersion)
        else:
            spline = _penalised(bins, spline.knots, loss.known_dispersion)
        if converged := isinstance(loss, Squared):  # which needs no reweighting
            break
        fitted_at = partial(_fitted_at, spline, low, high - low)
        fitted = fitted_at(sample)
        if converged := np.abs(fitted - before).max() <= SETTLED * np.abs(fitted).max():
            break
        before, loss = fitted, _rescaled(loss, sample, fitted)
        earlier, reach = reach, FARTHEST * median(np.abs(sample.y - fitted)) or math.inf
        is_closing_in = reach < CLOSING_IN * earlier
        working = rows.through(partial(_reweighted, loss, fitted_at, reach))
    curve = _as_curve(problem, spline, low, high - low, is_log)
    objective = Objective.of(replace(problem, model=curve.model, loss=loss), float(sample.y[0]))
    evaluation = objective.evaluate(curve.params, VALUE)
    if not evaluation.cost < math.inf:
        raise FitError(LOPSIDED)
    return Solution(
        curve,
        loss,
        "penalised spline, by REML",
        evaluation.cost,
        *evaluation.spreads,
        converged=bool(converged),
        notes=() if converged else (NOT_CONVERGED,),
        effective_parameters=spline.effective_parameters,
    )


def _fitted_at(spline: _Spline, low: float, span: float, block: Block) -> Vector:
    return spline.at((block.x[0] - low) / span)


def _rescaled(loss: Loss, sample: Block, fitted: Vector) -> Loss:
    if not isinstance(loss, Huber):
        return loss
    sizes = loss.sizes(sample.y - fitted, sample.weights)
    return loss.with_delta(loss.delta_for(median(sizes) or sizes.max() or 1))


def _reweighted(
    loss: Loss, fitted_at: Callable[[Block], Vector], reach: float, block: Block
) -> Block:
    fitted = fitted_at(block)
    _, misses, slopes, curvatures = loss.parts(block.y, fitted, block.weights)
    if loss.information:
        return block.having(y=fitted - slopes / curvatures, weight=curvatures)
    # Brought within reach, an outlier pulls as hard as before, but does not swell the scatter.
    misses = np.clip(misses, -reach, reach)
    weight = np.divide(-slopes, misses, where=misses != 0, out=curvatures)
    return block.having(y=fitted + misses, weight=weight)


def _sums(low: float, span: float, centre: float, block: Block) -> Matrix:
    x, y = (block.x[0] - low) / span, block.y - centre
    bins = (x * (BINS - 1) + 0.5).astype(np.intp)
    weight = block.weight if len(block.weight) else None
    weighted = y if weight is None else y * weight
    parts = weight, x if weight is None else x * weight, weighted, weighted * y
    return np.array([np.bincount(bins, each, BINS) for each in parts], np.float64)


def _means(sums: Matrix, centre: float, count: int) -> _Bins:
    weight, x, y, squares = sums[:, sums[0] > 0]
    if not len(weight):
        raise FitError(LOPSIDED)
    within = max(float((squares - y * y / weight).sum()), 0.0)
    return _Bins(x / weight, y / weight + centre, weight, within, count)


def _with_enough_knots(
    bins: _Bins, places: Vector, low: float, high: float, dispersion: float | None
) -> _Spline:
    # With a knot for every row, a curve through them all can seem the likeliest.
    count = min(FIRST_KNOTS, max(bins.rows // 2, FEWEST_KNOTS))
    best = _penalised(bins, _knots(places, count, low, high), dispersion)
    # A fast wave can look like mere noise to too few knots, so many rows always try more.
    while count < min(MOST_KNOTS, len(places)) and (
        best.effective_parameters > CROWDED * len(best.knots) or len(places) >= 8 * count
    ):
        count *= 2
        other = _penalised(bins, _knots(places, count, low, high), dispersion)
        if other.deviance < best.deviance - WORTH_MORE_KNOTS:
            best = other
    return best


def _knots(places: Vector, count: int, low: float, high: float) -> Vector:
    """At quantiles of the distinct x, each moved to a round number. The ends hold all the rows."""
    span, wanted = high - low, np.quantile(places, np.linspace(0, 1, min(count, len(places))))
    step = 10.0 ** math.floor(math.log10(span * max(np.diff(wanted).min() / 4, CLOSEST_KNOTS)))
    spaced = np.unique(np.rint(wanted[1:-1] / CLOSEST_KNOTS)) * CLOSEST_KNOTS
    whole = np.rint((low + spaced * span) / step)
    whole = np.unique([math.floor(low / step), *whole, math.ceil(high / step)])
    return (np.array([float(f"{each * step:.15g}") for each in whole]) - low) / span  # type: ignore[no-any-return]


def _curvatures(knots: Vector) -> tuple[Matrix, Matrix]:
    """From the values at the knots: the second derivatives there, and the penalty's matrix."""
    gaps, inner = np.diff(knots), np.arange(len(knots) - 2)
    differences, overlaps = np.zeros((len(inner), len(knots))), np.diag((gaps[:-1] + gaps[1:]) / 3)
    differences[inner, inner], differences[inner, inner + 2] = 1 / gaps[:-1], 1 / gaps[1:]
    differences[inner, inner + 1] = -1 / gaps[:-1] - 1 / gaps[1:]
    overlaps += np.diag(gaps[1:-1] / 6, 1) + np.diag(gaps[1:-1] / 6, -1)
    second = np.linalg.solve(overlaps, differences)
    return np.pad(second, ((1, 1), (0, 0))), differences.T @ second


def _pieces(knots: Vector, x: Vector) -> tuple[np.ndarray, Matrix]:
    """Each x's interval, and the multiples of the values and second derivatives at its ends."""
    piece = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
    gap = np.diff(knots)[piece]
    after = (x - knots[piece]) / gap
    shares = np.array([1 - after, after])
    return piece, np.vstack([shares, (shares**3 - shares) * gap**2 / 6])


def _normal_equations(
    bins: _Bins, knots: Vector, y: Vector, second: Matrix
) -> tuple[Matrix, Vector]:
    """Each bin touches only four unknowns, so these take a few sums and no wide matrix."""
    size, (piece, multiples) = len(knots), _pieces(knots, bins.x)
    cells = piece + np.array([[0], [1], [size], [size + 1]])
    products = multiples[:, np.newaxis] * (multiples * bins.weight)
    gram = np.bincount(
        (cells[:, np.newaxis] * 2 * size + cells).ravel(), products.ravel(), 4 * size**2
    )
    moments = np.bincount(cells.ravel(), (multiples * bins.weight * y).ravel(), 2 * size)
    both = np.vstack([np.eye(size), second])
    return both.T @ gram.reshape(2 * size, -1) @ both, moments @ both


def _penalised(bins: _Bins, knots: Vector, dispersion: float | None) -> _Spline:
    """In a basis where both the sum of squares and the penalty are diagonal (Demmler-Reinsch)."""
    (second, penalty), mean = _curvatures(knots), np.average(bins.y, weights=bins.weight)
    y = bins.y - mean
    gram, moments = _normal_equations(bins, knots, y, second)
    balance = np.trace(gram) / np.median(np.diag(penalty)) / len(knots)
    try:
        whitening = np.linalg.inv(np.linalg.cholesky(gram + balance * penalty))
        seen, axes = np.linalg.eigh(whitening @ gram @ whitening.T)
    except np.linalg.LinAlgError:
        raise FitError(LOPSIDED) from None
    basis, seen = axes.T @ whitening, np.clip(seen, 0, 1)
    rough, overlaps = np.append(1 - seen[:-2], [0, 0]), basis @ moments  # a line is free

    squares = bins.weight @ y**2 + bins.within
    weights = np.geomspace(1e-10, 1e12, 500)[:, np.newaxis]
    information = seen + weights * rough
    left = np.maximum(squares - (overlaps**2 / information).sum(axis=1), 1e-15 * squares + 1e-300)
    deviances = left / dispersion if dispersion else (bins.rows - 2) * np.log(left)
    deviances += np.log(information[:, :-2] / (weights * np.maximum(rough[:-2], 1e-300))).sum(
        axis=1
    )
    best = _least(deviances)
    chosen = seen + np.exp(np.interp(best, np.arange(len(weights)), np.log(weights[:, 0]))) * rough
    values = np.vstack([basis / np.sqrt(chosen)[:, np.newaxis], overlaps / chosen @ basis + mean])
    return _Spline(knots, values, float((seen / chosen).sum()), float(deviances.min()))


def _least(values: Vector) -> float:
    """The place of the least, between the points, so that it moves smoothly with the data."""
    at = int(np.clip(values.argmin(), 1, len(values) - 2))
    before, here, after = values[at - 1 : at + 2]
    bend = before - 2 * here + after
    return at + float(np.clip((before - after) / (2 * bend), -1, 1)) if bend > 0 else at


def _as_curve(
    problem: Problem, spline: _Spline, low: float, span: float, is_log: bool
) -> FormulaCurve:
    """As a line and a cube about each knot, which has a twelfth of the third derivative's jump."""
    knots = np.array(
        [
            round(each, 11 - math.ceil(math.log10(span)))
            for each in (low + spline.knots * span).tolist()
        ]
    )
    third = np.diff(spline.values @ _curvatures(spline.knots)[0].T) / np.diff(spline.knots)
    cubes = np.diff(third, prepend=0, append=0) / 12
    ends = spline.knots[[0, -1]]
    line = spline.values[:, [0, -1]] - cubes @ np.abs(ends - spline.knots[:, np.newaxis]) ** 3
    slope = (line[:, 1] - line[:, 0]) / (ends[1] - ends[0]) / span
    raw = np.column_stack([line[:, 0] - slope * knots[0], slope, cubes / span**3])
    layout = float(is_log), *knots.tolist()
    model = replace(problem.model, right=smooth(layout), layout=layout)
    return FormulaCurve(model, raw[-1].copy(), raw[:-1].copy())
