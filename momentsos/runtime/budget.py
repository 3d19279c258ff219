"""A run's time, memory, threads and cancellation. No other module reads the clock for a limit.

A strategy holds a `Budget` and asks it what is left. Code far below, which has no partial result
to return, calls `checkpoint` before each costly step, and so is stopped by an exception.
"""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from copy import copy
from enum import StrEnum
from typing import NamedTuple

from momentsos.errors import TooLargeError
from momentsos.runtime import machine
from momentsos.runtime.clock import CLOCK
from momentsos.runtime.context import holding
from momentsos.validation import require_limits

DEFAULT_TIME_LIMIT = 60.0
"""Seconds, for a run that has no natural end."""
_RESERVE_SHARE = 0.03
_MOST_RESERVE = 2.0
"""A share of the time limit, up to these seconds, is kept for the last proof and the report."""
_GRACE = 0.5
"""Seconds by which a step may overrun, so that even the shortest limit gets a cheap answer."""
_WRAP_UP = 0.2
"""Seconds that the last proof and the last point get, even after Ctrl-C or an overrun."""
_DEFAULT_MEMORY_SHARE = 0.8
_LIBRARY_BYTES = 3e7
_NUMBA_BYTES = 7e7
"""Parts of SciPy, and often Numba, load during a run. That is start-up, and no part of the job."""
_NEGLIGIBLE_BYTES = 1e7
"""A request this small is not worth asking the system what the run already holds."""


class Stopped(StrEnum):
    """Why a computation ended."""

    CONVERGED = "converged"
    TIME_LIMIT = "time limit"
    STALLED = "stalled"
    MEMORY = "memory"
    INTERRUPTED = "interrupted"

    @staticmethod
    def by(error: BaseException) -> Stopped:
        """The reason to report for one of the three exceptions that `checkpoint` raises."""
        if isinstance(error, KeyboardInterrupt):
            return Stopped.INTERRUPTED
        return Stopped.MEMORY if isinstance(error, TooLargeError) else Stopped.TIME_LIMIT

    @property
    def is_cut_short(self) -> bool:
        """Whether more time could have led further."""
        return self in (Stopped.TIME_LIMIT, Stopped.INTERRUPTED)


class OutOfTimeError(Exception):
    """The budget ran out in work that has no partial result, such as stating a large problem."""

    def __str__(self) -> str:
        return "the budget has no time for this step"


class OutOfMemoryError(TooLargeError):
    """A step does not fit the budget's memory. That says nothing about its input being wrong."""


UNAFFORDABLE = (OutOfTimeError, TooLargeError)
"""What a step raises if it does not fit the budget."""


class Cost(NamedTuple):
    """What a step is expected to take, in the order of the arguments of `checkpoint`."""

    seconds: float
    size: float
    """The peak, in bytes."""


class Budget:
    """Limits that start now. `memory_limit` is in gigabytes, on top of what the process holds.

    `clock` gives the time in seconds; by default it stands still while a kernel is compiled.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        *,
        clock: Callable[[], float] = CLOCK.read,
    ) -> None:
        require_limits(time_limit, memory_limit)
        self._clock = clock
        self._start = clock()
        self._deadline = math.inf if time_limit is None else self._start + time_limit
        self._cancelled = threading.Event()
        self._resident_at_start = machine.resident_bytes()
        self._bytes = None if memory_limit is None else memory_limit * 1e9
        self._outer: Budget | None = None
        """A budget with a larger memory limit and an earlier baseline, which holds as well."""

    def child(self, time_limit: float | None = None, memory_limit: float | None = None) -> Budget:
        """A part of this budget that starts now. Cancelling either one cancels both."""
        part = copy(self)
        part._start = self._clock()
        if time_limit is not None:
            part._deadline = min(self._deadline, part._start + time_limit)
        if memory_limit is not None and memory_limit * 1e9 < (self._bytes or math.inf):
            part._bytes = memory_limit * 1e9
            part._resident_at_start = machine.resident_bytes()
            part._outer = self if self._bytes else None
        return part

    def share(self, fraction: float) -> Budget:
        """A child with this fraction of the time that is left."""
        return self.child(fraction * self.left)

    def ending_earlier(self, seconds: float) -> Budget:
        """The same budget, with that much less time."""
        part = copy(self)
        part._deadline -= seconds
        return part

    def reserving(self, seconds: float = 0.0) -> Budget:
        """The same budget, ending early enough to finish up. `seconds` adds to the reserve."""
        return self.ending_earlier(min(_RESERVE_SHARE * self.total, _MOST_RESERVE) + seconds)

    def wrap_up(self) -> Budget:
        """A budget for making a result of what is known. It has a moment left in any case."""
        part = copy(self)
        part._cancelled = threading.Event() if self.is_cancelled else self._cancelled
        part._deadline = self._clock() + max(self.left, _WRAP_UP)
        return part

    def applied(self) -> AbstractContextManager[Budget]:
        """Hold all that this thread solves inside the `with` block to this budget."""
        return holding(_applied, self)

    @property
    def total(self) -> float:
        """The seconds from its start to its end."""
        return max(self._deadline - self._start, 0.0)

    @property
    def elapsed(self) -> float:
        """The seconds since its start."""
        return self._clock() - self._start

    @property
    def left(self) -> float:
        """The seconds to its end, and 0 after that or once it is cancelled."""
        return 0.0 if self.is_cancelled else max(self._deadline - self._clock(), 0.0)

    def allows(self, seconds: float = 0.0) -> bool:
        """Whether a step of this length would end in time."""
        return seconds < self.left or self.left == math.inf

    def reason_to_stop(self, next_seconds: float = 0.0) -> Stopped | None:
        """Why a loop should not take its next step, if it should not."""
        if self.is_cancelled:
            return Stopped.INTERRUPTED
        return None if self.allows(next_seconds) else Stopped.TIME_LIMIT

    def require_time(self, seconds: float = 0.0) -> None:
        """Raise OutOfTimeError if a step would end well past the deadline."""
        self.raise_if_cancelled()
        if self._clock() + seconds > self._deadline + _GRACE:
            raise OutOfTimeError

    def cancel(self) -> None:
        """Stop the work as Ctrl-C does. Any thread may call this."""
        self._cancelled.set()

    @property
    def is_cancelled(self) -> bool:
        """Whether `cancel` was called, or Ctrl-C ended a run within this budget."""
        return self._cancelled.is_set()

    def raise_if_cancelled(self) -> None:
        """Raise KeyboardInterrupt, for a caller that must not use an interrupted result."""
        if self.is_cancelled:
            raise KeyboardInterrupt

    @property
    def memory(self) -> float:
        """The limit in bytes. By default most of the machine's memory, or of the container's."""
        return self._bytes or _DEFAULT_MEMORY_SHARE * machine.memory_bytes()

    @property
    def memory_left(self) -> float:
        """The limit, less what the process has come to hold since the run began."""
        libraries = _LIBRARY_BYTES + (_NUMBA_BYTES if "numba" in sys.modules else 0.0)
        held = machine.resident_bytes() - self._resident_at_start - libraries
        left = self.memory - max(held, 0.0)
        return min(left, self._outer.memory_left) if self._outer else left

    def fits(self, size: float) -> bool:
        """Whether this many more bytes may be taken."""
        return size <= (self.memory if size < _NEGLIGIBLE_BYTES else self.memory_left)

    def require_memory(self, size: float, what: str, advice: str = "") -> None:
        """Raise OutOfMemoryError unless `size` more bytes fit. `what` is the message's subject."""
        if not self.fits(size):
            need = f"{what} would need about {_gigabytes(size)} GB"
            if size <= self.memory:
                need += f" on top of the {_gigabytes(self.memory - self.memory_left)} GB in use"
            message = f"{need}, and the limit is {self.memory / 1e9:.3g} GB. {advice}"
            raise OutOfMemoryError(message.strip())

    @property
    def threads(self) -> int:
        """How many threads the work may keep busy."""
        from momentsos.runtime.threads import thread_count  # it loads SciPy

        return thread_count()


_applied: ContextVar[Budget | None] = ContextVar("budget", default=None)


def current_budget() -> Budget:
    """The budget that applies to this thread; outside any run, a new one with the defaults."""
    return _applied.get() or Budget()


@contextmanager
def without_deadline(*, is_cancellable: bool = False) -> Iterator[None]:
    """Lift the time limit, and keep the memory limit, where half the work is no answer.

    The work also goes on in a cancelled budget, since a result is still to be made after Ctrl-C.
    Long work that no result waits for, such as a sweep or reading a file, says `is_cancellable`.
    This is also a decorator.
    """
    part = current_budget().child()
    part._deadline = math.inf
    if not is_cancellable:
        part._cancelled = threading.Event()
    with part.applied():
        yield


def checkpoint(seconds: float = 0.0, size: float = 0.0, what: str = "the next step") -> None:
    """Before a step of about that many seconds and bytes, raise unless the run can afford it."""
    budget = _applied.get()
    if size > _NEGLIGIBLE_BYTES:
        (budget or Budget()).require_memory(size, what)
    if budget is not None:
        budget.require_time(seconds)


def _gigabytes(size: float) -> str:
    """Sizes of relaxations are integers that can be too large for a float."""
    digits = len(str(int(size))) - 10
    if digits >= 15:
        return f"10^{digits}"
    return f"{size / 1e9:,.0f}" if size >= 1e10 else f"{size / 1e9:.2g}"
