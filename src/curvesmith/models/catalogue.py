"""The named curves. Each is a row of data; the machinery is that of any typed formula."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

# Parameter values by name: numbers, or arrays with one for each group.
Values: TypeAlias = dict[str, Any]
Ranges: TypeAlias = Mapping[str, tuple[float, float]]
POSITIVE, NEGATIVE = (0.0, np.inf), (-np.inf, 0.0)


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
    # Where other values mean nothing. The user's own bounds replace these.
    bounds: Ranges = field(default_factory=dict, compare=False)
    # For a fit that no rewriting makes conventional: the bounds within which to search again.
    # That fit is kept unless the first is clearly better.
    conventional_bounds: Callable[[Values], Ranges] | None = None
    is_profiled: bool = True  # whether its intervals can follow the cost in good time
    is_compared: bool = True  # whether `compare` tries it unasked
    # The simplest of the curves that agree at x = first + k*step, given first and step.
    on_even_steps: Callable[[Values, float, float], Values] | None = None
    # For curves fitted with x measured from an origin: the parameters for x measured from zero.
    from_zero: Callable[[Values, float], Values] | None = None
    # The parameters that are heights which the curve levels out at.
    plateaus: tuple[str, ...] = ()
    # For a curve that turns: whether data from a low to a high x reach over its top.
    shows_top: Callable[[Values, float, float], bool] | None = None
    has_plain_parameters: bool = True  # whether each means something by itself
    needs_dates: bool = False
    slopes: tuple[str, ...] = ()  # the parameters that are a change in y for each unit of x
    half_dose: str = ""  # the parameter that is the dose of half the effect, if x is a dose
    is_log_dose: bool = False  # whether x is log10 of a dose
    is_scaling_law: bool = False  # whether it looks right only with both axes by ratio, or neither
    # Another formula for the same values, for code in which this one would divide by zero.
    for_code: Callable[[Values], str] | None = None
    # Why it is a slip to fit this by a loss for amounts where y is a yes or a no, if it is.
    refuses_yes_or_no: str = ""
    # The loss and the link for which the name is shorthand.
    loss: str | None = None
    link: str | None = None


TYPED = NamedCurve("", "")


def _top_above_bottom(p: Values) -> Values:
    flip = np.where(p["top"] < p["bottom"], -1, 1)
    return {
        "bottom": np.minimum(p["top"], p["bottom"]),
        "top": np.maximum(p["top"], p["bottom"]),
        "hill": flip * p["hill"],
    }


def _with_rising_top(p: Values) -> Ranges:
    """A lopsided curve with its plateaus swapped is another curve, which leans the other way."""
    return {"hill": NEGATIVE if p["hill"] > 0 else POSITIVE} if p["top"] < p["bottom"] else {}


def _fast_first(p: Values) -> Values:
    is_swapped = p["fast_rate"] < p["slow_rate"]
    names = ("fast", "fast_rate", "slow_rate", "slow")
    return {
        name: np.where(is_swapped, p[other], p[name])
        for name, other in zip(names, names[::-1], strict=True)
    }


def _absorption_first(p: Values) -> Values:
    return {
        "amplitude": np.where(p["ka"] < p["ke"], -1, 1) * p["amplitude"],
        "ke": np.minimum(p["ka"], p["ke"]),
        "ka": np.maximum(p["ka"], p["ke"]),
    }


def _phase_from_zero(p: Values, origin: float) -> Values:
    return {"phase": p["phase"] - 2 * np.pi * (origin / p["period"] % 1)}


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


CURVES: dict[str, NamedCurve] = {
    "line": NamedCurve(
        "slope*x + intercept", "a straight line", slopes=("slope",), is_scaling_law=True
    ),
    "quadratic": NamedCurve("a*x^2 + b*x + c", "a parabola", is_scaling_law=True),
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
    "power": NamedCurve(
        "a*x^exponent",
        "a scaling law",
        is_monotone=True,
        allows_negative_x=False,
        is_scaling_law=True,
    ),
    "logistic": NamedCurve(
        "top/(1 + exp(-rate*(x - midpoint)))",
        "S-shaped growth to a ceiling",
        refuses_yes_or_no="The response is yes or no, and 'logistic' is a growth curve for "
        "amounts. Use the model 'logit'.",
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
        half_dose="ec50",
        for_code=lambda p: (
            "top + (bottom - top)/(1 + (x/ec50)^hill)"
            if p["hill"] > 0
            else "bottom + (top - bottom)/(1 + (x/ec50)^-hill)"
        ),
        plateaus=("bottom", "top"),
    ),
    "4pl-log": NamedCurve(
        "bottom + (top - bottom)/(1 + 10^((log_ec50 - x)*hill))",
        "the same, where x is log10 of the dose",
        is_log_dose=True,
        is_monotone=True,
        conventional=_top_above_bottom,
        is_compared=False,
        plateaus=("bottom", "top"),
    ),
    "5pl": NamedCurve(
        "bottom + (top - bottom)/(1 + (ec50/x)^hill*(2^(1/asymmetry) - 1))^asymmetry",
        "lopsided dose and response",
        positive=("ec50", "asymmetry"),
        is_monotone=True,
        allows_negative_x=False,
        bounds={"asymmetry": POSITIVE},
        conventional_bounds=_with_rising_top,
        is_compared=False,
        half_dose="ec50",
        for_code=lambda p: (
            "bottom + (top - bottom)*(x^hill/(x^hill + ec50^hill*(2^(1/asymmetry) - 1)))^asymmetry"
            if p["hill"] > 0
            else "bottom + (top - bottom)/(1 + (x/ec50)^-hill*(2^(1/asymmetry) - 1))^asymmetry"
        ),
        plateaus=("bottom", "top"),
    ),
    "biexponential": NamedCurve(
        "fast*exp(-fast_rate*x) + slow*exp(-slow_rate*x)",
        "a fast and a slow decay together",
        conventional=_fast_first,
        from_zero=lambda p, origin: {
            name: p[name] * np.exp(p[f"{name}_rate"] * origin) for name in ("fast", "slow")
        },
        is_compared=False,
    ),
    "oral": NamedCurve(
        "amplitude*(exp(-ke*x) - exp(-ka*x))",
        "absorption and elimination of a dose",
        positive=("ke", "ka"),
        conventional=_absorption_first,
        is_compared=False,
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
        shows_top=lambda p, low, high: low + p["width"] / 2 < p["center"] < high - p["width"] / 2,
        conventional=lambda p: {"width": abs(p["width"])},
    ),
    "sine": NamedCurve(
        "amplitude*sin(2*pi*x/period + phase) + baseline",
        "a steady oscillation",
        positive=("period",),
        shows_top=lambda p, low, high: p["period"] < 1.25 * (high - low),
        conventional=_upright_sine,
        on_even_steps=_slowest_alias,
        from_zero=_phase_from_zero,
    ),
    "damped-sine": NamedCurve(
        "amplitude*exp(-rate*x)*sin(2*pi*x/period + phase) + baseline",
        "an oscillation that dies away",
        positive=("period",),
        conventional=_upright_sine,
        on_even_steps=_slowest_alias,
        from_zero=lambda p, origin: (
            _phase_from_zero(p, origin) | {"amplitude": p["amplitude"] * np.exp(p["rate"] * origin)}
        ),
        is_compared=False,
    ),
}

# Models with an intercept and a slope for each column, whose columns may be categories.
REGRESSIONS: Mapping[str, NamedCurve] = {
    "linear": NamedCurve("intercept + b1*x1 + b2*x2 + ...", "several predictors"),
    "logit": NamedCurve(
        "1/(1 + exp(-(intercept + b1*x1 + ...)))",
        "the probability of a yes",
        loss="log",
        link="logit",
    ),
    "probit": NamedCurve(
        "erfc(-(intercept + b1*x1 + ...)/sqrt(2))/2",
        "the probability of a yes, along the normal curve",
        loss="binomial",
        link="probit",
    ),
    "poisson": NamedCurve(
        "exp(intercept + b1*x1 + ...)", "the mean of a count", loss="poisson", link="log"
    ),
}
POLYNOMIAL = {"poly:N": NamedCurve("c0 + c1*x + ... + cN*x^N", "a polynomial of any degree")}
FLEXIBLE = {
    "piecewise:N": NamedCurve(
        "intercept + slope*x + change1*max(x - break1, 0) + ...", "connected lines with N breaks"
    ),
    "smooth": NamedCurve(
        "intercept + slope*x + knot1*abs(x - ...)^3 + ...",
        "a spline, as smooth as the data call for",
        has_plain_parameters=False,
    ),
    "seasonal": NamedCurve(
        "intercept + slope*x + year_cos1*cos(...) + ...",
        "a trend with the seasons that the dates show",
        slopes=("slope",),
        needs_dates=True,
    ),
}


def traits_of(name: str | None) -> NamedCurve:
    """What the catalogue knows of a model, which for a typed formula is nothing."""
    return (
        CURVES.get(name or "") or REGRESSIONS.get(name or "") or FLEXIBLE.get(name or "") or TYPED
    )
