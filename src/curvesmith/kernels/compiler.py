"""Compile a kernel with Numba, through a cache that cannot go stale or fail."""

import contextlib
import functools
import hashlib
import inspect
import pickle
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numba
from numba.extending import register_jitable

from curvesmith.kernels.simd import native_lanes  # noqa: F401  (teaches Numba the vector types)

# Fast-math would cancel the error terms that extended precision is made of.
OPTIONS = {"error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
SCALARS = {float: numba.float64, int: numba.int64, bool: numba.boolean}


def compile_kernel(source: Any, helpers: list[tuple[Callable[..., Any], dict[str, bool]]]) -> Any:
    """Native code for `source`, typed by its annotations. Registers and empties `helpers`."""
    while helpers:
        function, options = helpers.pop()
        register_jitable(**OPTIONS, **options)(function)

    # Numba watches only the kernel's own file, so the cache name carries a digest of them all.
    versioned = types.FunctionType(source.__code__, source.__globals__)
    versioned.__qualname__ = f"{source.__name__}_{_digest_of_kernels()}"
    dispatcher = numba.njit(nogil=True, **OPTIONS)(versioned)
    parameters = inspect.signature(source).parameters.values()
    signature = tuple(_numba_type(parameter.annotation) for parameter in parameters)
    try:
        with contextlib.suppress(RuntimeError):  # raised where no folder is writable
            dispatcher.enable_caching()
        dispatcher.compile(signature)
    except (
        OSError,
        EOFError,
        pickle.UnpicklingError,
    ):  # a full disk, or a cache file that one cut short
        dispatcher = numba.njit(nogil=True, **OPTIONS)(versioned)
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _numba_type(annotation: Any) -> Any:
    if annotation in SCALARS:
        return SCALARS[annotation]
    if hasattr(annotation, "_fields"):
        fields = [
            _numba_type(field) for field in get_type_hints(annotation, include_extras=True).values()
        ]
        return numba.types.BaseTuple.from_types(fields, annotation)
    dtype, ndim, order = get_args(annotation)[1]
    return numba.types.Array(getattr(numba, dtype), ndim, order, readonly=order == "A")


@functools.cache
def _digest_of_kernels() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
