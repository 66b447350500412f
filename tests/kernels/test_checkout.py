"""An edited kernel is compiled again, once, and no other is."""

import subprocess
import sys

import pytest

KERNELS = """
from typing import NamedTuple

import constants
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.runtime import helper, inline, kernel

OFFSETS = (1.0, 2.0)


class Pair(NamedTuple):
    first: float
    second: float


@inline
def scale(value):
    return constants.FACTOR * value


@inline
def shift(value, by=0.0):
    return scale(value) + OFFSETS[0] + by


@kernel
def edited(pair: Pair, values: Vector) -> float:
    return shift(pair.first)  # a comment


@kernel
def bystander(value: float) -> float:
    return -value
"""
CALL_BOTH = """
import numpy, example
print(example.edited(example.Pair(4.0, 0.0), numpy.zeros(1)), example.bystander(4.0))
"""
FINGERPRINTS = """
import example
from curvesmith.kernels.compiler.fingerprint import fingerprint
print(fingerprint(example.edited.source), fingerprint(example.bystander.source))
"""


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "example.py").write_text(KERNELS)
    (tmp_path / "constants.py").write_text("FACTOR = 10.0\n")
    return tmp_path


def python(code, folder):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-B", "-c", code], cwd=folder, text=True, **pipes)


def edit(folder, old, new):
    (file,) = (file for file in folder.glob("*.py") if old in file.read_text())
    file.write_text(file.read_text().replace(old, new))


def test_processes_share_one_compile_and_an_edit_repeats_only_its_own(checkout):
    runs = [python(CALL_BOTH, checkout) for _ in range(3)]
    outputs, messages = zip(*(run.communicate() for run in runs), strict=True)
    assert outputs == ("41.0 -4.0\n",) * 3
    assert sorted("".join(messages).splitlines()) == [
        "Compiling the kernel example:bystander",
        "Compiling the kernel example:edited",
    ]
    assert python(CALL_BOTH, checkout).communicate() == ("41.0 -4.0\n", "")

    edit(checkout, "10.0", "20.0")
    assert python(CALL_BOTH, checkout).communicate() == (
        "81.0 -4.0\n",
        "Compiling the kernel example:edited\n",
    )


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("FACTOR * value", "FACTOR / value", True),
        ("FACTOR = 10.0", "FACTOR = 10", True),
        ("(1.0, 2.0)", "(1.5, 2.0)", True),
        ("by=0.0", "by=0.5", True),
        ("@inline\ndef scale", "@helper\ndef scale", True),
        ("values: Vector", "values: Matrix", True),
        ("first: float\n    second: float", "second: float\n    first: float", True),
        ("second: float", "second: int", True),
        ("# a comment", "# another", False),
        ("OFFSETS = ", "UNUSED = 1\n\n\nOFFSETS = ", False),
    ],
)
def test_a_fingerprint_follows_what_the_kernel_reaches(checkout, old, new, matters):
    before = python(FINGERPRINTS, checkout).communicate()[0].split()
    edit(checkout, old, new)
    after = python(FINGERPRINTS, checkout).communicate()[0].split()
    assert (after[0] != before[0], after[1] != before[1]) == (matters, False)


def test_an_edit_after_the_import_does_not_run_as_the_old_source(checkout):
    code = "import example, pathlib; pathlib.Path('constants.py').write_text('FACTOR = 30.0')"
    output, message = python(code + CALL_BOTH, checkout).communicate()
    assert output == ""
    assert "example:edited has changed since its import. Restart Python." in message


def test_a_kernel_that_does_not_compile_says_why(checkout):
    edit(checkout, "pair.first", "pair.third")
    output, message = python(CALL_BOTH, checkout).communicate()
    assert output == ""
    assert "third" in message
    assert "A kernel did not compile" in message


OVERRUN = """
import numpy as np
from curvesmith.kernels.runtime import kernel
from curvesmith.kernels.simd.lanes import strips, total

@kernel
def corner(width: int, cell: int) -> float:
    tile, running = np.ones((2, 12)), 0.0
    for at in strips(width):
        running = running + tile[0, at]
    return total(running) + tile[0, cell]
"""
TRY_OVERRUNS = """
from overrun import corner
for arguments in ((8, 11), (16, 0), (8, 12)):
    try:
        print(corner(*arguments))
    except IndexError:
        print("refused")
"""


def test_a_checkout_can_check_every_index(checkout, monkeypatch):
    (checkout / "overrun.py").write_text(OVERRUN)
    for setting, expected in (("0", "9.0 17.0 9.0"), ("1", "9.0 refused refused")):
        monkeypatch.setenv("NUMBA_BOUNDSCHECK", setting)
        assert python(TRY_OVERRUNS, checkout).communicate()[0].split() == expected.split()
