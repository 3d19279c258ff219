"""Running a function in a child process, so that its crash or overrun harms nothing else."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

from momentsos.runtime.processes import CrashError, ThreadPools

Value = TypeVar("Value")

_IDLE_SECONDS = 30


class Children:
    """A child for each calling thread."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pools = ThreadPools(_IDLE_SECONDS)
        self._has_ended = False

    def __reduce__(self) -> tuple[Callable[[], "Children"], tuple[()]]:
        """Another process has its own."""
        return _of_this_process, ()

    def call(
        self, prepare: Callable[[], None], function: Callable[[], Value], seconds: float | None
    ) -> Value:
        """Starting and preparing do not count toward the time.

        Raises TimeoutError or CrashError, and the next call then gets a new child.
        """
        with self._pools.borrowed(1, self._threads) as child:
            if self._has_ended:
                raise CrashError("the sweep has ended")
            child.call(prepare)
            return child.call(function, seconds)

    def end(self) -> None:
        """Kill the children, and start no more."""
        self._has_ended = True
        self._pools.end()


@cache
def _of_this_process() -> Children:
    return Children(1)
