"""Student's t. SciPy has it, but importing it takes longer than a small fit."""

import math
from functools import lru_cache
from statistics import NormalDist

from curvesmith.kernels.evaluate.tails import f_tail, log_beta

NORMAL = NormalDist()
# From here on, three terms of the expansion about the normal are exact to rounding.
NEARLY_NORMAL = 5000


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
        log_density = -(df + 1) / 2 * math.log1p(t * t / df) - log_beta(df / 2, 0.5)
        step = math.log(tail / (1 - level)) * tail * math.sqrt(df) / (2 * t * math.exp(log_density))
        t *= math.exp(step)
        if abs(step) < 1e-9:
            break
    return t
