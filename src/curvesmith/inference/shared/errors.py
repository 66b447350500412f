"""The errors of groups that were fitted together, as a mixing of each group's directions.

The scores of a group's own directions come from its rows, and those of the common directions from
all rows. So each sandwich is a group's own, with the common corner summed over the groups.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from curvesmith.data.block import CLUSTER, join
from curvesmith.data.keys import factorise
from curvesmith.data.schema import Schema
from curvesmith.errors import InputError
from curvesmith.inference.assumptions import Assumptions, examine
from curvesmith.inference.covariance.sandwich import hc3, root, serial_grams
from curvesmith.inference.covariance.textbook import NO_SCATTER, classical_noise
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.evidence import Evidence
from curvesmith.inference.shared import noise
from curvesmith.kernels.arrays import Indices, Matrix, MatrixStack, Vector
from curvesmith.kernels.evaluate.machine import evaluate_groups
from curvesmith.kernels.examine.tile import CORRELATION, TIMES_SHARE
from curvesmith.losses import Quantile
from curvesmith.models.curves import FormulaCurve
from curvesmith.solvers.shared.measure import JointSolution

FEWEST_DF = 3.0
LEAST_SLACK = 0.01  # one less the leverage of a row whose residual still shows its scatter


class JointErrors(NamedTuple):
    textbook: Uncertainty
    unit_cost: float  # how far the cost rises one of the textbook's standard errors out
    kind: str = "classical"
    method: str = ""
    mixings: MatrixStack | None = None  # for each group, where the textbook's do not hold
    dfs: Matrix | None = None  # for each group, that of its own directions and of the common ones
    # Where clusters reach across groups: the covariance of two groups' own directions.
    between: Callable[[int, int], Matrix] | None = None
    # Where a robust loss's curvature differs by group: the mixings that raise it by `unit_cost`.
    unit_mixings: MatrixStack | None = None

    def of_group(self, solution: JointSolution, at: int) -> Uncertainty:
        if self.mixings is None or self.dfs is None:
            return self.textbook
        is_seen = solution.directions[at].any(axis=1)
        df = self.dfs[at, (np.arange(len(is_seen)) >= solution.own).astype(int)][is_seen]
        return Uncertainty(self.method, self.mixings[at][np.ix_(is_seen, is_seen)], df, self.kind)

    def stderr(self, solution: JointSolution) -> Matrix:
        """For each cell; NaN where there is none."""
        directions, factor = solution.directions, self.textbook.mixing or np.nan
        scaled = factor * directions if self.mixings is None else self.mixings @ directions
        return np.where(solution.is_flat, np.nan, np.hypot.reduce(scaled, axis=1))

    def inflation(self, solution: JointSolution, cells: Any) -> float:
        """The mean ratio of some cells' variances to those that the cost's rise implies."""
        if self.mixings is None:
            return 1.0
        plain = self._replace(mixings=self.unit_mixings).stderr(solution)
        return float(np.nanmean((self.stderr(solution) / plain)[cells] ** 2))


def evidence_of(solution: JointSolution) -> Evidence:
    joint, points, directions = solution.joint, solution.points, solution.directions
    if not joint.is_one_program:
        each = [
            Evidence.of(FormulaCurve(joint.model, *curve), len(block), block)
            for *curve, block in zip(points, directions, joint.blocks, strict=True)
        ]
        blocks, fitted, moves, *_ = zip(*each, strict=True)
        return Evidence(
            join(blocks), np.hstack(fitted), np.hstack(moves), joint.ends, len(joint.block)
        )
    evaluated = evaluate_groups(joint.model.slope_program, points, joint.ends, joint.block.x)
    slopes = np.where(np.isfinite(evaluated[1:]), evaluated[1:], 0.0)
    moved = [
        (np.repeat(row.T, joint.sizes, axis=1) * slopes).sum(0) for row in directions.swapaxes(0, 1)
    ]
    return Evidence(joint.block, evaluated[0], np.array(moved), joint.ends, len(joint.block))


@np.errstate(all="ignore")
def joint_errors(solution: JointSolution, schema: Schema, errors: str) -> JointErrors:
    loss = solution.joint.loss
    if solution.df <= 0 and loss.known_dispersion is None:
        return JointErrors(NO_SCATTER, math.nan)
    if errors == "classical" and loss.information:
        return _textbook(solution, None)
    evidence = evidence_of(solution)
    found = _textbook(solution, evidence)
    if errors == "classical" or not found.unit_cost or solution.df < FEWEST_DF * (errors == "auto"):
        return found
    if errors == "cluster":
        return _clustered(solution, evidence, found)
    as_one = _as_one(solution, evidence)
    pooled = examine(loss, schema, as_one, solution.spreads.sum(axis=0, keepdims=True), errors)
    is_robust = errors == "robust" or (errors == "auto" and pooled.is_unequal[0])
    may_differ = loss.known_dispersion is None or pooled.dispersion > 1
    differ = may_differ and noise.scatters_differ(loss, evidence, evidence.sizes - solution.ranks)
    if errors == "auto" and pooled.dispersion > 1 and not is_robust:
        pearson = loss.standardised(evidence.block.y, evidence.fitted, evidence.block.weights)
        dispersion = float(pearson @ pearson / solution.df)
        scaled = found.textbook.overdispersed(dispersion, solution.df)
        found = JointErrors(scaled, found.unit_cost * dispersion, scaled.kind)
    series = None if errors == "robust" else _series(solution, schema, evidence, errors)
    if not (is_robust or differ or series):
        return found
    kind = "serial" if series else "robust" if errors == "robust" else "unequal-scatter"
    return _sandwich(solution, evidence, found._replace(kind=kind), is_robust, differ, series)


def _series(
    solution: JointSolution, schema: Schema, evidence: Evidence, errors: str
) -> Assumptions | None:
    """What each group's residuals show, if the errors are to allow for serial noise."""
    each = examine(solution.joint.loss, schema, evidence, solution.spreads, errors)
    if errors == "serial" and not each.is_ordered.any():
        raise InputError(
            "Serial errors need each group's rows in a series, along the only x, a date, or a "
            "predictor that they are sorted by. For repeated units, use cluster:COLUMN."
        )
    return each if errors == "serial" or noise.is_any_serial(each) else None


def _as_one(solution: JointSolution, evidence: Evidence) -> Evidence:
    """All the rows as one sample, with what each group's curve took from its residuals put back."""
    block, fitted, moves, *_ = evidence
    if solution.joint.loss.known_dispersion is not None:
        return evidence._replace(ends=evidence.ends[[0, -1]])
    slack = 1 - block.weights * (moves**2).sum(axis=0)
    rows = np.flatnonzero(slack > LEAST_SLACK)
    block = block.having(y=fitted + evidence.residuals / np.sqrt(slack)).take(rows)
    level = np.full((1, len(rows)), block.weights.sum() ** -0.5)
    return Evidence(block, fitted[rows], level, np.array([0, len(rows)]), len(rows))


def _textbook(solution: JointSolution, evidence: Evidence | None) -> JointErrors:
    loss, df = solution.joint.loss, solution.df
    if loss.information:
        noise = float(classical_noise(loss, solution.spreads[:, 0].sum(), df))
        is_known = loss.known_dispersion is not None
        method = "the information in all groups" if is_known else "least squares, over all groups"
        found = Uncertainty(method, noise, math.inf if is_known else df)
        return JointErrors(found, loss.unit_cost * noise**2)
    # An M-estimator's variance is the mean squared score over the squared mean curvature.
    assert evidence is not None
    weights = evidence.block.weights
    slopes, curvatures = loss.parts(evidence.block.y, evidence.fitted, weights)[2:]
    curvature = (
        _density(loss, evidence) if isinstance(loss, Quantile) else np.mean(curvatures / weights)
    )
    noise = float(np.sqrt((slopes**2 / weights).sum() / df) / curvature)
    method = "the asymptotic formula, over all groups"
    return JointErrors(
        Uncertainty(method, noise, df), float(curvature * noise**2 / 2) if noise else 0.0
    )


def _density(loss: Quantile, evidence: Evidence) -> float:
    """The pinball loss's mean curvature, from the spacing of the residuals' quantiles."""
    misses = loss.standardised(evidence.block.y, evidence.fitted, evidence.block.weights)
    # The rows that the curves pass through would make the density seem higher than it is.
    on_curves = min(len(evidence.sensitivities) * len(evidence.sizes), len(misses) // 2)
    misses = misses[np.argsort(np.abs(misses))[on_curves:]]
    reach = min(len(misses) ** (-1 / 3), loss.share, 1 - loss.share)
    spacing = np.ptp(np.quantile(misses, [loss.share - reach, loss.share + reach]))
    return float((loss.above + loss.below) * 2 * reach / spacing * evidence.block.weights.mean())


def _joined(grams: MatrixStack, own: int) -> MatrixStack:
    grams[:, own:, own:] = grams[:, own:, own:].sum(axis=0)
    return grams


def _inverse(grams: MatrixStack) -> MatrixStack:
    return np.linalg.pinv(grams, hermitian=True).astype(np.float64)


def _per_score(found: JointErrors) -> float:
    """The step, in directions, for each unit of the cost's slope: one over its curvature."""
    assert isinstance(found.textbook.mixing, float)
    return found.textbook.mixing**2 / (2 * found.unit_cost)


def _sandwich(
    solution: JointSolution,
    evidence: Evidence,
    found: JointErrors,
    is_robust: bool,
    differ: bool,
    series: Assumptions | None,
) -> JointErrors:
    """With a variance for each row if `is_robust`, else for each group if they `differ`."""
    (block, fitted, moves, *_), loss, own = evidence, solution.joint.loss, solution.own
    roots, dfs = loss.scores(block.y, fitted, block.weights)[1], evidence.sizes - solution.ranks
    grams, step = evidence.grams(moves * roots, moves * roots), _per_score(found)
    method, doubts = found.textbook.method, 1 / dfs.clip(FEWEST_DF)
    is_pooled = np.full(len(dfs), not (is_robust or differ))
    if is_robust:
        meats, method = hc3(loss, evidence).meat, "sandwich (HC3)"
    elif differ:
        squares = (loss.parts(block.y, fitted, block.weights).slope / roots) ** 2
        meats = grams * noise.variances(evidence, squares, dfs)[:, np.newaxis, np.newaxis]
        method = "sandwich, with each group's own scatter"
    else:
        meats = grams * (2 * found.unit_cost / step)
    if series:
        serial = noise.serial_noise(series)
        colouring = root(serial_grams(loss, evidence, serial)[0])
        colouring = colouring @ root(_inverse(grams))
        meats = colouring @ meats @ colouring.mT
        # As in a fit of one series, a gain of k in the variance leaves 1/2k of the times.
        alike = np.abs(serial[CORRELATION])
        doubts *= np.where(alike, 1 + 2 * (1 + alike) / (1 - alike), 1) / serial[TIMES_SHARE]
        method, is_pooled = f"{method}, with AR(1) noise", is_pooled & ~series.is_serial
    steps = step * np.eye(len(moves))[np.newaxis]
    if differ and not loss.information:
        curvatures, further = noise.curvatures(loss, evidence, solution.ranks)
        is_seen = curvatures > 0
        breads = grams * np.where(is_seen, curvatures, 1 / step)[:, np.newaxis, np.newaxis]
        steps = _inverse(_joined(breads, own))
        doubts += np.where(is_seen, further, 0)
        found = found._replace(unit_mixings=root(2 * found.unit_cost * steps))
    # By Satterthwaite's rule, since a noisy group may set the common directions' errors.
    shares = np.trace(meats[:, own:, own:], axis1=1, axis2=2)
    common = np.fmin(shares.sum() ** 2 / (shares**2 @ doubts), (1 / doubts).sum())
    own_dfs = np.where(is_pooled, (1 / doubts).sum(), 1 / doubts)
    both = np.column_stack([own_dfs, np.full(len(dfs), common)]).clip(FEWEST_DF, solution.df)
    return found._replace(method=method, mixings=root(_joined(meats, own)) @ steps, dfs=both)


def _clustered(solution: JointSolution, evidence: Evidence, found: JointErrors) -> JointErrors:
    """CR1. A cluster may reach across groups."""
    block, own, groups = evidence.block, solution.own, len(solution.points)
    keys, clusters = factorise(block.roles[CLUSTER])
    scores = (
        evidence.sensitivities
        * solution.joint.loss.parts(block.y, evidence.fitted, block.weights).slope
    )
    pairs, which = np.unique(
        np.repeat(np.arange(groups), evidence.sizes) * len(keys) + clusters, return_inverse=True
    )
    counts = np.bincount(pairs // len(keys))
    if counts.min() < 2 and (own or len(keys) < 2):
        raise InputError(
            "Clustered errors need at least two clusters in each group. Choose another column."
        )
    common = np.reshape([np.bincount(clusters, each) for each in scores[own:]], (-1, len(keys)))
    sums = np.array(
        [*(np.bincount(which, each) for each in scores[:own]), *common[:, pairs % len(keys)]]
    )
    meats = evidence._replace(ends=np.append(0, counts.cumsum())).grams(sums, sums)
    meats[:, own:, own:] = common @ common.T
    scale = _per_score(found) * math.sqrt(
        len(keys) / (len(keys) - 1) * (len(block) - 1) / solution.df
    )
    between = partial(_between, *np.divmod(pairs, len(keys)), scale * sums[:own])
    dfs: Vector = np.column_stack([counts, np.full(groups, len(keys))]) - 1.0
    mixings = root(meats) * scale
    method = f"sandwich over {len(keys):,} clusters (CR1)"
    return found._replace(
        kind="cluster", method=method, mixings=mixings, dfs=dfs.clip(1), between=between
    )


def _between(groups: Indices, clusters: Indices, scores: Matrix, one: int, other: int) -> Matrix:
    first, second = (np.flatnonzero(groups == group) for group in (one, other))
    _, here, there = np.intersect1d(clusters[first], clusters[second], return_indices=True)
    return scores[:, first[here]] @ scores[:, second[there]].T
