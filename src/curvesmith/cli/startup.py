"""Prepare the command's own process for its imports, which take most of a small job's time.

The library does none of this, for there the process belongs to someone else.
"""

import gc
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from curvesmith.threads import limit_libraries

# Polars imports these only to offer their functions, and they take a third of its import's time.
CONNECTORS = ("clipboard", "database", "delta", "iceberg", "lance", "spreadsheet")
DEFERRED = {"polars.catalog.unity", "polars.sql", *(f"polars.io.{name}" for name in CONNECTORS)}
LARGEST_KEPT_BLOCK = 30 << 20  # bytes: glibc disregards a block of 32 MB


def prepare() -> None:
    limit_libraries()
    # OpenBLAS's idle threads spin for 2^28 cycles from NumPy's import on, and get in Python's way.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    # glibc keeps freed memory up to twice the largest block that it has seen freed. Otherwise it
    # would return each block of a long file to the system, and fault the next one in afresh.
    bytes(LARGEST_KEPT_BLOCK)
    sys.meta_path.insert(0, DeferringFinder())


class DeferringFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in DEFERRED else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = DeferringLoader(name, spec.loader.path)
        return spec


class DeferringLoader(SourceFileLoader):
    """Runs a module when one of its functions is first called.

    The standard LazyLoader would run it as soon as `from module import function` named one.
    """

    def exec_module(self, module: ModuleType) -> None:
        @cache
        def contents() -> dict[str, Any]:
            vars(module).pop("__getattr__", None)
            SourceFileLoader.exec_module(self, module)
            return vars(module)

        def stand_in(name: str) -> Callable[..., Any]:
            if name.startswith("_"):
                raise AttributeError(name)
            return lambda *args, **kwargs: contents()[name](*args, **kwargs)

        vars(module)["__getattr__"] = stand_in
