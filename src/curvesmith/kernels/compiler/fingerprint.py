"""A digest of all that decides a kernel's native code, and of little else.

It follows the names in the kernel's bytecode to the helpers, constants and types that they stand
for. So an edit to a comment, or to a function that the kernel never reaches, compiles nothing.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from curvesmith.kernels import signature, targets
from curvesmith.kernels.runtime import HELPERS

# Numba's own switch. Set to 1, it has a checkout's kernels check every index.
BOUNDS_CHECK = "NUMBA_BOUNDSCHECK"


def fingerprint(source: Callable[..., Any]) -> str:
    types = [*signature.parameters(source).values(), *signature.records(source)]
    facts = "\n".join(_facts((source, *types), set()))
    return hashlib.sha256(_compiler_digest() + facts.encode()).hexdigest()[:16]


@cache
def _compiler_digest() -> bytes:
    folder = Path(__file__).parent
    files = [*sorted(folder.glob("*.py")), folder / "support.ll", Path(signature.__file__)]
    settings = repr((targets.TARGETS, os.environ.get(BOUNDS_CHECK))).encode()
    return hashlib.sha256(b"".join(file.read_bytes() for file in files) + settings).digest()


def _facts(value: Any, seen: set[Any]) -> Iterator[str]:
    """Describe a value in words that are the same in every process."""
    if isinstance(value, tuple):
        yield f"{type(value).__name__} of {len(value)}"
        for item in value:
            yield from _facts(item, seen)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names} {value.co_varnames} {value.co_argcount}"
        yield from _facts(value.co_consts, seen)
    elif isinstance(value, FunctionType) and not value.__module__.startswith("numpy"):
        yield f"{value.__module__}.{value.__qualname__} {HELPERS.get(value)}"
        if value not in seen:
            seen.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            used = _lookups(value.__globals__, _names(value.__code__), set())
            yield from _facts((value.__code__, value.__defaults__, *cells, *used), seen)
    elif (members := signature.members(value)) is not None:
        defaults = getattr(value, "_field_defaults", {})
        yield from _facts((value.__name__, *members.items(), *defaults.values()), seen)
    elif hasattr(value, "__metadata__"):
        yield repr(signature.array_type(value))
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, frozenset):
        yield repr(sorted(map(repr, value)))
    else:
        yield getattr(value, "__name__", None) or repr(value)


def _names(code: CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _lookups(namespace: dict[str, Any], names: list[str], seen: set[ModuleType]) -> Iterator[Any]:
    """What the names could stand for, as globals or as attributes of the modules among those."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        if isinstance(value, ModuleType) and value is not np and value not in seen:
            seen.add(value)
            yield from _lookups(vars(value), names, seen)
