"""Mark kernels and what they call, and compile each kernel on its first call."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


# Helpers that Numba has not been told about yet, with their compiler options.
unregistered: list[tuple[Callable[..., Any], dict[str, bool]]] = []


def inline(function: Function) -> Function:
    """Mark a few lines of arithmetic that kernels call."""
    unregistered.append((function, {"_nrt": False, "forceinline": True}))
    return function


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It may not allocate, and so counts no references."""
    unregistered.append((function, {"_nrt": False}))
    return function


def allocating(function: Function) -> Function:
    """Mark a function that kernels call and that makes or returns arrays."""
    unregistered.append((function, {"_nrt": True}))
    return function


class Kernel(Generic[Arguments, Result]):
    """An entry point from Python. Other kernels call its `source`, never the kernel."""

    compiling = threading.Lock()

    def __init__(self, source: Callable[Arguments, Result]) -> None:
        self.source = source
        self.native: Callable[Arguments, Result] | None = None

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if self.native is not None:
            try:
                return self.native(*args, **kwargs)
            except TypeError:  # arrays that were unpickled from shared memory are read-only
                return self.native(*map(_writable, args))  # type: ignore[call-arg]
        self.compile()
        return self(*args, **kwargs)

    def compile(self) -> None:
        with Kernel.compiling:
            if self.native is None:
                from curvesmith.kernels.compiler import compile_kernel

                self.native = compile_kernel(self.source, unregistered)


def _writable(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return type(argument)(*map(_writable, argument))
    return np.require(argument, requirements="W") if isinstance(argument, np.ndarray) else argument


def kernel(source: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    return Kernel(source)


if hasattr(os, "register_at_fork"):
    # A child forked in the middle of a compile would inherit Numba's locks, held for ever.
    os.register_at_fork(
        before=Kernel.compiling.acquire,
        after_in_parent=Kernel.compiling.release,
        after_in_child=Kernel.compiling.release,
    )
