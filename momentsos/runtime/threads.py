"""How many threads BLAS and the compiled kernels keep busy.

OpenBLAS's threads spin while they wait for each other, so with more threads than free cores a run
can take seven times as long. A run therefore gives up the cores that other processes are using.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from momentsos.runtime import machine
from momentsos.runtime.budget import checkpoint

Value = TypeVar("Value")
Halt = NDArray[np.uint8]
"""One byte, which is set to ask a compiled kernel to return at once."""

_NOTICEABLE_SECONDS = 0.1
_POLL_SECONDS = 0.05


class _BlasLimits:
    """The limits are the whole process's, so runs in several threads share one record of them."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._runs: list[int] = []
        """The thread of each run. Runs may nest."""
        self._serial: list[int] = []
        """The same for the blocks that want BLAS on one thread."""
        self._found: list[tuple[Any, int]] = []
        """Each library, with the number of threads that it had before."""
        self._load = machine.Load()
        self.cores = self._load.free_cores()

    @contextmanager
    def held(self, *, is_serial: bool) -> Iterator[None]:
        holders = self._serial if is_serial else self._runs
        with self._lock:
            if not self._runs and not self._serial:
                thread_count()  # read before any limit hides it
                libraries = _controller().select(user_api="blas").lib_controllers
                self._found = [(library, library.num_threads) for library in libraries]
            holders.append(threading.get_ident())
        try:
            self._apply()
            yield
        finally:
            with self._lock:
                holders.remove(threading.get_ident())
                self._apply()

    def refresh(self) -> None:
        if self._runs and self._load.free_cores() != self.cores:
            self._apply()

    def after_fork(self) -> None:
        """Forget the lock and the runs of threads that the child does not have."""
        self._lock = threading.RLock()
        for holders in (self._runs, self._serial):
            holders[:] = [thread for thread in holders if thread == threading.get_ident()]

    def _apply(self) -> None:
        with self._lock:
            self.cores = self._load.free_cores()
            share = min(self.cores, thread_count()) // max(len(set(self._runs)), 1)
            for library, found in self._found:
                # Recent threadpoolctl ignores all threads but the first that set a limit. Here the
                # lock orders them, and the last run to end must be able to lift the limit.
                limit = getattr(library, "_real_set_num_threads", library.set_num_threads)
                if self._serial or (self._runs and _ships_with_numpy(library.filepath)):
                    limit(1)
                else:
                    limit(min(max(share, 1), found) if self._runs else found)
            if not self._runs and not self._serial:
                self._found = []


_LIMITS = _BlasLimits()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMITS.after_fork)


def one_thread_pool() -> AbstractContextManager[None]:
    """Hold NumPy's own copy of OpenBLAS to one thread, and SciPy's to the cores that are free.

    Each ships one, and a pool that spins while the other works can triple the time. Large
    operations go through SciPy's. Both are as before once the last such block has ended.
    """
    return _LIMITS.held(is_serial=False)


def one_thread() -> AbstractContextManager[None]:
    """For work in pieces too small to share out, where a second thread only waits."""
    return _LIMITS.held(is_serial=True)


def share_cores() -> None:
    """Between two steps of a run, fit BLAS's threads to the cores that are free by now."""
    _LIMITS.refresh()


@cache
def thread_count() -> int:
    """As many as BLAS was started with, but no more than a container's quota.

    So OMP_NUM_THREADS and its like hold here too.
    """
    libraries = _controller().select(user_api="blas").info()
    if libraries:
        count = max(int(library["num_threads"]) for library in libraries)
        return int(min(count, machine.cpu_quota()))
    # Some libraries, such as Apple's Accelerate, cannot be asked.
    from loky import cpu_count  # it heeds a container's quota and the process's affinity

    for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        limit = os.environ.get(name, "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit) > 0:
            return min(int(limit), int(cpu_count()))
    return int(cpu_count())


def in_threads(function: Callable[[int], Value], count: int) -> list[Value]:
    """Call a function that releases the interpreter's lock on 0, 1, ..., on the free cores."""
    workers = min(count, _LIMITS.cores)
    if workers < 2:
        return list(map(function, range(count)))
    with one_thread(), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, range(count)))


def interruptibly(call: Callable[[Halt], Value], seconds: float) -> Value:
    """The value of compiled work that may take about that long, and that watches a `Halt`.

    Python sees neither Ctrl-C nor a deadline during a compiled call. So a long one gets a thread
    of its own, and this one raises as `checkpoint` does. What a halted call returns is dropped.
    """
    halt = np.zeros(1, np.uint8)
    if seconds < _NOTICEABLE_SECONDS:
        return call(halt)
    with ThreadPoolExecutor(1) as pool:
        try:
            return awaited(pool.submit(call, halt))
        finally:
            halt[0] = 1


def awaited(future: Future[Value]) -> Value:
    """The future's result, unless `checkpoint` raises first."""
    while not wait([future], _POLL_SECONDS).done:
        checkpoint()
    return future.result()


@cache
def _controller() -> Any:
    return ThreadpoolController()


@cache
def _ships_with_numpy(library: str) -> bool:
    folder = Path(library).parent
    return folder.name == "numpy.libs" or folder.parent.name == "numpy"
