"""From a kernel's Python to LLVM IR by Numba, and from that to each target's machine code."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.extending import register_jitable

from curvesmith.kernels import signature, targets
from curvesmith.kernels.compiler import native_lanes  # noqa: F401  (teaches Numba the vector types)
from curvesmith.kernels.compiler.entry import entry_module
from curvesmith.kernels.compiler.linker import shared_library
from curvesmith.kernels.compiler.software_fma import replace_fma
from curvesmith.kernels.loader import EXPORT
from curvesmith.kernels.runtime import HELPERS
from curvesmith.kernels.targets import Target

# Fast-math would cancel the error terms that extended precision is made of.
OPTIONS = {"error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
SCALARS = {float: numba.float64, int: numba.int64, bool: numba.boolean}
# Numba calls the C library directly, but for these, which its runtime only passes on.
C_NAMES = {
    "numba_frexp": "frexp",
    "numba_gamma": "tgamma",
    "numba_ldexp": "ldexp",
    "numba_nextafter": "nextafter",
}

_registered: set[Callable[..., Any]] = set()


def translate(source: Callable[..., Any]) -> Any:
    """A module with the kernel, its entry from Python, and all that they need of Numba."""
    for function in HELPERS.keys() - _registered:
        register_jitable(**OPTIONS, **HELPERS[function])(function)
        _registered.add(function)
    types = tuple(map(_numba_type, signature.parameters(source).values()))
    dispatcher = numba.njit(types, no_cpython_wrapper=True, **OPTIONS)(source)

    module = llvm.parse_assembly(dispatcher.inspect_llvm(types))
    _keep_helpers_apart(module)
    for function in module.functions:
        function.name = C_NAMES.get(function.name, function.name)
    entry = entry_module(dispatcher.overloads[types], signature.records(source))
    for text in (str(entry), Path(__file__).with_name("support.ll").read_text()):
        part = llvm.parse_assembly(text)
        part.triple, part.data_layout = module.triple, module.data_layout
        module.link_in(part)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != EXPORT:
            value.linkage = "internal"
    module.verify()
    return module


def machine_code(module: Any, target: Target) -> bytes:
    """The content of the file that `loader` opens."""
    code: bytes = _machine(target).emit_object(_optimised(module, target))
    return shared_library(code, EXPORT) if targets.IS_LINKED else code


def assembly(module: Any, target: Target) -> str:
    """The same code as text, for whoever is tuning a kernel."""
    return str(_machine(target).emit_assembly(_optimised(module, target)))


def _keep_helpers_apart(module: Any) -> None:
    """Inline only what is marked so. A helper's loops get the registers to themselves."""
    for function in module.functions:
        is_ours = function.name.startswith("_ZN") and not function.name.startswith("_ZN5numba")
        if is_ours and b"alwaysinline" not in b"".join(function.attributes):
            function.add_function_attribute("noinline")


def _machine(target: Target) -> Any:
    model = {"reloc": "pic", "codemodel": "small"} if targets.IS_LINKED else {"jit": True}
    architecture = llvm.Target.from_triple(llvm.get_process_triple())
    return architecture.create_target_machine(target.cpu, target.features, opt=3, **model)


def _optimised(module: Any, target: Target) -> Any:
    module, machine = module.clone(), _machine(target)
    if not target.has_fma:
        replace_fma(module)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and value.name.lower().startswith(("numba", "nrt")):
            raise NotImplementedError(
                f"The kernel needs {value.name} of Numba's runtime, which is not shipped. "
                "Write that operation as a loop, or define the function in support.ll."
            )
    return module


def _numba_type(annotation: Any) -> Any:
    if annotation in SCALARS:
        return SCALARS[annotation]
    if (members := signature.members(annotation)) is not None:
        record = annotation if signature.is_record(annotation) else None
        return numba.types.BaseTuple.from_types(list(map(_numba_type, members.values())), record)
    dtype, ndim, is_data = signature.array_type(annotation)
    return numba.types.Array(getattr(numba, dtype), ndim, "A" if is_data else "C", readonly=is_data)
