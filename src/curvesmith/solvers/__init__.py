"""Solvers: each takes a `Problem` and returns a `Solution`. `task` says which one runs."""
