"""Numbers that say how good a fit is. One that does not apply is None, with the reason."""

import math
from typing import NamedTuple

from curvesmith.inference.estimate import Estimate
from curvesmith.losses import Totals

NO_DF = "there are no more rows than parameters"


class Measure(NamedTuple):
    label: str  # says which variety it is
    value: float | None
    reason: str = ""


class _Kind(NamedTuple):
    label: str
    if_not_offered: str  # by the loss
    if_undefined: str = NO_DF

    @property
    def heading(self) -> str:
        return self.label.format(weighted="", uncentred="").split()[-1]


KINDS = {
    "r_squared": _Kind("{weighted}{uncentred}R²", "it has a pseudo-R² instead"),
    "adjusted_r_squared": _Kind("adjusted {weighted}{uncentred}R²", "it belongs to least squares"),
    "pseudo_r_squared": _Kind("McFadden's pseudo-R²", "it belongs to counts and yes or no"),
    "mse": _Kind("{weighted}mean squared error", ""),
    "residual_sd": _Kind("{weighted}residual SD", "it belongs to least squares"),
    "reduced_chi_square": _Kind("reduced chi-square", "it needs least squares with sigma"),
    "deviance": _Kind("deviance", "it belongs to least squares, counts and yes or no"),
}


def mean_squared_error(estimate: Estimate) -> float:
    return estimate.solution.squares / estimate.solution.total_weight


def r_squared(estimate: Estimate) -> float | None:
    return _offered(estimate).get("r_squared")


def _offered(estimate: Estimate) -> dict[str, float | None]:
    solution, form = estimate.solution, estimate.model.linear
    totals = Totals(
        estimate.census.used - solution.empty_rows,
        solution.rank,
        solution.cost,
        solution.squares,
        1 - solution.squares / solution.total_squares if solution.total_squares else None,
        form is None or form.has_intercept,
    )
    return estimate.loss.measures(totals)


def measures(estimate: Estimate) -> dict[str, Measure]:
    offered, form = _offered(estimate), estimate.model.linear
    offered["mse"] = mean_squared_error(estimate)
    weighted = "weighted " if estimate.plan.weighting else ""
    uncentred = "uncentred " if form and not form.has_intercept else ""
    found = {}
    for name, (label, if_not_offered, if_undefined) in KINDS.items():
        if name.endswith("r_squared") and not estimate.solution.total_squares:
            if_undefined = "y does not vary"
        value = offered.get(name)
        reason = "" if value is not None else if_undefined if name in offered else if_not_offered
        found[name] = Measure(label.format(weighted=weighted, uncentred=uncentred), value, reason)
    return found | {"aic": _aic(estimate)}


def counted_parameters(estimate: Estimate) -> float:
    return estimate.solution.rank + estimate.loss.nuisance_parameters


def log_likelihood(estimate: Estimate, cost: float) -> float | None:
    """If the weights are not all known, without their term, which all models of the rows share."""
    loss = estimate.loss
    if (likelihood := loss.log_likelihood(cost, estimate.census.used)) is None:
        return None
    return likelihood + loss.log_weight_factor * (estimate.log_weights or 0)


def _aic(estimate: Estimate) -> Measure:
    likelihood = log_likelihood(estimate, estimate.solution.cost)
    if likelihood is None:
        return Measure("AIC", None, f"the {estimate.loss.name} loss has no likelihood")
    if likelihood == math.inf:
        return Measure("AIC", None, "the fit is exact")
    if estimate.log_weights is None and estimate.loss.log_weight_factor:
        return Measure("AIC", None, "it needs every row's weight, and the fit keeps only some")
    return Measure("AIC", 2 * (counted_parameters(estimate) - likelihood))
