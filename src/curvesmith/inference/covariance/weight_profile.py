"""How weights that came as a column vary along x, so that a new row can be given one."""

from typing import NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Vector

KNOTS = 65


class WeightProfile(NamedTuple):
    low: float
    high: float
    is_geometric: bool
    variances: Vector  # 1/weight, at evenly spaced knots

    @classmethod
    def of(cls, block: Block) -> "WeightProfile":
        if len(block.x) > 1:
            return cls(0.0, 1.0, False, np.array([np.mean(1 / block.weight)]))
        x, which = np.unique(block.x[0], return_inverse=True)
        variances = np.bincount(which, 1 / block.weight) / np.bincount(which)
        profile = cls(float(x[0]), float(x[-1]), bool(x[0] > 0 and x[-1] > 100 * x[0]), variances)
        if len(x) > 2 * KNOTS:  # average, since each knot stands for several rows
            parts = np.array_split(np.arange(len(x)), KNOTS)
            x, variances = (
                np.array([values[part].mean() for part in parts]) for values in (x, variances)
            )
        return profile._replace(variances=np.interp(profile._knots(KNOTS), x, variances))

    def _knots(self, count: int) -> Vector:
        return (np.geomspace if self.is_geometric else np.linspace)(self.low, self.high, count)

    def at(self, x: Vector) -> Vector:
        return 1 / np.interp(x, self._knots(len(self.variances)), self.variances)
