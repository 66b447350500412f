"""The `curvesmith` command: arguments in, text out, and an exit status."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

import click

from curvesmith.cli.commands import app
from curvesmith.cli.terminal import complain
from curvesmith.errors import FitError, FitWarning, InputError

NO_ANSWER, WRONG_INPUT, INTERRUPTED = 1, 2, 130


def run(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)  # the summary shows the notes
            app.main(arguments, "curvesmith", standalone_mode=False, windows_expand_args=False)
    except click.ClickException as error:
        error.show()
        return WRONG_INPUT
    except (InputError, FitError) as error:
        complain("error", str(error))
        return WRONG_INPUT if isinstance(error, InputError) else NO_ANSWER
    except MemoryError:
        complain("error", "Out of memory. Use fewer columns, or CSV or Parquet, which stream.")
        return WRONG_INPUT
    except click.Abort:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def main() -> None:
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run()
    with suppress(OSError):  # `show` has reported it
        sys.stdout.flush()
    sys.stderr.flush()
    # Every file is closed by now. A normal exit would take a tenth of a small job's time to take
    # the libraries apart, and after Ctrl-C it would wait for threads that are still at work.
    os._exit(status)
