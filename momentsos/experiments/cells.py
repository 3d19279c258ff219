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

import numpy as np
import psutil

from momentsos.errors import InputError, TooLargeError
from momentsos.files.layouts import Record
from momentsos.model.graphs import maxcut
from momentsos.runtime.budget import Budget
from momentsos.runtime.processes import CrashError, ThreadPools
from momentsos.runtime.stages import timing
from momentsos.runtime.workers import as_job
from momentsos.search.api import solve

FAILURES = ("refused", "out of memory", "timed out", "crashed")
FIELDS = (
    *("status", "stopped", "sense", "bound", "estimate", "value", "gap", "message"),
    *("blocks", "witness", "relaxation", "solver", "subsets", "function", "nodes"),
)
REVISION = 2
"""Of what a row's status, point and gap mean. Rows of revision 1 do not state theirs."""
_SECONDS_PER_SAMPLE = 0.01
_KILLED = "the process was killed, as the system does when memory runs out"
_VERSION = version("momentsos")

_IDLE_SECONDS = 30


@dataclass(frozen=True)
class Cell:
    """A call that solves in a child process, and gives a row's fields whatever happens there."""

    solve: Callable[[], Record]
    """Gives the fields of a row."""
    timeout: float | None
    memory_limit: float | None
    """Its share, which its own keywords may lower."""
    children: "Children"

    def __call__(self) -> Record:
        """Solve the cell, and give its record."""
        start = time.perf_counter()
        work = partial(_measured, self.solve, self.memory_limit)
        try:
            record = self.children.call(work, self.timeout)
        except TimeoutError:
            record = failure("timed out", f"it was ended after {self.timeout:g} s")
        except CrashError as error:
            record = failure("crashed", str(error))
            if "SIGKILL" in str(error):
                record = failure("out of memory", _KILLED)
        return {"seconds": time.perf_counter() - start} | record


def failure(status: str, message: str) -> Record:
    """The fields of a row that has no result."""
    return {"status": status, "message": " ".join(message.split()), "version": _VERSION}


def _kept(fields: Record) -> Record:
    """As the journal will give them back. Two names are also those of options."""
    names = {"solver": "solver_used", "subsets": "subsets_used"}
    record = {names.get(name, name): fields.get(name) for name in FIELDS}
    if "counts" in fields:
        record["counts"] = fields["counts"]
    return dict(json.loads(json.dumps(record)), version=_VERSION)


@cache
def _load_kernels() -> None:
    """Or else the first cell of a process would seem a second slower than its like."""
    for nodes, level in ((5, 3), (60, 0)):  # each is solved by another solver
        successors = np.roll(np.eye(nodes), 1, axis=0)
        solve(maxcut(successors + successors.T), level=level)


def _measured(work: Callable[[], Record], memory_limit: float | None) -> Record:
    budget = Budget(memory_limit=memory_limit)
    with _peak_memory() as peak, timing() as watch, budget.applied(), as_job():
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
    process = psutil.Process()
    done = threading.Event()
    peak = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(_SECONDS_PER_SAMPLE):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


class Children:
    """A process for each calling thread, so that a crash or an overrun harms no other cell."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pools = ThreadPools(_IDLE_SECONDS)
        self._has_ended = False

    def __reduce__(self) -> tuple[Callable[[], "Children"], tuple[()]]:
        """Another process has its own."""
        return _of_this_process, ()

    def call(self, function: Callable[[], Record], seconds: float | None) -> Record:
        """The function's value. Starting the child does not count toward the seconds.

        Raises TimeoutError or CrashError, and the next call then gets a new child.
        """
        with self._pools.borrowed(1, self._threads) as child:
            if self._has_ended:
                raise CrashError("the sweep has ended")
            child.call(_load_kernels)
            return child.call(function, seconds)

    def end(self) -> None:
        """Kill the children, and start no more."""
        self._has_ended = True
        self._pools.end()


@cache
def _of_this_process() -> Children:
    return Children(1)
