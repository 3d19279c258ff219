"""Running one command, with its wall time and its peak memory."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str
    was_stopped: bool
    errors: str = ""


def measure(
    command: Sequence[str | Path], limit: float, folder: Path, interrupt_at: float | None = None
) -> Run:
    """Kill the command after `limit` seconds, and send it Ctrl-C at `interrupt_at`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=errors, start_new_session=True
        )
        signals = {signal.SIGKILL: limit, signal.SIGINT: interrupt_at}
        timers = [
            threading.Timer(delay, os.killpg, (process.pid, number))
            for number, delay in signals.items()
            if delay is not None
        ]
        for timer in timers:
            timer.start()
        try:
            _, _, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            for timer in timers:
                timer.cancel()
        seconds = time.monotonic() - start
        output.seek(0)
        errors.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, output.read(), seconds >= limit, errors.read())
