"""Solvers: each takes a `Problem` and returns a `Solution`. `choose` picks among them."""
