"""A linear model as a smooth objective, in the well-scaled terms that least squares found."""

from functools import lru_cache, partial

import numpy as np

from curvesmith.formula.assemble import assemble
from curvesmith.formula.tree import ONE, call, data, multiply, number, parameter, power, sum_of
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program
from curvesmith.models.curves import LinearCurve
from curvesmith.solvers.linear.least_squares import with_offset
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import Problem, Solution


class Framed:
    """Translates between a linear curve and a point on its objective."""

    def __init__(self, problem: Problem, solution: Solution) -> None:
        assert isinstance(solution.curve, LinearCurve)
        like = self.like = solution.curve
        form = like.form
        # Collinear terms have no part in any direction.
        self.terms = np.flatnonzero(like.combination[:-1].real.any(axis=0))
        has_offset = form.derive is not None
        program = _program(
            tuple(form.shape.degrees.tolist()), tuple(self.terms.tolist()), has_offset
        )
        rows = problem.rows.through(partial(with_offset, form)) if has_offset else problem.rows
        unbounded = np.full(len(self.terms), np.inf)
        self.objective = Objective(
            program, rows, -unbounded, unbounded, constants=like.frame[:, :-1].ravel()
        )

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
