"""Delivering Ctrl-C only where it can be handled, and ending a command where it cannot."""

import _thread
import inspect
import os
import select
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_FRAGILE_PACKAGES = frozenset(
    {"importlib", "_frozen_importlib", "_frozen_importlib_external", "llvmlite", "numba"}
)
"""An exception would leave a module half imported, or be lost in a callback of the compiler."""
_RETRY_SECONDS = 0.02
_PATIENCE_SECONDS = 1.5
"""How long a command waits for Ctrl-C to be delivered. The pieces of long steps are shorter."""
INTERRUPTED_STATUS = 128 + signal.SIGINT
_delivered = threading.Event()
_last_actions: list[Callable[[], object]] = []


class _Handler:
    """Raises KeyboardInterrupt, but waits until an import or a compilation has ended."""

    def __init__(self) -> None:
        # The caller may itself be a module that is being imported.
        self._depth = _fragile_depth(inspect.currentframe())
        self._retry: threading.Timer | None = None
        self._is_closed = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self._is_closed:
            return
        if self._retry is not None:
            self._retry.cancel()
        if _fragile_depth(frame) <= self._depth:
            _delivered.set()
            raise KeyboardInterrupt
        self._retry = threading.Timer(_RETRY_SECONDS, _interrupt_again)
        self._retry.start()

    def close(self) -> None:
        """Drop an interrupt that is still waiting, as the work that it would stop has ended."""
        self._is_closed = True
        if self._retry is not None:
            self._retry.cancel()
            self._retry.join()


def _fragile_depth(frame: FrameType | None) -> int:
    depth = 0
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        # Python prints an exception in a finalizer, and goes on.
        if package in _FRAGILE_PACKAGES or frame.f_code.co_name == "__del__":
            depth += 1
        frame = frame.f_back
    return depth


def _interrupt_again() -> None:
    if hasattr(signal, "pthread_kill"):  # only a real signal ends a blocking call
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def safe_interrupts() -> Iterator[None]:
    """Make Ctrl-C wait for an import or a compilation. A program's own handler is left alone."""
    if not _is_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    handler = _Handler()
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        handler.close()
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C sets the event, for a callback to read. An exception could not cross the solver."""
    pressed = threading.Event()
    earlier = signal.getsignal(signal.SIGINT)
    would_raise = earlier is signal.default_int_handler or isinstance(earlier, _Handler)
    if not (_is_main_thread() and would_raise):
        yield pressed
        return

    def note(*_: object) -> None:
        pressed.set()
        _delivered.set()

    signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, earlier)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Make Ctrl-C wait for the end of a short block, which leaves data whole only at its end."""
    with deferred_interrupt() as pressed:
        yield
    if pressed.is_set():
        raise KeyboardInterrupt


@contextmanager
def forced_exit() -> Iterator[None]:
    """End the process if a compilation or a native call holds up Ctrl-C for long.

    It is for the main thread of a command, inside `safe_interrupts`. A signal writes its number
    to a socket even while that thread runs no Python, and another thread reads it there.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    watcher = threading.Thread(target=_watch, args=(reader,), daemon=True)
    with reader, writer:
        earlier = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        watcher.start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(earlier)
            writer.close()
            _delivered.set()
            watcher.join()


def _watch(reader: socket.socket) -> None:
    while numbers := reader.recv(1):
        if signal.SIGINT in numbers and not _delivered.wait(_PATIENCE_SECONDS):
            try:
                for action in reversed(_last_actions):
                    action()
            finally:
                os._exit(INTERRUPTED_STATUS)
        # The retries of an interrupt that has been delivered are no new ones.
        if not select.select([reader], [], [], 0)[0]:
            _delivered.clear()


@contextmanager
def on_forced_exit(action: Callable[[], object]) -> Iterator[None]:
    """Have another thread do this if the process is ended inside the block, innermost first."""
    _last_actions.append(action)
    try:
        yield
    finally:
        _last_actions.remove(action)


@contextmanager
def cleaned_up_by(action: Callable[[], object]) -> Iterator[None]:
    """Do this however the block ends, also by a forced exit."""
    with on_forced_exit(action):
        try:
            yield
        finally:
            action()
