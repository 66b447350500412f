"""Whether the point where a walk ended is a real optimum. It takes one point, or one a group."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.kernels.arrays import Matrix
from curvesmith.solvers.nonlinear.multistart import SearchPlan

EXTREME = 1e295  # with little of float64's range left beyond it
MOST_CANCELLATION = 1e5  # of a term's length over y's


def is_extreme(points: Matrix) -> NDArray[np.bool_]:
    sizes = np.abs(points)
    return (sizes > EXTREME) | ((sizes < 1 / EXTREME) & (sizes > 0))


def is_finite_optimum(plan: SearchPlan, points: Matrix, effects: Matrix, y_lengths: Any) -> Any:
    """False where only rounding or float64's range stopped a walk towards infinity.

    Huge terms then cancel, as when an ever taller, slower sine imitates a parabola.
    """
    cancels = effects[..., plan.amplitudes].max(axis=-1, initial=0) > MOST_CANCELLATION * y_lengths
    return ~(cancels | is_extreme(points).any(axis=-1))
