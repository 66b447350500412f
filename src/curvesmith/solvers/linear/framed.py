"""A linear model in the well-scaled terms that least squares found, for other losses to refit."""

from functools import lru_cache

import numpy as np

from curvesmith.formula.assemble import assemble
from curvesmith.formula.tree import ONE, call, data, multiply, number, parameter, power, sum_of
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.evaluate.loss import GRADIENT
from curvesmith.kernels.evaluate.machine import Program, evaluate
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
    columns = range(len(degrees))
    shifts, scales = ([f"{role}{column}" for column in columns] for role in ("shift", "scale"))
    every_term = [ONE]
    for column, degree in enumerate(degrees):
        moved = call(
            "*", call("-", data(column), parameter(shifts[column])), parameter(scales[column])
        )
        every_term += [power(moved, number(exponent)) for exponent in range(1, degree + 1)]
    terms = [every_term[index] for index in chosen]
    names = [f"c{index}" for index in chosen]
    parts = [multiply(parameter(name), term) for name, term in zip(names, terms, strict=True)]
    value = sum_of(parts + [data(len(degrees))] * has_offset)
    return assemble([[value], terms], len(degrees) + has_offset, [*names, *shifts, *scales])
