"""Mark kernels and what they call, and call a kernel's native code."""

from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from curvesmith.kernels.loader import load
from curvesmith.kernels.signature import conform

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

# The functions that kernels may call, with Numba's options for each.
HELPERS: dict[Callable[..., Any], dict[str, bool]] = {}


def inline(function: Function) -> Function:
    """Mark a few lines of arithmetic that kernels call."""
    HELPERS[function] = {"_nrt": False, "forceinline": True}
    return function


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It may not allocate, and so counts no references."""
    HELPERS[function] = {"_nrt": False}
    return function


def allocating(function: Function) -> Function:
    """Mark a function that kernels call and that makes or returns arrays."""
    HELPERS[function] = {"_nrt": True}
    return function


class Kernel(Generic[Arguments, Result]):
    """An entry point from Python. Other kernels call its `source`, never the kernel."""

    def __init__(self, source: Callable[Arguments, Result]) -> None:
        self.source = source
        self.native: Callable[..., Result] = self._load_and_call

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        result = self.native(*args, **kwargs)
        if result is NotImplemented:
            result = self.native(*conform(self.source, args))
            if result is NotImplemented:
                raise OverflowError(f"an integer is too large for {self.source.__name__}")
        return result

    def _load_and_call(self, *args: Any) -> Result:
        # Loading twice does no harm, so there is no lock for a forked child to inherit.
        self.native = load(self.source)
        return self.native(*args)


def kernel(source: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """Mark a function to be compiled for the types in its annotations, and called from Python."""
    return Kernel(source)
