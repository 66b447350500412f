"""The command and the library as real processes, in unkind surroundings."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import curvesmith as cs

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="uses fork, terminals and /dev/full"
)

COMMAND = [sys.executable, "-m", "curvesmith"]
FALLING = Path(__file__).resolve().parents[2] / "examples" / "falling.csv"


def python(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        text=True,
    )


def test_a_small_job_loads_nothing_heavy():
    code = f"""
import sys
from curvesmith.cli import run
run(["fit", {str(FALLING)!r}, "quadratic", "--loss", "absolute", "--predict", "8"])
print(sorted({{"numba", "matplotlib", "pandas", "rich", "scipy"}} & sys.modules.keys()))
"""
    assert python(code).communicate()[0].splitlines()[-1] == "[]"


def test_standard_input_and_an_ascii_terminal():
    done = subprocess.run(
        [*COMMAND, "fit", "-"],
        input=b"1 1\n2 3\n3 5\n",
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.stdout.splitlines()[0], done.stderr) == (b"y = 2*x - 1", b"")


def slope(seed):
    x = np.random.default_rng(seed).normal(size=300_000)
    return cs.fit(x, x**3, loss="absolute").params["slope"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_from_threads_and_forked_processes():
    expected = [slope(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(slope, range(4))) == expected
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert processes.map_async(slope, range(4)).get(120) == expected


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "fit", FALLING], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("option", [[], ["--save", "/dev/full"], ["--residuals", "/dev/full"]])
def test_a_full_disk_is_one_line(option):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*COMMAND, "fit", FALLING, *option], stdout=full, stderr=subprocess.PIPE, text=True
        )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert "No space left" in line


def test_progress_shows_on_a_terminal_and_ctrl_c_stops_it(tmp_path):
    (saved := tmp_path / "model.json").write_text("{}")
    screen, terminal = os.openpty()
    endless = ["--loss", "absolute", "--rate", "0.01", "--epochs", str(10**13), "--save", saved]
    with subprocess.Popen(
        [*COMMAND, "fit", FALLING, *endless], stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        while b"Descending" not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        while b"Interrupted." not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)
    assert process.returncode == 130
    assert b"Traceback" not in shown
    assert json.loads(saved.read_text()) == {}
