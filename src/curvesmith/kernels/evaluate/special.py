"""The scaled complementary error function and the Voigt profile, on whole strips.

Both are the Faddeeva function w(z) = exp(-z^2)*erfc(-iz). Weideman (1994) writes that as a
polynomial in (L + iz)/(L - iz), whose coefficients are the Fourier cosine coefficients of
(L^2 + t^2)*exp(-t^2) with t = L*tan(angle/2). Forty of them give 15 digits of its largest value.
"""

import math

from curvesmith.kernels.runtime import helper, inline
from curvesmith.kernels.simd.elementary import exp
from curvesmith.kernels.simd.lanes import Lanes, largest, where

L = 5.3182958969449885  # the root of 40/sqrt(2)
WEIDEMAN = (
    -1.899766151683413e-15, 1.1277708367868345e-15, 1.1357619488991389e-14,
    -5.409388215138478e-15, -7.074113430455276e-14, 1.3725506191678005e-14,
    4.5329666669563504e-13, 1.2031457915454707e-13, -2.907688231358098e-12,
    -2.727602302007859e-12, 1.7714495365375725e-11, 3.472726724240705e-11,
    -9.055124444864137e-11, -3.563233984943664e-10, 2.108600636273588e-10,
    3.0177805400162084e-09, 3.249746518028474e-09, -1.8315616782997806e-08,
    -6.351773485055608e-08, 1.4198642399952773e-08, 5.912136951900186e-07,
    1.4835661132199703e-06, -1.0660138984948776e-06, -1.8007447144751027e-05,
    -5.591309264248313e-05, -3.939363145489584e-05, 0.0004398070159869663,
    0.00270540563307379, 0.01004818624278342, 0.02920291647124186,
    0.07182361779074335, 0.15504263802479493, 0.2998943799615006,
    0.5266528988277086, 0.8472174576593817, 1.256381567576513,
    1.7253830848179776, 2.201513794878312, 2.61605415276186,
    2.8996245093897053,
)  # fmt: skip
ROOT_PI = math.sqrt(math.pi)

# Beyond this many sigmas, a Voigt profile is a Lorentzian with corrections in (sigma/distance)^2.
# That series needs no division by sigma, and its derivatives do not cancel as those of w do.
FAR = 14.0
_ODD_FACTORIALS = [float(math.prod(range(1, 2 * k, 2))) for k in range(11)]
FAR_VALUE = tuple(_ODD_FACTORIALS[k] for k in range(9, -1, -1))
FAR_SLOPE = tuple(_ODD_FACTORIALS[k + 1] for k in range(9, -1, -1))
FAR_BEND = tuple(_ODD_FACTORIALS[k + 1] * (2 * k + 2) for k in range(9, -1, -1))
PROFILE, BY_X, BY_SIGMA, BY_GAMMA = range(4)


@inline
def erfcx(x: Lanes) -> Lanes:
    near = 1.0 / (L + abs(x))
    ratio = 2.0 * L * near - 1.0
    square = ratio * ratio
    odd, even = WEIDEMAN[0] + 0.0 * square, WEIDEMAN[1] + 0.0 * square
    for index in range(2, len(WEIDEMAN), 2):
        odd, even = odd * square + WEIDEMAN[index], even * square + WEIDEMAN[index + 1]
    result = near * (2.0 * (odd * ratio + even) * near + 1 / ROOT_PI)
    if largest(where(x < 0.0, 1.0, 0.0)) > 0:
        result = where(x < 0.0, 2.0 * exp(x * x) - result, result)
    return result


@inline
def _times(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes]:
    """(a + ib)*(c + id)."""
    return a * c - b * d, a * d + b * c


@inline
def _polynomial(series: tuple[float, ...], real: Lanes, imag: Lanes) -> tuple[Lanes, Lanes]:
    """An even number of real coefficients at a complex number, by Goertzel's recurrence.

    The odd and the even powers are summed apart, so that neither waits for the other.
    """
    u, v = _times(real, imag, real, imag)
    twice, square = u + u, u * u + v * v
    zero = 0.0 * square
    a, b, c, d = series[0] + zero, series[2] + zero, series[1] + zero, series[3] + zero
    for index in range(4, len(series), 2):
        a, b = b + twice * a, series[index] - square * a
        c, d = d + twice * c, series[index + 1] - square * c
    e, f = _times(a * u + b, a * v, real, imag)
    return e + (c * u + d), f + c * v


@inline
def _faddeeva(x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """w(x + iy), for y of zero or more."""
    scale = 1.0 / ((L + y) * (L + y) + x * x)
    c, d = (L + y) * scale, x * scale
    a, b = _polynomial(WEIDEMAN, 2.0 * L * c - 1.0, 2.0 * L * d)
    a, b = _times(a, b, c, d)
    return _times(2.0 * a + 1 / ROOT_PI, 2.0 * b, c, d)


@inline
def _voigt_far(part: int, x: Lanes, sigma: Lanes, gamma: Lanes) -> Lanes:
    scale = 1.0 / (x * x + gamma * gamma)
    c, d = x * scale, -gamma * scale
    e, f = _times(c, d, c, d)
    series = FAR_VALUE if part == PROFILE else FAR_BEND if part == BY_SIGMA else FAR_SLOPE
    a, b = _polynomial(series, sigma * sigma * e, sigma * sigma * f)
    if part == PROFILE:
        return (a * d + b * c) * (-1 / math.pi)
    a, b = _times(a, b, e, f)
    if part == BY_SIGMA:
        return sigma * (a * d + b * c) * (-1 / math.pi)
    return (b if part == BY_X else a) * (1 / math.pi)


@inline
def _voigt_near(part: int, x: Lanes, sigma: Lanes, gamma: Lanes) -> Lanes:
    scale = math.sqrt(0.5) / abs(sigma)
    u, v = x * scale, gamma * scale
    a, b = _faddeeva(u, v)
    if part == PROFILE:
        return a * scale * (1 / ROOT_PI)
    c, d = _times(a, b, u, v)
    c, d = -2.0 * c, 2 / ROOT_PI - 2.0 * d  # the derivative of w
    if part == BY_SIGMA:
        return (a + (c * u - d * v)) * sigma * scale * scale * scale * (-2 / ROOT_PI)
    return (c if part == BY_X else -d) * scale * scale * (1 / ROOT_PI)


@inline
def voigt(part: int, x: Lanes, sigma: Lanes, signed_gamma: Lanes) -> Lanes:
    """The profile of unit area, or one of its derivatives. The widths' signs do not count."""
    gamma = abs(signed_gamma)
    is_near = x * x + gamma * gamma < FAR * FAR * sigma * sigma
    result = 0.0 * gamma
    if largest(where(is_near, 0.0, 1.0)) > 0:
        result = _voigt_far(part, x, sigma, gamma)
    if largest(where(is_near, 1.0, 0.0)) > 0:
        result = where(is_near, _voigt_near(part, x, sigma, gamma), result)
    if part == BY_GAMMA:
        result = where(signed_gamma < 0.0, -result, result)
    return result


@helper
def digamma(x: float) -> float:
    """By reflection and recurrence up to 12, where Stirling's series has 15 digits."""
    result = 0.0
    if x <= 0:
        result, x = -math.pi / math.tan(math.pi * x), 1 - x
    while x < 12:
        result, x = result - 1 / x, x + 1
    s = 1 / (x * x)
    series = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return result + math.log(x) - 0.5 / x - series
