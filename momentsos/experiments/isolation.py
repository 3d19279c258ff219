"""Running a function in a child process, so that its crash or overrun harms nothing else."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.util import Finalize
from typing import Any, TypeVar

import psutil

from momentsos.experiments.workers import worker_environment

Value = TypeVar("Value")

_IDLE_SECONDS = 30


class CrashError(Exception):
    """The child ended without an answer."""


class Children:
    """A child for each calling thread. It is kept for the next call, as starting takes a second."""

    def __init__(self, threads: int) -> None:
        self._threads, self._pools = threads, dict[int, Any]()

    def __reduce__(self) -> tuple[Callable[[], "Children"], tuple[()]]:
        """Another process has its own."""
        return _of_this_process, ()

    def call(
        self, prepare: Callable[[], None], function: Callable[[], Value], seconds: float | None
    ) -> Value:
        """Starting and preparing do not count toward the time.

        Raises TimeoutError or CrashError, and the next call then gets a new child.
        """
        import loky  # only sweeps pay for the import

        if (caller := threading.get_ident()) not in self._pools:
            # A worker of Dask is a daemon, which may have no children. Ours end with their parent.
            multiprocessing.current_process().daemon = False
            self._pools[caller] = loky.ProcessPoolExecutor(
                1,
                timeout=_IDLE_SECONDS,
                initializer=_follow_parent,
                initargs=(os.getpid(),),
                env=worker_environment(self._threads),
            )
        pool = self._pools[caller]
        try:
            pool.submit(prepare).result()
            value: Value = pool.submit(function).result(seconds)
        except (TimeoutError, loky.BrokenProcessPool) as error:
            self._pools.pop(caller, pool).shutdown(kill_workers=True)
            if isinstance(error, TimeoutError):
                raise
            raise CrashError(str(error)) from None
        return value

    def end(self) -> None:
        for caller in list(self._pools):
            with suppress(KeyError):
                self._pools.pop(caller).shutdown(kill_workers=True)


@cache
def _of_this_process() -> Children:
    children = Children(1)
    # A worker process that exits waits for its children.
    Finalize(children, children.end, exitpriority=100)
    return children


def _follow_parent(parent: int) -> None:
    """Ctrl-C is the parent's business; a cell that it cut short would pass for a result."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        process, never = psutil.Process(), threading.Event()
        while process.ppid() == parent and psutil.pid_exists(parent):
            never.wait(0.3)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
