"""What counts as rounding, for every layer. A tolerance that one method owns is named there."""

# The relative error of a float64 that has been through some dozens of operations.
ROUNDING = 1e-14
# A fit is exact if its residuals' squares are below this share of y's, or 1e-10 of its spread.
EXACT_FIT = 1e-20
# Costs from two searches that differ by less than this share are the same optimum's.
SAME_COST = 1e-9
# A parameter beyond this, or below its inverse, may have a derivative whose square overflows.
SAFE_SIZE = 1e60
# A term this many times longer than y is mostly undone by another, on the way to infinity.
MOST_CANCELLATION = 1e5
# A value that is worth less than this share of the cost may as well be zero.
NEAR_ZERO = 1e-6
