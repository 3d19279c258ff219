"""Starting a command. Nothing heavy is imported here, so that Ctrl-C is handled from the start."""

import gc
import os
import signal
import sys
from importlib import import_module
from types import FunctionType

from momentsos.runtime.warmth import begin_command

_STANDARD_STREAMS = ("stdin", "stdout", "stderr")
_COLLECTION_INTERVALS = (20_000, 10, 10)
"""Python's first one, of 700 objects, would search for garbage all the time while SciPy loads."""
_STACK_SLOTS = 2**16
"""CPython keeps frames in 16 kB chunks, and maps and unmaps one at each call that crosses into it:
some 10,000 times while Numba loads. One frame this large gets a chunk with room for all others."""


def launch(module: str) -> None:
    """Import a module and run its `main`, as the whole life of this process."""
    roomy = _run.__code__.replace(co_stacksize=_STACK_SLOTS)
    FunctionType(roomy, globals())(module)


def _run(module: str) -> None:
    _open_closed_streams()
    handler = signal.getsignal(signal.SIGINT)
    # Before and after the command there is nothing to save, so Ctrl-C just ends the process.
    outside = signal.SIG_DFL if handler is signal.default_int_handler else handler
    signal.signal(signal.SIGINT, outside)
    gc.set_threshold(*_COLLECTION_INTERVALS)
    begin_command()
    main = import_module(module).main
    try:
        signal.signal(signal.SIGINT, handler)
        main(is_whole_process=True)
    finally:
        signal.signal(signal.SIGINT, outside)


def _open_closed_streams() -> None:
    """Or else the next file to be opened would get their number, and what is printed."""
    for descriptor, name in enumerate(_STANDARD_STREAMS):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "r" if name == "stdin" else "w"))
