"""Solvers: each takes a `Problem` and returns a `Solution`. `dispatch` says which one runs."""
