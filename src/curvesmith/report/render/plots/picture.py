"""A figure, its file, and text that fits on it."""

import io
import textwrap
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from curvesmith.files import PathLike, replacing
from curvesmith.report.render.plots.fonts import LAST_RESORT, families_for
from curvesmith.report.render.plots.paths import check_plot_path
from curvesmith.report.spelling import printable, shortened

POINTS_PER_INCH = 72
PRINT_DPI = 200
# Without dates, the same fit gives the same file.
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
# Text stays text, which journals require and an editor can change.
_FOR_FILES: Any = {"svg.fonttype": "none", "svg.hashsalt": "curvesmith", "pdf.fonttype": 42}
_SETTINGS_LOCK = threading.RLock()  # Matplotlib's settings belong to the whole process
_IS_STYLED = ContextVar("is_styled", default=False)


@contextmanager
def house_style() -> Iterator[None]:
    """Matplotlib's defaults for a while, since the user's style may not suit our colours."""
    with _SETTINGS_LOCK:
        if _IS_STYLED.get():  # to set them again would take a twentieth of a small plot's time
            yield
            return
        token = _IS_STYLED.set(True)
        try:
            with matplotlib.style.context(["default", _FOR_FILES]):
                yield
        finally:
            _IS_STYLED.reset(token)


class Picture(Figure):
    """A figure that looks the same under any style, and shows itself in a notebook."""

    def draw(self, renderer: Any) -> None:
        with house_style():  # ticks are made only now
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        """Matplotlib would draw the whole figure twice, the first time only to lay it out."""
        with house_style():
            if engine := self.get_layout_engine():
                engine.execute(self)
            self.set_layout_engine(None)
            try:
                super().savefig(*args, **kwargs)
            finally:
                self.set_layout_engine(engine)

    def _repr_png_(self) -> bytes:
        return rendered(self, "png", dpi=100)


def new_picture(width: float, height: float) -> Picture:
    return Picture((width, height), facecolor="white", layout="constrained")


def rendered(figure: Figure, kind: str, dpi: int = PRINT_DPI) -> bytes:
    buffer = io.BytesIO()
    with _SETTINGS_LOCK, matplotlib.rc_context(_FOR_FILES):
        figure.savefig(buffer, format=kind, dpi=dpi, metadata=_UNDATED.get(kind))
    return buffer.getvalue()


def saved(figure: Figure, path: PathLike | None) -> Figure:
    if path is not None:
        content = rendered(figure, kind := check_plot_path(path))
        if kind != "svg":  # whose reader's fonts decide
            _warn_of_boxes(figure)
        with replacing(path) as file:
            file.write(content)
    return figure


def _warn_of_boxes(figure: Figure) -> None:
    for text in figure.findobj(Text):
        if LAST_RESORT in text.get_fontfamily() and LAST_RESORT in families_for(text.get_text()):
            message = (
                f"No installed font has every character of {text.get_text()!r}, so some are drawn "
                "as boxes. Install one, such as Noto Sans, or save the plot as SVG."
            )
            warnings.warn(message, stacklevel=5)
            return


def literal(size: float, *texts: str) -> dict[str, Any]:
    """The properties of these texts, in which $, _ and ^ are only themselves."""
    families = families_for("".join(texts))
    return {"fontsize": size, "family": families, "parse_math": False, "usetex": False}


def wrapped(text: str, inches: float, size: float, most_lines: int = 2) -> str:
    """Wrapped to a width, and shortened if that takes too many lines."""
    text = shortened(text, 1000)
    font = FontProperties(family=families_for(text + "…"), size=size)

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
