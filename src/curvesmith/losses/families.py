"""Likelihoods for counts and for yes or no. Each is a family with a link, as in a GLM.

With mean m, variance V(m) and d = dm/df, a row's slope is w*(m - y)*d/V and its expected curvature
is w*d^2/V, so a Gauss-Newton step is one of Fisher scoring. The cost is half the deviance.

A row's y is already a rate or a proportion, and its weight includes the exposure or the trials.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from curvesmith.data.block import SIZE, Block
from curvesmith.data.rows import Rows
from curvesmith.data.schema import Schema
from curvesmith.errors import FitError, InputError
from curvesmith.formula.assemble import function_of_data
from curvesmith.formula.links import IDENTITY, LINKS
from curvesmith.formula.tree import call, data
from curvesmith.kernels.arrays import Column, Vector
from curvesmith.losses.loss import ROUGH_GAIN, IntervalMethod, Loss, Stage, Totals

TINY = 1e-200  # the least variance, which leaves room to divide by it
# Below this share of one count, an empty row's variance stops falling. Its cost then rises again
# for a mean below zero, so that an optimum on that boundary is an ordinary minimum.
EMPTY_ROW_VARIANCE = 1e-11
# Floors for every row's variance, in counts. They lead in from a start whose mean is out of range.
RELAXED_VARIANCES = (0.5, 1e-2, 1e-5)
LEAST_EXPECTED = 0.01  # of a count, so that one surprise in a tail does not drown the other scores
WHOLE = 1e-9  # how far from a whole number a count may be, relative to its size


def _half_deviance(side: str, count: str, mean: str) -> str:
    """Definitions for one Poisson count. A binomial is two: the successes and the failures."""
    variance, ratio = f"variance{side}", f"ratio{side}"
    return f"""{variance} = max({mean}, if({count} > 0, floor, empty_floor));
        {ratio} = {count}/{variance}; short{side} = {mean} - {variance};
        half{side} = {variance}*({ratio}*log(max({ratio}, {TINY})) - ({ratio} - 1))
            + short{side}*(({mean} + {variance})/2 - {count})/{variance};"""


class _Tally(NamedTuple):
    """Weighted sums over rows, which add."""

    weight: float
    y: float
    entropy: float  # of `Family._entropy`
    saturated: float  # the log likelihood of a curve through every row


@dataclass(frozen=True)
class Family(Loss):
    link: str = IDENTITY
    one_count: float = 1.0  # the least step in y
    relaxed: float = 0.0  # a floor for every row's variance, in counts
    # Of the rows that it was checked against: the cost of one mean for all, and the best case.
    null_cost: float = 0.0
    saturated: float = 0.0

    total_name = "half the deviance"
    residual_name = "Pearson\nresidual"
    headline_measure = "pseudo_r_squared"
    usual_model = "linear"
    unit_cost = 0.5
    log_weight_factor = 0.0
    known_dispersion = 1.0
    # The first is the canonical link. Each has the name of the exponential of a slope.
    links: ClassVar[Mapping[str, str]]

    @property
    def floor(self) -> float:
        return max(self.relaxed * self.one_count, TINY)

    @property
    def empty_floor(self) -> float:
        return max(self.relaxed, EMPTY_ROW_VARIANCE) * self.one_count

    @property
    def _mean(self) -> str:
        _, mean, complement, slope, _ = LINKS[self.link]
        return f"mean = {mean}; complement = {complement}; d = {slope}; residual = y - mean;"

    @property
    def mean_link(self) -> str:
        return self.link

    def linked(self, link: str | None, is_regression: bool) -> Loss:
        if link is None:
            link = next(iter(self.links)) if is_regression else IDENTITY
        if link not in self.links:
            raise InputError(
                f"The {self.name} loss has no link {link!r}. Use {', '.join(self.links)}."
            )
        return replace(self, link=link)

    def with_sigma(self) -> Loss:
        raise InputError(
            f"Under the {self.name} loss the mean sets the scatter, so a row has no sigma. Give "
            f"{self.size_role}, or weights, such as how many cases each row stands for."
        )

    def for_response(self, rows: Rows, response: str) -> "Family":
        tallies, steps = zip(*rows.map(partial(self._tally, response)), strict=True)
        weight, y, entropy, saturated = map(math.fsum, zip(*tallies, strict=True))
        mean = y / weight
        if not self.support[0] < mean < self.support[1]:
            raise FitError(
                f"Every outcome is {mean:g}, so there is nothing to model. Add rows that differ."
            )
        null_cost = max(entropy - weight * float(self._entropy(np.array([mean]))[0]), 0.0)
        return replace(self, one_count=min(steps), null_cost=null_cost, saturated=saturated)

    def _tally(self, response: str, block: Block) -> tuple[_Tally, float]:
        """Check a block's y. Returns its sums and the least step in y that it shows."""
        raise NotImplementedError

    def _entropy(self, y: Column) -> Vector:
        """The term of half the deviance that holds y alone, less any that is linear in y."""
        raise NotImplementedError

    def _start(self, block: Block) -> Vector:
        """Each row's y, moved half a count inside the range of the mean."""
        raise NotImplementedError

    def ideal(self, y: Column) -> Vector:
        with np.errstate(divide="ignore"):
            return LINKS[self.link].of_mean(y)

    def working_rows(self, block: Block) -> Block:
        fitted = self.ideal(self._start(block))
        _, _, slope, curvature = self.parts(block.y, fitted, block.weights)
        return block.having(y=fitted - slope / curvature, weight=curvature)

    @property
    def _has_boundary(self) -> bool:
        """Whether a finite f can reach the end of the mean's range."""
        return self.link == IDENTITY or (self.link == "log" and self.support[1] < math.inf)

    def stages(self, first_cost: float, least_cost: float, weight: float) -> list[Stage]:
        floors = RELAXED_VARIANCES if self._has_boundary else ()
        relaxed = [Stage(replace(self, relaxed=floor), ROUGH_GAIN * floor) for floor in floors]
        return relaxed + super().stages(min(first_cost, self.null_cost), least_cost, weight)

    def off_boundary(self, rows: int) -> Loss | None:
        return replace(self, relaxed=1 / rows) if self._has_boundary else None

    def allowance(self, share: float, least_cost: float, spread: float, weight: float) -> float:
        return share**2 * max(self.null_cost, least_cost)

    @property
    def information(self) -> Loss:
        return self

    @property
    def may_be_overdispersed(self) -> bool:
        return True

    def expected_counts(self, y: Column, fitted: Column, weights: Column) -> Vector:
        mean = y - self.parts(y, fitted, weights).residual
        return np.maximum(weights * mean * (1 - mean / self.support[1]), TINY)

    def interval_method(self, is_linear: bool) -> IntervalMethod:
        return "profile likelihood"

    def standardised(self, y: Column, fitted: Column, weights: Column) -> Vector:
        _, residual, slope, curvature = self.parts(y, fitted, weights)
        return np.copysign(slope / np.sqrt(np.maximum(curvature, TINY)), residual)

    def scores(self, y: Column, fitted: Column, weights: Column) -> tuple[Vector, Vector]:
        _, _, slope, curvature = self.parts(y, fitted, weights)
        roots, expected = (
            np.sqrt(np.maximum(curvature, TINY)),
            self.expected_counts(y, fitted, weights),
        )
        damping = np.sqrt(expected / (expected + LEAST_EXPECTED * min(expected.mean(), 1)))
        return slope / roots * damping, roots

    def cost_of_mean(self, total_squares: float) -> float:
        return self.null_cost

    def log_likelihood(self, cost: float, rows: int) -> float:
        return self.saturated - cost

    def measures(self, totals: Totals) -> dict[str, float | None]:
        null = self.null_cost - self.saturated
        return {
            "pseudo_r_squared": 1 - (totals.cost - self.saturated) / null if null > 0 else None,
            "deviance": 2 * totals.cost,
        }

    @property
    def description(self) -> str:
        return self.name if self.name == "log" else f"{self.name}, {self.link} link"

    def details(self, schema: Schema) -> dict[str, Any]:
        return {"link": self.link}

    @property
    def ratio_name(self) -> str:
        return self.links[self.link]


@dataclass(frozen=True)
class Poisson(Family):
    name: str = "poisson"

    support = (0.0, math.inf)
    size_role = "exposure"
    separation = "Every count is zero on one side of {}"
    links: ClassVar = {"log": "rate ratio", IDENTITY: ""}

    @property
    def formula(self) -> str:
        if self.link == "log":
            return f"""{self._mean} ratio = y/max(mean, {TINY});
                cost = w*mean*(ratio*log(max(ratio, {TINY})) - (ratio - 1));
                slope = -(w*residual); curvature = w*mean"""
        return f"""{self._mean} {_half_deviance("", "y", "mean")}
            cost = w*half; slope = -(w*residual*d/variance); curvature = w*d*d/variance"""

    def _tally(self, response: str, block: Block) -> tuple[_Tally, float]:
        y, weights, size = block.y, block.weights, block.roles.get(SIZE, 1.0)
        counts = y * size
        if block.bounds[0, -1] < 0:
            raise InputError(
                f"A count cannot be negative, but {response} holds {counts.min():g}. Fit the raw "
                "counts, with any background as a term of the model, or use the squared loss."
            )
        values, cases = _tabulated(counts, weights / size if block.roles else weights)
        entropy = _total(cases, _x_log_x(values))
        saturated = entropy - _total(cases, values + _log_factorial(values))
        if SIZE in block.roles:  # the entropy is that of the rates
            values, entropy = y, _total(weights, _x_log_x(y))
        sums = _Tally(weights.sum(), _total(weights, y), entropy, saturated)
        return sums, float(np.where(values > 0, values, np.inf).min())

    def _entropy(self, y: Column) -> Vector:
        return _x_log_x(y)

    def _start(self, block: Block) -> Vector:
        return block.y + self.one_count / 2

    def prediction_band(
        self, fitted: Vector, error: Vector, scatter: Vector, weight: Any, critical_value: Any
    ) -> tuple[Vector, Vector]:
        """On the scale of the power 2/3, where a count is nearly symmetric (after Anscombe).

        A whole count stands for all that lies within a half of it, so each end reaches that far.
        """
        mean = np.maximum(np.exp(fitted) if self.link == "log" else fitted, TINY)
        mean_error = error * (mean if self.link == "log" else 1)
        dispersion = scatter**2 + mean_error**2 / mean
        half_width = critical_value * 2 / 3 * mean ** (1 / 6) * np.sqrt(dispersion)
        low, high = (np.maximum(mean ** (2 / 3) + side * half_width, 0) ** 1.5 for side in (-1, 1))
        return self.ideal(np.maximum(low - 0.5 / weight, 0)), self.ideal(high + 0.5 / weight)

    def meaning(self, schema: Schema) -> str:
        return f"the mean for each unit of {schema.size.text}" if schema.size else ""

    def mean_label(self, schema: Schema) -> str:
        return schema.response.name + (f" per {schema.size.text}" if schema.size else "")


@dataclass(frozen=True)
class Binomial(Family):
    name: str = "binomial"

    support = (0.0, 1.0)
    size_role = "trials"
    separation = "The outcome is perfectly separated by {}"
    takes_labels = True
    has_prediction_band = False
    landmark = 0.5
    links: ClassVar = {
        "logit": "odds ratio",
        "probit": "",
        "cloglog": "hazard ratio",
        "log": "risk ratio",
        IDENTITY: "",
    }

    @property
    def _is_binary(self) -> bool:
        return self.one_count == 1

    @property
    def may_be_overdispersed(self) -> bool:
        return not self._is_binary

    @property
    def total_name(self) -> str:  # type: ignore[override]
        return "negative log likelihood" if self._is_binary else Family.total_name

    @property
    def formula(self) -> str:
        if self.link == "logit" and self._is_binary:  # one exp and one log in place of two each
            return """odds = exp(-abs(f)); rarer = odds/(1 + odds);
                residual = if(f > 0, (y - 1) + rarer, y - rarer);
                cost = w*(log(1 + odds) + (max(f, 0) - y*f));
                slope = -(w*residual); curvature = w*rarer*(1 - rarer)"""
        return f"""{self._mean} no = 1 - y;
            {_half_deviance("_yes", "y", "mean")} {_half_deviance("_no", "no", "complement")}
            cost = w*(half_yes + half_no);
            slope = w*((mean - y)*(d/variance_yes) - (complement - no)*(d/variance_no));
            curvature = w*d*(d/variance_yes + d/variance_no)"""

    def _tally(self, response: str, block: Block) -> tuple[_Tally, float]:
        y, weights = block.y, block.weights
        is_binary = (y == 0) | (y == 1)
        if is_binary.all():
            return _Tally(weights.sum(), _total(weights, y), 0, 0), 1.0
        trials = block.roles.get(SIZE, weights)
        self._check(response, block, float(y[is_binary.argmin()]))
        yes, no = y * trials, (1 - y) * trials
        ways = _log_factorial(trials) - _log_factorial(yes) - _log_factorial(no)
        entropy = _total(weights, self._entropy(y))
        sums = weights.sum(), _total(weights, y), entropy, entropy + _total(weights / trials, ways)
        return _Tally(*sums), float(np.minimum(y, 1 - y)[~is_binary].min())

    def _check(self, response: str, block: Block, other: float) -> None:
        y, is_outside = block.y, (block.y < 0) | (block.y > 1)
        if SIZE in block.roles:
            yes, trials = y * block.roles[SIZE], block.roles[SIZE]
            if (is_wrong := is_outside | (np.abs(yes - np.rint(yes)) > WHOLE * trials)).any():
                row = is_wrong.argmax()
                raise InputError(
                    f"With trials, {response} counts the successes, but it holds {yes[row]:g} out "
                    f"of {trials[row]:g}. For proportions, give the trials as weights."
                )
        elif is_outside.any() or not len(block.weight):
            raise InputError(
                "A yes or no needs outcomes of 0 and 1, true and false, or two labels, but "
                f"{response} holds {y[is_outside.argmax()] if is_outside.any() else other:g}. For "
                "counts give trials, for proportions give the trials as weights, or fit the curve "
                "'logistic' to amounts."
            )

    def _entropy(self, y: Column) -> Vector:
        return _x_log_x(y) + _x_log_x(1 - y)

    def _start(self, block: Block) -> Vector:
        return (block.y + self.one_count / 2) / (1 + self.one_count)

    def details(self, schema: Schema) -> dict[str, Any]:
        return {"link": self.link, "modelled": _outcome(schema)}

    def meaning(self, schema: Schema) -> str:
        return f"the probability of {_outcome(schema)}"

    def mean_label(self, schema: Schema) -> str:
        name = schema.response.name
        return f"P({name} = {_outcome(schema)})" if self._is_binary else f"P({name})"


def _outcome(schema: Schema) -> str:
    """The outcome whose probability is modelled."""
    return "success" if schema.size else (schema.response.levels or ("0", "1"))[1]


def _tabulated(counts: Column, weights: Column) -> tuple[Column, Column]:
    """Whole counts as their few distinct values, with the weight of each."""
    if counts.max() > len(counts) or not ((whole := counts.astype(np.intp)) == counts).all():
        return counts, weights
    totals = np.bincount(whole, weights)
    return np.flatnonzero(totals).astype(np.float64), totals[totals > 0].astype(np.float64)


def _total(weights: Column, values: Column) -> float:
    return float(np.einsum("i,i", weights, values))  # a BLAS dot would start threads of its own


def _x_log_x(values: Column) -> Vector:
    return values * np.log(np.maximum(values, TINY))


def _log_factorial(counts: Column) -> Vector:
    return _log_gamma()(counts[np.newaxis] + 1)[0]  # type: ignore[no-any-return]


_log_gamma = cache(lambda: function_of_data([call("lgamma", data(0))], 1))
