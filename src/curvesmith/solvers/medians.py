"""The median, several times as fast as NumPy's, which selects two values without vector code."""

import numpy as np
from numpy.typing import NDArray


def median(values: NDArray[np.float64]) -> float:
    """Of one or more values, none of which is NaN."""
    middle = len(values) // 2
    parted = np.partition(values, middle)
    return float(
        parted[middle] if len(values) % 2 else parted[:middle].max() / 2 + parted[middle] / 2
    )
