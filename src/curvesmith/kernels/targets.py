"""The instruction sets that kernels are compiled for, and which of them to run."""

import os
import sys
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__

from curvesmith.errors import InputError

VARIABLE = "CURVESMITH_INSTRUCTIONS"


class Target(NamedTuple):
    name: str
    cpu: str  # as LLVM names it
    features: str
    needs: tuple[str, ...]  # as NumPy names them; it asks the operating system as well as the chip
    has_fma: bool = True


IS_X86 = __cpu_features__["SSE2"]
# Only here does the build link shared libraries. Elsewhere, llvmlite loads the object files.
IS_LINKED = IS_X86 and sys.platform == "linux"

# These belong to the x86-64 levels, but not every NumPy tests for them, and kernels gain nothing.
_UNTESTED = "-bmi,-bmi2,-lzcnt,-movbe"
_AVX2 = ("AVX2", "FMA3", "F16C")

# From the fastest to the most widely available.
TARGETS = (
    (
        Target("avx512", "x86-64-v4", f"{_UNTESTED},-prefer-256-bit", ("AVX512_SKX", *_AVX2)),
        Target("avx2", "x86-64-v3", _UNTESTED, _AVX2),
        Target("baseline", "x86-64", "", (), has_fma=False),
    )
    if IS_X86
    else (Target("baseline", "generic", "", ()),)
)


def runnable() -> list[Target]:
    return [target for target in TARGETS if all(map(__cpu_features__.get, target.needs))]


def chosen() -> Target:
    """The fastest that this processor can run, and no faster than the environment asks for."""
    names = [target.name for target in TARGETS]
    ceiling = os.environ.get(VARIABLE) or names[0]
    if ceiling not in names:
        raise InputError(f"{VARIABLE} is {ceiling!r}. Use one of: {', '.join(names)}.")
    return next(target for target in TARGETS[names.index(ceiling) :] if target in runnable())
