"""Each peak's centre, height, full width at half maximum and area, with their errors."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from curvesmith.errors import InputError
from curvesmith.formula.calculus import bind
from curvesmith.formula.parse import parse
from curvesmith.inference.estimate import Estimate
from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.peaks import SHAPES, PeakModel, one_peak

MEASURES = ("center", "height", "fwhm", "area")
NEWTON_STEPS = 6  # from within 30% of the half width, these reach rounding


class Peak(NamedTuple):
    peak: int
    center: float
    center_stderr: float | None
    height: float
    height_stderr: float | None
    fwhm: float
    fwhm_stderr: float | None
    area: float
    area_stderr: float | None


def peaks_of(estimate: Estimate) -> list[Peak]:
    """Empty for a model that has none. The errors are by the delta method."""
    shape, named = _peak_names(estimate.model)
    params, free, found = estimate.params, estimate.model.free, []
    directions = estimate.uncertainty.scaled(estimate.curve.directions)
    for number, names in enumerate(named, 1):
        point, cells = np.array([params[name] for name in names]), []
        # A peak of no height has no place. A Voigt peak that is all Lorentzian still has its own.
        is_lost = not set(names[:2]).isdisjoint(estimate.solution.unidentified)
        for measure in MEASURES:
            value, slopes = _measured(shape, measure, point)
            gradient = [dict(zip(names, slopes, strict=True)).get(name, 0.0) for name in free]
            if directions is None or is_lost or not any(gradient):
                cells += [value, None]
            else:
                cells += [value, float(np.hypot.reduce(directions @ gradient, initial=0))]
        found.append(Peak(number, *cells))  # type: ignore[arg-type]
    return found


def required_peaks(estimate: Estimate) -> list[Peak]:
    if not (found := peaks_of(estimate)):
        raise InputError(
            "This model has no peaks to list. Fit one such as gaussian:3 or voigt:2 + line."
        )
    return found


def components(estimate: Estimate, x: Columns) -> list[Vector]:
    """Each of several peaks alone on the baseline."""
    (shape, named), params = _peak_names(estimate.model), estimate.params
    if len(named) < 2:
        return []
    peaks = [
        one_peak(shape).values(np.array([params[name] for name in names]), x) for names in named
    ]
    baseline = estimate.curve.values(x) - np.sum(peaks, axis=0)
    return [estimate.model.to_response(baseline + each) for each in peaks]


def _peak_names(model: FormulaModel) -> tuple[str, list[tuple[str, ...]]]:
    if isinstance(model, PeakModel):
        return model.shape, model.peak_names
    return model.name, [one_peak(model.name).free] if model.name in SHAPES else []


def _measured(shape: str, measure: str, point: Vector) -> tuple[float, Vector]:
    """The value, and its derivative by each of the peak's parameters."""
    if not (formula := "center" if measure == "center" else getattr(SHAPES[shape], measure)):
        return _voigt_width(point)
    model, names = _model(formula), one_peak(shape).free
    places, no_data = [names.index(name) for name in model.free], np.zeros((1, 1))
    slopes = np.zeros(len(point))
    slopes[places] = model.jacobian(point[places], no_data)[:, 0]
    return float(model.values(point[places], no_data)[0]), slopes


@lru_cache
def _model(formula: str) -> FormulaModel:
    return FormulaModel(formula, bind(parse(formula).right, {}), ("x",))


def _voigt_width(point: Vector) -> tuple[float, Vector]:
    """Where the profile is at half its height, by Newton's method and implicit differentiation."""
    miss = _model("voigt(half, sigma, gamma) - voigt(0, sigma, gamma)/2")
    at, no_data = np.array([np.hypot(1.2 * point[2], point[3]), *point[2:]]), np.zeros((1, 1))
    for _ in range(NEWTON_STEPS):
        slopes = miss.jacobian(at, no_data)[:, 0]
        at[0] -= miss.values(at, no_data)[0] / slopes[0]
    return 2 * float(at[0]), np.append([0, 0], -2 * slopes[1:] / slopes[0])
