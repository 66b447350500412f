"""What a model that is no formula needs in order to run in the kernels."""

from functools import lru_cache

import numpy as np

from curvesmith.formula.assemble import assemble
from curvesmith.formula.tree import data
from curvesmith.kernels.arrays import Columns, Matrix
from curvesmith.kernels.evaluate.machine import Program


def as_program(computed: Matrix) -> tuple[Program, Matrix, Columns]:
    """As `Model.compiled` gives it, for the value and then the derivatives at one point."""
    return _copying(len(computed)), np.empty((1, 0)), computed


@lru_cache(maxsize=64)
def _copying(count: int) -> Program:
    return assemble([[data(0)], [data(at) for at in range(1, count)]], count)
