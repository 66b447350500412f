"""Formulas as trees: parsed, differentiated and compiled, but never executed."""
