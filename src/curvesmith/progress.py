"""How long work tells a listener, if there is one, how far it has come."""

from collections.abc import Callable
from contextvars import ContextVar

# Called with what is being done and the fraction done, or None where that is unknown.
listener: ContextVar[Callable[[str, float | None], None] | None] = ContextVar(
    "listener", default=None
)


def advance(task: str, fraction: float | None) -> None:
    if (listen := listener.get()) is not None:
        listen(task, fraction)
