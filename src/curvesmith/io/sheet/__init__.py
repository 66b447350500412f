"""A grid of typed-in cells: where its table starts and ends, and workbooks."""
