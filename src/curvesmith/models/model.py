"""All that an objective needs of a model: its values and its Jacobian on a block of rows."""

from typing import Protocol

from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program


class Model(Protocol):
    """It must pickle, since it travels to where the rows are."""

    @property
    def has_kinks(self) -> bool:
        """Whether a derivative can jump, so that a minimum need not have a gradient of zero."""

    def values(self, point: Vector, x: Columns) -> Vector:
        """The fitted value of each row."""

    def compiled(self, points: Matrix, x: Columns) -> tuple[Program, Matrix, Columns]:
        """A program for the value and then each derivative, with its parameters and its data.

        A model that is no formula works these out itself, and gives a program that copies them.
        It may do so for the first point alone.
        """
