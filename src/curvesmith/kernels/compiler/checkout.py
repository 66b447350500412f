"""In a checkout, keep each kernel's native code in step with its source."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from curvesmith.kernels.compiler.fingerprint import fingerprint
from curvesmith.kernels.loader import native_file
from curvesmith.kernels.targets import Target


def current_file(source: Callable[..., Any], target: Target) -> Path:
    """The code of the source that this process has imported, compiled now if need be."""
    file = native_file(source, target, fingerprint(source))
    if not file.exists():
        name = full_name(source)
        compile_changed(name, f"--target={target.name}")
        if not file.exists():
            raise ImportError(f"The kernel {name} has changed since its import. Restart Python.")
    return file


def full_name(source: Callable[..., Any]) -> str:
    return f"{source.__module__}:{source.__name__}"


def compile_changed(*arguments: str) -> None:
    """Run the compiler in a process of its own, for Numba's settings are global."""
    same_source = {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONOPTIMIZE": str(sys.flags.optimize),
    }
    command = [sys.executable, "-P", "-m", str(__package__), *arguments]
    if subprocess.call(command, env=os.environ | same_source, stdin=subprocess.DEVNULL):
        raise ImportError(
            "A kernel did not compile, for the reason shown above. If Numba is missing, "
            "install the checkout with `pip install -e .`."
        )
