"""How a race is run: the same data, turn and turn about, and the best time of each."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

BUDGET_SECONDS = 1.0
FEWEST_TURNS, MOST_TURNS = 3, 9


class Unavailable(Exception):
    """A peer that is not installed."""


class Timed(NamedTuple):
    """The answer of a peer that keeps its own time, so that its start-up is not counted."""

    answer: object
    seconds: float


class Race(NamedTuple):
    """Each runner returns numbers that should agree with the others', or None if there are none."""

    name: str
    ours: Callable
    peers: dict[str, Callable]
    target: float = 1
    tolerance: float = 1e-6


def _turn(runner, calls):
    started = time.perf_counter()
    for _ in range(calls):
        answer = runner()
    return (
        answer
        if isinstance(answer, Timed)
        else Timed(answer, (time.perf_counter() - started) / calls)
    )


def _repeat(runner, seconds):
    started, timed = time.perf_counter(), _turn(runner, 1)
    while time.perf_counter() - started < seconds:
        timed = _turn(runner, 1)
    return timed


class SelfTimed:
    def __init__(self, run):
        self.run = run

    def __call__(self):
        return self.run()


def measure(runners):
    """The answer and the least seconds of each runner, by name."""
    for runner in runners.values():
        _repeat(runner, 0.7)  # until a peer has compiled its code, and caches are warm
    warm = {name: _turn(runner, 1) for name, runner in runners.items()}
    times = {name: [] for name in runners}
    started = time.perf_counter()
    for turn in range(MOST_TURNS):
        for name, runner in runners.items():
            # Untimed calls outlast the last runner's spinning threads, and fault memory back in.
            if not isinstance(runner, SelfTimed) and warm[name].seconds < 0.5:
                _repeat(runner, 0.12)
            calls = 1 if isinstance(runner, SelfTimed) else int(0.03 / warm[name].seconds) + 1
            times[name].append(_turn(runner, calls).seconds)
        if turn + 1 >= FEWEST_TURNS and time.perf_counter() - started > BUDGET_SECONDS * len(
            runners
        ):
            break
    return {name: Timed(warm[name].answer, min(times[name])) for name in runners}


def spelled(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def report(races):
    """Print a Markdown table, and return whether all answers agreed."""
    print("| Work | curvesmith | Fastest peer | Its time | Ratio | Target |")
    print("| --- | ---: | --- | ---: | ---: | --- |")
    all_agree = True
    for race in races:
        try:
            results = measure({"curvesmith": race.ours, **race.peers})
        except Unavailable as reason:
            print(f"| {race.name} | | SKIPPED: {reason} | | | |", flush=True)
            continue
        ours = results.pop("curvesmith")
        fastest = min(results, key=lambda name: results[name].seconds)
        ratio = results[fastest].seconds / ours.seconds
        verdict = f"{race.target:.3g}x {'met' if ratio >= race.target else '**missed**'}"
        verdict = verdict if race.target else "none"
        for name, (answer, _) in results.items():
            if answer is not None and not np.allclose(
                ours.answer,
                answer,
                rtol=race.tolerance,
                atol=race.tolerance * np.abs(answer).mean(),
            ):
                verdict, all_agree = f"{verdict}; DISAGREES with {name}", False
        cells = (
            race.name,
            spelled(ours.seconds),
            fastest,
            spelled(results[fastest].seconds),
            f"{float(f'{ratio:.3g}'):g}x",
            verdict,
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    return all_agree
