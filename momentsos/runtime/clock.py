"""The clock that time limits go by. It stands still while Numba compiles, which happens once."""

import os
import threading
import time


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses = 0
        self._paused_at = 0.0
        self._skipped = 0.0

    def read(self) -> float:
        """Like `time.monotonic`, without the pauses."""
        with self._lock:
            return (self._paused_at if self._pauses else time.monotonic()) - self._skipped

    def pause(self) -> None:
        """Stop the clock until the matching `resume`. Pauses may nest."""
        with self._lock:
            if not self._pauses:
                self._paused_at = time.monotonic()
            self._pauses += 1

    def resume(self) -> None:
        """End one pause."""
        with self._lock:
            self._pauses -= 1
            if not self._pauses:
                self._skipped += time.monotonic() - self._paused_at

    def after_fork(self) -> None:
        """Forget the pauses and the lock of threads that the child does not have."""
        self._lock = threading.Lock()
        while self._pauses:
            self.resume()


CLOCK = _Clock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=CLOCK.after_fork)
