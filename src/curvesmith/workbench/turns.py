"""Only the newest request of a kind is worth finishing."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import TypeVar

from curvesmith import progress

Result = TypeVar("Result")
# A request that is past stopping may run on beside the newest, but a crowd of them may not.
MOST_AT_ONCE = 2


class Superseded(Exception):
    """A newer request has made this one's answer useless."""


class Turns:
    """For one kind of request. Each page counts its own, since they may arrive out of order."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._newest: defaultdict[Hashable, int] = defaultdict(int)
        self._running = 0

    def announce(self, page: Hashable, number: int) -> None:
        with self._changed:
            self._newest[page] = max(number, self._newest[page])
            self._changed.notify_all()

    def take(self, page: Hashable, number: int, work: Callable[[], Result]) -> Result:
        """Long work reports its progress as it goes, and that is where it is stopped."""

        def check(*_: object) -> None:
            if self._newest[page] > number:
                raise Superseded

        with self._changed:
            self._changed.wait_for(
                lambda: self._running < MOST_AT_ONCE or self._newest[page] > number
            )
            check()
            self._running += 1
        token = progress.listener.set(check)
        try:
            return work()
        finally:
            progress.listener.reset(token)
            with self._changed:
                self._running -= 1
                self._changed.notify_all()
