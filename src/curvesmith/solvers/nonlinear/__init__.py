"""A global search that needs no starting values."""
