"""A model with values for its parameters, and with the shape of their uncertainty.

Both kinds of curve keep *directions*: changes of the parameters that are uncorrelated and, for
noise of unit size, one standard error long. With D their matrix, D'D is the inverse of J'WJ.
Working with D, never with that product, keeps bands accurate where parameters are entangled.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from curvesmith.kernels.arrays import Columns, DoubleDoubleMatrix, Matrix, Vector
from curvesmith.kernels.linalg.double_double import matmul
from curvesmith.kernels.linalg.normal_equations import express
from curvesmith.kernels.linalg.terms import combine, reframe
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.linear_form import LinearForm


@dataclass(slots=True)
class LinearCurve:
    """Kept in the shifted, double-double terms that it was fitted in; `raw` is a conversion."""

    model: FormulaModel
    form: LinearForm
    frame: Matrix
    combination: DoubleDoubleMatrix  # the directions and, last, the curve
    raw: Matrix  # the same in the model's parameters

    @classmethod
    def of(
        cls, model: FormulaModel, form: LinearForm, frame: Matrix, combination: DoubleDoubleMatrix
    ) -> "LinearCurve":
        # About the curve's length in standard errors, against which dust is judged.
        size = np.abs(combination[-1].real).max() / (
            np.abs(combination[:-1].real).max(initial=0) or 1
        )
        return cls.about(
            model, form, frame, combination, express(combination, frame, form.shape, float(size))
        )

    @classmethod
    def about(
        cls,
        model: FormulaModel,
        form: LinearForm,
        frame: Matrix,
        combination: DoubleDoubleMatrix,
        raw: Matrix,
    ) -> "LinearCurve":
        """Given `raw` for the curve less its offset."""
        if form.in_offset is not None:
            raw = np.vstack([raw[:-1], raw[-1] + form.in_offset])
        return cls(model, form, frame, combination, raw)

    def at(self, params: Vector) -> "LinearCurve":
        """The curve with other values for its parameters."""
        shape, unframed = self.form.shape, np.zeros_like(self.frame)
        unframed[1] = 1
        in_raw_terms = np.zeros((1, self.combination.shape[1]), np.complex128)
        in_raw_terms[0, shape.selected] = (
            params if self.form.in_offset is None else params - self.form.in_offset
        )
        curve = matmul(in_raw_terms, reframe(self.frame, unframed, shape.degrees))
        combination = np.vstack([self.combination[:-1], curve])
        raw = np.vstack([self.directions, params])
        return LinearCurve(self.model, self.form, self.frame, combination, raw)

    @property
    def params(self) -> Vector:
        return self.raw[-1]  # type: ignore[no-any-return]

    @property
    def directions(self) -> Matrix:
        return self.raw[:-1]

    def values(self, x: Columns) -> Vector:
        """The right side of the model at each row."""
        bases, offset = self._bases(x)
        values: Vector = self._combined(bases, self.combination[-1:])[0]
        return values if offset is None else values + offset

    def sensitivities(self, x: Columns) -> Matrix:
        """How far each direction moves the curve at each row."""
        return self._combined(self._bases(x)[0], self.combination[:-1])

    def _bases(self, x: Columns) -> tuple[Columns, Vector | None]:
        if self.form.derive is None:
            return x, None
        derived = self.form.derive(x)
        return derived[:-1], derived[-1]

    def _combined(self, bases: Columns, combination: DoubleDoubleMatrix) -> Matrix:
        unused_y = bases[0] if len(bases) else np.zeros(bases.shape[1])
        return combine(bases, unused_y, self.form.shape.degrees, self.frame, combination)


@dataclass(slots=True)
class FormulaCurve:
    model: FormulaModel
    params: Vector
    directions: Matrix

    def values(self, x: Columns) -> Vector:
        """The right side of the model at each row."""
        return self.model.values(self.params, x)

    def sensitivities(self, x: Columns) -> Matrix:
        """How far each direction moves the curve at each row."""
        return self.directions @ self.model.jacobian(self.params, x)


Curve: TypeAlias = LinearCurve | FormulaCurve
