"""Import Matplotlib whatever MPLBACKEND says. Our pictures use no backend."""

import os
import sys
from contextlib import suppress


def import_matplotlib() -> None:
    """It refuses to be imported under a backend that it does not know, such as a notebook's."""
    if "matplotlib" in sys.modules or not (backend := os.environ.get("MPLBACKEND")):
        return
    del os.environ["MPLBACKEND"]
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):  # a good one still serves the user's own pyplot
        matplotlib.rcParams["backend"] = backend
