"""A temporary file for bytes that need not stay in memory."""

import shutil
import tempfile
import threading
import weakref
from typing import IO, NamedTuple

from momentsos.errors import InputError

_RESERVED_BYTES = 2**28
"""The free space that is left to other files."""


class Extent(NamedTuple):
    """Where some bytes lie in a spool."""

    start: int
    length: int


class Spool:
    """Its file is made at the first write, has no name, and goes when the spool does."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._end = 0
        self._lock = threading.Lock()

    def write(self, data: bytes) -> Extent | None:
        """Store the bytes. None says that there is no room, so the caller has to keep them."""
        try:
            if shutil.disk_usage(tempfile.gettempdir()).free < len(data) + _RESERVED_BYTES:
                return None
            with self._lock:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                start = self._file.seek(self._end)
                if self._file.write(data) != len(data):
                    return None
                self._end += len(data)
        except OSError:
            return None
        return Extent(start, len(data))

    def read(self, extent: Extent) -> bytes:
        """The bytes that were stored there."""
        assert self._file is not None
        try:
            with self._lock:
                self._file.seek(extent.start)
                return self._file.read(extent.length)
        except OSError as error:
            raise InputError(f"a temporary file cannot be read: {error.strerror}") from None
