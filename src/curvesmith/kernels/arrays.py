"""The array types that kernels take and give."""

from typing import Annotated, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray


class ArrayType(NamedTuple):
    """The one array type that a kernel is compiled for."""

    dtype: str
    ndim: int
    order: Literal["C", "A"] = "C"


Vector: TypeAlias = Annotated[NDArray[np.float64], ArrayType("float64", 1)]
Matrix: TypeAlias = Annotated[NDArray[np.float64], ArrayType("float64", 2)]
Indices: TypeAlias = Annotated[NDArray[np.int64], ArrayType("int64", 1)]
IndexTable: TypeAlias = Annotated[NDArray[np.int64], ArrayType("int64", 2)]
DoubleDoubleMatrix: TypeAlias = Annotated[NDArray[np.complex128], ArrayType("complex128", 2)]
# The caller's own memory: any strides, never written. `Columns` is columns by rows.
Column: TypeAlias = Annotated[NDArray[np.float64], ArrayType("float64", 1, "A")]
Columns: TypeAlias = Annotated[NDArray[np.float64], ArrayType("float64", 2, "A")]
