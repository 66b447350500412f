"""The tail of Fisher's F, for kernels and for Python alike."""

import math

from curvesmith.kernels.runtime import helper

NEARLY_ZERO = 1e-300  # stands for a zero divisor in Lentz's method


@helper
def log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@helper
def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for index in range(1, 2000):
        m = index // 2
        top = -(a + m) * (a + b + m) if index % 2 else m * (b - m)
        term = top * x / ((a + index - 1) * (a + index))
        upper, lower = (1 + term / upper) or NEARLY_ZERO, 1 / ((1 + term * lower) or NEARLY_ZERO)
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    return 1 / value


@helper
def f_tail(ratio: float, numerator_df: float, df: float) -> float:
    """The chance of an F above `ratio`. With 1 in the numerator, that of |t| above its root."""
    odds = numerator_df * ratio / df
    if not 0 < odds < math.inf:
        return 0.0 if odds == math.inf else 1.0
    a, b = df / 2, numerator_df / 2
    x = 1 / (1 + odds)
    front = math.exp(b * math.log(odds) - (a + b) * math.log1p(odds) - log_beta(a, b))
    if x < (a + 1) / (a + b + 2):
        return front * _beta_fraction(a, b, x) / a
    return 1 - front * _beta_fraction(b, a, odds / (1 + odds)) / b
