"""Where the time of a run goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

STAGES = ("reading", "presolve", "assembly", "solver", "proof", "points", "other")


class Stopwatch:
    """Each moment counts for the innermost stage only."""

    def __init__(self) -> None:
        self._seconds, self._since = dict.fromkeys(STAGES, 0.0), time.monotonic()
        self._stage = "other"

    def switch(self, stage: str) -> str:
        """Returns the stage that ends."""
        now, ended = time.monotonic(), self._stage
        self._seconds[ended] += now - self._since
        self._stage, self._since = stage, now
        return ended

    @property
    def seconds(self) -> dict[str, float]:
        self.switch(self._stage)
        return dict(self._seconds)


_running: ContextVar[tuple[Stopwatch, ...]] = ContextVar("stopwatches", default=())


@contextmanager
def timing() -> Iterator[Stopwatch]:
    """Time the stages of all that this thread does inside."""
    watch = Stopwatch()
    token = _running.set((*_running.get(), watch))
    try:
        yield watch
    finally:
        _running.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Also a decorator."""
    earlier = [(watch, watch.switch(name)) for watch in _running.get()]
    try:
        yield
    finally:
        for watch, ended in earlier:
            watch.switch(ended)
