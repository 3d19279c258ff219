"""Where a solver's arrays live: in NumPy on the CPU, or in CuPy on a GPU.

Most of NumPy's functions hand a CuPy array on to CuPy. So shared code needs a `Device` only to
create arrays, and `on_host` to read them.
"""

import math
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.errors import InputError, missing_extra

DEVICES = ("cpu", "cuda")
_MANY_ENTRIES = 100_000

Array = Any
"""Of the device's library."""


@dataclass(frozen=True)
class Device:
    """The processor on which a solver keeps its arrays."""

    arrays: Any
    """The module `numpy` or `cupy`."""

    @property
    def is_cpu(self) -> bool:
        """Whether its arrays are NumPy's."""
        return self.arrays is np

    def put(self, array: Array) -> Array:
        """The array on this device, copied there if need be."""
        return self.arrays.asarray(array)

    def put_sparse(self, matrix: Any) -> Any:
        """A sparse matrix of SciPy's on this device."""
        if self.is_cpu:
            return _with_short_indices(matrix)
        canonical = sparse.csr_matrix(matrix, copy=True)
        canonical.sum_duplicates()
        moved = import_module("cupyx.scipy.sparse").csr_matrix(canonical)
        moved.has_canonical_format = True  # or CuPy compiles a test of that for each size
        return moved


CPU = Device(np)


def _with_short_indices(matrix: Any) -> Any:
    """A large product waits for memory, of which indices of 32 bits take a quarter less."""
    if not _MANY_ENTRIES < matrix.nnz < 2**31 or max(matrix.shape) >= 2**31:
        return matrix
    parts = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return type(matrix)(parts, matrix.shape)


@cache
def device_named(name: str) -> Device:
    """The device of one of the names in DEVICES. One that is missing is an InputError."""
    if name == "cpu":
        return CPU
    try:
        cupy = import_module("cupy")
        cupy.zeros(1)
    except ImportError as error:
        cause = (
            "" if isinstance(error, ModuleNotFoundError) else f" ({' '.join(str(error).split())})"
        )
        raise missing_extra("the device cuda", f"an NVIDIA GPU and CuPy{cause}", "cuda") from None
    except RuntimeError as error:
        raise InputError(f"the device cuda needs an NVIDIA GPU and its driver: {error}") from None
    return Device(cupy)


def is_on_host(array: Array) -> bool:
    """Whether the array is NumPy's, and so in the CPU's memory."""
    return isinstance(array, np.ndarray | np.generic)


def on_host(array: Array) -> Any:
    """The array in the CPU's memory, copied there if need be."""
    return array if is_on_host(array) else array.get()


def norm(vector: Array) -> float:
    """The Euclidean norm of a vector on any device."""
    return math.sqrt(float(vector @ vector))
