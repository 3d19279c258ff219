"""One instance at one setting: solving it, and the record of how that went."""

import json
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import psutil

from momentsos.errors import InputError, TooLargeError
from momentsos.experiments.isolation import Children
from momentsos.model.graphs import maxcut
from momentsos.runtime.processes import CrashError
from momentsos.runtime.stages import timing
from momentsos.search.api import solve

Record = dict[str, Any]
FAILURES = ("refused", "out of memory", "timed out", "crashed")
FIELDS = (
    *("status", "stopped", "sense", "bound", "estimate", "value", "gap", "message"),
    *("blocks", "witness", "relaxation", "solver", "subsets", "function"),
)
REVISION = 2
"""Of what a row's status, point and gap mean. Rows of revision 1 do not state theirs."""
_SECONDS_PER_SAMPLE = 0.01
_VERSION = version("momentsos")


@dataclass(frozen=True)
class Cell:
    solve: Callable[[], Record]
    """Gives the fields of a row."""
    timeout: float | None
    children: Children

    def __call__(self) -> Record:
        start = time.monotonic()
        try:
            record = self.children.call(_load_kernels, partial(_measured, self.solve), self.timeout)
        except TimeoutError:
            record = failure("timed out", f"it was ended after {self.timeout:g} s")
        except CrashError as error:
            is_killed = "SIGKILL" in str(error)
            cause = "the process was killed, as the system does when memory runs out"
            record = (
                failure("out of memory", cause) if is_killed else failure("crashed", str(error))
            )
        return {"seconds": time.monotonic() - start} | record


def failure(status: str, message: str) -> Record:
    return {"status": status, "message": " ".join(message.split()), "version": _VERSION}


def _kept(fields: Record) -> Record:
    """As the journal will give them back. Two names are also those of options."""
    names = {"solver": "solver_used", "subsets": "subsets_used"}
    record = {names.get(name, name): fields.get(name) for name in FIELDS}
    return dict(json.loads(json.dumps(record)), version=_VERSION)


@cache
def _load_kernels() -> None:
    """Or else the first cell of a process would seem a second slower than its like."""
    cycle = maxcut(np.roll(np.eye(5), 1, axis=0) + np.roll(np.eye(5), -1, axis=0))
    solve(cycle, level=3)
    solve(cycle, order=1, solver="lowrank")


def _measured(work: Callable[[], Record]) -> Record:
    with _peak_memory() as peak, timing() as watch:
        try:
            record = _kept(work())
        except (TooLargeError, MemoryError) as error:
            record = failure("out of memory", str(error))
        except InputError as error:
            record = failure("refused", str(error))
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            record = failure("crashed", f"{error!r} in {place.name}, line {place.lineno}")
        stages = watch.seconds
    return record | {"seconds": sum(stages.values()), "stages": stages, "megabytes": peak[0] / 1e6}


@contextmanager
def _peak_memory() -> Iterator[list[int]]:
    """Sampled, since the system's own peak is that of all the cells that the process has run."""
    process, done = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(_SECONDS_PER_SAMPLE):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
