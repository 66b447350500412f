"""Notice an x that lies far from zero, and tell a partly fixed polynomial where it is."""

from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from curvesmith.solvers.problem import Problem


def is_far(low: Any, high: Any, spans: float = 3) -> Any:
    """Whether a range, or each of an array of them, lies more than so many spans from zero."""
    return (abs(low) > spans * (high - low)) & (high > low)


def anchored(problem: Problem) -> Problem:
    """For a polynomial with fixed coefficients on a far x, with the model told where that is."""
    if problem.model.unfixed_polynomial is None:
        return problem
    bounds = np.array(list(problem.rows.map(attrgetter("bounds"))))
    low, high = float(bounds[:, 0, 0].min()), float(bounds[:, 1, 0].max())
    return (
        replace(problem, model=replace(problem.model, span=(low, high)))
        if is_far(low, high)
        else problem
    )
