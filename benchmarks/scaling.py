"""Ten times the rows, in memory."""

import tracemalloc
from functools import partial

import numpy as np

import curvesmith as cs
from benchmarks.harness import measure, spelled

WORK = {
    "quadratic": lambda x, y: cs.fit(x, y, "quadratic"),
    "median line": lambda x, y: cs.fit(x, y, loss="absolute"),
    "huber line": lambda x, y: cs.fit(x, y, loss="huber"),
    "decay": lambda x, y: cs.fit(x, y, "decay"),
    "logit": lambda x, y: cs.fit(x, y > 2, "logit"),
    "groups of 30": lambda x, y: cs.fit_groups(x, y, by=np.arange(len(x)) // 30).table(),
}


def peak_megabytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def extra():
    rng = np.random.default_rng()
    x = rng.uniform(0, 5, 10**7)
    y = 3 * np.exp(-x) + 1 + rng.normal(0, 0.5, len(x))
    print(
        "| Work | 1M rows | 10M rows | Growth | Extra memory, 1M | 10M |\n| --- | ---: | ---: | "
        "---: | ---: | ---: |"
    )
    for name, work in WORK.items():
        runs = {rows: partial(work, x[:rows], y[:rows]) for rows in (10**6, 10**7)}
        small, large = (timed.seconds for timed in measure(runs).values())
        memory = [f"{peak_megabytes(run):.1f} MB" for run in runs.values()]
        cells = [name, spelled(small), spelled(large), f"{large / small:.1f}x", *memory]
        print(f"| {' | '.join(cells)} |", flush=True)
