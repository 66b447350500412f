"""What the command does to its own process before it starts work."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

# Runs the command, and presses Ctrl-C as a module is about to be imported.
INTERRUPTED = """
import os, signal, sys

class Collected:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def press():
    signal.raise_signal(signal.SIGINT)

def disguise():
    try:
        press()
    except KeyboardInterrupt:
        raise ImportError("a broken installation") from None

class Finder:
    def find_spec(self, name, path, target=None):
        if name == {module!r}:
            {how}()

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
from curvesmith.cli import main
main()
"""
DEFERRED = """
import sys
from curvesmith.cli.startup import DEFERRED, prepare

prepare()
import polars as pl

print(sorted(DEFERRED - sys.modules.keys()))
print([name for name in sys.modules if name.rpartition(".")[0] in DEFERRED])
for _ in range(2):
    print(pl.sql("SELECT 6 * 7", eager=True).item())
"""
IMPORTED = """
import sys
from curvesmith.cli import run

status = run(sys.argv[1:])
print(status, *sorted({"numpy", "polars"} & sys.modules.keys()), file=sys.stderr)
"""


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("module", "how"),
    [
        *((module, "press") for module in ("curvesmith.cli.startup", "click", "numpy", "polars")),
        ("numpy.linalg", "disguise"),
        ("numpy.linalg", "Collected"),
    ],
)
def test_ctrl_c_during_an_import_gives_no_traceback(module, how):
    done = python(INTERRUPTED.format(module=module, how=how), "fit", EXAMPLES / "members.csv")
    assert (done.returncode, done.stdout, done.stderr.strip()) == (130, "", "Interrupted.")


def test_nothing_is_imported_before_ctrl_c_can_be_caught():
    code = (
        "import os, sys; old = {*sys.modules}; import curvesmith.cli; print(*{*sys.modules} - old)"
    )
    assert sorted(python(code).stdout.split()) == ["curvesmith", "curvesmith.cli"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--help"], "0"),
        (["fit", "--help"], "0"),
        (["fit", EXAMPLES / "falling.csv", "quadratic"], "0 numpy"),
        (["fit", EXAMPLES / "members.csv"], "0 numpy polars"),
    ],
)
def test_a_library_is_imported_only_if_the_job_needs_it(arguments, expected):
    assert python(IMPORTED, *arguments).stderr.strip() == expected


def test_a_deferred_module_is_not_run_until_it_is_called():
    assert python(DEFERRED).stdout.splitlines() == ["[]", "[]", "42", "42"]
