"""exp, log, sin and their kin on whole strips, within a few units in the last place.

The C library takes one number at a time, and NumPy's versions round differently from it.
"""

import math

import numpy as np

from curvesmith.kernels.runtime import inline
from curvesmith.kernels.simd.lanes import (
    Lanes,
    binary_exponent,
    fma,
    larger,
    nearest_whole,
    power_of_two,
    smaller,
    where,
)

# The high part ends in zero bits, so that its product with an exponent is exact.
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
PI_LOW = 1.2246467991473532e-16
EXP_UNDERFLOW, EXP_OVERFLOW = -707.0, 709.78

# Taylor coefficients, highest power first.
COSH_SERIES = tuple(1 / math.factorial(power) for power in range(12, 0, -2))
SINH_SERIES = tuple(1 / math.factorial(power) for power in range(13, 0, -2))
ATANH_SERIES = tuple(2 / power for power in range(21, 1, -2))
ATAN_SERIES = tuple((-1) ** (power // 2) / power for power in range(41, 1, -2))
SINE_SERIES = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(21, 1, -2))


@inline
def _horner(series: tuple[float, ...], value: Lanes) -> Lanes:
    result = series[0] * value + series[1]
    for coefficient in series[2:]:
        result = result * value + coefficient
    return result


@inline
def _split(x: Lanes) -> tuple[Lanes, Lanes]:
    """A whole n and a small g for which exp(x) is 2^n*(1 + g)."""
    doublings = nearest_whole(x * (1 / math.log(2)))
    rest = (x - doublings * LN2_HIGH) - doublings * LN2_LOW
    square = rest * rest
    return doublings, rest * _horner(SINH_SERIES, square) + square * _horner(COSH_SERIES, square)


@inline
def expm1(x: Lanes) -> Lanes:
    doublings, growth = _split(x)
    half = power_of_two(doublings - 1.0)
    result = 2.0 * ((half - 0.5) + half * growth)
    return where(x < EXP_UNDERFLOW, -1.0, where(x > EXP_OVERFLOW, np.inf, result))


@inline
def exp(x: Lanes) -> Lanes:
    doublings, growth = _split(x)
    result = (2.0 + (growth + growth)) * power_of_two(doublings - 1.0)
    return where(x < EXP_UNDERFLOW, 0.0, where(x > EXP_OVERFLOW, np.inf, result))


@inline
def log(x: Lanes) -> Lanes:
    doublings = smaller(larger(binary_exponent(x * math.sqrt(2)), -1022.0), 1022.0)
    mantissa = x * power_of_two(-doublings)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    small = ratio * square * _horner(ATANH_SERIES, square) + doublings * LN2_LOW
    result = doublings * LN2_HIGH + ((ratio + ratio) + small)
    return where(x > 0.0, where(x < np.inf, result, x), where(x == 0.0, -np.inf, np.nan))


@inline
def log1p(x: Lanes) -> Lanes:
    rounded = 1.0 + x
    lost = finite_or_zero((x - (rounded - 1.0)) / rounded)
    return log(rounded) + lost


@inline
def tanh(x: Lanes) -> Lanes:
    fall = expm1(-2.0 * abs(x))
    return sign(x) * (-fall / (fall + 2.0))


@inline
def atan(x: Lanes) -> Lanes:
    """Turned back by 0, 45 or 90 degrees, to within 22.5 of zero."""
    size = abs(x)
    is_steep, is_flat = size > math.sqrt(2) + 1, size < math.sqrt(2) - 1
    rest = where(is_steep, -1.0, where(is_flat, size, size - 1.0))
    rest = rest / where(is_steep, size, where(is_flat, 1.0, size + 1.0))
    turned = where(is_steep, 0.5, where(is_flat, 0.0, 0.25))
    square = rest * rest
    small = rest * square * _horner(ATAN_SERIES, square) + turned * PI_LOW
    return sign(x) * (turned * math.pi + (rest + small))


@inline
def sine(x: Lanes, half_turns_ahead: float) -> Lanes:
    """sin(x + pi * half_turns_ahead): the sine at 0, the cosine at 0.5."""
    half_turns = nearest_whole(x * (1 / math.pi) + half_turns_ahead)
    back = half_turns_ahead - half_turns
    rest = fma(back, PI_LOW, fma(back, math.pi, x))
    square = rest * rest
    sign = 1.0 - 2.0 * abs(half_turns - 2.0 * nearest_whole(half_turns * 0.5))
    return sign * (rest + rest * square * _horner(SINE_SERIES, square))


@inline
def finite_or_zero(value: Lanes) -> Lanes:
    return where(abs(value) < np.inf, value, 0.0)


@inline
def sign(value: Lanes) -> Lanes:
    return where(value > 0.0, 1.0, where(value < 0.0, -1.0, value * 0.0))
