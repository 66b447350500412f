"""Find a kernel's native code, and make a Python function of it."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from numpy._core._multiarray_umath import _ARRAY_API

from curvesmith.kernels import targets
from curvesmith.kernels.signature import records
from curvesmith.kernels.targets import Target

# The one symbol that a kernel's file exports: see `compiler/support.ll`.
EXPORT = "new_function"
_NewFunction = ctypes.PYFUNCTYPE(*[ctypes.py_object] * 4, ctypes.c_void_p)

# Code that llvmlite has loaded lives only as long as its engine.
_engines: list[Any] = []


def native_file(source: Callable[..., Any], target: Target, fingerprint: str = "") -> Path:
    """Where a kernel's code is kept. In a checkout, the name says which source it came from."""
    module = Path(str(sys.modules[source.__module__].__file__))
    suffix = "so" if targets.IS_LINKED else "o"
    name = filter(None, (module.stem, source.__name__, target.name, fingerprint, suffix))
    return module.parent / "_native" / ".".join(name)


def load(source: Callable[..., Any], target: Target | None = None) -> Callable[..., Any]:
    """The kernel as a built-in function, which returns NotImplemented to the wrong arguments."""
    target = target or _target()
    file = native_file(source, target)
    if not file.exists():
        from curvesmith.kernels.compiler.checkout import current_file

        file = current_file(source, target)
    new_function = _NewFunction(_open_library(file) if targets.IS_LINKED else _open_object(file))
    function: Callable[..., Any] = new_function(records(source), _ARRAY_API, _raise, _thread_key())
    return function


_target = cache(targets.chosen)


def _open_library(file: Path) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(ctypes.CDLL(str(file)), EXPORT))


def _open_object(file: Path) -> int:
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(str(file))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(EXPORT))


@cache
def _thread_key() -> int:
    """A slot of thread-local storage, where each call keeps the list of what it has allocated."""
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))
    key: int = allocate()
    if not key or ctypes.pythonapi.PyThread_tss_create(ctypes.c_void_p(key)):
        raise MemoryError("no thread-local storage is left")
    return key


def _raise(pickled: bytes) -> NoReturn:
    """Raise a kernel's exception, which Numba stores in the code as a pickle."""
    import pickle

    kind, arguments, _ = pickle.loads(pickled)
    raise kind(*arguments or ())
