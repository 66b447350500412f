"""Absolute and quantile losses, by linear programming."""
