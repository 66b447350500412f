"""A number for each row's cluster, which is the same in whichever block the row is read."""

import numpy as np

from curvesmith.io import Column, Labels
from curvesmith.kernels.arrays import Vector


def cluster_keys(column: Column) -> Vector:
    """NaN where the cell is blank."""
    if isinstance(column, Labels):
        from hashlib import blake2b

        # Six bytes fit a float64, and two of a million labels share them once in 500 tables.
        hashes = (blake2b(level.encode(), digest_size=6).digest() for level in column.levels)
        keys: Vector = np.array([*map(int.from_bytes, hashes), np.nan])
        return keys.take(column.codes)
    if column.dtype.kind == "M":
        return np.where(np.isnat(column), np.nan, column.astype(np.int64))
    return np.asarray(column, np.float64)
