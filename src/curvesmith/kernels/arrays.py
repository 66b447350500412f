"""The array types that kernels take and give."""

from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray


class ArrayType(NamedTuple):
    """The one array type that a kernel is compiled for."""

    dtype: str
    ndim: int
    # Data are the caller's own memory: any strides, never written, with the rows on the last axis.
    # Any other array is C-contiguous, and the kernel may write to it.
    is_data: bool = False


Vector: TypeAlias = Annotated[NDArray[np.float64], ArrayType("float64", 1)]
Matrix: TypeAlias = Annotated[NDArray[np.float64], ArrayType("float64", 2)]
Indices: TypeAlias = Annotated[NDArray[np.int64], ArrayType("int64", 1)]
IndexTable: TypeAlias = Annotated[NDArray[np.int64], ArrayType("int64", 2)]
DoubleDoubleMatrix: TypeAlias = Annotated[
    NDArray[np.complex128], ArrayType("complex128", 2)
]  # One matrix for each group.
MatrixStack: TypeAlias = Annotated[NDArray[np.float64], ArrayType("float64", 3)]
DoubleDoubleStack: TypeAlias = Annotated[NDArray[np.complex128], ArrayType("complex128", 3)]

# All the data of one call have the same number of rows, but an empty `Column` is one left out.
Column: TypeAlias = Annotated[NDArray[np.float64], ArrayType("float64", 1, is_data=True)]
Columns: TypeAlias = Annotated[NDArray[np.float64], ArrayType("float64", 2, is_data=True)]
