"""`curvesmith open`, which serves the workbench. Nothing of the server is imported until then."""

from typing import TYPE_CHECKING

import click

from curvesmith.cli import options
from curvesmith.cli.terminal import show

if TYPE_CHECKING:
    from curvesmith.io import ReadOptions


@click.command("open")
@click.argument("file", required=False)
@options.option(
    "--port", "N", "The port to listen on; a free one by default.", type=click.IntRange(0, 65535)
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@options.reading
def open_workbench(
    file: str | None, port: int | None, no_browser: bool, read: "ReadOptions"
) -> None:
    """Fit in the browser, and see the curve as you type.

    The workbench runs on this machine only, until Ctrl-C. With no FILE, drop one on the page, paste
    cells, or pick an example.
    """
    import signal
    import sys
    import tempfile
    import threading
    import webbrowser
    from contextlib import suppress
    from pathlib import Path

    from curvesmith.cli.fit_form import FitForm
    from curvesmith.workbench.server import Server
    from curvesmith.workbench.service import Service

    # Being told to stop, or losing the terminal, must also remove the copies of the user's data.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="curvesmith-", ignore_cleanup_errors=True) as folder:
        form = FitForm()
        service = Service(form, Path(folder))
        if file is not None:
            service.begin_with(file, form.options_of(read))
        server = Server(service, port or 0)
        with suppress(KeyboardInterrupt):
            server.thread.start()
            show(server.guard.address)
            print("The workbench is at this address until you press Ctrl-C.", file=sys.stderr)
            if not no_browser:  # opening one may wait for it to close
                threading.Thread(
                    target=webbrowser.open, args=[server.guard.ticket()], daemon=True
                ).start()
            # Not on this thread, where a library that is being imported may swallow Ctrl-C.
            threading.Thread(target=service.warm_up, daemon=True).start()
            while server.thread.is_alive():  # on Windows, an endless wait would not hear Ctrl-C
                server.thread.join(0.5)
