"""Call a function with symbols in place of numbers, and so write it down as a formula."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np

from curvesmith.formula.parse import LONGEST, quoted

# How tightly each kind of text binds.
TEST, SUM, PRODUCT, POWER, ATOM = range(5)
OPERATORS = {
    "add": (" + ", SUM),
    "subtract": (" - ", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
    "power": ("^", POWER),
    "float_power": ("^", POWER),
    "pow": ("^", POWER),
    "less": (" < ", TEST),
    "less_equal": (" <= ", TEST),
    "greater": (" > ", TEST),
    "greater_equal": (" >= ", TEST),
    "equal": (" == ", TEST),
    "not_equal": (" != ", TEST),
    "logical_and": ("*", PRODUCT),
    "bitwise_and": ("*", PRODUCT),
}
SAME_NAME = (
    "exp expm1 log log1p log10 log2 sqrt sign sin cos tan sinh cosh tanh erf erfc erfcx gamma logit"
)
CALLS = {name: name for name in SAME_NAME.split()} | {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "tanh")},
    **dict.fromkeys(("absolute", "fabs"), "abs"),
    **dict.fromkeys(("maximum", "fmax", "logical_or", "bitwise_or"), "max"),
    **dict.fromkeys(("minimum", "fmin"), "min"),
    "gammaln": "lgamma",
    "voigt_profile": "voigt",
    "where": "if",
}
CONVERSIONS = ("array", "asarray", "asanyarray", "atleast_1d")
IN_OTHER_TERMS: dict[str, Callable[..., Any]] = {
    "positive": lambda u: u,
    "square": lambda u: u**2,
    "reciprocal": lambda u: 1 / u,
    "exp2": lambda u: 2**u,
    "cbrt": lambda u: np.sign(u) * abs(u) ** (1 / 3),
    "hypot": lambda u, v: np.sqrt(u**2 + v**2),
    **dict.fromkeys(("radians", "deg2rad"), lambda u: u * math.pi / 180),
    **dict.fromkeys(("degrees", "rad2deg"), lambda u: u * 180 / math.pi),
    **dict.fromkeys(("invert", "logical_not"), lambda u: u == 0),
    "expit": lambda u: 1 / (1 + np.exp(-u)),
    "ndtr": lambda u: _called("erfc", -u / math.sqrt(2)) / 2,
    "sinc": lambda u: _called("sinc", math.pi * u),
    "heaviside": lambda u, at_zero: (u > 0) + at_zero * (u == 0),
    "clip": lambda u, low, high: _clipped(u, low, high),
    "polyval": lambda terms, u: reduce(lambda inner, term: inner * u + term, terms),
    "zeros_like": lambda u: _symbol(0),
    "ones_like": lambda u: _symbol(1),
    "full_like": lambda u, value: _symbol(value),
}


class UntraceableError(Exception):
    """Says what the function does that no formula can."""


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for an array or a number, and records the arithmetic that is done with it."""

    def __init__(self, text: str, binding: int = ATOM) -> None:
        if len(text) > LONGEST:
            raise UntraceableError("it is too long")
        self.text, self.binding = text, binding

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> "Symbol":
        targets = options.pop("out", ())
        if method != "__call__" or options or not all(isinstance(at, Symbol) for at in targets):
            raise UntraceableError(f"it applies {ufunc.__name__} to whole arrays")
        return _applied(ufunc.__name__, inputs)

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> "Symbol":
        return _applied(function.__name__, inputs)

    def __getattr__(self, name: str) -> Callable[[], "Symbol"]:
        """Inside an array of objects, NumPy looks for its functions as methods."""
        if name not in CALLS:
            raise AttributeError(f"it uses .{name}")
        return lambda: _applied(name, [self])

    def __bool__(self) -> NoReturn:
        raise UntraceableError("it branches on a value, which np.where would do in a formula")

    def __float__(self) -> NoReturn:
        raise UntraceableError("it hands its values to code other than NumPy's arithmetic")


class _StandIn:
    """`numpy` or `math`, with symbols let through the functions that would demand numbers."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._module, name)
        is_replaced = callable(found) if self._module is math else name in CONVERSIONS
        return partial(_of_symbols, found) if is_replaced else found


def _of_symbols(function: Callable[..., Any], *inputs: Any, **options: Any) -> Any:
    if not any(isinstance(each, Symbol) for each in inputs):
        return function(*inputs, **options)
    if function.__name__ not in CONVERSIONS:
        return _applied(function.__name__, inputs)
    if np.dtype((*inputs[1:], options.get("dtype", float))[0]) != np.float64:
        raise UntraceableError("it changes the type of its numbers")
    return inputs[0]


def _with_stand_ins(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy, so that the user's own function and module stay as they are."""
    if not isinstance(function, FunctionType):
        return function
    names = {
        name: _StandIn(value) if value is np or value is math else value
        for name, value in function.__globals__.items()
    }
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def traced(function: Callable[..., Any], columns: Sequence[str], names: Sequence[str]) -> str:
    """The formula, in the names of the columns and the parameters."""
    x = np.array([Symbol(quoted(name)) for name in columns], object)
    try:
        result = _with_stand_ins(function)(
            x[0] if len(x) == 1 else x, *(Symbol(quoted(name)) for name in names)
        )
        return _symbol(result).text
    except UntraceableError:
        raise
    except Exception as error:  # with real numbers it may well work
        raise UntraceableError("it does more than NumPy's arithmetic on each row") from error


def _symbol(value: Any) -> Symbol:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, Symbol):
        return value
    if not (isinstance(value, int | float | np.integer | np.floating) and math.isfinite(value)):
        raise UntraceableError("it uses an array, or a number that is not real, of its own")
    return Symbol(repr(float(value)).removesuffix(".0"), ATOM if value >= 0 else PRODUCT)


def _applied(name: str, inputs: Sequence[Any]) -> Symbol:
    if name in IN_OTHER_TERMS:
        return _symbol(IN_OTHER_TERMS[name](*inputs))
    if name in CALLS:
        return _called(CALLS[name], *inputs)
    if name == "negative":
        return Symbol(f"-{_symbol(inputs[0]).within(POWER)}", PRODUCT)
    if name not in OPERATORS:
        raise UntraceableError(f"it calls {name}, which formulas do not have")
    (sign, binding), (left, right) = OPERATORS[name], map(_symbol, inputs)
    chains = binding in (SUM, PRODUCT)
    return Symbol(left.within(binding + (not chains)) + sign + right.within(binding + 1), binding)


def _called(name: str, *inputs: Any) -> Symbol:
    return Symbol(f"{name}({', '.join(_symbol(each).text for each in inputs)})")


def _clipped(value: Any, low: Any, high: Any) -> Any:
    for limit, end in (("max", low), ("min", high)):
        if isinstance(end, Symbol) or (end is not None and math.isfinite(end)):
            value = _called(limit, value, end)
    return value
