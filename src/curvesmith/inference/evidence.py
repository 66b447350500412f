"""The rows that a fit owns, beside the curve."""

from typing import NamedTuple

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Matrix, Vector


class Evidence(NamedTuple):
    """On the scale that was fitted: log odds for a logit, and log(y) if that was the left side."""

    block: Block
    fitted: Vector
    sensitivities: Matrix  # directions by rows
    all_rows: int  # of which these may be only a part

    @property
    def residuals(self) -> Vector:
        return self.block.y - self.fitted
