"""A linear model in the well-scaled terms that least squares found, for other losses to refit."""

from functools import lru_cache
from itertools import count

import numpy as np

from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.evaluate.loss import GRADIENT
from curvesmith.kernels.evaluate.machine import (
    ADD,
    ADD_MULTIPLE,
    MULTIPLY,
    NUMBER,
    SHIFT_AND_SCALE,
    Program,
    evaluate,
)
from curvesmith.models.curves import LinearCurve
from curvesmith.solvers.linear.least_squares import bases_and_offset
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution


class FramedModel:
    """A model whose parameters are the coefficients of a linear curve's shifted terms."""

    has_kinks = False

    def __init__(self, solution: Solution) -> None:
        assert isinstance(solution.curve, LinearCurve)
        like = self.like = solution.curve
        # Collinear terms have no part in any direction.
        self.terms = np.flatnonzero(like.combination[:-1].real.any(axis=0))
        degrees, has_offset = like.form.shape.degrees.tolist(), like.form.derive is not None
        self._program = _program(tuple(degrees), tuple(self.terms.tolist()), has_offset)
        self._frame = like.frame[:, :-1].ravel()

    def compiled(self, points: Matrix, x: Columns) -> tuple[Program, Matrix, Columns]:
        values = np.empty((len(points), len(self.terms) + len(self._frame)))
        values[:, : len(self.terms)], values[:, len(self.terms) :] = points, self._frame
        form = self.like.form
        return self._program, values, x if form.derive is None else bases_and_offset(form, x)

    def values(self, point: Vector, x: Columns) -> Vector:
        program, (values,), x = self.compiled(point[np.newaxis], x)
        value_only = program._replace(
            cuts=program.cuts[: GRADIENT + 1], outputs=program.outputs[:1]
        )
        return evaluate(value_only, values, x)[0]  # type: ignore[no-any-return]

    def objective(self, problem: Problem) -> Objective:
        unbounded = np.full(len(self.terms), np.inf)
        return Objective(self, problem.loss, problem.rows, -unbounded, unbounded)

    def point(self) -> Vector:
        return np.array(self.like.combination[-1, self.terms].real)

    def directions(self) -> Matrix:
        return np.array(self.like.combination[:-1, self.terms].real)

    def curve(self, point: Vector, directions: Matrix | None = None) -> LinearCurve:
        like = self.like
        combination = like.combination.copy()
        if directions is not None:
            combination[:-1, self.terms] = directions
        combination[-1, self.terms] = point
        return LinearCurve.of(like.model, like.form, like.frame, combination)


@lru_cache(maxsize=64)
def _program(degrees: tuple[int, ...], chosen: tuple[int, ...], has_offset: bool) -> Program:
    """Its values are the coefficients, the shifts and the scales. It overwrites its columns."""
    shifts, scales, one = len(chosen), len(chosen) + len(degrees), len(degrees) + has_offset
    value, free = one + 1, count(one + 2)
    code, terms = [(NUMBER, one, 0, 0, 0), (NUMBER, value, 1, 0, 0)], [one]
    for column, degree in enumerate(degrees):
        code.append((SHIFT_AND_SCALE, column, column, shifts + column, scales + column))
        terms.append(column)
        for _ in range(1, degree):
            code.append((MULTIPLY, power := next(free), terms[-1], column, column))
            terms.append(power)
    code += [(ADD_MULTIPLE, value, value, terms[index], at) for at, index in enumerate(chosen)]
    code += [(ADD, value, value, len(degrees), value)] * has_offset
    return Program(
        code=np.array([(*fields, False) for fields in code], np.int64),
        numbers=np.array([1.0, 0.0]),
        cuts=np.array([0, 1, len(code), len(code)]),
        outputs=np.array([value, *(terms[index] for index in chosen)]),
        registers=next(free),
    )
