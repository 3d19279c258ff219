"""Keeping to one pool of BLAS threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController

Value = TypeVar("Value")


def one_thread_pool() -> AbstractContextManager[Any]:
    """Hold NumPy's own copy of OpenBLAS to one thread.

    NumPy and SciPy each ship one, and a pool that spins while the other works can triple the
    time. Large operations go through SciPy's.
    """
    limit: AbstractContextManager[Any] = _numpy_blas().limit(limits=1)
    return limit


def one_thread() -> AbstractContextManager[Any]:
    """For work in pieces too small to share out, where a second thread only waits."""
    thread_count()  # read before any limit hides it
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit


@cache
def thread_count() -> int:
    """As many as BLAS was started with, so that OMP_NUM_THREADS and its like hold here too."""
    libraries = _controller().select(user_api="blas").info()
    if libraries:
        return max(int(library["num_threads"]) for library in libraries)
    # Some libraries, such as Apple's Accelerate, cannot be asked.
    from loky import cpu_count  # it heeds a container's quota and the process's affinity

    for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        limit = os.environ.get(name, "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit) > 0:
            return min(int(limit), int(cpu_count()))
    return int(cpu_count())


def in_threads(function: Callable[[int], Value], count: int) -> list[Value]:
    """Call a function that releases the interpreter's lock on 0, 1, ..., all at once."""
    if count < 2:
        return [function(0) for _ in range(count)]
    with one_thread(), ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, range(count)))


@cache
def _controller() -> Any:
    return ThreadpoolController()


@cache
def _numpy_blas() -> Any:
    controller = _controller()
    paths = [library.filepath for library in controller.lib_controllers]
    return controller.select(filepath=[path for path in paths if _ships_with_numpy(Path(path))])


def _ships_with_numpy(library: Path) -> bool:
    return library.parent.name == "numpy.libs" or library.parent.parent.name == "numpy"
