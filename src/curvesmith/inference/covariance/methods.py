"""Choose the errors that were asked for or, by default, those that the residuals call for.

Unequal scatter replaces the textbook's mixing by a sandwich, overdispersion scales it, and serial
noise inflates whichever of them it is. Single fits and batches of groups take the same steps.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from curvesmith.errors import InputError
from curvesmith.fitting.plan import Plan
from curvesmith.inference.assumptions import Assumptions, Mask
from curvesmith.inference.covariance.degrees_of_freedom import satterthwaite
from curvesmith.inference.covariance.sandwich import (
    Clusters,
    Sandwich,
    hc3,
    levelled_mixing,
    root,
    serial_grams,
    whitened,
)
from curvesmith.inference.covariance.scatter import Scatter
from curvesmith.inference.covariance.textbook import sandwich, textbook
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.evidence import Evidence
from curvesmith.inference.witness import Witness
from curvesmith.kernels.arrays import Matrix, MatrixStack, Vector
from curvesmith.kernels.examine.tile import AMONG_TIMES, SERIAL_VARIANCE, TIMES_SHARE
from curvesmith.losses import Loss

FEWEST_SERIAL_DF = 3.0
UNEQUAL = "unequal-scatter"


class Remedies(NamedTuple):
    """What is done for each group."""

    is_robust: Mask
    is_serial: Mask

    @classmethod
    def of(cls, errors: str, assumptions: Assumptions, among: Any = True) -> "Remedies":
        if errors == "auto":
            return cls(assumptions.is_unequal & among, assumptions.is_serial & among)
        is_ordered = assumptions.is_ordered
        everyone = np.full(len(is_ordered), True) & among
        return cls(everyone & (errors == "robust"), everyone & is_ordered & (errors == "serial"))


def uncertainty_of(witness: Witness, scatter: Callable[[], Scatter]) -> Uncertainty:
    errors, found = witness.plan.errors, textbook(witness)
    if found.mixing is None or errors == "classical" or not len(witness.solution.curve.directions):
        return found
    if errors == "cluster":
        return _clustered(witness, found)
    if errors == "auto" and witness.assumptions.all_hold:
        return found
    (is_robust,), (is_serial,) = Remedies.of(errors, witness.assumptions)
    if errors == "serial" and not is_serial and witness.assumptions.has_scatter[0]:
        raise InputError(
            "Serial errors need rows in a series along the only x, a date, or a predictor that "
            "they are sorted by, with three more times than parameters (ten if times repeat). For "
            "repeated units, use cluster:COLUMN."
        )
    if is_robust and errors == "robust":
        found = (sandwich(witness) if witness.loss.is_smooth else found)._replace(kind="robust")
    elif is_robust:
        found = _for_unequal_scatter(witness, scatter()) if witness.loss.is_smooth else found
        found = found._replace(kind=UNEQUAL)
    elif witness.assumptions.dispersion > 1:
        found = found.overdispersed(witness.assumptions.dispersion, witness.df)
    return _with_serial_noise(found, witness) if is_serial else found


def group_mixings(
    plan: Plan, evidence: Evidence, noise: Vector, assumptions: Assumptions, remedies: Remedies
) -> MatrixStack:
    """The same steps for a batch of least-squares fits, which needs no degrees of freedom."""
    loss = plan.loss
    mixings = noise[:, np.newaxis, np.newaxis] * np.eye(len(evidence.sensitivities))
    if (chosen := remedies.is_robust).any():
        own = evidence.only(chosen)
        levelled = assumptions.levelled[np.repeat(chosen, evidence.sizes)]
        mixings[chosen] = (
            hc3(loss, own).mixing()
            if plan.errors == "robust"
            else levelled_mixing(loss, own, levelled)
        )
    if (chosen := remedies.is_serial).any():
        inflation = _inflation(loss, evidence, assumptions, chosen)
        mixings[chosen] = root(inflation) @ mixings[chosen]
    return mixings


def _inflation(
    loss: Loss, evidence: Evidence, assumptions: Assumptions, chosen: Mask
) -> MatrixStack:
    """The covariance under serial noise, over that under independent noise."""
    return whitened(*serial_grams(loss, evidence.only(chosen), assumptions.found[:, chosen]))


def _as_matrix(uncertainty: Uncertainty, size: int) -> Matrix:
    """The symmetric mixing, which other factors can be joined to."""
    mixing = uncertainty.scaled(np.eye(size))
    assert mixing is not None
    rows, axes = _principal(mixing)
    return axes.T @ rows


def _principal(mixing: Matrix) -> tuple[Matrix, Matrix]:
    """The same covariance from rows along its principal axes, and those axes."""
    _, strengths, axes = np.linalg.svd(mixing)
    return strengths[:, np.newaxis] * axes, axes


def _for_unequal_scatter(witness: Witness, scatter: Scatter) -> Uncertainty:
    loss, evidence = witness.loss, witness.evidence
    if loss.information and len(witness.rows) == len(witness.at_hand):
        is_penalised = bool(witness.solution.effective_parameters)
        mixing = levelled_mixing(loss, evidence, witness.assumptions.levelled, is_penalised)[0]
        found = Uncertainty("sandwich, for unequal scatter", mixing / witness.share**0.5)
    else:
        found = sandwich(witness)
    mixing, axes = _principal(_as_matrix(found, len(evidence.sensitivities)))
    df = satterthwaite(witness, axes, scatter)
    return found._replace(mixing=mixing, df=np.clip(df, 1, witness.df))


def _with_serial_noise(found: Uncertainty, witness: Witness) -> Uncertainty:
    assumptions = witness.assumptions
    variance, among, share = assumptions.found[[SERIAL_VARIANCE, AMONG_TIMES, TIMES_SHARE], 0]
    inflation = _inflation(witness.loss, witness.evidence, assumptions, np.array([True]))[0]
    mixing, axes = _principal(root(inflation) @ _as_matrix(found, len(inflation)))
    # A direction whose variance the correlation multiplies by k is known as if from 1/2k the times.
    gains = np.einsum("ij,jk,ik->i", axes, inflation, axes) / (variance * among)
    doubts = (1 + 2 * gains) / (witness.df * share)
    df: Any = 1 / (doubts + (found.kind == UNEQUAL) / np.maximum(np.mean(found.df), 1))
    df = df.clip(FEWEST_SERIAL_DF) if np.any(found.df) else 0.0  # what was unbounded stays so
    method = f"{found.method}, with AR(1) noise of correlation {assumptions.correlation[0]:.2f}"
    return Uncertainty(method, mixing, df, "serial")


def _is_whitened(witness: Witness) -> bool:
    """Whether the directions came from the cost's own curvature, which so needs no further sum."""
    solution, loss = witness.solution, witness.loss
    is_free_optimum = solution.exact is None and not solution.effective_parameters
    return bool(loss.information) and is_free_optimum and loss.off_boundary(witness.count) is None


def _clustered(witness: Witness, independent: Uncertainty) -> Uncertainty:
    """CR1, with t on one less than the number of clusters."""
    loss, (keys, scores) = witness.loss, witness.fold(Clusters.of, Clusters.merge)
    if (count := len(keys)) < 2:
        raise InputError("Clustered errors need at least two clusters. Choose another column.")
    meat = scores @ scores.T * count / (count - 1) * (witness.count - 1) / max(witness.df, 1)
    if _is_whitened(witness):
        mixing = root(meat) / (2 * loss.unit_cost)
    elif loss.is_smooth:
        mixing = Sandwich(witness.fold(hc3, Sandwich.merge).bread[0], meat).mixing()
    else:  # it has no curvature, so scale the textbook's by how much more the clusters vary
        alone = witness.fold(hc3, Sandwich.merge).meat[0]
        mixing = root(whitened(meat, alone)) @ _as_matrix(independent, len(meat))
    return Uncertainty(f"sandwich over {count:,} clusters (CR1)", mixing, count - 1.0, "cluster")
