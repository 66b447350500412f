"""Whether the scatter is unequal, and whether neighbours share their noise.

Both are measured by restricted maximum likelihood (REML), which allows for what the fit has taken
from the residuals: the log variance as a straight line in one covariate, and an AR(1) process.
"""

import math

from curvesmith.kernels.arrays import Column, Columns, Indices, Matrix, Vector
from curvesmith.kernels.examine.tile import (
    BASIS,
    CORRELATION,
    FOLLOWS,
    HAT,
    LEAST_SLACK,
    LOG_VARIANCE_RATIO,
    MISS,
    PRESENT,
    RANK,
    SCORE,
    SERIAL_CHANCE,
    SERIAL_VARIANCE,
    SIZE,
    SPREAD,
    UNEQUAL_CHANCE,
    WAVE,
    gather,
    lagged,
    multiply,
    project_out,
    rescale,
)
from curvesmith.kernels.runtime import helper, inline
from curvesmith.kernels.simd.elementary import exp, log
from curvesmith.kernels.simd.lanes import (
    dot,
    larger,
    largest,
    largest_magnitude,
    padded,
    sqrt,
    strips,
)

FEWEST_STRETCHES = 4  # of one correlation time, in a series
CLUMPED = 1.5  # what even scatter may exceed its expected variance by
GOLDEN = (5**0.5 - 1) / 2
WIDEST_LOG_RATIO = 16.0  # of the variances at the two ends
# With one x, its rank is the likeliest covariate, and gets this share of the false alarms.
SHARE_OF_RANK = 0.7
BY_RANK, BY_LEVERAGE, BY_FITTED, BY_COLUMN = range(4)
LOG_OFFSET = 0.005  # of the largest value, so that zero has a logarithm
CONSTANT = 1e-9  # a covariate's range, over its size
WORTH_FITTING, WORTH_REFINING = 2.0, 3.0  # in deviance
AMPLE_DF = 100  # from here on, a score test is nearly as sharp as the likelihood's


@helper
def restricted_deviance(
    tile: Matrix, source: int, count: int, size: int, log_ratio: float, correlation: float
) -> float:
    """Minus twice the log likelihood. The whitened basis and residuals are left below the basis."""
    width, first = padded(count), BASIS + size
    for at in strips(width):
        tile[WAVE, at] = exp(-log_ratio / 2 * tile[SPREAD, at])
    deviance, innovation = log_ratio * dot(tile, SPREAD, PRESENT, width), 1 - correlation**2
    if correlation:
        deviance += dot(tile, FOLLOWS, PRESENT, width) * math.log(innovation)
    gain = 1 / math.sqrt(innovation)
    for row in range(first, first + size + 1):
        multiply(tile, row, row - size if row < first + size else source, WAVE, width)
        for place in range(count - 1 if correlation else 0, 0, -1):
            if tile[FOLLOWS, place]:
                tile[row, place] = (tile[row, place] - correlation * tile[row, place - 1]) * gain
        square = max(project_out(tile, row, first, row, width), 1e-300)
        if row < first + size:
            rescale(tile, row, 1 / math.sqrt(square), width)
        deviance += math.log(square) * (1 if row < first + size else count - size)
    return float(deviance)


@inline
def _deviance_at(tile: Matrix, count: int, size: int, is_serial: bool, at: float) -> float:
    if is_serial:
        return restricted_deviance(tile, SCORE, count, size, 0.0, math.tanh(at))
    return restricted_deviance(tile, MISS, count, size, at, 0.0)


@helper
def _likeliest(
    tile: Matrix, count: int, size: int, is_serial: bool, low: float, high: float, steps: int
) -> float:
    """By golden sections: the log ratio of the variances, or Fisher's z of the correlation."""
    inner = low + GOLDEN * (high - low)
    least = _deviance_at(tile, count, size, is_serial, inner)
    for _ in range(steps):
        other = low + high - inner
        tried = _deviance_at(tile, count, size, is_serial, other)
        if tried < least:
            inner, other, least = other, inner, tried
        low, high = (other, high) if other < inner else (low, other)
    return inner


@helper
def kurtosis(tile: Matrix, row: int, count: int) -> float:
    width = padded(count)
    multiply(tile, WAVE, row, row, width)
    return float(count * dot(tile, WAVE, WAVE, width) / dot(tile, row, row, width) ** 2)


@helper
def _load_covariate(
    tile: Matrix, which: int, is_log: bool, fitted: Column, x: Columns, order: Indices
) -> float:
    """Put a covariate in SPREAD, centred and with a range of 1. Returns its sum of squares."""
    width = padded(len(order))
    if which < BY_FITTED:
        multiply(tile, SPREAD, HAT if which == BY_LEVERAGE else RANK, PRESENT, width)
    else:
        gather(tile, SPREAD, fitted if which == BY_FITTED else x[which - BY_COLUMN], order)
    level = largest_magnitude(tile, SPREAD, width)
    if is_log and level > 0:
        for at in strips(width):
            tile[SPREAD, at] = log(abs(tile[SPREAD, at]) / level + LOG_OFFSET)
        level = 1.0
    mean = dot(tile, SPREAD, PRESENT, width) / len(order)
    above = below = 0.0
    for at in strips(width):
        tile[SPREAD, at] = centred = (tile[SPREAD, at] - mean) * tile[PRESENT, at]
        above, below = larger(centred, above), larger(-centred, below)
    span = largest(above) + largest(below)
    rescale(tile, SPREAD, 1 / span if span > CONSTANT * level else 0.0, width)
    return float(dot(tile, SPREAD, SPREAD, width))


@helper
def _most_promising(
    tile: Matrix, size: int, fitted: Column, x: Columns, order: Indices
) -> tuple[int, float]:
    """The covariate that the residuals' sizes follow best, or -1; and its share of false alarms."""
    count, width = len(order), padded(len(order))
    for at in strips(width):
        tile[SIZE, at] = abs(tile[MISS, at]) / sqrt(larger(1 - tile[HAT, at], LEAST_SLACK))
    scatter = dot(tile, SIZE, SIZE, width) - dot(tile, SIZE, PRESENT, width) ** 2 / count
    covariates, best, best_share = BY_COLUMN + len(x) * (len(x) > 1), -1, 1.0
    most = 0.5 if count - size < AMPLE_DF else 3.0  # what a score must pass to be looked into
    for which in range(covariates if scatter > 0 else 0):
        share = 1 / covariates
        if len(x) == 1:
            share = SHARE_OF_RANK if which == BY_RANK else (1 - SHARE_OF_RANK) / 2
        squares = _load_covariate(tile, which, False, fitted, x, order)
        overlap = dot(tile, SIZE, SPREAD, width)
        score = count * overlap**2 / (scatter * squares) + 2 * math.log(share) if squares else 0.0
        if score > most:
            best, best_share, most = which, share, score
    return best, best_share


@helper
def _fit_spread(tile: Matrix, count: int, size: int) -> tuple[float, float]:
    """The likeliest log ratio of the variances along SPREAD, and its deviance."""
    end = math.copysign(WIDEST_LOG_RATIO, dot(tile, SIZE, SPREAD, padded(count)))
    steps = 4 + int(math.log(count))
    ratio = _likeliest(tile, count, size, False, min(end, 0.0), max(end, 0.0), steps)
    return ratio, restricted_deviance(tile, MISS, count, size, ratio, 0.0)


@helper
def _rough_gain(tile: Matrix, count: int, size: int, squares: float, equal: float) -> float:
    """What `_fit_spread` would gain, by a parabola through one step of Fisher scoring."""
    width = padded(count)
    multiply(tile, WAVE, MISS, MISS, width)
    slope = (count - size) * dot(tile, WAVE, SPREAD, width) / dot(tile, MISS, MISS, width)
    slope += dot(tile, HAT, SPREAD, width)
    step = slope / squares
    gain = equal - restricted_deviance(tile, MISS, count, size, step, 0.0)
    bend = slope * step - gain
    return float((slope * step) ** 2 / (4 * bend)) if bend > 0 else math.inf


@helper
def test_scatter(
    tile: Matrix, size: int, fitted: Column, x: Columns, order: Indices, found: Vector
) -> float:
    """Leaves in SPREAD what the scatter follows best, and returns the gain in deviance."""
    count, (which, share) = len(order), _most_promising(tile, size, fitted, x, order)
    if which < 0:
        return 0.0
    squares = _load_covariate(tile, which, False, fitted, x, order)
    equal = (count - size) * math.log(dot(tile, MISS, MISS, padded(count)))
    if _rough_gain(tile, count, size, squares, equal) < WORTH_FITTING:
        return 0.0
    (ratio, least), is_log = _fit_spread(tile, count, size), False
    if equal - least > WORTH_REFINING:  # scatter is often a power of the curve, or of an x
        for other in (BY_FITTED, max(which, BY_COLUMN)):
            if _load_covariate(tile, other, True, fitted, x, order):
                tried, deviance = _fit_spread(tile, count, size)
                if deviance < least:
                    which, is_log, ratio, least = other, True, tried, deviance
        _load_covariate(tile, which, is_log, fitted, x, order)
        restricted_deviance(tile, MISS, count, size, ratio, 0.0)
    gain = max(equal - least, 0.0)
    # Heavy tails make large gains by chance.
    statistic = gain / max((kurtosis(tile, BASIS + 2 * size, count) - 1) / 2, 1.0)
    found[UNEQUAL_CHANCE] = math.erfc(math.sqrt(statistic / 2)) / share
    found[LOG_VARIANCE_RATIO] = ratio
    return float(gain)


@helper
def test_neighbours(tile: Matrix, count: int, size: int, below: float, found: Vector) -> None:
    """Durbin and Watson's test and, if its chance is `below` this, the AR(1) that fits best."""
    width, df = padded(count), count - size
    pairs, squares = dot(tile, FOLLOWS, PRESENT, width), dot(tile, SCORE, SCORE, width)
    if 2 * pairs < count:
        return
    excess = lagged(tile, SCORE, count) / squares
    for row in range(BASIS, BASIS + size):  # fitting alone makes neighbours differ
        excess += lagged(tile, row, count) / df
    # Where a few stretches hold all the scatter, as counts in a peak do, chance does more.
    multiply(tile, SIZE, SCORE, SCORE, width)
    variance = max(pairs / (count * (df + 2)), lagged(tile, SIZE, count) / squares**2 / CLUMPED)
    found[SERIAL_CHANCE] = math.erfc(excess / math.sqrt(2 * variance)) / 2
    if found[SERIAL_CHANCE] < below:
        # What lasts much longer is a trend, which no correlation within the data can show.
        highest = math.atanh(1 - FEWEST_STRETCHES / (count + 2 * FEWEST_STRETCHES))
        found[CORRELATION] = math.tanh(_likeliest(tile, count, size, True, -2.0, highest, 18))
        restricted_deviance(tile, SCORE, count, size, 0.0, found[CORRELATION])
        found[SERIAL_VARIANCE] = dot(tile, BASIS + 2 * size, BASIS + 2 * size, width) / squares
