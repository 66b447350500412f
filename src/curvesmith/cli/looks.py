"""The plot options, one for each field of their record."""

from dataclasses import Field, fields
from typing import Any

import click

from curvesmith.cli.options import Decorator, option, together
from curvesmith.report.scenes.options import PlotOptions

_PREFIX = "plot_"  # --residuals is taken: it writes them to a file


def _option(field: Field[Any]) -> Decorator:
    meaning, choices = field.metadata["meaning"], field.metadata["choices"]
    if field.default is True:
        flag = f"--no-{field.name}"
        return click.option(flag, _PREFIX + field.name, is_flag=True, help=meaning)
    if isinstance(field.default, float):
        return option(f"--{field.name}", "INCHES", meaning, type=float)
    return option(f"--{field.name}", "|".join(choices) or "TEXT", meaning)


plot_options = together(*map(_option, fields(PlotOptions)))


def take_look(given: dict[str, Any]) -> PlotOptions:
    """The record that these options ask for. They are taken out of `given`."""
    return PlotOptions.of(
        {
            each.name: not given.pop(_PREFIX + each.name)
            if each.default is True
            else given.pop(each.name)
            for each in fields(PlotOptions)
        }
    )
