"""Formulas and losses over rows: values, gradients and curvature."""
