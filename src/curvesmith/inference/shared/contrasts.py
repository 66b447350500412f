"""Does a parameter differ between the groups, and by what ratio?"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from curvesmith.errors import FitError, InputError
from curvesmith.inference.covariance.uncertainty import check_level, critical_value
from curvesmith.inference.hypotheses import Test
from curvesmith.inference.intervals.parameters import Derived
from curvesmith.inference.shared.errors import joint_errors
from curvesmith.inference.shared.estimates import SharedEstimates
from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.models.parameters import check_names
from curvesmith.solvers.shared.joint import Joint

FARTHEST_LOG = 30.0  # a ratio that is e to this power from the estimate counts as unbounded


def same_in_all(estimates: SharedEstimates, names: Sequence[str]) -> Test:
    """The extra sum of squares, or the likelihood ratio, of sharing these against not sharing them.

    Under other errors than the textbook's it is divided by how much those inflate the variances.
    """
    solved, free = estimates.solved, estimates.plan.model.free
    check_names(names, free, "The test")
    fitted, shared = solved.solution, set(solved.shared)
    if len(fitted.points) < 2 or not names:
        raise InputError("The test needs a parameter's name, and at least two groups with a fit.")
    smaller, larger = (
        fitted if wanted == shared else solved.sharing(wanted, fitted.points)
        for wanted in (shared | {*names}, shared - {*names})
    )
    errors = (
        estimates.errors
        if larger is fitted
        else joint_errors(larger, estimates.schema, estimates.plan.errors)
    )
    if errors.textbook.mixing is None or not smaller.df > larger.df:
        raise FitError("The groups have too few rows to tell their parameters apart. Add rows.")
    unit = errors.unit_cost * errors.inflation(
        larger, np.s_[:, [free.index(name) for name in names]]
    )
    gain, df = smaller.cost - larger.cost, float(np.max(errors.textbook.df))
    if errors.dfs is not None:
        df = float(min(errors.dfs[:, 0].sum(), errors.dfs[0, 1]))
    return Test.of(
        gain / unit if unit else math.inf if gain > 0 else 0.0, smaller.df - larger.df, df
    )


class Ratios(Mapping[Hashable, Derived]):
    """Each other group's parameter over that of one group, worked out when it is asked for."""

    def __init__(self, estimates: SharedEstimates, name: str, to: Hashable, level: float) -> None:
        check_level(level)
        check_names([name], estimates.plan.model.free, "The ratio")
        if name in estimates.solved.shared:
            raise InputError(f"The groups share {name}, so its ratio is 1. Leave it out of share.")
        if (base := estimates.find(to)) is None:
            known = ", ".join(map(repr, list(estimates.fitted)[:10]))
            raise InputError(f"No group {to!r} has a fit. Choose one of {known}.")
        if estimates.errors.textbook.mixing is None:
            raise FitError(f"This fit has no intervals. {estimates.errors.textbook.method}")
        self._estimates, self._base, self._level = estimates, base, level
        self._at = estimates.plan.model.free.index(name)

    def __iter__(self) -> Iterator[Hashable]:
        return (key for key, group in self._estimates.fitted.items() if group != self._base)

    def __len__(self) -> int:
        return len(self._estimates.fitted) - 1

    def __repr__(self) -> str:
        return repr(dict(self))

    @np.errstate(all="ignore")
    def __getitem__(self, key: Hashable) -> Derived:
        estimates, at = self._estimates, self._at
        if (group := estimates.find(key)) is None:
            raise KeyError(key)
        if group == self._base:
            return Derived(1.0, 0.0, 1.0, 1.0)
        solution, pair = estimates.solved.solution, estimates.solved.place_of[[group, self._base]]
        top, bottom = solution.points[pair, at]
        if solution.is_flat[pair, at].any():
            return Derived(float(top / bottom), None, -math.inf, math.inf)
        covariance, df = self._covariance(pair)
        ratio, slopes = float(top / bottom), np.array([1, -top / bottom]) / bottom
        error, goal = float(slopes @ covariance @ slopes) ** 0.5, critical_value(self._level, df)
        is_of_one_sign = estimates.plan.model.free[at] in estimates.plan.model.traits.positive
        is_sure = (np.abs([top, bottom]) > goal * covariance.diagonal() ** 0.5).all()
        if estimates.has_profiles and (is_of_one_sign or is_sure):
            ends = [
                self._profiled(pair, ratio, side * error / abs(ratio), goal) for side in (-1, 1)
            ]
        elif is_of_one_sign:
            ends = (ratio * np.exp(np.array([-goal, goal]) * error / ratio)).tolist()
        else:
            ends = _fieller(np.array([top, bottom]), goal**2 * covariance)
        return Derived(ratio, error, min(ends), max(ends))

    def _covariance(self, pair: Indices) -> tuple[Matrix, float]:
        """Of the two values, and its degrees of freedom."""
        solution, errors = self._estimates.solved.solution, self._estimates.errors
        moves, own = solution.directions[pair, :, self._at], solution.own
        if errors.mixings is None or errors.dfs is None:
            covariance = moves[:, own:] @ moves[:, own:].T + np.diag(
                (moves[:, :own] ** 2).sum(axis=1)
            )
            return covariance * np.square(errors.textbook.mixing or 0.0), float(
                np.max(errors.textbook.df)
            )
        meats = errors.mixings[pair].mT @ errors.mixings[pair]
        pulls = (meats @ moves[..., np.newaxis])[..., 0]
        covariance = np.diag((pulls * moves).sum(axis=1))
        common = moves[:, own:]
        between = (pulls[::-1, own:] * common).sum() - common[0] @ meats[0, own:, own:] @ common[1]
        if errors.between is not None:
            between += moves[0, :own] @ errors.between(*pair) @ moves[1, :own]
        covariance[0, 1] = covariance[1, 0] = between
        return covariance, float(min(errors.dfs[pair, 0].sum(), errors.dfs[0, 1]))

    def _profiled(self, pair: Indices, ratio: float, step: float, goal: float) -> float:
        """Along the ratio's logarithm, of which `step` is one standard error."""
        estimates, at = self._estimates, self._at
        solution = estimates.solved.solution

        def held_at(distance: float, last: Matrix) -> tuple[Joint, Matrix]:
            factors, start = solution.joint.factors.copy(), last.copy()
            factors[pair, at] = ratio * math.exp(distance * step), 1
            start[pair, at] = factors[pair, at] * last[pair[1], at]
            return replace(solution.joint, factors=factors), start

        room, inflation = FARTHEST_LOG / abs(step), estimates.errors.inflation(solution, (pair, at))
        distance = estimates.profile(held_at, goal, inflation, room)
        return ratio * math.exp(step * (math.inf if distance == room else distance))


def _fieller(values: Vector, reach: Matrix) -> list[float]:
    """The ratios r for which top - r*bottom is not significantly different from zero."""
    (top, both), (_, bottom) = np.outer(values, values) - reach
    if not bottom > 0:
        return [-math.inf, math.inf]
    half = math.sqrt(max(both**2 - top * bottom, 0))
    return [float((both - half) / bottom), float((both + half) / bottom)]
