"""A figure, its file, and text that fits on it."""

import io
import textwrap
from functools import cache
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from curvesmith.files import PathLike, replacing
from curvesmith.report.render.plots.paths import check_plot_path
from curvesmith.report.spelling import printable, shortened

WIDTH = 7.0  # inches: the text of a printed page
POINTS_PER_INCH = 72
PRINT_DPI = 200
# Without dates, the same fit gives the same file.
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")


class Picture(Figure):
    """A figure that shows itself in a notebook, which a plain one does only through pyplot."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png", dpi=100)


def new_picture(width: float, height: float) -> Picture:
    return Picture((width, height), facecolor="white", layout="constrained")


def rendered(figure: Figure, kind: str, dpi: int = PRINT_DPI) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=_UNDATED.get(kind))
    return buffer.getvalue()


def saved(figure: Figure, path: PathLike | None) -> Figure:
    if path is not None:
        content = rendered(figure, check_plot_path(path))
        with replacing(path) as file:
            file.write(content)
    return figure


@cache
def _fallback_fonts() -> tuple[str, ...]:
    installed = {font.name for font in fontManager.ttflist}
    return tuple(name for name in _OTHER_SCRIPTS if name in installed)


def literal(size: float) -> dict[str, Any]:
    """The properties of text in which $, _ and ^ are only themselves."""
    families = [*FontProperties().get_family(), *_fallback_fonts()]
    return {"fontsize": size, "family": families, "parse_math": False, "usetex": False}


def fitted(text: str, inches: float, size: float, most_lines: int = 2) -> str:
    """Wrapped to a width, and shortened if that takes too many lines."""
    text = shortened(text, 1000)
    font = FontProperties(family=literal(size)["family"], size=size)

    def overrun(line: str) -> float:
        points = text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]
        return points / (inches * POINTS_PER_INCH)

    lines, room = [text], len(text)
    while room > 6 and (worst := max(map(overrun, lines), default=0)) > 1:
        room = max(min(room - 1, int(max(map(len, lines)) / worst)), 6)
        lines = textwrap.wrap(text, room, break_on_hyphens=False)
        if len(lines) > most_lines:
            rest = " ".join(lines[most_lines - 1 :]) if most_lines > 1 else text
            lines[most_lines - 1 :] = [shortened(rest, room)]
    return "\n".join(map(printable, lines))
