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
from curvesmith.inference.assumptions import Assumptions, examine, series_column, sorting
from curvesmith.inference.covariance.sandwich import hc3, root
from curvesmith.inference.covariance.textbook import NO_SCATTER, classical_noise
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Indices, Matrix, MatrixStack, Vector
from curvesmith.kernels.evaluate.machine import evaluate_groups
from curvesmith.kernels.examine.residuals import coloured
from curvesmith.kernels.examine.tile import SERIAL_VARIANCE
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

    def of_group(self, solution: JointSolution, at: int) -> Uncertainty:
        if self.mixings is None or self.dfs is None:
            return self.textbook
        is_seen = solution.directions[at].any(axis=1)
        df = self.dfs[at, (np.arange(len(is_seen)) >= solution.own).astype(int)][is_seen]
        return Uncertainty(self.method, self.mixings[at][np.ix_(is_seen, is_seen)], df, self.kind)

    def stderr(self, solution: JointSolution) -> Matrix:
        """For each cell; NaN where there is none."""
        directions, noise = solution.directions, self.textbook.mixing or np.nan
        scaled = noise * directions if self.mixings is None else self.mixings @ directions
        return np.where(solution.is_flat, np.nan, np.hypot.reduce(scaled, axis=1))

    def inflation(self, solution: JointSolution, cells: Any) -> float:
        """The mean ratio of some cells' variances to the textbook's."""
        if self.mixings is None:
            return 1.0
        plain = self._replace(mixings=None).stderr(solution)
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
    sizes = evidence.sizes - solution.ranks
    dfs = np.column_stack([sizes, np.full(len(sizes), solution.df)]).clip(FEWEST_DF)
    as_one = _as_one(solution, evidence)
    pooled = examine(loss, schema, as_one, solution.spreads.sum(axis=0, keepdims=True), errors)
    if errors == "robust" or (errors == "auto" and pooled.is_unequal[0]):
        mixings = root(_joined(hc3(loss, evidence).meat, solution.own)) * _per_score(found)
        kind = "robust" if errors == "robust" else "unequal-scatter"
        found = found._replace(kind=kind, method="sandwich (HC3)", mixings=mixings, dfs=dfs)
    elif errors == "auto" and pooled.dispersion > 1:
        pearson = loss.standardised(evidence.block.y, evidence.fitted, evidence.block.weights)
        dispersion = float(pearson @ pearson / solution.df)
        scaled = found.textbook.overdispersed(dispersion, solution.df)
        found = JointErrors(scaled, found.unit_cost * dispersion, scaled.kind)
    if errors in ("auto", "serial"):
        each = examine(loss, schema, evidence, solution.spreads, errors)
        if errors == "serial" and not each.is_ordered.any():
            raise InputError(
                "Serial errors need each group's rows in a series, each at its own value of the "
                "only x. For repeated units, use cluster:COLUMN."
            )
        if errors == "serial" or each.is_serial.mean() >= 0.5:
            return _serial(solution, schema, evidence, found, each, dfs)
    return found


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


def _per_score(found: JointErrors) -> float:
    """The step, in directions, for each unit of the cost's slope: one over its curvature."""
    assert isinstance(found.textbook.mixing, float)
    return found.textbook.mixing**2 / (2 * found.unit_cost)


def _serial(
    solution: JointSolution,
    schema: Schema,
    evidence: Evidence,
    found: JointErrors,
    each: Assumptions,
    dfs: Matrix,
) -> JointErrors:
    """With the groups' median correlation for all of them."""
    block, fitted, moves, ends, _ = evidence
    is_ordered, column = each.is_ordered, series_column(schema)
    correlation, loss = float(np.median(each.correlation[is_ordered])), solution.joint.loss
    columns = moves * loss.scores(block.y, fitted, block.weights)[1]
    columns = columns.take(sorting(block.x[column or 0], ends), axis=1)
    coloured(columns, ends, np.where(is_ordered, correlation, 0.0))
    inflation = _joined(evidence.grams(columns, columns), solution.own)
    if loss.known_dispersion is None:  # the residuals understate noise that the curve can follow
        inflation *= np.median(each.found[SERIAL_VARIANCE, is_ordered])
    mixings = root(inflation) * np.asarray(found.textbook.mixing)
    method = f"{found.textbook.method}, with AR(1) noise of correlation {correlation:.2f}"
    dfs = (dfs[:, [1, 1]] * (1 - abs(correlation)) / (1 + abs(correlation)) / 2).clip(FEWEST_DF)
    return found._replace(kind="serial", method=method, mixings=mixings, dfs=dfs)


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
