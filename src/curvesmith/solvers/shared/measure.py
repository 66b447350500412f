"""Each group's directions, from the information in all the rows.

A group's first directions move only its own parameters. The rest are common to all the groups:
they move the shared parameters, and each group's own as those would follow.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from curvesmith.kernels.arrays import Matrix, MatrixStack, Vector
from curvesmith.losses import SQUARES
from curvesmith.solvers.directions import RANK_TOLERANCE, uncorrelated
from curvesmith.solvers.objective import spreads_of
from curvesmith.solvers.shared.joint import Evaluations, Joint, Mask

SETTLED = 0.02  # standard errors: a group that has further than this to go has not converged
EXACT = 1e-20  # of y's spread, below which the scatter is rounding


class JointSolution(NamedTuple):
    joint: Joint
    points: Matrix
    costs: Vector
    spreads: Matrix  # the squares, total squares and total weight of each group
    directions: MatrixStack  # with a row of zeros for each that the data do not determine
    is_flat: Mask  # for each cell
    is_converged: Mask
    ranks: Vector  # each group's own directions, and its share of the common ones

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    @property
    def own(self) -> int:
        """How many of a group's directions are its own."""
        return int((self.joint.factors[0] == 0).sum())

    @property
    def df(self) -> float:
        return float(len(self.joint.block) - round(self.ranks.sum()))


@np.errstate(all="ignore")
def measure(joint: Joint, best: Evaluations) -> JointSolution:
    loss, is_shared = joint.loss.information or SQUARES, joint.is_shared
    informed = best if loss is joint.loss else replace(joint, loss=loss).evaluate(best.points)
    roots = np.nan_to_num(informed.r_factors / np.sqrt(2 * loss.unit_cost), posinf=0, neginf=0)
    own, common = roots[..., ~is_shared], roots[..., is_shared]
    directions, is_flat = np.zeros_like(roots), np.zeros(best.points.shape, bool)
    count = own.shape[2]
    if count:
        directions[:, :count, ~is_shared], is_flat[:, ~is_shared] = uncorrelated(
            own, np.ones(count)
        )
    bases = roots @ directions[:, :count].mT
    overlaps = bases.mT @ common
    ranks = directions.any(axis=2).sum(axis=1).astype(float)
    if is_shared.any():
        rest = common - bases @ overlaps
        lengths = [np.linalg.norm(each, axis=(0, 1)) for each in (rest, common)]
        rest *= lengths[0] > 100 * RANK_TOLERANCE * lengths[1]
        shared, is_lost = uncorrelated(np.concatenate(rest), np.ones(rest.shape[2]))
        directions[:, count:] = -shared @ overlaps.mT @ directions[:, :count]
        directions[:, count:, is_shared], is_flat[:, is_shared] = shared, is_lost
        is_flat |= is_lost.any() & overlaps[..., is_lost].any(axis=(1, 2))[:, np.newaxis]
        ranks += ((rest @ shared.T) ** 2).sum(axis=(1, 2))
    spreads = np.column_stack(spreads_of(informed.sums.T))
    is_converged = _is_converged(joint, best, directions, spreads, count)
    return JointSolution(
        joint, best.points, best.costs, spreads, directions, is_flat, is_converged, ranks
    )


def _is_converged(
    joint: Joint, best: Evaluations, directions: MatrixStack, spreads: Matrix, own: int
) -> Mask:
    """At a corner or a bound, the slope need not be zero."""
    if not joint.loss.is_smooth or joint.model.has_kinks:
        return np.isfinite(best.costs)
    squares, total_squares, _ = spreads.sum(axis=0)
    variance = joint.loss.known_dispersion or max(squares / len(joint.block), EXACT * total_squares)
    gradients = (best.gradients / (2 * joint.loss.unit_cost))[..., np.newaxis]
    left = (directions @ gradients)[..., 0]
    # A group that runs off cannot follow the common values, and is no sign that those would move.
    is_running = (left[:, :own] ** 2).sum(axis=1) > SETTLED**2 * variance
    gradients[np.ix_(is_running, ~joint.is_shared)] = 0
    left[:, own:] = (directions @ gradients)[:, own:, 0].sum(axis=0)
    return ((left**2).sum(axis=1) <= SETTLED**2 * variance) | joint.pressing(best).any(axis=1)  # type: ignore[no-any-return]
