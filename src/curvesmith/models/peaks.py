"""Sums of peaks on a baseline, such as `voigt:6 + line`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from curvesmith.errors import InputError
from curvesmith.formula.calculus import bind
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import Node, leaves, parameter, replace, sum_of
from curvesmith.models.catalogue import POSITIVE, NamedCurve, Ranges
from curvesmith.models.formula_model import FormulaModel

MOST_PEAKS, HIGHEST_BASELINE = 50, 6
MOST_PROFILED = 20  # parameters; beyond, the profiles of peaks that overlap take many seconds
LIMITS: Ranges = {"width": POSITIVE, "sigma": POSITIVE, "gamma": POSITIVE, "fraction": (0.0, 1.0)}


class Shape(NamedTuple):
    """One peak, whose first two parameters are its size and its centre, and its measures."""

    formula: str
    height: str
    fwhm: str  # empty if it has no closed form
    area: str


SHAPES = {
    "gaussian": Shape(
        "height*exp(-(x - center)^2/(2*width^2))",
        "height",
        "sqrt(8*log(2))*width",
        "sqrt(2*pi)*height*width",
    ),
    "lorentzian": Shape(
        "height/(1 + ((x - center)/width)^2)", "height", "2*width", "pi*height*width"
    ),
    "voigt": Shape(
        "area*voigt(x - center, sigma, gamma)", "area*voigt(0, sigma, gamma)", "", "area"
    ),
    "pseudo-voigt": Shape(
        "u = ((x - center)/width)^2; height*(exp(-log(2)*u)*(1 - fraction) + fraction/(1 + u))",
        "height",
        "2*width",
        "height*width*(pi*fraction + sqrt(pi/log(2))*(1 - fraction))",
    ),
}
PEAKS: Mapping[str, NamedCurve] = {
    f"{name}:N": NamedCurve("peak1 + ... + peakN + baseline", f"N {name} peaks; also + line")
    for name in SHAPES
}
_NAME = re.compile(
    rf"({'|'.join(SHAPES)})\s*(?::\s*([^\s+]*))?\s*(?:\+\s*(line|quadratic|poly\s*:\s*\d{{1,9}}))?"
)


@dataclass(frozen=True)
class PeakModel(FormulaModel):
    """Its parameters are those of each peak in turn, and then the baseline's."""

    shape: str = "gaussian"
    count: int = 1

    @cached_property
    def traits(self) -> NamedCurve:
        bounds = {
            name: LIMITS[own]
            for names in self.peak_names
            for own, name in zip(one_peak(self.shape).free, names, strict=True)
            if own in LIMITS
        }
        return NamedCurve("", "", bounds=bounds, is_profiled=len(self.free) <= MOST_PROFILED)

    @cached_property
    def peak_names(self) -> list[tuple[str, ...]]:
        own = one_peak(self.shape).free
        return [tuple(f"{name}{at}" for name in own) for at in range(1, self.count + 1)]

    @property
    def baseline_names(self) -> tuple[str, ...]:
        """By ascending power of x."""
        names = self.parameters[self.count * len(self.peak_names[0]) :]
        return names[::-1] if "slope" in names else names


@lru_cache
def one_peak(shape: str) -> FormulaModel:
    return FormulaModel(shape, _tree(SHAPES[shape].formula), ("x",))


def peaks_name(text: str) -> str | None:
    """The usual spelling, if the text asks for peaks."""
    if not (match := _NAME.fullmatch(text)):
        if re.match(rf"({'|'.join(SHAPES)})\s*:", text):
            raise InputError(
                f"Cannot read {text!r}. Write peaks as voigt:3, voigt:3 + line or voigt:3 + poly:2."
            )
        return None
    shape, count, baseline = match[1], "1" if match[2] is None else match[2], match[3] or "poly:0"
    if not re.fullmatch("[0-9]{1,9}", count) or not 0 < int(count) <= MOST_PEAKS:
        raise InputError(f"In {text!r}, give 1 to {MOST_PEAKS} peaks, as in {shape}:3.")
    degree = {"line": 1, "quadratic": 2}.get(baseline) or int(baseline.partition(":")[2])
    if degree > HIGHEST_BASELINE:
        raise InputError(f"In {text!r}, give a baseline of degree {HIGHEST_BASELINE} or less.")
    return f"{shape}:{int(count)}" + {0: "", 1: " + line"}.get(degree, f" + poly:{degree}")


def peak_model(name: str) -> PeakModel:
    """For a name as `peaks_name` spells it."""
    match = _NAME.fullmatch(name)
    assert match is not None
    shape, count, baseline = match[1], int(match[2]), match[3]
    peak = one_peak(shape).right
    own = leaves(peak, "parameter")
    terms = [
        replace(peak, {parameter(each): parameter(f"{each}{at}") for each in own})
        for at in range(1, count + 1)
    ]
    if baseline in (None, "line"):
        below = ["slope*x", "intercept"] if baseline else ["baseline"]
    else:
        below = ["c0", "c1*x", *(f"c{k}*x^{k}" for k in range(2, int(baseline[5:]) + 1))]
    return PeakModel(name, sum_of([*terms, *map(_tree, below)]), ("x",), shape=shape, count=count)


def starts_near(model: FormulaModel, near: Any) -> dict[str, float]:
    """Hints at centres, as starting values."""
    if near is None or (isinstance(near, tuple) and not near):
        return {}
    if not isinstance(model, PeakModel):
        raise InputError("near hints at the centres of peaks. Use a model such as gaussian:3.")
    try:
        centres = np.sort(np.array(near, np.float64).ravel())
    except (TypeError, ValueError):
        centres = np.array([np.nan])
    if not np.isfinite(centres).all() or len(centres) > model.count:
        raise InputError(
            f"near takes a number for each of up to {model.count} peaks, not {near!r}."
        )
    return {names[1]: at for names, at in zip(model.peak_names, centres.tolist(), strict=False)}


def _tree(formula: str) -> Node:
    return bind(parse(formula).right, {"x": 0})
