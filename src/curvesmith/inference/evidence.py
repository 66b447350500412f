"""Rows beside their fitted curve: those that one fit keeps, or a batch of groups."""

from typing import NamedTuple

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Indices, Matrix, Vector


class Evidence(NamedTuple):
    """On the scale that was fitted: a link's, or log(y) if that was the left side."""

    block: Block
    fitted: Vector
    sensitivities: Matrix  # directions by rows
    ends: Indices  # each group's rows lie between two of these
    all_rows: int  # of which these may be only a part

    @property
    def residuals(self) -> Vector:
        return self.block.y - self.fitted
