"""The `fit` command as a form that the workbench fills in."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property

import click

from curvesmith.cli import rows
from curvesmith.cli.commands import fit
from curvesmith.cli.fit import request_of
from curvesmith.cli.options import take_reading
from curvesmith.errors import InputError
from curvesmith.io import ReadOptions
from curvesmith.workbench.command import Job, Option

# The page must never get an option that reads or writes a path. Their metavars give them away.
_NAMES_A_FILE = re.compile(r"FILE|PATH|DIR|OUT|\w\.\w")
_FOR_THE_TERMINAL = ("--json", "--trace")


class FitForm:
    residual_rows = staticmethod(rows.residual_rows)

    @cached_property
    def options(self) -> Sequence[Option]:
        return [
            Option(
                each.opts[0],
                each.metavar or "",
                each.help or "",
                each.type in (click.FLOAT, click.INT),
            )
            for each in fit.params
            if isinstance(each, click.Option)
            and each.opts[0] not in _FOR_THE_TERMINAL
            and (each.is_flag or (each.metavar and not _NAMES_A_FILE.search(each.metavar)))
        ]

    def understand(self, arguments: Sequence[str]) -> Job:
        try:
            given = fit.make_context("fit", list(arguments), help_option_names=[]).params
        except click.ClickException as error:
            raise InputError(error.format_message()) from error
        read = take_reading(given)
        spec, by, outputs = request_of(read=read, **given)
        return Job(spec, by, outputs.questions, outputs.look)

    def options_of(self, read: ReadOptions) -> dict[str, list[str]]:
        """The reading options as they would be typed."""
        usual = asdict(ReadOptions())
        return {
            f"--{name.replace('_', '-')}": list(
                map(str, value if isinstance(value, tuple) else [value])
            )
            for name, value in asdict(read).items()
            if value != usual[name]
        }
