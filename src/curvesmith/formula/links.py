"""Link functions, which tie a mean to the scale on which its model is written."""

from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Column, Vector


class Link(NamedTuple):
    of_mean: Callable[[Column], Vector]
    mean: str  # the inverse, as a formula in f
    complement: str  # 1 - mean, without the cancellation
    slope: str  # of the mean in f
    scale: str  # what f is called


def _normal_quantile(shares: Column) -> Vector:
    distinct, places = np.unique(shares, return_inverse=True)
    quantile = NormalDist().inv_cdf
    # Outside (0, 1) the logit has the right value: infinite at the ends, and none beyond them.
    return np.array([quantile(p) if 0 < p < 1 else _log_odds(p) for p in distinct])[places]


def _log_odds(shares: Column) -> Vector:
    return np.log(shares / (1 - shares))


IDENTITY = "identity"
LINKS: Mapping[str, Link] = {
    IDENTITY: Link(np.asarray, "f", "1 - f", "1", "mean"),
    "log": Link(np.log, "exp(f)", "1 - exp(f)", "exp(f)", "log mean"),
    "logit": Link(_log_odds, "1/(1 + exp(-f))", "1/(1 + exp(f))", "mean*complement", "log odds"),
    "probit": Link(
        _normal_quantile,
        "erfc(-f/sqrt(2))/2",
        "erfc(f/sqrt(2))/2",
        "exp(-f^2/2)/sqrt(2*pi)",
        "probit",
    ),
    "cloglog": Link(
        lambda shares: np.log(-np.log1p(-shares)),
        "-expm1(-exp(f))",
        "exp(-exp(f))",
        "exp(f - exp(f))",
        "complementary log-log",
    ),
}
