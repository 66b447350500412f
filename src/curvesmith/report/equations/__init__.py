"""The steps from a fitted curve to its equation: round it, tidy it, and write it in a notation."""
