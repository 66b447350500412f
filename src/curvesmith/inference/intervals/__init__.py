"""Intervals for parameters, for the curve, and for an x read off it."""
