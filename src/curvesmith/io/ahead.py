"""Work done on threads a little ahead of its consumer, in order and in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from typing import TypeVar

from curvesmith.threads import map_on, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, with `threads` calls running while the consumer has the last result."""
    remaining = iter(items)
    opening = list(islice(remaining, 2))
    if len(opening) < 2 or thread_count() < 2:
        yield from map(function, chain(opening, remaining))
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads, thread_name_prefix="curvesmith-read")
    try:
        yield from map_on(pool, function, chain(opening, remaining), lead=threads)
    finally:
        # No waiting: the collector may close an abandoned pass on one of the pool's own threads.
        pool.shutdown(wait=False, cancel_futures=True)


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made on a thread while the consumer works on the one before."""
    for fetched in map_ahead(lambda source: list(islice(source, 1)), repeat(items), threads=1):
        if not fetched:
            return
        yield fetched[0]
