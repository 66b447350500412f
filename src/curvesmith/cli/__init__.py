"""The `curvesmith` command: arguments in, text out, and an exit status."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from curvesmith.cli.commands import app
from curvesmith.cli.terminal import PIPE_CLOSED, complain
from curvesmith.errors import FitError, FitWarning, InputError

INTERRUPTED = 130


def run(arguments: Sequence[str] | None = None) -> int:
    """Run the command. The status is 0 for an answer, 1 for a `FitError`, 2 for wrong input."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)  # the summary shows the notes
            app(arguments, prog_name="curvesmith")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (InputError, FitError) as error:
        complain("error", str(error))
        return 2 if isinstance(error, InputError) else 1
    except MemoryError:
        complain("error", "Out of memory. Use fewer columns, or CSV or Parquet, which stream.")
        return 2
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run()
    if status == INTERRUPTED:
        print("Interrupted.", file=sys.stderr)
    if status in (INTERRUPTED, PIPE_CLOSED):
        os._exit(status)  # a normal exit would wait for threads that are compiling or reading
    sys.exit(status)
