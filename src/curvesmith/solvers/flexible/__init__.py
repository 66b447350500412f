"""Solvers that first let the rows decide their model's formula."""
