"""Keeping native code off standard output."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

_STANDARD_OUTPUT = 1
_ONE_AT_A_TIME = threading.RLock()
"""Overlapping redirections would restore one another's sink."""


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what Python or native code prints. Solvers print some errors even when quiet."""
    with _ONE_AT_A_TIME, Path(os.devnull).open("w") as sink, redirect_stdout(sink):
        _flush_native_buffers()
        original = os.dup(_STANDARD_OUTPUT)
        try:
            os.dup2(sink.fileno(), _STANDARD_OUTPUT)
            yield
        finally:
            _flush_native_buffers()
            os.dup2(original, _STANDARD_OUTPUT)
            os.close(original)


def _flush_native_buffers() -> None:
    ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)
