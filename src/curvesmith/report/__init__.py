"""Equations, terminal text, plots and pages. Nothing here prints or fits."""
