"""Work that needs Polars, done from a forked process.

A fork copies Polars' pools of threads but not the threads, so that a child which gives them work
waits for ever. Such a child sends the work to a process of its own, started afresh.
"""

import os
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any, TypeVar

from curvesmith.errors import InputError
from curvesmith.io.sieve import Sieve
from curvesmith.io.table import Chunk, Kind, Table, Wanted

Result = TypeVar("Result")

_lacks_polars_threads = False


def _after_fork() -> None:
    global _lacks_polars_threads
    _lacks_polars_threads = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def with_polars(function: Callable[..., Result], *arguments: Any) -> Result:
    """The result of a call, made wherever Polars works. It must not change its arguments."""
    if not _lacks_polars_threads:
        return function(*arguments)
    return _server(os.getpid()).call(function, *arguments)


def table_with_polars(opener: Callable[..., Table], *arguments: Any) -> Table:
    """A table that is opened, and then read, wherever Polars works."""
    return _ServedTable(opener, arguments) if _lacks_polars_threads else opener(*arguments)


class _Server:
    """A process that makes calls for this one, and ends when its pipe closes."""

    def __init__(self) -> None:
        import subprocess

        self._lock = threading.Lock()
        self.keys = count()
        # What the server holds for objects that have since been collected here.
        self.released: list[int] = []
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the caller to report.
        )

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        with self._lock:
            released = [self.released.pop() for _ in range(len(self.released))]
            request = pickle.dumps((os.getcwd(), released, function, arguments))  # noqa: PTH109
            try:
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
                result: Result
                result, error = pickle.load(self._process.stdout)
            except BaseException as failure:  # An answer may still come, and be taken for the next.
                self._process.kill()
                _server.cache_clear()
                if isinstance(failure, EOFError | BrokenPipeError):
                    raise InputError(
                        "The process that reads for this forked one has ended. Start your pool "
                        "with multiprocessing.get_context('spawn'), which needs none."
                    ) from None
                raise
        if error is not None:
            raise error
        return result


@cache
def _server(process: int) -> _Server:
    return _Server()


class _Handle:
    """The result of a call, left with the server."""

    def __init__(self, server: _Server, function: Callable[..., Any], *arguments: Any) -> None:
        self.server, self.key = server, next(server.keys)
        server.call(_hold, self.key, function, arguments)
        weakref.finalize(self, server.released.append, self.key)

    def __reduce__(self) -> tuple[Any, ...]:
        return _held, (self.key,)


class _ServedTable(Table):
    def __init__(self, opener: Callable[..., Table], arguments: tuple[Any, ...]) -> None:
        self._server = _server(os.getpid())
        self._table = _Handle(self._server, opener, *arguments)
        self._copy("names", "aliases", "paths", "fits_in_memory")
        self._copy("description", "delimiter", "place_word")

    def find(self, name_or_position: str | int) -> str:
        name: str = self._server.call(_invoke, self._table, "find", name_or_position)
        return name

    def kind(self, name: str) -> Kind:
        kind: Kind = self._server.call(_invoke, self._table, "kind", name)
        return kind

    def chunks(self, wanted: Wanted, sieve: Sieve | None = None) -> Iterator[Chunk]:
        chunks = _Handle(self._server, _invoke, self._table, "chunks", wanted, sieve)
        self._copy("description")
        while (chunk := self._server.call(_invoke_next, chunks)) is not None:
            yield chunk
        self._copy("description")

    def _copy(self, *attributes: str) -> None:
        for attribute in attributes:
            setattr(self, attribute, self._server.call(getattr, self._table, attribute))


# The rest runs in the server.
_objects: dict[int, Any] = {}


def serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), sys.stdout.buffer
    # Reading "-" or printing here must not touch the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    while requests.peek(1):
        request = pickle.load(requests)
        answer: tuple[Any, Exception | None]
        try:
            folder, released, function, arguments = pickle.loads(request)
            os.chdir(folder)
            for key in released:
                del _objects[key]
            answer = function(*arguments), None
        except Exception as error:
            answer = None, error
        pickle.dump(answer, answers)
        answers.flush()


def _hold(key: int, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    _objects[key] = function(*arguments)


def _held(key: int) -> Any:
    return _objects[key]


def _invoke(target: Any, method: str, *arguments: Any) -> Any:
    return getattr(target, method)(*arguments)


def _invoke_next(chunks: Iterator[Chunk]) -> Chunk | None:
    return next(chunks, None)
