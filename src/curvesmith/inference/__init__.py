"""How far to trust a solution: errors, intervals, bands, inverse prediction and notes."""
