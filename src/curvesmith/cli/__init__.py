"""The `curvesmith` command: arguments in, text out, and an exit status.

Nothing slow is imported up here, where Ctrl-C would still give a traceback.
"""

import io
import os
import sys

NO_ANSWER, WRONG_INPUT, INTERRUPTED = 1, 2, 130


def run(arguments: list[str] | None = None) -> int:
    """Run the command and return its exit status."""
    import warnings

    import click

    from curvesmith.cli.commands import app
    from curvesmith.cli.terminal import complain
    from curvesmith.errors import FitError, FitWarning, InputError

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
        return _interrupted()
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def main() -> None:
    presses: list[int] = []
    try:
        _record_ctrl_c(presses)
        from curvesmith.cli.startup import prepare

        prepare()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        _exit(run())
    except BaseException as error:
        # A library that is being imported may turn Ctrl-C into an error of its own.
        if not (presses or isinstance(error, KeyboardInterrupt)):
            raise
        _exit(_interrupted())


def _record_ctrl_c(presses: list[int]) -> None:
    import signal

    def record(number: int, frame: object) -> None:
        presses.append(number)
        raise KeyboardInterrupt

    def report(unraisable: "sys.UnraisableHookArgs") -> None:
        """Inside a callback, such as those of the import system, Python would print and go on."""
        if unraisable.exc_type is KeyboardInterrupt:
            _exit(_interrupted())
        sys.__unraisablehook__(unraisable)

    sys.unraisablehook = report
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, record)


def _interrupted() -> int:
    print("Interrupted.", file=sys.stderr)
    return INTERRUPTED


def _exit(status: int) -> None:
    # Every file is closed by now. A normal exit would take a tenth of a small job's time to take
    # the libraries apart, and after Ctrl-C it would wait for threads that are still at work.
    try:
        sys.stderr.flush()
        sys.stdout.flush()
    finally:  # `show` has already reported any failure to write
        os._exit(status)
