"""Linear least squares in one pass, and in more only where digits would be lost."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import Rows
from curvesmith.errors import InputError
from curvesmith.formula.tree import has
from curvesmith.kernels.arrays import Columns, DoubleDoubleMatrix, Indices, Matrix, Vector
from curvesmith.kernels.linalg import normal_equations
from curvesmith.kernels.linalg.double_double import matrix_sum
from curvesmith.kernels.linalg.moments import combined_moments, merge_moments, moments
from curvesmith.kernels.linalg.normal_equations import IN_DOUBT, RANK, TOTAL_SQUARES, Shape
from curvesmith.kernels.linalg.rounded_moments import rounded_moments
from curvesmith.kernels.linalg.terms import combine_groups, with_residual
from curvesmith.models.curves import LinearCurve
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.linear_form import LinearForm
from curvesmith.solvers.batch import Batch
from curvesmith.solvers.problem import Problem, Solution, unidentified_note
from curvesmith.solvers.sample_size import require_enough_rows

MOST_REFINEMENTS = 3
# From here on, a block's sums are first tried in plain float64.
MANY_COLUMNS, MANY_ROWS = 10, 2000
LEAST_INVOLVEMENT = 1e-9  # in a collinearity, as a share of the largest term's
NOTHING = np.empty((0, 0), np.complex128)


class NoValue(InputError):
    """Some term of the model has no value at some row."""


class Factored(NamedTuple):
    """What `normal_equations.solve` returns. The verdicts also take a stack, one for each group."""

    combination: DoubleDoubleMatrix
    frame: Matrix
    raw: Matrix
    measures: Vector

    @property
    def is_kept(self) -> np.ndarray:
        """For each parameter, whether its term adds anything to the ones before it."""
        return self.measures[IN_DOUBT + 1 :] > 0

    @property
    def has_full_rank(self) -> Any:
        return self.measures.T[RANK] == self.raw.shape[-1]

    @property
    def is_in_doubt(self) -> Any:
        """Whether so many digits cancelled that it needs refining."""
        return self.measures.T[IN_DOUBT] > 0

    @property
    def is_in_range(self) -> Any:
        return (self.measures.T[TOTAL_SQUARES] < np.inf) & np.isfinite(self.raw).all(axis=(-2, -1))

    def independent(self) -> "Factored":
        """Without the rows that stand for collinear terms."""
        if self.has_full_rank:
            return self
        rows = np.append(self.is_kept, True)
        return self._replace(combination=self.combination[rows], raw=self.raw[rows])


def solve(problem: Problem) -> Solution:
    form = problem.model.linear
    assert form is not None
    return as_solution(problem, factor(term_rows(problem.rows, form), form.shape))


def term_rows(rows: Rows, form: LinearForm) -> Rows:
    """Rows whose x are the form's bases, and whose y has lost the offset."""
    return rows if form.derive is None else rows.through(partial(as_terms, form))


def as_terms(form: LinearForm, block: Block) -> Block:
    derived = bases_and_offset(form, block.x)
    return block.having(x=derived[:-1], y=block.y - derived[-1])


def bases_and_offset(form: LinearForm, x: Columns) -> Matrix:
    assert form.derive is not None
    derived = form.derive(x)
    if not np.isfinite(derived).all():
        row = int(np.isfinite(derived).all(axis=0).argmin())
        raise NoValue(
            f"The model has no value where x is {', '.join(f'{at:g}' for at in x[:, row])}, "
            "as with the log or root of a number that is too low, or a division by zero. "
            "Leave such rows out, or choose another model."
        )
    return derived


def factor(rows: Rows, shape: Shape) -> Factored:
    gram, bounds = rows.fold(partial(_moments, shape), partial(_merge, shape))
    result = Factored(*normal_equations.solve(gram, bounds, shape, NOTHING, NOTHING))
    for _ in range(MOST_REFINEMENTS):
        if not result.is_in_doubt:
            break
        earlier = with_residual(result.combination[:-1], result.combination[-1:])
        again = rows.fold(partial(_combined_moments, shape, result.frame, earlier), matrix_sum)
        result = Factored(*normal_equations.solve(gram, bounds, shape, earlier, again))
    return result


def _moments(shape: Shape, block: Block) -> tuple[DoubleDoubleMatrix, Matrix]:
    bounds = block.bounds
    arguments = block.x, block.y, block.weight, shape.degrees, shape.may_shift, bounds
    is_wide = len(block.x) >= MANY_COLUMNS and len(block) >= MANY_ROWS and shape.degrees.max() == 1
    gram, will_do = rounded_moments(*arguments) if is_wide else (NOTHING, False)
    return gram if will_do else moments(*arguments), bounds


def _merge(
    shape: Shape, a: tuple[DoubleDoubleMatrix, Matrix], b: tuple[DoubleDoubleMatrix, Matrix]
) -> tuple[DoubleDoubleMatrix, Matrix]:
    return merge_moments(a[0], a[1], b[0], b[1], shape.degrees, shape.may_shift)


def _combined_moments(
    shape: Shape, frame: Matrix, combination: DoubleDoubleMatrix, block: Block
) -> DoubleDoubleMatrix:
    return combined_moments(block.x, block.y, block.weight, shape.degrees, frame, combination)


def as_solution(problem: Problem, factored: Factored) -> Solution:
    unidentified: tuple[str, ...] = ()
    if not factored.has_full_rank:
        require_enough_rows(problem)
        unidentified = _collinear(problem.model, factored)
        factored = factored.independent()
    solution = _regular_solution(problem, factored)
    if not factored.is_in_range:
        raise InputError(
            "The fit leaves the range of float64. Measure x, y or the weights in units nearer "
            "their size."
        )
    if unidentified:
        solution.unidentified = unidentified
        solution.notes = unidentified_note(unidentified, "They are collinear: drop one of them.")
    return solution


def solve_groups(problem: Problem, ends: Indices) -> Batch | None:
    """What `solve` does for well-conditioned rows, for each group between consecutive `ends`."""
    form = problem.model.linear
    assert form is not None
    if form.has_offset:
        return None
    block = term_rows(problem.rows, form).whole()
    stacks = Factored(
        *normal_equations.solve_groups(block.x, block.y, block.weight, ends, form.shape)
    )
    combinations, frames, raws, measures = stacks

    def linearise(rows: Block) -> tuple[Vector, Matrix]:
        bases = rows.x if form.derive is None else form.derive(rows.x)[:-1]
        combined = combine_groups(bases, rows.y, ends, form.shape.degrees, frames, combinations)
        return combined[-1], combined[:-1]

    return Batch(
        stacks.has_full_rank & ~stacks.is_in_doubt & stacks.is_in_range,
        raws[:, -1],
        raws[:, :-1],
        measures[:, :RANK],
        lambda group: _regular_solution(problem, Factored(*(stack[group] for stack in stacks))),
        linearise,
    )


def _regular_solution(problem: Problem, factored: Factored) -> Solution:
    model = problem.model
    assert model.linear is not None
    combination, frame, raw, measures = factored
    squares, total_squares, total_weight = measures[:RANK].tolist()
    curve = LinearCurve.about(model, model.linear, frame, combination, raw)
    return Solution(curve, problem.loss, "exact", squares, squares, total_squares, total_weight)


def _collinear(model: FormulaModel, factored: Factored) -> tuple[str, ...]:
    """The parameters that take part in some combination of terms that is zero at every row."""
    assert model.linear is not None
    shape = model.linear.shape
    has_predictors = any(has(base, "data") for base in model.linear.bases)
    if not factored.is_kept[shape.selected >= has_predictors].any():
        raise InputError("No predictor varies, so no slope can be estimated. Choose other columns.")
    magnitudes = np.abs(factored.frame[0, :-1]) + 1 / factored.frame[1, :-1]
    powers = [
        size**power
        for size, degree in zip(magnitudes, shape.degrees, strict=True)
        for power in range(1, degree + 1)
    ]
    shares = np.abs(factored.raw[:-1][~factored.is_kept]) * np.array([1, *powers])[shape.selected]
    involved = (shares > LEAST_INVOLVEMENT * shares.max(axis=1, keepdims=True)).any(axis=0)
    return tuple(
        name for name, is_involved in zip(model.free, involved, strict=True) if is_involved
    )
