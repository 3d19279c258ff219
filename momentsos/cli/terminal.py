"""Printing to streams that may be closed, full, or unable to encode a name."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from momentsos.errors import printable


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def remark(text: str) -> None:
    """Print to standard error. Failing to do so must not end the run."""
    with suppress(OSError):
        print(printable_lines(text), file=sys.stderr, flush=True)


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Escape what the console cannot encode, and drop at the end what cannot be written."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:
                # Python flushes once more as it exits, and would complain.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
