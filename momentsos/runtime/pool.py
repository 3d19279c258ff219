"""Workers that stay for a whole run, beside a process that works too."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from momentsos.runtime.processes import ChildPool
from momentsos.runtime.threads import one_thread, thread_count
from momentsos.runtime.workers import Workers, capacity_of, run_call

Value = TypeVar("Value")

_IDLE_SECONDS = 3600.0
"""A child keeps what it has learned while this process does other work."""
_SWITCH_SECONDS = 2e-4
"""A thread reads each answer in pieces, and waits this long for the interpreter's lock before each
one. With Python's 5 ms, a child would spend much of its time waiting to be heard."""


class Pool:
    """An executor, or else children that start at the first call and again after one is lost."""

    def __init__(self, capacity: int, executor: Executor | None = None) -> None:
        self.capacity = capacity
        """How many calls run at once."""
        self._executor = executor
        self._children: ChildPool | None = None

    @staticmethod
    @contextmanager
    def of(workers: Workers) -> Iterator["Pool"]:
        """This process counts as one of the local workers. The children end with the block."""
        with ExitStack() as stack:
            if not workers.are_wanted:
                pool = Pool(0)
            elif workers.is_local:
                pool = Pool(workers.count - 1)
            else:
                executor = stack.enter_context(workers.executor())
                pool = Pool(capacity_of(executor), executor)
            stack.callback(pool._end_children)
            yield pool

    @property
    def is_local(self) -> bool:
        """Whether the workers share this machine's memory limit."""
        return self._executor is None

    def submit(self, call: Callable[[], Value]) -> Future[Value]:
        """Start a call. An executor that has broken or shut down raises."""
        if self._executor is not None:
            return self._executor.submit(run_call, call)
        try:
            return self._started_children().submit(call)
        except BrokenExecutor:
            self._end_children()
            return self._started_children().submit(call)

    def abandon(self, future: Future[Value]) -> None:
        """Say that a call's value is no longer wanted."""
        if self._executor is not None:
            future.cancel()

    @contextmanager
    def alongside(self) -> Iterator[None]:
        """For a block in which this process works while the calls run."""
        earlier = sys.getswitchinterval()
        sys.setswitchinterval(min(earlier, _SWITCH_SECONDS))
        try:
            with one_thread():
                yield
        finally:
            if earlier > _SWITCH_SECONDS:
                sys.setswitchinterval(earlier)

    def _started_children(self) -> ChildPool:
        if self._children is None:
            threads = max(1, thread_count() // (self.capacity + 1))
            self._children = ChildPool(self.capacity, threads, _IDLE_SECONDS)
        return self._children

    def _end_children(self) -> None:
        if self._children is not None:
            self._children.end()
            self._children = None
