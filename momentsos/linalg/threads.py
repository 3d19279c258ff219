"""Keeping to one pool of BLAS threads."""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController


def one_thread_pool() -> AbstractContextManager[Any]:
    """Hold NumPy's own copy of OpenBLAS to one thread.

    NumPy and SciPy each ship one, and a pool that spins while the other works can triple the
    time. Large operations go through SciPy's.
    """
    limit: AbstractContextManager[Any] = _numpy_blas().limit(limits=1)
    return limit


@cache
def _numpy_blas() -> Any:
    controller = ThreadpoolController()
    paths = [library.filepath for library in controller.lib_controllers]
    return controller.select(filepath=[path for path in paths if _ships_with_numpy(Path(path))])


def _ships_with_numpy(library: Path) -> bool:
    return library.parent.name == "numpy.libs" or library.parent.parent.name == "numpy"
