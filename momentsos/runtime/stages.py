"""Where the time of a run goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from momentsos.runtime.context import holding

STAGES = ("reading", "presolve", "assembly", "solver", "proof", "points", "other")


class Stopwatch:
    """The wall time of each stage. A moment counts for the innermost stage only."""

    def __init__(self) -> None:
        self._seconds = dict.fromkeys(STAGES, 0.0)
        self._since = time.perf_counter()
        self._stage = "other"

    def switch(self, stage: str) -> str:
        """Begin a stage, and give the name of the one that ends."""
        now = time.perf_counter()
        ended = self._stage
        self._seconds[ended] += now - self._since
        self._stage = stage
        self._since = now
        return ended

    @property
    def seconds(self) -> dict[str, float]:
        """The time that each stage has had so far."""
        self.switch(self._stage)
        return dict(self._seconds)


_running: ContextVar[tuple[Stopwatch, ...]] = ContextVar("stopwatches", default=())


@contextmanager
def timing() -> Iterator[Stopwatch]:
    """Time the stages of all that this thread does inside."""
    watch = Stopwatch()
    with holding(_running, (*_running.get(), watch)):
        yield watch


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Count the time of a block, or of a decorated function, for this stage."""
    earlier = [(watch, watch.switch(name)) for watch in _running.get()]
    try:
        yield
    finally:
        for watch, ended in earlier:
            watch.switch(ended)
