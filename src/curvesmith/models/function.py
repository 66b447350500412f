"""A Python function as the model, as SciPy's `curve_fit` takes it: `f(x, a, b)`."""

import inspect
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from curvesmith.errors import InputError
from curvesmith.formula.tree import Node, call, data, parameter
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.evaluate.machine import Program
from curvesmith.models.computed import as_program
from curvesmith.models.declared import declared_model
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.tracing import UntraceableError, traced

Function = Callable[..., Any]

PROBES, PROBE_ROWS, SAME_VALUE = 12, 16, 1e-7
FIRST_STEP = 1e-4  # of a parameter; long, since an integrator's own error is far above rounding
STRAIGHT = 1e-3  # the second difference over the first, at which a derivative has six digits
VISIBLE = 1e-7  # of the values: a smaller difference is mostly rounding
STEPS_TRIED = 5
ROW_TOLERANCE = (
    1e-5  # of its range: how far other rows may move a row, through an integrator's steps
)
_ONE_CALL_AT_A_TIME = threading.RLock()  # integrators are not all safe in threads


@dataclass(frozen=True, eq=False)
class FunctionModel(FormulaModel):
    """A function that no formula expresses. Whatever needs one is refused, with the reason."""

    function: Function = float
    reason: str = ""
    first_x: float | None = None  # for a function that starts from its first x, as odeint does
    only_x: Columns | None = None  # for one that has values only at all of the rows together

    __hash__, __eq__ = object.__hash__, object.__eq__

    def refuse(self, wish: str) -> NoReturn:
        raise InputError(
            f"{wish}, and {self.name} cannot be written as one: {self.reason}. Write it with "
            "NumPy's arithmetic alone, or as a formula."
        )

    @cached_property
    def expanded(self) -> Node:
        self.refuse("That needs a formula")

    @cached_property
    def curve(self) -> Node:
        return self.right

    @cached_property
    def linear(self) -> None:
        return None

    @cached_property
    def has_kinks(self) -> bool:
        return False

    def called(self, point: Vector, x: Columns) -> Vector:
        """The function itself, which may raise anything."""
        values = dict(self.fixed) | dict(zip(self.free, point, strict=True))
        return _called(self.function, [values[name] for name in self.parameters], x)

    def values(self, point: Vector, x: Columns) -> Vector:
        try:
            return self.at_any_rows(point, x)
        except (ArithmeticError, ValueError):  # as `math` raises where NumPy gives NaN
            return np.full(x.shape[1], np.nan)

    def at_any_rows(self, point: Vector, x: Columns) -> Vector:
        if (only := self.only_x) is not None:
            values, order = self.called(point, only), only[0].argsort()
            if np.array_equal(x, only):
                return values
            between = np.interp(x[0], only[0, order], values[order], np.nan, np.nan)
            return np.where(len(x) == 1, between, np.nan)
        values = np.full(x.shape[1], np.nan)
        known = np.isfinite(x).all(axis=0)
        if len(x) > 1:
            values[known] = self.called(point, x[:, known]) if known.any() else ()
            return values
        # Integrators want their times ascending, and each only once.
        first = [] if self.first_x is None else [self.first_x]
        known &= x[0] >= max(first, default=-np.inf)
        if known.any():
            distinct, which = np.unique(np.append(first, x[0, known]), return_inverse=True)
            values[known] = self.called(point, distinct[np.newaxis])[which[len(first) :]]
        return values

    def require_values_at(self, x: Columns) -> None:
        if self.only_x is not None and not np.isin(x[0], self.only_x[0]).all():
            raise InputError(
                f"The value of {self.name} at one row depends on the other rows, so it has none at "
                "a new x. Call it yourself with the fit's params, or rewrite it to take any x."
            )

    def jacobian(self, point: Vector, x: Columns) -> Matrix:
        return self._with_slopes(point, x)[1:]

    def compiled(self, points: Matrix, x: Columns) -> tuple[Program, Matrix, Columns]:
        return as_program(self._with_slopes(points[0], x))

    @np.errstate(all="ignore")
    def _with_slopes(self, point: Vector, x: Columns) -> Matrix:
        values = self.values(point, x)
        slopes = np.array([self._slope(point, at, x, values) for at in range(len(point))])
        return np.vstack([values, *np.where(np.isfinite(slopes), slopes, 0.0)])

    def _slope(self, point: Vector, at: int, x: Columns, middle: Vector) -> Vector:
        """By central differences, with the step over which the function is straightest."""
        step, best, least = FIRST_STEP * (abs(point[at]) or 1), 0 * middle, np.inf
        for _ in range(STEPS_TRIED if np.isfinite(middle).any() else 0):
            shift = step * (np.arange(len(point)) == at)
            up, down = (
                self.values(point + shift, x) - middle,
                middle - self.values(point - shift, x),
            )
            # At the edge of its domain, one side has to do.
            up, down = np.where(np.isfinite(up), up, down), np.where(np.isfinite(down), down, up)
            change = _size(up + down)
            if change <= VISIBLE * _size(middle) and least == np.inf:
                best, step = (up + down) / (2 * step), 100 * step
                continue
            if not (bend := _size(up - down) / change) < least:
                break
            best, least, step = (up + down) / (2 * step), bend, step / 10
            if bend <= STRAIGHT:
                break
        return best


def _size(values: Vector) -> np.float64:
    return np.abs(values[np.isfinite(values)]).max(initial=0)  # type: ignore[no-any-return]


def _called(function: Function, values: Any, x: Columns) -> Vector:
    with _ONE_CALL_AT_A_TIME, np.errstate(all="ignore"):
        result = np.asarray(function(np.array(x[0] if len(x) == 1 else x), *values))
    if result.dtype.kind not in "fiub" or (result.ndim and result.size != x.shape[1]):
        raise ValueError(
            f"it must return a real number for each of the {x.shape[1]:,} rows, not "
            f"{result.dtype} of shape {result.shape}"
        )
    return np.broadcast_to(result.ravel(), x.shape[1]).astype(np.float64)


def signature_of(function: Function, start: Any) -> tuple[str, tuple[str, ...], Any]:
    """The names of x and the parameters, and `start` by name, even if it is a list like `p0`."""
    try:
        arguments = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        arguments = []
    named = [each for each in arguments if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names = [each.name for each in named]
    listed = None if start is None or isinstance(start, Mapping) else np.ravel(start).tolist()
    for rest in (each.name for each in arguments if each.kind == each.VAR_POSITIONAL):
        names = names or ["x"]
        names += [
            f"{rest}{at}" for at in range(len(() if start is None else start) + 1 - len(names))
        ]
    if len(names) < 2 or (listed is not None and len(listed) > len(names) - 1):
        raise InputError(
            "Give the model as text, or as a function that takes x and then each parameter, as in "
            "def f(x, a, b). With *params, give start as a list, which says how many there are."
        )
    if listed is None:
        return names[0], tuple(names[1:]), start
    # As with `p0`, further arguments that have defaults keep them.
    needed = max(len(listed) + 1, sum(each.default is each.empty for each in named))
    return names[0], tuple(names[1:needed]), dict(zip(names[1:], listed, strict=False))


def bounds_by_name(names: tuple[str, ...], bounds: Any) -> Any:
    """From `curve_fit`'s pair of lows and highs, each a list or one number for all."""
    try:
        lows, highs = (np.broadcast_to(np.asarray(ends, float), len(names)) for ends in bounds)
    except (TypeError, ValueError):
        return bounds
    return dict(zip(names, zip(lows, highs, strict=True), strict=True))


def by_rows(x: Any, y: Any) -> Any:
    """`curve_fit` takes several predictors one after another, where `fit` takes rows of them."""
    try:
        shape, count = np.shape(x), len(y)
    except (TypeError, ValueError):
        return x
    return np.transpose(x) if len(shape) == 2 and shape[0] != shape[1] == count else x


def function_model(
    function: Function, x: str, names: tuple[str, ...], columns: int, response: str
) -> FormulaModel:
    """A formula if tracing gives one that agrees with the function, and else the function."""
    predictors = (x,) if columns == 1 else tuple(f"{x}_{at}" for at in range(columns))
    declaration = f"({', '.join((*predictors, *names))})"
    try:
        with np.errstate(all="ignore"):
            text = f"f{declaration} = {traced(function, predictors, names)}"
        model = declared_model(text, columns, response)
        _check(model, function)
    except (UntraceableError, InputError) as error:
        name = getattr(function, "__name__", "f").replace("<lambda>", "f") + declaration
        right = call("function", *map(data, range(columns)), *map(parameter, names))
        reason = str(error).rstrip(".")
        return FunctionModel(name, right, predictors, response, function=function, reason=reason)
    return model


def _check(model: FormulaModel, function: Function) -> None:
    """Tracing cannot see a test of a value's type, or a number drawn at random."""
    generator, compared = np.random.default_rng(0), False
    for probe in range(PROBES):
        x = generator.lognormal(0, 1 + probe // 4, (len(model.predictors), PROBE_ROWS))
        x[:, ::4] *= -1
        point = generator.lognormal(0, 0.5 + probe // 4, len(model.free))
        point *= generator.choice([-1, 1], len(point)) ** (probe % 2)
        try:
            theirs = _called(function, point, x)
        except Exception:  # it is entitled to refuse made-up values
            continue
        ours = model.values(point, x)
        known = np.isfinite(theirs) & np.isfinite(ours)
        # Where it cancels, the function is only as good as its response to a rounded input.
        with np.errstate(all="ignore"):
            noise = np.abs(_called(function, point * (1 + SAME_VALUE), x) - theirs)
            allowed = SAME_VALUE * (np.abs(theirs) + np.abs(point).min()) + 10 * noise
            if (np.abs(ours - theirs) > allowed)[known].mean() > 0.2 if known.any() else False:
                raise UntraceableError("the formula that it seems to be gives other values")
        compared |= bool(known.any())
    if not compared:
        raise UntraceableError("it has no value at any of the numbers that it was checked with")


def suited_to(model: FunctionModel, point: Vector, x: Columns) -> FunctionModel:
    """With the way of calling it on some rows that agrees with calling it on all of them."""
    later = x[0] > np.median(x[0])
    try:
        whole = model.called(point, x)
    except Exception:  # it may need its times in order; if not, the error will come again
        whole = model.at_any_rows(point, x)
    for candidate in (model, replace(model, first_x=float(x[0].min()))):
        try:
            misses = candidate.at_any_rows(point, x[:, later][:, ::2]) - whole[later][::2]
        except Exception:  # as from an array of its own that has a value for each row
            continue
        if not np.isnan(misses).any() and _size(misses) <= ROW_TOLERANCE * np.ptp(whole):
            return candidate
    return replace(model, only_x=x.copy())
