"""What a solver gives for many small groups at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.solvers.problem import Problem, Solution


class Batch(NamedTuple):
    """A row for each group. A solver accepts a group by its own rules for a single fit, and only
    if that fit would need no further step and no note. The others are then fitted one by one."""

    is_accepted: NDArray[np.bool_]
    params: Matrix
    directions: Matrix
    spreads: Matrix  # the squares, total squares and total weight of a `Solution`
    solution: Callable[[int], Solution]
    # Given the batch's rows: each one's value and sensitivities, on its own group's curve.
    linearise: Callable[[Block], tuple[Vector, Matrix]]


SolveGroups = Callable[[Problem, Indices], Batch | None]
