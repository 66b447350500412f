"""Reading in forked processes, and within a limit on threads."""

import multiprocessing
import os
import subprocess
import sys
from datetime import datetime

import pandas as pd
import polars as pl
import pytest

import curvesmith as cs
from curvesmith.threads import cpu_quota

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and /proc")

COLUMNS = {
    "x": list(range(60)),
    "y": [x * x % 17 for x in range(60)],
    "g": ["a", "b", "c"] * 20,
    "t": [datetime(2024, 1 + day // 28, 1 + day % 28) for day in range(60)],
}


def answers(folder):
    sources = [folder / name for name in ("a.csv", "a.parquet", "a.xlsx", "a.json")]
    frames = [COLUMNS, pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS)]
    found = []
    for data in (*sources, *frames):
        fit = cs.fit(["t", "g"], "y", data=data)
        groups = cs.fit_groups("x", "y", data=data, by="g")
        found += [fit.params, fit.predict({"t": "2024-05-01", "g": "b"}), groups.table().rows()]
        ranking = cs.compare(
            "x", "y", ["line", "cubic"], data=data, where="g != 'a' and t > '2024-01-03'"
        )
        found.append(ranking.table().rows())
    try:
        cs.fit("g", "y", "quadratic", data=sources[0])
    except cs.InputError as error:
        found.append(str(error))
    return found


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_pool_reads_after_its_parent_has(tmp_path):
    frame = pd.DataFrame(COLUMNS)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_json(tmp_path / "a.json", orient="records", date_format="iso")
    expected = answers(tmp_path)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(answers, [tmp_path] * 2).get(100) == [expected] * 2


def test_one_thread_means_one_for_the_libraries_too(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{x},{x % 7}\n" for x in range(5000)))
    program = f"""
import threading, curvesmith as cs
fit = cs.fit
from curvesmith.io import limits
limits.LARGE_BYTES = limits.BLOCK_BYTES = 4000
threading.Thread.start = None
fit(data={str(tmp_path / "a.csv")!r})
import polars
print(polars.thread_pool_size())
"""
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=environment | {"CURVESMITH_THREADS": "1"},
        capture_output=True,
    )
    assert (done.stdout, done.stderr) == (b"1\n", b"")


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/job", {"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        (
            "5:memory:/\n4:cpu,cpuacct:/docker/7",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_quota(tmp_path, groups, files, cores):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == cores
