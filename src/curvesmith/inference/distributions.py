"""Student's t and Fisher's F. SciPy has them, but importing it takes longer than a small fit."""

import math
from functools import lru_cache
from statistics import NormalDist

NORMAL = NormalDist()
# From here on, three terms of the expansion about the normal are exact to rounding.
NEARLY_NORMAL = 5000


def f_tail(ratio: float, numerator_df: float, df: float) -> float:
    """The chance of an F above `ratio`. With 1 in the numerator, that of |t| above its root."""
    odds = numerator_df * ratio / df
    if not 0 < odds < math.inf:
        return 0.0 if odds == math.inf else 1.0
    a = df / 2
    b = numerator_df / 2
    x = 1 / (1 + odds)
    rest = odds / (1 + odds)
    front = math.exp(b * math.log(odds) - (a + b) * math.log1p(odds) - _log_beta(a, b))
    if x < (a + 1) / (a + b + 2):
        return front * _beta_fraction(a, b, x) / a
    return 1 - front * _beta_fraction(b, a, rest) / b


@lru_cache(maxsize=256)
def t_critical(level: float, df: float) -> float:
    """The t that |T| stays below with probability `level`."""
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
        log_density = -(df + 1) / 2 * math.log1p(t * t / df) - _log_beta(df / 2, 0.5)
        step = math.log(tail / (1 - level)) * tail * math.sqrt(df) / (2 * t * math.exp(log_density))
        t *= math.exp(step)
        if abs(step) < 1e-9:
            break
    return t


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for index in range(1, 2000):
        m = index // 2
        term = (
            (-(a + m) * (a + b + m) if index % 2 else m * (b - m))
            * x
            / ((a + index - 1) * (a + index))
        )
        upper, lower = (1 + term / upper) or 1e-300, 1 / ((1 + term * lower) or 1e-300)
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    return 1 / value
