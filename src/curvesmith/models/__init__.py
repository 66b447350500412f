"""Models: a formula with a meaning for each name, and the fitted curves that come of them."""
