"""From a plan and rows to a solution, for all rows or for each group."""
