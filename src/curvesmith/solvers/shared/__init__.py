"""Groups of rows that have some parameters in common."""
