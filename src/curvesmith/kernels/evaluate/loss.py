"""The losses. Each sees only a target, a prediction and a weight."""

from typing import NamedTuple

from curvesmith.kernels.runtime import inline
from curvesmith.kernels.simd.elementary import exp, finite_or_zero, log
from curvesmith.kernels.simd.lanes import Lanes, larger, smaller, sqrt, where

SQUARED, PINBALL, HUBER, HUBER_OF_SIGMAS, LOG_LOSS = range(5)

# The robust losses are straight in their tails. A trace of curvature keeps each step defined.
TAIL_CURVATURE = 0.01


class Rule(NamedTuple):
    """A loss, as numbers."""

    kind: int
    above: float  # the pinball's cost for each unit that a row lies above the curve
    below: float
    bend: float  # where Huber's loss straightens, or how far the pinball's corner is rounded


@inline
def loss_parts(rule: Rule, y: Lanes, fitted: Lanes, weight: Lanes) -> tuple[Lanes, ...]:
    """The weighted cost, its slope and curvature in `fitted`, and the residual in y's units."""
    residual = y - fitted
    if rule.kind == SQUARED:
        return weight * residual * residual, -2.0 * weight * residual, 2.0 * weight, residual
    if rule.kind == PINBALL:
        even, odd = (rule.above + rule.below) / 2, (rule.above - rule.below) / 2
        size = sqrt(residual * residual + rule.bend * rule.bend) if rule.bend else abs(residual)
        cost = even * (size - abs(residual)) + larger(rule.above * residual, -rule.below * residual)
        slope = -even * finite_or_zero(residual / size) - odd
        corner = rule.bend / size
        curvature = finite_or_zero(even / size * (corner * corner + TAIL_CURVATURE))
        return weight * cost, weight * slope, weight * curvature, residual
    if rule.kind == LOG_LOSS:
        odds = exp(-abs(fitted))
        rarer = odds / (1.0 + odds)
        miss = where(fitted > 0.0, (y - 1.0) + rarer, y - rarer)
        cost = log(1.0 + odds) + (larger(fitted, 0.0) - y * fitted)
        return weight * cost, -weight * miss, weight * rarer * (1.0 - rarer), miss
    # Dividing a residual by sigma is the same as weighting it by 1/sigma^2 and bending later.
    bend = rule.bend / sqrt(weight) if rule.kind == HUBER_OF_SIGMAS else rule.bend
    clipped = larger(smaller(residual, bend), -bend)
    curvature = where(abs(residual) <= bend, 1.0, TAIL_CURVATURE * bend / abs(residual))
    cost = clipped * (residual - 0.5 * clipped)
    return weight * cost, -weight * clipped, weight * curvature, residual
