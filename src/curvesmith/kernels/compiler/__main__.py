"""Compile the kernels of a checkout that have changed, or all of them for a wheel."""

import argparse
from pathlib import Path

from curvesmith.kernels.compiler.build import build, find_kernels
from curvesmith.kernels.targets import TARGETS

names = [target.name for target in TARGETS]
parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
parser.add_argument("kernels", nargs="*", help="each as module or module:function; all by default")
parser.add_argument("--target", action="append", choices=names, help="all by default")
parser.add_argument("--into", type=Path, help="the folder to put a wheel's files in")
options = parser.parse_args()
build(
    find_kernels(options.kernels),
    [target for target in TARGETS if target.name in (options.target or names)],
    options.into,
)
