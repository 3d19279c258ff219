"""Child processes that leave Ctrl-C to their parent, and end when it does."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.util import Finalize
from typing import Any, TypeVar

import psutil

Value = TypeVar("Value")

_PR_SET_PDEATHSIG = 1
_WATCH_SECONDS = 0.3
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_former_daemons: set[int] = set()
_changing_environment = threading.Lock()


class CrashError(Exception):
    """A child ended without an answer."""


def is_pool_worker() -> bool:
    """Whether this process belongs to a `multiprocessing.Pool` or to Dask, which fill the cores."""
    return multiprocessing.current_process().daemon or os.getpid() in _former_daemons


class ChildPool:
    """Processes for one thread of one process to use. They start on demand and end when idle."""

    def __init__(self, count: int, threads: int, idle_seconds: float) -> None:
        import loky  # most runs start no process

        if multiprocessing.current_process().daemon:
            # A daemon may have no children, lest they outlive it. Ours end with their parent.
            _former_daemons.add(os.getpid())
            multiprocessing.current_process().daemon = False
        with _changing_environment:
            _start_quiet_trackers()
        environment = dict.fromkeys(_THREAD_VARIABLES, str(threads))
        # loky would take the memory of one large SDP for a leak.
        environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e12"
        self._executor = loky.ProcessPoolExecutor(
            count,
            timeout=idle_seconds,
            initializer=_follow_parent,
            initargs=(os.getpid(),),
            env=environment,
        )
        # A process that exits would first wait for its idle children.
        self._end = Finalize(self, self._executor.shutdown, (True, True), exitpriority=100)

    def submit(self, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
        """Start a call. It cannot be cancelled, except by `end`."""
        with _interrupts_blocked():
            future: Future[Value] = self._executor.submit(function, *arguments)
        return future

    def call(self, function: Callable[[], Value], seconds: float | None = None) -> Value:
        """The function's value. After TimeoutError or CrashError the pool must be ended."""
        import loky

        try:
            return self.submit(function).result(seconds)
        except loky.BrokenProcessPool as error:
            raise CrashError(str(error)) from None

    def end(self) -> None:
        """Kill the processes."""
        self._end()


class ThreadPools:
    """A pool for each calling thread, kept for its next call, as starting takes a second."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._pools: dict[tuple[int, threading.Thread], tuple[tuple[int, int], ChildPool]] = {}

    @contextmanager
    def borrowed(self, count: int, threads: int) -> Iterator[ChildPool]:
        """This thread's pool. After an exception in the block, the next use gets a new one."""
        # A forked process inherits the pools, and cannot use them.
        caller = (os.getpid(), threading.current_thread())
        size = (count, threads)
        for user, (kept_size, _) in list(self._pools.items()):
            if not user[1].is_alive() or (user == caller and kept_size != size):
                self._end(user)
        if caller not in self._pools:
            self._pools[caller] = size, ChildPool(count, threads, self._idle_seconds)
        try:
            yield self._pools[caller][1]
        except BaseException:
            self._end(caller)
            raise

    def end(self) -> None:
        """Kill the processes of every thread."""
        for user in list(self._pools):
            self._end(user)

    def _end(self, user: tuple[int, threading.Thread]) -> None:
        if kept := self._pools.pop(user, None):
            kept[1].end()


def _start_quiet_trackers() -> None:
    """Two helpers remove the semaphores of a process that was killed, and would warn of that.

    Starting them later would also lift the mask of `_interrupts_blocked`.
    """
    from loky.backend import resource_tracker as loky_tracker

    earlier = os.environ.get("PYTHONWARNINGS")
    os.environ["PYTHONWARNINGS"] = "ignore"
    try:
        loky_tracker.ensure_running()
        if sys.platform != "win32":
            resource_tracker.ensure_running()
    finally:
        os.environ.pop("PYTHONWARNINGS")
        if earlier is not None:
            os.environ["PYTHONWARNINGS"] = earlier


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """A child inherits the mask, so Ctrl-C cannot reach it while it is still importing."""
    if sys.platform == "win32":
        yield
        return
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _follow_parent(parent: int) -> None:
    """Ctrl-C is the parent's business; a job that it cut short would pass for a result."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        # This also ends native code that holds the interpreter's lock. It fires when the thread
        # that started the child ends, which is why threads do not share a pool.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))

    def watch() -> None:
        process = psutil.Process()
        while process.ppid() == parent and psutil.pid_exists(parent):
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
