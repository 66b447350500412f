"""What a kernel's annotations ask of its arguments.

An annotation is `float`, `int`, `bool`, a type from `arrays`, or a tuple or NamedTuple of these.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from numbers import Integral, Real
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from curvesmith.kernels.arrays import ArrayType

SCALARS: dict[Any, Any] = {float: Real, int: Integral, bool: (bool, np.bool_)}


@cache
def annotations(owner: Callable[..., Any]) -> dict[str, Any]:
    """Those of a function or a NamedTuple, by name."""
    return get_type_hints(owner, include_extras=True)


def parameters(source: Callable[..., Any]) -> dict[str, Any]:
    names = source.__code__.co_varnames[: source.__code__.co_argcount]
    return {name: annotations(source)[name] for name in names}


def is_record(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, tuple)


def members(annotation: Any) -> dict[str, Any] | None:
    """The annotations inside a tuple or a NamedTuple, or None for anything else."""
    if is_record(annotation):
        return annotations(annotation)
    if get_origin(annotation) is tuple:
        return {str(index): member for index, member in enumerate(get_args(annotation))}
    return None


def array_type(annotation: Any) -> ArrayType:
    found: ArrayType = annotation.__metadata__[0]
    return found


def records(source: Callable[..., Any]) -> tuple[type, ...]:
    """The NamedTuple classes that a kernel takes or gives. Its native code knows them by place."""

    def within(outer: Iterable[Any]) -> Iterator[type]:
        for annotation in outer:
            if is_record(annotation):
                yield annotation
            yield from within((members(annotation) or {}).values())

    return tuple(dict.fromkeys(within(annotations(source).values())))


def conform(source: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
    """Say what is wrong with arguments that native code has refused, or else mend them.

    Only their memory is mended, by a copy: arrays unpickled from shared memory are read-only.
    """
    rows: dict[str, int] = {}

    def each(values: tuple[Any, ...], expected: dict[str, Any], path: str) -> list[Any]:
        if len(values) != len(expected):
            raise TypeError(f"{path} takes {len(expected)} values, not {len(values)}")
        pairs = zip(values, expected.items(), strict=True)
        return [one(value, annotation, f"{path}.{name}") for value, (name, annotation) in pairs]

    def one(value: Any, annotation: Any, path: str) -> Any:
        if annotation in SCALARS:
            if not isinstance(value, SCALARS[annotation]):
                raise _mismatch(path, annotation.__name__, value)
            return annotation(value)
        if (inner := members(annotation)) is not None:
            kind = annotation if is_record(annotation) else tuple
            if type(value) is not kind:
                raise _mismatch(path, kind.__name__, value)
            return tuple.__new__(kind, each(value, inner, path))
        dtype, ndim, is_data = array_type(annotation)
        if not (
            isinstance(value, np.ndarray)
            and (value.dtype, value.ndim) == (dtype, ndim)
            and (is_data or value.flags.c_contiguous)
        ):
            raise _mismatch(path, _describe(dtype, ndim, not is_data), value)
        if is_data and value.shape != (0,):
            rows[path] = value.shape[-1]
        return np.require(value, requirements=["ALIGNED"] if is_data else ["ALIGNED", "WRITEABLE"])

    mended = each(arguments, parameters(source), source.__name__)
    if len(set(rows.values())) > 1:
        raise ValueError(f"the data differ in their number of rows: {rows}")
    return mended


def _describe(dtype: object, ndim: int, is_contiguous: bool) -> str:
    return f"a {ndim}-D {'C-contiguous ' if is_contiguous else ''}array of {dtype}"


def _mismatch(path: str, expected: str, value: Any) -> TypeError:
    found = type(value).__name__
    if isinstance(value, np.ndarray):
        found = _describe(value.dtype, value.ndim, value.flags.c_contiguous)
    return TypeError(f"{path} must be {expected}, not {found}")
