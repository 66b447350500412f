"""Tests of several parameters at once: all, each term's, or those that a smaller fit lacks."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from curvesmith.errors import FitError, InputError
from curvesmith.inference.distributions import upper_tail
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.models.design import INTERCEPT, terms_of
from curvesmith.tolerances import SAME_COST

DEPENDENT = 1e-12  # a singular value, over the largest, of directions of unit length
LIKELIHOOD_ERRORS = ("classical", "overdispersed")  # those under which costs can be compared


class Test(NamedTuple):
    """An F or, where `residual_df` is infinite, a chi-square."""

    statistic: float
    p: float
    df: float
    residual_df: float

    @classmethod
    def of(cls, chi_square: float, df: float, residual_df: float) -> "Test":
        ratio = max(chi_square, 0.0) / df
        statistic = ratio * (df if residual_df == math.inf else 1)
        return cls(statistic, upper_tail(ratio, df, residual_df), df, residual_df)

    @property
    def name(self) -> str:
        return "chi-square" if self.residual_df == math.inf else "F"


class _Wald(NamedTuple):
    chi_square: float
    rank: int
    residual_df: float


def _wald(estimate: Estimate, null: Mapping[str, float]) -> _Wald:
    """How far some parameters are from these values, in their joint standard errors."""
    free = estimate.model.free
    places = [free.index(name) for name in null if name in free]
    gaps = estimate.curve.params[places] - [null[free[at]] for at in places]
    return _distance(estimate.uncertainty, estimate.curve.directions[:, places], gaps)


def _distance(uncertainty: Uncertainty, directions: Matrix, gaps: Vector) -> _Wald:
    """Of some quantities from zero, given how far each direction moves each."""
    errors, df = uncertainty.errors(directions)[0], uncertainty.df
    if not (is_seen := errors > 0).any():
        rank = int(np.any(directions, axis=0).sum())
        return _Wald(math.inf if gaps.any() else 0.0, rank, float(np.max(df)))
    scaled = uncertainty.scaled(directions[:, is_seen] / errors[is_seen])
    assert scaled is not None
    axes, strengths, mixes = np.linalg.svd(scaled, full_matrices=False)
    rank = int((strengths > DEPENDENT * strengths[0]).sum())
    steps = mixes[:rank] @ (gaps[is_seen] / errors[is_seen]) / strengths[:rank]
    if not isinstance(df, float):  # the harmonic mean over the space that is tested
        df = float(rank / ((axes[:, :rank] ** 2).sum(axis=1) @ (1 / df)))
    return _Wald(float(steps @ steps), rank, df)


def anova(estimate: Estimate) -> dict[str, Test]:
    """Type II: each term, given all the others but those that contain it."""
    if not estimate.model.traits.has_plain_parameters:
        raise InputError(
            f"A {estimate.model.name} curve has no terms to test. Compare it with a line, by test."
        )
    terms, found = terms_of(estimate.model, estimate.schema.baselines), {}
    for term in terms:
        above = [name for each in terms if each.factors > term.factors for name, _ in each.parts]
        own = [name for name, _ in term.parts]
        whole, rest = (_wald(estimate, dict.fromkeys(names, 0.0)) for names in (own + above, above))
        if term.label != INTERCEPT and whole.rank > rest.rank:
            gain = whole.chi_square - rest.chi_square if whole.chi_square < math.inf else math.inf
            found[term.label] = Test.of(gain, whole.rank - rest.rank, whole.residual_df)
    return found


def overall_test(estimate: Estimate) -> Test | None:
    """Of a linear model with an intercept, against the intercept alone."""
    form, solution, uncertainty = estimate.model.linear, estimate.solution, estimate.uncertainty
    if (
        not (form and form.has_intercept and solution.rank > 1 and solution.cost)
        or uncertainty.mixing is None
    ):
        return None
    if solution.exact or solution.effective_parameters:
        return None
    null_cost = estimate.loss.cost_of_mean(solution.total_squares)
    if null_cost is not None and uncertainty.kind in LIKELIHOOD_ERRORS and not form.has_offset:
        return _by_costs(estimate, null_cost, solution.rank - 1)
    slopes = [
        name for name, term in zip(estimate.model.free, form.shape.selected, strict=True) if term
    ]
    return Test.of(*_wald(estimate, dict.fromkeys(slopes, 0.0)))


def _by_costs(larger: Estimate, smaller_cost: float, df: float) -> Test:
    mixing, residual_df = larger.uncertainty.mixing, larger.uncertainty.df
    assert isinstance(mixing, float) and isinstance(residual_df, float)
    gain, unit = smaller_cost - larger.solution.cost, larger.loss.unit_cost * mixing**2
    return Test.of(gain / unit if unit else math.inf if gain else 0.0, df, residual_df)


def nested_test(smaller: Estimate, larger: Estimate) -> Test:
    """By the costs where the errors are the textbook's, and else by the larger fit's errors."""
    if smaller.solution.rank > larger.solution.rank:
        smaller, larger = larger, smaller
    _require_same_rows(smaller, larger)
    df = larger.solution.rank - smaller.solution.rank
    if not df > 0 or (
        larger.loss.information and larger.solution.cost > smaller.solution.cost * (1 + SAME_COST)
    ):
        raise InputError(
            "The fits are not nested: one must be the other with some parameters held or left "
            "out. To rank other models, use compare."
        )
    if larger.uncertainty.mixing is None:
        raise FitError(f"This fit has no tests. {larger.uncertainty.method}")
    if larger.loss.information and larger.uncertainty.kind in LIKELIHOOD_ERRORS:
        return _by_costs(larger, smaller.solution.cost, df)
    return Test.of(*_wald_between(smaller, larger, df))


def _wald_between(smaller: Estimate, larger: Estimate, df: float) -> _Wald:
    """The larger curve's distance from the smaller, in the directions that the smaller lacks."""
    if not len(larger.kept):
        raise InputError("A saved model's errors cannot test another. Fit the larger one again.")
    block, fitted, wide, *_ = larger.evidence
    x = _as_seen_by(smaller, larger)
    roots = larger.loss.scores(block.y, fitted, block.weights)[1]
    others = np.vstack([smaller.curve.sensitivities(x), fitted - smaller.curve.values(x)])
    *shared, gap = np.linalg.lstsq((wide * roots).T, (others * roots).T)[0].T
    extra = np.linalg.svd(np.reshape(shared, (-1, len(wide))))[2][-max(round(df), 1) :].T
    return _distance(larger.uncertainty, extra, gap @ extra)


def _as_seen_by(smaller: Estimate, larger: Estimate) -> Columns:
    """The larger fit's rows, in the smaller's columns."""
    names: Collection[str] = larger.schema.encoded_names
    if len(names) == 1 == len(smaller.schema.encoded_names):
        return larger.kept.x
    if missing := [name for name in smaller.schema.encoded_names if name not in names]:
        raise InputError(f"The fits are not nested: only the smaller has {missing[0]}.")
    return larger.kept.x[[list(names).index(name) for name in smaller.schema.encoded_names]]


def _require_same_rows(one: Estimate, other: Estimate) -> None:
    def marks(each: Estimate) -> tuple[object, ...]:
        weighting = each.plan.weighting
        return each.census.used, each.model.left, type(each.loss), weighting and weighting.text

    spans = [np.ptp(each.census.bounds[:, -1]) for each in (one, other)]
    if marks(one) != marks(other) or not math.isclose(*spans):
        raise InputError(
            f"The fits must have the same rows, response, loss and weights; these have "
            f"{one.census.used:,} and {other.census.used:,} rows. If blanks make the rows differ, "
            "leave out the same ones with where."
        )
