"""Ten times the rows, groups or peaks, in memory."""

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


def over_ten_decades(rng, rows):
    x = 10 ** rng.uniform(0, 10, rows)
    return partial(cs.fit, x, 5 + 2 * x + 0.3 * x * rng.normal(size=rows), loss="absolute")


def plates(rng, groups, **options):
    dose, by = np.tile(np.geomspace(0.01, 100, 12), 2 * groups), np.arange(groups).repeat(24)
    ec50, hill = rng.lognormal(0, 1, groups)[by], rng.uniform(0.7, 2, groups)[by]
    y = 5 + 95 / (1 + (ec50 / dose) ** hill) + rng.normal(0, 3, len(dose))
    return partial(cs.fit_groups, dose, y, "4pl", by=by, **options)


def spectrum(rng, peaks):
    x = np.linspace(0, 10 * peaks, 5000)
    centres = 10 * np.arange(peaks) + rng.uniform(2, 8, peaks)
    heights, widths = rng.uniform([[1], [0.5]], [[5], [1.5]], (2, peaks))
    y = np.exp(-(((x[:, np.newaxis] - centres) / widths) ** 2) / 2) @ heights
    return partial(cs.fit, x, y + rng.normal(0, 0.05, len(x)), f"gaussian:{peaks}")


def jobs(rng):
    """Each job's name with its smaller size, that size, and what makes its runner at any size."""
    x = rng.uniform(0, 5, 10**7)
    y = 3 * np.exp(-x) + 1 + rng.normal(0, 0.5, len(x))
    for name, work in WORK.items():
        yield f"{name}, 1M rows", 10**6, lambda rows, work=work: partial(work, x[:rows], y[:rows])
    yield "median line over ten decades, 1M rows", 10**6, partial(over_ten_decades, rng)
    yield "`4pl`, 1,000 groups", 1000, partial(plates, rng)
    yield "`4pl`, 500 groups, `top` shared", 500, partial(plates, rng, share=["top"])
    yield "5 peaks, 5,000 rows", 5, partial(spectrum, rng)


def extra():
    print("| Work | Time | With ten times as many | Growth | Extra memory | With ten times |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, size, runner in jobs(np.random.default_rng()):
        runs = {each: runner(each) for each in (size, 10 * size)}
        small, large = (timed.seconds for timed in measure(runs).values())
        memory = [f"{peak_megabytes(run):.1f} MB" for run in runs.values()]
        cells = [name, spelled(small), spelled(large), f"{large / small:.1f}x", *memory]
        print(f"| {' | '.join(cells)} |", flush=True)
