"""The inner loops of the iterative solvers."""
