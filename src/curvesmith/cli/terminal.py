"""What goes to the screen: results on standard output, and progress on a terminal only."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from curvesmith import progress
from curvesmith.errors import InputError
from curvesmith.report.spelling import printable

PIPE_CLOSED = 141
QUIET_SECONDS = 0.7


def show(text: str) -> None:
    with _writing():
        print(text, flush=True)


def send(rows: bytes) -> None:
    """CSV is a file on its way somewhere, so it is UTF-8 whatever the stream's own encoding."""
    with _writing():
        if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
            sys.stdout.write(rows.decode())
        else:
            sys.stdout.buffer.write(rows)
        sys.stdout.flush()


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise SystemExit(PIPE_CLOSED) from None
    except OSError as error:
        raise InputError(
            f"Cannot write the output: {error.strerror}. Send it somewhere with space."
        ) from error


def complain(kind: str, message: str) -> None:
    print(f"{kind}:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def show_json(content: dict[str, Any]) -> None:
    show(json.dumps(content, indent=2, allow_nan=False))


def width() -> int | None:
    """The window's width, or None if the output is not a terminal."""
    if not sys.stdout.isatty():
        return None
    import shutil

    return shutil.get_terminal_size().columns


def wants_colour() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show how the work is going, once it has taken long enough to wonder."""
    if not sys.stderr.isatty():
        yield
        return
    finished = threading.Event()
    latest: list[tuple[str, float | None]] = [("Working", None)]

    def listen(task: str, fraction: float | None) -> None:
        latest[0] = task, fraction

    def draw() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(
            console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
        ) as bar:
            while not finished.is_set():
                description, fraction = latest[0]
                row = bar.add_task(
                    description,
                    total=None if fraction is None else 1000,
                    completed=int(1000 * (fraction or 0)),
                )
                bar.refresh()
                finished.wait(0.1)
                bar.remove_task(row)

    token = progress.listener.set(listen)
    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    try:
        yield
    finally:
        finished.set()
        painter.join()
        progress.listener.reset(token)
