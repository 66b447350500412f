"""Student's t. SciPy has it, but importing it takes longer than a small fit."""

import math
from functools import lru_cache
from statistics import NormalDist

from curvesmith.kernels.examine.tails import f_tail, log_beta

NORMAL = NormalDist()
# From here on, three terms of the expansion about the normal are exact to rounding.
NEARLY_NORMAL = 5000
FEWEST_DF = 0.1  # below this, the 95% point is past 1e12 and soon overflows


@lru_cache(maxsize=256)
def t_critical(level: float, df: float) -> float:
    """The t that |T| stays below with probability `level`."""
    if df < FEWEST_DF:
        return math.inf
    z = -NORMAL.inv_cdf((1 - level) / 2)
    corrections = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    t = z + sum(term / df**order for order, term in enumerate(corrections, 1))
    # Newton's method on the logarithms, in which the tail is concave and nearly straight.
    for _ in range(50 if df < NEARLY_NORMAL and t > 0 else 0):
        tail = f_tail(t * t, 1, df)
        log_density = -(df + 1) / 2 * math.log1p(t * t / df) - log_beta(df / 2, 0.5)
        step = math.log(tail / (1 - level)) * tail * math.sqrt(df) / (2 * t * math.exp(log_density))
        t *= math.exp(step)
        if abs(step) < 1e-9:
            break
    return t


def upper_tail(statistic: float, numerator_df: float, df: float) -> float:
    """Of F or, where `df` is infinite, of a chi-square over its degrees of freedom."""
    if df < math.inf:
        return f_tail(statistic, numerator_df, df) if df else 1.0
    half, count = numerator_df * statistic / 2, round(numerator_df)
    if not 0 < half < math.inf:
        return float(not half > 0)
    powers = (order + count % 2 / 2 for order in range(count // 2))
    terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(math.fsum(terms) + count % 2 * math.erfc(math.sqrt(half)), 1.0)


def two_sided_p(value: float, error: float, df: float) -> float:
    ratio = min(abs(value) / error, 1e150) if error else math.inf if value else 0.0
    return upper_tail(ratio * ratio, 1, df)
