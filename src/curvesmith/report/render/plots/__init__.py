"""Pictures in Matplotlib, without pyplot: they need no display and change no global state."""

from curvesmith.report.render.plots.importing import import_matplotlib

import_matplotlib()

from curvesmith.report.render.plots.figures import (  # noqa: E402
    plot_comparison,
    plot_fit,
    plot_groups,
    plot_points,
)
from curvesmith.report.render.plots.paths import check_plot_path  # noqa: E402

__all__ = ["check_plot_path", "plot_comparison", "plot_fit", "plot_groups", "plot_points"]
