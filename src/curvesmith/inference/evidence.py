"""Rows beside their fitted curve: those of one fit, or of a batch of groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Indices, Matrix, MatrixStack, Vector
from curvesmith.kernels.examine.products import grams
from curvesmith.models.curves import Curve
from curvesmith.solvers.feet import at_feet

THIN = 24  # directions, beyond which BLAS is the quicker


class Evidence(NamedTuple):
    """On the scale that was fitted: a link's, or log(y) if that was the left side."""

    block: Block
    fitted: Vector
    sensitivities: Matrix  # directions by rows
    ends: Indices  # each group's rows lie between two of these
    all_rows: int  # of which these may be only a part

    @classmethod
    def of(cls, curve: Curve, all_rows: int, block: Block) -> "Evidence":
        block, ends = at_feet(curve.model, curve.params, block), np.array([0, len(block)])
        return cls(block, curve.values(block.x), curve.sensitivities(block.x), ends, all_rows)

    @property
    def residuals(self) -> Vector:
        return self.block.y - self.fitted

    @property
    def is_whole(self) -> bool:
        return len(self.block) == self.all_rows

    @property
    def sizes(self) -> Indices:
        return self.ends[1:] - self.ends[:-1]

    def only(self, is_chosen: NDArray[np.bool_]) -> "Evidence":
        """Some of the groups."""
        if is_chosen.all():
            return self
        rows = np.flatnonzero(np.repeat(is_chosen, self.sizes))
        ends = np.append(0, self.sizes[is_chosen].cumsum())
        sensitivities = self.sensitivities[:, rows]
        return Evidence(self.block.take(rows), self.fitted[rows], sensitivities, ends, len(rows))

    def grams(self, left: Matrix, right: Matrix) -> MatrixStack:
        """For each group, the symmetric product of two matrices whose columns are the rows."""
        if len(self.ends) == 2 and len(left) > THIN:
            return (left @ right.T)[np.newaxis]
        return grams(left, right, self.ends)
