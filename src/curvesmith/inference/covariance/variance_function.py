"""Learn a `Scatter` from the residuals.

Squared residuals are summed in bins along a covariate. The log variance is then a multiple of one
of many shapes (powers from either end, a straight line, a step at any bin), each fitted by gamma
regression. Averaging them by likelihood gives the course, and how uncertain it is.
"""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.inference.covariance.scatter import FITTED, Course, Scatter
from curvesmith.inference.covariance.textbook import classical_noise
from curvesmith.inference.evidence import Evidence
from curvesmith.inference.witness import Witness
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.examine.tile import TIMES_SHARE
from curvesmith.losses.robust import MEDIAN_OF_NORMAL_SIZE

BINS = 48
MOST_WEIGHT_KNOTS = 2000
OFFSETS = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1, 10])  # of a power's zero, in spans from an end
STEP_ODDS = 0.1  # of all steps together, against all smooth shapes
MOST_COURSES, MOST_COVARIATES = 4, 6
LEAST_GAIN = 8.0  # in deviance, for a further course
ROUNDS = 3  # of refitting with the variances as weights
WINSOR = 4.0  # in standard deviations, for a robust fit
# An L-skewness must be this many standard errors from zero, and this large.
CLEAR_SKEW, LEAST_SKEW, MOST_SKEW = 3.3, 0.04, 1.5


class _Fitted(NamedTuple):
    gain: float
    course: Course


def scatter_of(witness: Witness) -> Scatter:
    loss, evidence, assumptions = witness.loss, witness.evidence, witness.assumptions
    block, size = evidence.block, len(evidence.sensitivities)
    misses = loss.standardised(block.y, evidence.fitted, block.weights)
    weights = weight_course(evidence) if len(witness.at_hand.weight) else None
    is_textbook = witness.plan.errors == "classical"
    if loss.known_dispersion is not None:
        dispersion = 1.0 if is_textbook else assumptions.dispersion
        found = Scatter(
            dispersion**0.5, witness.df if dispersion > 1 else math.inf, weights=weights
        )
    elif loss.information:
        noise = classical_noise(loss, witness.solution.squares, witness.df)
        found = Scatter(noise, witness.df, weights=weights)
    else:
        found = Scatter(df=witness.df, weights=weights)
    if not is_textbook and assumptions.is_unequal[0]:
        roots = loss.scores(block.y, evidence.fitted, block.weights)[1]
        courses, misses = _courses(evidence, misses, roots, is_robust=not loss.information)
        found = found._replace(courses=courses, noise=1.0)
    if not loss.information:
        # The rows that a quantile's curve passes through say nothing about the scatter.
        on_curve = min(size, len(misses) - 1)
        misses = misses if loss.is_smooth else misses[np.argsort(np.abs(misses))[on_curve:]]
        centre = 0.0 if loss.is_symmetric else float(np.median(misses))
        noise = float(np.median(np.abs(misses - centre))) / MEDIAN_OF_NORMAL_SIZE
        if loss.is_smooth and witness.df > 0:  # its curve is drawn a little towards every row
            noise *= math.sqrt(1 + witness.solution.rank / witness.df)
        found = found._replace(noise=noise, centre=centre)
    if is_textbook or loss.known_dispersion is not None or not assumptions.has_scatter[0]:
        return found
    if assumptions.is_serial[0]:
        found = _with_serial_noise(found, witness)
    return _with_skew(found, misses)


def _with_serial_noise(found: Scatter, witness: Witness) -> Scatter:
    """Correlated rows show the scatter less surely than so many independent ones would."""
    square = witness.assumptions.correlation[0] ** 2
    df = found.df * witness.assumptions.found[TIMES_SHARE, 0]
    return found._replace(df=max(float(df * (1 - square) / (1 + square)), 3.0))


def _with_skew(found: Scatter, misses: Vector) -> Scatter:
    """By L-moments, which a few extreme rows do not throw as they throw the usual ones."""
    ordered = np.sort(misses)
    if len(ordered) < 12:
        return found
    count, trimmed = len(ordered) - 2, _l_moments(ordered[1:-1])[1]  # one outlier is no skew
    chance_size = math.sqrt((0.1866 + 0.8 / count) / min(count, found.df))
    if not abs(trimmed) > max(CLEAR_SKEW * chance_size, LEAST_SKEW):
        return found
    spread, skewness = _l_moments(ordered)
    skew = float(np.clip(2.047 * skewness + 0.5 * skewness**3, -MOST_SKEW, MOST_SKEW))
    noise = spread * math.sqrt(math.expm1(skew**2)) / math.erf(abs(skew) / 2)
    return found._replace(noise=noise, centre=float(ordered.mean()), skew=skew)


def _l_moments(ordered: Vector) -> tuple[float, float]:
    """The L-scale and the L-skewness."""
    place, last = np.arange(len(ordered)), len(ordered) - 1
    first, second = place / last, place * (place - 1) / (last * (last - 1))
    spread = float(np.mean((2 * first - 1) * ordered))
    return spread, float(np.mean((6 * second - 6 * first + 1) * ordered)) / (spread or math.inf)


def weight_course(evidence: Evidence) -> Course:
    """One over the weights, along whichever covariate they follow most smoothly."""
    x, variances = evidence.block.x, 1 / evidence.block.weights

    def roughness(column: int) -> float:
        along = _covariate(x, evidence.fitted, column)
        return float(np.abs(np.diff(np.log(variances[np.argsort(along, kind="stable")]))).sum())

    column = 0 if len(x) == 1 else min([*range(len(x)), FITTED], key=roughness)
    knots, bins = _binned(_covariate(x, evidence.fitted, column), MOST_WEIGHT_KNOTS)
    means = np.bincount(bins, variances) / np.bincount(bins)
    return Course(column, knots, means, np.zeros(len(knots)), np.zeros(2))


def _covariate(x: Columns, fitted: Vector, column: int) -> Vector:
    return fitted if column == FITTED else x[column]


def _binned(along: Vector, most: int) -> tuple[Vector, np.ndarray]:
    """The middle of each bin, and each row's bin. Equal values share one."""
    distinct, bins = np.unique(along, return_inverse=True)
    if len(distinct) <= most:
        return distinct, bins
    # Bins narrow towards the ends, where a band's scatter is least sure and changes most.
    edges = np.unique(np.rint((1 - np.cos(np.linspace(0, np.pi, most + 1))) / 2 * len(distinct)))
    bins = np.searchsorted(edges, bins, side="right") - 1
    return np.bincount(bins, along) / np.bincount(bins), bins


def _courses(
    evidence: Evidence, misses: Vector, roots: Vector, is_robust: bool
) -> tuple[tuple[Course, ...], Vector]:
    """The courses, and the residuals in units of the scatter that they give."""
    x, fitted, columns = evidence.block.x, evidence.fitted, evidence.sensitivities * roots
    scatter = np.full(len(misses), np.abs(misses).mean())
    for done in range(ROUNDS):
        # The fit's own error, which the noisy rows cause, would pass for scatter in the quiet ones.
        basis = np.linalg.qr((columns / scatter).T).Q
        levelled = misses / scatter
        if is_robust:
            reach = WINSOR * np.median(np.abs(levelled)) / MEDIAN_OF_NORMAL_SIZE
            levelled = np.clip(levelled, -reach * (1 if done else 3), reach * (1 if done else 3))
        levelled -= basis @ (levelled @ basis)
        slack = np.maximum(1 - (basis**2).sum(axis=1), 0)
        courses = _select(x, fitted, (levelled * scatter) ** 2, slack)
        scatter = Scatter(courses=courses).relative(x, fitted)[0]
    return courses, misses / scatter


def _select(x: Columns, fitted: Vector, squares: Vector, slack: Vector) -> tuple[Course, ...]:
    """Add the course that explains most, while it explains enough."""
    chosen: list[Course] = []
    while len(chosen) < MOST_COURSES:
        columns = [*_promising(x, squares), FITTED]
        gain, course = max(
            (_course(each, _covariate(x, fitted, each), squares, slack) for each in columns),
            key=lambda each: each.gain,
        )
        if chosen and gain < LEAST_GAIN + 2 * math.log(len(x)):
            break
        chosen.append(course)
        squares = squares / course.at(x, fitted)[0] ** 2
    return tuple(chosen)


def _promising(x: Columns, squares: Vector) -> list[int]:
    if len(x) <= MOST_COVARIATES:
        return list(range(len(x)))
    centred, sizes = x - x.mean(axis=1, keepdims=True), np.sqrt(squares)
    overlaps = np.abs(centred @ sizes) / (np.linalg.norm(centred, axis=1) + np.finfo(float).tiny)
    return np.argsort(-overlaps)[:MOST_COVARIATES].tolist()  # type: ignore[no-any-return]


def _shapes(knots: Vector) -> tuple[Matrix, Vector]:
    """Each shape's value at the knots, and its prior probability."""
    share = (knots - knots[0]) / (knots[-1] - knots[0])
    powers = np.log(OFFSETS[:, np.newaxis, np.newaxis] + [share, 1 - share]).reshape(-1, len(knots))
    odds = np.full(len(powers), 1 / len(powers))
    if knots[0] * knots[-1] > 0:  # a power of the covariate itself is the commonest of all
        powers, odds = np.vstack([powers, np.log(np.abs(knots))]), np.append(odds, 1)
    steps = np.arange(len(knots)) > np.arange(len(knots) - 1)[:, np.newaxis]
    odds = np.append(odds, np.full(len(steps), STEP_ODDS / len(steps)))
    return np.vstack([powers, steps]), odds / odds.sum()


def _course(column: int, along: Vector, squares: Vector, slack: Vector) -> _Fitted:
    knots, bins = _binned(along, BINS)
    sums, dfs = np.bincount(bins, squares), np.bincount(bins, slack)
    total, mean = dfs.sum(), sums.sum() / dfs.sum()
    if len(knots) < 2:
        return _Fitted(0.0, Course(column, knots, np.array([mean]), np.zeros(1), np.zeros(2)))
    sums = sums / mean + 1e-12 * dfs
    shapes, odds = _shapes(knots)
    shapes = shapes - (shapes @ dfs / total)[:, np.newaxis]
    shapes /= np.ptp(shapes, axis=1, keepdims=True)
    slopes = np.zeros((len(shapes), 1))
    for _ in range(14):  # Newton's method on a convex deviance, with a faint pull to zero
        shares = sums * np.exp(-slopes * shapes)
        shares /= (levels := shares.sum(axis=1, keepdims=True))
        first = (shares * shapes).sum(axis=1, keepdims=True)
        curvatures = total * ((shares * shapes**2).sum(axis=1, keepdims=True) - first**2) + 0.02
        slopes += np.clip((total * first - 0.02 * slopes) / curvatures, -2, 2)
    gains = -total * np.log(levels[:, 0] / total) - 0.01 * slopes[:, 0] ** 2
    chances = odds * np.exp((gains - gains.max()) / 2)
    gain, chances = float(gains.max() + 2 * np.log(chances.sum())), chances / chances.sum()
    logs = np.log(mean * levels / total) + slopes * shapes
    middle = chances @ logs
    doubts = chances @ (2 * shapes**2 / curvatures + (logs - middle) ** 2) / 2
    scatter, half = np.exp(middle / 2), len(knots) // 2 - (len(knots) == 2)
    rises = np.array([scatter[0] - scatter[half], scatter[-1] - scatter[half]])
    runs = np.abs(knots[[0, -1]] - knots[half])
    outward = np.divide(np.maximum(rises, 0), runs, where=runs > 0, out=np.zeros(2))
    return _Fitted(gain, Course(column, knots, scatter**2, np.minimum(doubts, 0.5), outward))
