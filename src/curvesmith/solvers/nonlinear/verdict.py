"""Whether the point where a walk ended is a real optimum."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import Note
from curvesmith.kernels.arrays import Vector
from curvesmith.solvers.iterate import Optimum
from curvesmith.solvers.nonlinear.multistart import LOCAL, SearchPlan
from curvesmith.solvers.nonlinear.symmetries import symmetries_of
from curvesmith.solvers.objective import Objective
from curvesmith.tolerances import MOST_CANCELLATION, NEAR_ZERO, SAME_COST

EXTREME = 1e295  # with little of float64's range left beyond it
# Sums of squared changes in a curve, over its own: one that is rounding, and one that is not.
UNCHANGED, CHANGED = 1e-18, 1e-10
FURTHER = (1e3, 1.5)  # the second is for a value in an exponent, where the first would overflow
OVERFLOWING, SMALLEST_TRIED = 1e100, 1e-30  # beyond these, a power of a value may leave float64
AS_GOOD_AS_ZERO = 1e-12  # of its present value, for a parameter that the formula divides by


def is_extreme(point: Vector) -> bool:
    sizes = map(abs, point.tolist())
    return any(0 < size < 1 / EXTREME or EXTREME < size < np.inf for size in sizes)


def is_finite_optimum(plan: SearchPlan, point: Vector, effects: Vector, y_length: float) -> bool:
    """False where only rounding or float64's range stopped a walk towards infinity.

    Huge terms then cancel, as when an ever taller, slower sine imitates a parabola.
    """
    cancels = any(each > MOST_CANCELLATION * y_length for each in effects[plan.amplitudes].tolist())
    return not (cancels or is_extreme(point))


def has_run_off(plan: SearchPlan, sample: Block, point: Vector, flat: list[int]) -> bool:
    """Whether parameters that no longer matter are so only because they have grown so large.

    The curve then stays as they grow further, and changes as they come back. Parameters that are
    merely redundant change it neither way.
    """
    exact = sample.having(y=plan.values(point, sample.x))
    size, part = sample.weights @ exact.y**2, plan.subproblem((), plan.linear)
    unbounded = np.full(len(point), np.inf)

    def change(places: list[int], factor: float) -> float:
        moved = point.copy()
        moved[places] *= factor
        return plan.run((-unbounded, unbounded), exact, moved, LOCAL, part=part).cost

    nonlinear = [at for at in flat if at in plan.nonlinear]
    for places in [*([at] for at in nonlinear), *[nonlinear] * (len(nonlinear) > 1)]:
        largest = np.abs(point[places]).max()
        # A break may move freely between two rows, but that is no way to infinity.
        factors = FURTHER[:1] if plan.switches else FURTHER
        stays = (change(places, factor) <= UNCHANGED * size for factor in factors)
        if largest > OVERFLOWING or any(stays):
            values = (*(largest * 10.0 ** -(2**power) for power in range(8)), 1.0, SMALLEST_TRIED)
            nearer = (value / largest for value in values if SMALLEST_TRIED <= value < largest)
            if any(CHANGED * size < change(places, factor) < np.inf for factor in nearer):
                return True
    return False


def at_zeros(
    plan: SearchPlan,
    objective: Objective,
    best: Optimum,
    polish: Callable[[Objective, Vector], Optimum],
) -> tuple[Optimum, dict[int, Note]]:
    """The optimum with zero for each parameter that is best there, as s in exp(-(s*x)^2) may be.

    Its slope vanishes or jumps at zero, so a walk circles it without ever settling.
    """
    suspects = [flip.leader for flip in symmetries_of(plan).flips]
    if suspects and best.evaluation.r_factor.size:  # each costs a pass
        is_slight = best.evaluation.effects**2 <= NEAR_ZERO * best.evaluation.cost
        suspects = [at for at in suspects if is_slight[at]]
    notes: dict[int, Note] = {}
    for at in suspects if best.converged else plan.nonlinear:
        point, cost = best.point.copy(), best.evaluation.cost
        point[at] = AS_GOOD_AS_ZERO * point[at] if plan.divides_by(at) else 0.0
        if not objective.holds(point) or (plan.divides_by(at) and best.converged):
            continue
        if objective.under(best.evaluation.loss).cost(point) <= cost * (1 + NEAR_ZERO):
            low, high = objective.low.copy(), objective.high.copy()
            low[at] = high[at] = point[at]
            held = replace(objective, low=low, high=high)
            other = polish(held, point)
            if other.converged and other.misfit <= best.misfit * (1 + SAME_COST):
                objective, best, notes[at] = held, other, _at_zero(plan.names[at])
    return best, notes


def _at_zero(name: str) -> Note:
    return Note(
        "at-bound",
        f"The fit is best with {name} at zero, where it has no standard error. Fix it there, or "
        "take it out of the formula.",
    )
