"""Find the kernels, and compile those that have no file yet, on all cores."""

import contextlib
import importlib
import multiprocessing
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from curvesmith import kernels
from curvesmith.kernels.compiler.checkout import full_name
from curvesmith.kernels.compiler.fingerprint import BOUNDS_CHECK, fingerprint
from curvesmith.kernels.loader import native_file
from curvesmith.kernels.runtime import Kernel
from curvesmith.kernels.targets import TARGETS, Target
from curvesmith.threads import thread_count

# Each process compiles again the helpers that its kernels share, so more would gain little.
MOST_PROCESSES = 4
# So that going back to another branch, or undoing an edit, costs nothing.
VERSIONS_KEPT = 3


def find_kernels(names: Sequence[str] = ()) -> list[Callable[..., Any]]:
    """The sources of the kernels named as `module` or `module:function`, or else of them all."""
    modules = pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}.")
    names = names or [each.name for each in modules if not each.name.startswith(__package__)]
    sources = []
    for name in names:
        module, _, function = name.partition(":")
        for value in vars(importlib.import_module(module)).values():
            if isinstance(value, Kernel) and function in ("", value.source.__name__):
                sources.append(value.source)
    return list(dict.fromkeys(sources))


def build(
    sources: Sequence[Callable[..., Any]], targets: Sequence[Target], wheel: Path | None = None
) -> None:
    """Write each kernel's files beside its source, or to the same place under `wheel`."""
    names = [full_name(source) for source in sources if _missing(source, targets, wheel)]
    compile_named = partial(_compile, targets=targets, wheel=wheel)
    _configure_numba(kept=() if wheel else (BOUNDS_CHECK,))
    processes = min(len(names), thread_count(), MOST_PROCESSES)
    if processes < 2:
        list(map(compile_named, names))
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(compile_named, names))


def _missing(
    source: Callable[..., Any], targets: Sequence[Target], wheel: Path | None
) -> dict[Target, Path]:
    if wheel is None:
        version = fingerprint(source)
        files = {target: native_file(source, target, version) for target in targets}
    else:
        root = Path(kernels.__file__).parents[2]
        files = {each: wheel / native_file(source, each).relative_to(root) for each in targets}
    return {target: file for target, file in files.items() if not file.exists()}


def _configure_numba(kept: Sequence[str]) -> None:
    """Have Numba only translate. Code that it had tuned for one processor would not vectorise."""
    for name in [name for name in os.environ if name.startswith("NUMBA_") and name not in kept]:
        del os.environ[name]
    os.environ.update(
        NUMBA_CPU_NAME=TARGETS[-1].cpu,
        NUMBA_CPU_FEATURES="",
        NUMBA_OPT="0",
        NUMBA_LOOP_VECTORIZE="0",
        NUMBA_DISABLE_INTEL_SVML="1",
    )


def _compile(name: str, targets: Sequence[Target], wheel: Path | None) -> None:
    # The files are named here, from the very source that is compiled, which may just have changed.
    (source,) = find_kernels([name])
    with contextlib.nullcontext() if wheel else _lock(source):
        if not (files := _missing(source, targets, wheel)):
            return
        print(f"Compiling the kernel {name}", file=sys.stderr, flush=True)
        from curvesmith.kernels.compiler.translate import machine_code, translate

        module = translate(source)
        for target, file in files.items():
            _publish(file, machine_code(module, target))
            if wheel is None:
                _forget_old_versions(source, target)


@contextlib.contextmanager
def _lock(source: Callable[..., Any]) -> Iterator[None]:
    """Spare processes the same work. It is `_publish` that makes them safe from each other."""
    path = native_file(source, TARGETS[-1]).with_suffix(".lock")
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _publish(file: Path, content: bytes) -> None:
    """Write a file so that no reader ever sees a part of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_bytes(content)
    draft.replace(file)


def _forget_old_versions(source: Callable[..., Any], target: Target) -> None:
    pattern = native_file(source, target, "*")
    versions = sorted(pattern.parent.glob(pattern.name), key=os.path.getmtime)
    for file in versions[:-VERSIONS_KEPT]:
        with contextlib.suppress(OSError):  # Windows keeps a file that is in use
            file.unlink()
