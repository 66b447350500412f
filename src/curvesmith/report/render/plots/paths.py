"""The kinds of file that a plot can be."""

import os
from pathlib import Path

from curvesmith.errors import InputError
from curvesmith.files import PathLike
from curvesmith.report.scenes.options import FORMATS


def check_plot_path(path: PathLike) -> str:
    """The format that the path's ending asks for."""
    if not isinstance(path, str | os.PathLike):
        raise InputError("The plot's path must be a file name. To draw on axes, pass them as ax=.")
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(
            f"Cannot tell what kind of picture {os.fspath(path)!r} is. "
            "End its name with .png, .svg or .pdf."
        )
    return kind
