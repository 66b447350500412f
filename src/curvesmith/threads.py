"""One shared pool of threads. Work is cut and merged the same way however many there are."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    import numpy as np
    from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")

Array: TypeAlias = "NDArray[np.float64]"

STRETCH = 2**16
_PREFIX = "curvesmith"
_LIBRARY_VARIABLES = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def thread_count() -> int:
    """CURVESMITH_THREADS, or else the cores that this process may use and has the quota for."""
    asked = os.environ.get("CURVESMITH_THREADS", "").strip()
    if asked.isdecimal():
        return max(1, int(asked))
    return min(_cores(), cpu_quota() or _cores())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """The cores' worth of time that Linux's control groups allow, as `docker --cpus` sets it."""
    quotas = []
    for entry in _words(root / "proc/self/cgroup"):
        controllers, _, group = entry.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / part for part in (own, *own.parents)):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = [word for name in files for word in _words(folder / name)]
            if len(words) == 2 and all(word.isdecimal() for word in words):
                quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except (OSError, ValueError):
        return []


def limit_libraries() -> None:
    """Hold Polars and BLAS to the same count. Each reads its variable once, when it is imported."""
    if thread_count() < _cores():
        for variable in _LIBRARY_VARIABLES:
            os.environ.setdefault(variable, str(thread_count()))


@cache
def _pool(process: int, threads: int) -> "ThreadPoolExecutor":
    """Keyed by process, because a forked child inherits a pool but none of its threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, _PREFIX)


def map_in_order(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Like `map`, on all threads, and never far ahead of the consumer."""
    # A worker that waited for other workers could wait for ever.
    if len(items) < 2 or thread_count() < 2 or threading.current_thread().name.startswith(_PREFIX):
        return map(function, items)
    return map_on(_pool(os.getpid(), thread_count()), function, items, lead=3 * thread_count())


def map_on(
    pool: "ThreadPoolExecutor", function: Callable[[Item], Result], items: Iterable[Item], lead: int
) -> Iterator[Result]:
    """Like `map`, with up to `lead` calls under way while the consumer has the last result."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > lead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def interruptibly(function: Callable[[], Result]) -> Result:
    """For one long native call. Ctrl-C ends the wait at once, and the call ends unheeded."""
    from concurrent.futures import Future

    outcome: Future[Result] = Future()

    def call() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return outcome.result()


def by_stretches(function: Callable[[Array], Array], columns: Array) -> Array:
    """Apply a function on all threads, to stretches of the data that stay in the cache.

    It takes and gives two-dimensional arrays with a column for each row of data.
    """
    import numpy as np  # not before `limit_libraries` has had its say

    count = columns.shape[1]
    if count <= STRETCH:
        return function(columns)
    result = np.empty((len(function(columns[:, :0])), count))

    def fill(start: int) -> None:
        result[:, start : start + STRETCH] = function(columns[:, start : start + STRETCH])

    deque(map_in_order(fill, range(0, count, STRETCH)), maxlen=0)
    return result
