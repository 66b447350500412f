"""Which of several models the same rows support best."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import MemoryRows, Rows
from curvesmith.errors import FitError, InputError
from curvesmith.fitting import single
from curvesmith.inference.backtest import FEWEST_ROWS
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.measures import counted_parameters, log_likelihood
from curvesmith.kernels.arrays import Columns, Indices
from curvesmith.tolerances import EXACT_FIT, ROUNDING

FOLDS = 5
LEAVE_ONE_OUT_UP_TO = 12


class Standing(NamedTuple):
    """One model's row in a comparison. Without an AICc it is unranked, and `reason` says why."""

    model: str
    estimate: Estimate | None
    aicc: float | None = None
    difference: float | None = None  # from the best AICc
    cross_validated_error: float | None = None  # the root mean square, on rows held out
    reason: str = ""
    forecast_error: float | None = None  # the mean miss in backtests, if that ranks them


class _Fold(NamedTuple):
    held_out: Indices
    x: Columns  # of those rows
    others: Rows


def ranked(outcomes: Sequence[tuple[str, Estimate | str]], by: str | None) -> list[Standing]:
    """Each model's estimate, or why it has none, in; the ranked ones first, out."""
    folds = next((_folds(each.kept) for _, each in outcomes if not isinstance(each, str)), [])
    standings = [
        Standing(name, None, reason=outcome)
        if isinstance(outcome, str)
        else _standing(name, outcome, folds)
        for name, outcome in outcomes
    ]
    estimates = [each.estimate for each in standings if each.estimate and each.aicc is not None]
    is_dated = any(each.schema.has_one_axis and each.schema.is_dated for each in estimates)
    if by == "forecast" or (by is None and is_dated):
        if any(each.trials for each in estimates):
            standings = list(map(_by_forecast, standings))
        elif by:
            raise InputError(
                f"Ranking by forecast needs a series: at least {FEWEST_ROWS} rows, each at its own "
                "x. Average the replicates, or rank by aicc."
            )
    best = min((each.aicc for each in standings if each.aicc is not None), default=0.0)
    standings.sort(key=_order)
    return [
        each if each.aicc is None else each._replace(difference=each.aicc - best)
        for each in standings
    ]


def _order(each: Standing) -> tuple[bool, bool, float, float]:
    return each.aicc is None, each.estimate is None, each.forecast_error or 0, each.aicc or 0


def _by_forecast(each: Standing) -> Standing:
    if each.estimate is None or each.aicc is None:
        return each
    if (trials := each.estimate.trials) is None:
        return each._replace(aicc=None, reason="Fitted to the earlier rows, it cannot forecast.")
    # As for AICc, exact fits tie, and the simplest should win.
    rounding = EXACT_FIT**0.5 * np.abs(each.estimate.kept.y).max()
    return each._replace(forecast_error=max(trials.error, float(rounding)))


def _standing(name: str, estimate: Estimate, folds: list[_Fold]) -> Standing:
    solution = estimate.solution
    rows = estimate.census.used
    counted = counted_parameters(estimate)
    if not solution.converged:
        return Standing(name, None, reason="It does not converge: the data do not show this shape.")
    if solution.unidentified and estimate.model.linear is None:
        return Standing(
            name, None, reason=f"The data do not determine {', '.join(solution.unidentified)}."
        )
    seen = estimate.problem.rows.whole()
    error = _cross_validated_error(estimate, seen, folds)
    shows_top = estimate.model.traits.shows_top
    if shows_top and not shows_top(estimate.params, *estimate.census.bounds[:, 0]):
        reason = "The data do not reach its top and come back, so its peak is a guess."
        return Standing(name, estimate, cross_validated_error=error, reason=reason)
    if rows <= counted + 1:
        reason = f"AICc needs at least {counted + 2:.0f} rows for this model, and there are {rows}."
        return Standing(name, estimate, cross_validated_error=error, reason=reason)
    # Below y's own rounding all fits are equally exact, and the simplest should win.
    rounding = ROUNDING * (np.abs(seen.y).max() or 1)
    least_cost = solution.total_weight * rounding**estimate.loss.degree
    if (likelihood := log_likelihood(estimate, max(solution.cost, least_cost))) is None:
        raise InputError(
            f"The {estimate.loss.name} loss has no likelihood, and so no AICc. Compare by the "
            "squared or absolute loss."
        )
    aicc = 2 * (counted - likelihood) + 2 * counted * (counted + 1) / (rows - counted - 1)
    return Standing(name, estimate, aicc, cross_validated_error=error)


def _folds(kept: Block) -> list[_Fold]:
    count = len(kept) if len(kept) <= LEAVE_ONE_OUT_UP_TO else FOLDS
    numbers = np.random.default_rng(0).permutation(len(kept)) % count
    return [
        _Fold(
            np.flatnonzero(is_out),
            kept.x[:, is_out],
            MemoryRows([kept.take(np.flatnonzero(~is_out))]),
        )
        for is_out in numbers == np.arange(count if count > 1 else 0)[:, np.newaxis]
    ]


def _cross_validated_error(estimate: Estimate, seen: Block, folds: list[_Fold]) -> float | None:
    """Each kept row is predicted by a fit to the other folds. None if one such fit fails."""
    plan, predicted = estimate.plan.warm_from(estimate.curve), np.full(len(seen), np.nan)
    try:
        for held_out, x, others in folds:
            predicted[held_out] = single.solve(plan, others).curve.values(x)
    except (InputError, FitError):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        squares = (seen.y - estimate.model.to_mean(predicted)) ** 2
        error = math.sqrt(squares @ seen.weights / seen.weights.sum())
    return error if math.isfinite(error) else None
