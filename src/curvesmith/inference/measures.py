"""Numbers that say how good a fit is. One that does not apply is None, with the reason."""

import math
from typing import NamedTuple

from curvesmith.inference.estimate import Estimate


class Measure(NamedTuple):
    label: str  # says which variety it is
    value: float | None
    reason: str = ""


def mean_squared_error(estimate: Estimate) -> float:
    return estimate.solution.squares / estimate.solution.total_weight


def r_squared(estimate: Estimate) -> float | None:
    solution = estimate.solution
    if estimate.model.is_logit or not solution.total_squares:
        return None
    return 1 - solution.squares / solution.total_squares


def measures(estimate: Estimate) -> dict[str, Measure]:
    solution = estimate.solution
    model = estimate.model
    weighting = estimate.task.weighting
    rows, rank = estimate.census.used, len(estimate.curve.directions)
    is_centred = model.linear is None or model.linear.has_intercept
    weighted = "weighted " if weighting else ""
    variety = weighted + ("" if is_centred else "uncentred ")
    plain = r_squared(estimate)
    no_r_squared = (
        "a logit has a pseudo-R² instead"
        if model.is_logit
        else "y does not vary"
        if plain is None
        else ""
    )
    no_df = "there are no more rows than parameters" if rows <= rank else ""
    not_squared = "" if estimate.task.loss.is_squared else "it belongs to least squares"
    no_sigma = "" if weighting and weighting.is_sigma else "it needs sigma"
    mean_square = solution.squares / max(rows - rank, 1)

    def unless(reason: str, label: str, value: float) -> Measure:
        return Measure(label, None, reason) if reason else Measure(label, value)

    adjusted = 1 - (1 - (plain or 0)) * (rows - is_centred) / max(rows - rank, 1)
    likelihood = log_likelihood(estimate)
    return {
        "r_squared": unless(no_r_squared, f"{variety}R²", plain or 0.0),
        "adjusted_r_squared": unless(
            no_r_squared or not_squared or no_df, f"adjusted {variety}R²", adjusted
        ),
        "pseudo_r_squared": unless(
            "" if solution.null_cost else "it belongs to a logit",
            "McFadden's pseudo-R²",
            1 - solution.cost / (solution.null_cost or 1),
        ),
        "mse": Measure(f"{weighted}mean squared error", mean_squared_error(estimate)),
        "residual_sd": unless(
            not_squared or no_df, f"{weighted}residual SD", math.sqrt(mean_square)
        ),
        "reduced_chi_square": unless(
            not_squared or no_sigma or no_df, "reduced chi-square", mean_square
        ),
        "aic": Measure("AIC", None, likelihood)
        if isinstance(likelihood, str)
        else Measure("AIC", 2 * (counted_parameters(estimate) - likelihood)),
    }


def counted_parameters(estimate: Estimate) -> int:
    """As R counts them: with the noise's size for least squares, unless sigma gave it."""
    weighting = estimate.task.weighting
    return len(estimate.curve.directions) + (
        estimate.task.loss.is_squared and not (weighting and weighting.is_sigma)
    )


def log_likelihood(estimate: Estimate) -> float | str:
    """Or the reason that there is none."""
    if estimate.task.loss.is_huber:
        return "Huber's loss has no likelihood"
    if not estimate.solution.cost:
        return "the fit is exact"
    if estimate.model.is_logit:
        return -estimate.solution.cost
    if estimate.log_weights is None:
        return "it needs every row's weight, and the fit keeps only some"
    return (
        likelihood_of_cost(estimate, estimate.solution.cost)
        + estimate.log_weights / estimate.task.loss.sigma_power
    )


def likelihood_of_cost(estimate: Estimate, cost: float) -> float:
    """The log likelihood, but for a term in the weights that all models of the same rows share."""
    loss = estimate.task.loss
    rows = estimate.census.used
    weighting = estimate.task.weighting
    if estimate.model.is_logit:
        return -cost
    if loss.is_pinball:  # the asymmetric Laplace distribution
        pinball = cost / (loss.rule.above + loss.rule.below)
        return rows * (math.log(loss.quantile * (1 - loss.quantile) * rows / pinball) - 1)
    if weighting and weighting.is_sigma:
        return -(cost + rows * math.log(2 * math.pi)) / 2
    return -rows * (math.log(2 * math.pi * cost / rows) + 1) / 2
