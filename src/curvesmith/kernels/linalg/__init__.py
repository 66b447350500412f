"""Gram matrices, least squares and R factors, in double-double where digits matter."""
