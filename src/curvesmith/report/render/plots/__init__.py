"""Pictures in Matplotlib, without pyplot: they need no display and change no global state."""

from curvesmith.report.render.plots.paths import check_plot_path
from curvesmith.report.render.plots.views import plot_comparison, plot_fit, plot_groups, plot_points

__all__ = ["check_plot_path", "plot_comparison", "plot_fit", "plot_groups", "plot_points"]
