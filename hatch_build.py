"""Compile the kernels as the package is built."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


def platform_tag():
    """A package index refuses the bare `linux` tag, and kernels call nothing past glibc 2.17."""
    tags = list(platform_tags())
    return next((tag for tag in tags if tag.startswith(("manylinux_2_17", "musllinux"))), tags[0])


class CompileKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        self.staging = tempfile.TemporaryDirectory()
        if version == "editable":
            self.compile()
            # An edited kernel is compiled again, so the compiler has to stay.
            requirements = self.metadata.build.requires
            build_data["dependencies"] += [each for each in requirements if "numba" in each]
            return
        self.compile("--into", self.staging.name)
        build_data["force_include"][str(Path(self.staging.name, "curvesmith"))] = "curvesmith"
        examples = "curvesmith/workbench/example_files"
        build_data["force_include"][str(Path(self.root, "examples"))] = examples
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{platform_tag()}"

    def finalize(self, version, build_data, artifact_path):
        self.staging.cleanup()

    def compile(self, *arguments):
        # Found as the working folder: once it is installed, pip strips it from PYTHONPATH.
        subprocess.run(
            [sys.executable, "-B", "-m", "curvesmith.kernels.compiler", *arguments],
            cwd=Path(self.root, "src"),
            env=os.environ | {"PYTHONSAFEPATH": ""},
            check=True,
        )
