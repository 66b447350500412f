"""The named curves. Each is a row of data; the machinery is that of any typed formula."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

# Parameter values by name: numbers, or arrays with one for each group.
Values: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class NamedCurve:
    formula: str
    purpose: str
    # Starting values for these are drawn above zero only.
    positive: tuple[str, ...] = ()
    # A curve that only rises or only falls has few false minima, and needs only a short search.
    is_monotone: bool = False
    allows_negative_x: bool = True
    # The same curve, with its parameters in their conventional form.
    conventional: Callable[[Values], Values] | None = None
    # The simplest of the curves that agree at x = first + k*step, given first and step.
    on_even_steps: Callable[[Values, float, float], Values] | None = None
    # For curves fitted with x measured from an origin: the parameters for x measured from zero.
    from_zero: Callable[[Values, float], Values] | None = None
    # The parameters that are heights which the curve levels out at.
    plateaus: tuple[str, ...] = ()


def _top_above_bottom(p: Values) -> Values:
    flip = np.where(p["top"] < p["bottom"], -1, 1)
    return {
        "bottom": np.minimum(p["top"], p["bottom"]),
        "top": np.maximum(p["top"], p["bottom"]),
        "hill": flip * p["hill"],
    }


def _upright_sine(p: Values) -> Values:
    direction = np.sign(p["period"])
    phase = direction * p["phase"] + np.where(direction * p["amplitude"] < 0, np.pi, 0)
    return {
        "amplitude": abs(p["amplitude"]),
        "period": abs(p["period"]),
        "phase": phase % (2 * np.pi),
    }


def _slowest_alias(p: Values, first: float, step: float) -> Values:
    hidden_turns = np.round(step / p["period"])
    return {
        "period": 1 / (1 / p["period"] - hidden_turns / step),
        "phase": p["phase"] + 2 * np.pi * hidden_turns * first / step,
    }


CURVES: Mapping[str, NamedCurve] = {
    "line": NamedCurve("slope*x + intercept", "a straight line"),
    "quadratic": NamedCurve("a*x^2 + b*x + c", "a parabola"),
    "cubic": NamedCurve("a*x^3 + b*x^2 + c*x + d", "a curve with two bends"),
    "logarithmic": NamedCurve("a + b*log(x)", "equal steps for each doubling of x"),
    "exponential": NamedCurve(
        "a*exp(rate*x)",
        "growth or decay at a steady rate",
        is_monotone=True,
        from_zero=lambda p, origin: {"a": p["a"] * np.exp(-p["rate"] * origin)},
    ),
    "decay": NamedCurve(
        "amplitude*exp(-rate*x) + baseline",
        "an exponential approach to a baseline",
        is_monotone=True,
        from_zero=lambda p, origin: {"amplitude": p["amplitude"] * np.exp(p["rate"] * origin)},
        plateaus=("baseline",),
    ),
    "power": NamedCurve("a*x^exponent", "a scaling law", is_monotone=True, allows_negative_x=False),
    "logistic": NamedCurve(
        "top/(1 + exp(-rate*(x - midpoint)))",
        "S-shaped growth to a ceiling",
        is_monotone=True,
        plateaus=("top",),
    ),
    "gompertz": NamedCurve(
        "top*exp(-exp(-rate*(x - midpoint)))",
        "lopsided S-shaped growth to a ceiling",
        is_monotone=True,
        plateaus=("top",),
    ),
    "4pl": NamedCurve(
        "bottom + (top - bottom)/(1 + (ec50/x)^hill)",
        "dose and response, as in an assay",
        positive=("ec50",),
        is_monotone=True,
        allows_negative_x=False,
        conventional=_top_above_bottom,
        plateaus=("bottom", "top"),
    ),
    "michaelis-menten": NamedCurve(
        "vmax*x/(km + x)",
        "saturation, as in enzyme kinetics",
        positive=("km",),
        is_monotone=True,
        plateaus=("vmax",),
    ),
    "gaussian": NamedCurve(
        "height*exp(-(x - center)^2/(2*width^2)) + baseline",
        "one peak or dip",
        positive=("width",),
        conventional=lambda p: {"width": abs(p["width"])},
    ),
    "sine": NamedCurve(
        "amplitude*sin(2*pi*x/period + phase) + baseline",
        "a steady oscillation",
        positive=("period",),
        conventional=_upright_sine,
        on_even_steps=_slowest_alias,
        from_zero=lambda p, origin: {"phase": p["phase"] - 2 * np.pi * (origin / p["period"] % 1)},
    ),
}

# Models whose formula depends on a degree or on the columns given.
FAMILIES: Mapping[str, NamedCurve] = {
    "poly:N": NamedCurve("c0 + c1*x + ... + cN*x^N", "a polynomial of any degree"),
    "linear": NamedCurve("intercept + b1*x1 + b2*x2 + ...", "several predictors"),
    "logit": NamedCurve("1/(1 + exp(-(intercept + b1*x1 + ...)))", "the probability of a yes"),
}
