"""Sizes at which reading changes its method, or refuses."""

# A file larger than this, once unpacked, is streamed and never held whole.
LARGE_BYTES = 64 << 20
# Text is parsed in blocks of about this size; Parquet in slices of this many rows.
BLOCK_BYTES = 4 << 20
SLICE_ROWS = 1 << 20
# A slice is shorter in proportion once this many columns are in use.
SLICE_COLUMNS = 16

# The head of a file, from which its encoding and layout are decided.
HEAD_BYTES = 4 << 20
HEAD_ROWS = 1_000
HEAD_CELLS = 50_000
# Below the head, rows are examined only where their look changes: this many on either side, at so
# many changes to or from rows of words, so many other changes, and the last few in any case.
CONTEXT_ROWS = 12
HEADINGS_EXAMINED = 400
CHANGES_EXAMINED = 100
LAST_CHANGES = 10

MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 20_000
