"""SciPy's BLAS and LAPACK, called from compiled code.

The routines are linked by name, because Numba cannot cache a function that holds an address.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from momentsos.runtime.jit import is_halted, kernel
from momentsos.runtime.threads import Halt

_FLOPS_AT_ONCE = 5e10
"""About a second's work."""
_NARROWEST_PANEL = 128
"""A narrower one would leave BLAS waiting for memory."""


def _routine(library: str, name: str, arguments: int) -> Any:
    """Every argument of a Fortran routine is an address."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    binding.add_symbol(f"momentsos_{name}", address)
    return types.ExternalFunction(f"momentsos_{name}", types.void(*[types.intp] * arguments))


_dpotrf, _spotrf = (_routine("lapack", name, 5) for name in ("dpotrf", "spotrf"))
_dtrsm, _strsm = (_routine("blas", name, 11) for name in ("dtrsm", "strsm"))
_dsyrk, _ssyrk = (_routine("blas", name, 10) for name in ("dsyrk", "ssyrk"))


def workspace(dtype: Any) -> tuple[NDArray[np.uint8], NDArray[np.int32], NDArray[Any]]:
    """Memory for the letters, integers and numbers that `partial_cholesky` passes by address."""
    letters = np.array(list(b"LRTN"), dtype=np.uint8)
    return letters, np.zeros(4, dtype=np.int32), np.array([1, -1], dtype=dtype)


@kernel()
def partial_cholesky(
    front: NDArray[Any],
    pivots: int,
    halt: Halt,
    letters: NDArray[np.uint8],
    integers: NDArray[np.int32],
    numbers: NDArray[Any],
) -> bool:
    """Factor the first rows of an upper triangle in place, leaving the Schur complement below.

    False if a pivot is not positive. A large front goes panel by panel, so that it can be halted.
    """
    size = len(front)
    width = front.itemsize
    lower = np.intp(letters.ctypes.data)
    right = lower + 1
    flip = lower + 2
    plain = lower + 3
    first = np.intp(integers.ctypes.data)
    rest = first + 4
    stride = first + 8
    info = first + 12
    one = np.intp(numbers.ctypes.data)
    panel = max(_NARROWEST_PANEL, int(_FLOPS_AT_ONCE / size**2))
    for begin in range(0, pivots, panel):
        end = min(begin + panel, pivots)
        integers[0] = end - begin
        integers[1] = size - end
        integers[2] = size
        corner = np.intp(front.ctypes.data) + width * begin * (size + 1)
        side = corner + width * (end - begin)
        tail = corner + width * (end - begin) * (size + 1)
        solving = right, lower, flip, plain, rest, first, one, corner, stride, side, stride
        updating = lower, plain, rest, first, one + width, side, stride, one, tail, stride
        if width == 8:
            _dpotrf(lower, first, corner, stride, info)
            if size > end:
                _dtrsm(*solving)
                _dsyrk(*updating)
        else:
            _spotrf(lower, first, corner, stride, info)
            if size > end:
                _strsm(*solving)
                _ssyrk(*updating)
        if integers[3] or not np.isfinite(front[end - 1, end - 1]) or is_halted(halt):
            return False
    return True
