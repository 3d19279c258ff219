"""What the machine, or the container, has to offer."""

import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_LOAD_SECONDS = 0.2
"""The system counts busy time in hundredths of a second, so a shorter look is too coarse."""


def resident_bytes() -> int:
    """The memory that this process holds now."""
    return int(_process(os.getpid()).memory_info().rss)


@cache
def _process(number: int) -> psutil.Process:
    return psutil.Process(number)


@cache
def memory_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or the limit of a container or a batch job if that is less."""
    limits = [psutil.virtual_memory().total]
    for folder in control_groups("memory", root):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # "max" stands for no limit
                limits.append(int((folder / name).read_text(encoding="ascii")))
    return min(limits)


def cpu_quota(root: Path = Path("/")) -> float:
    """The cores' worth of time that a container or a batch job gets, rounded up; or infinity."""
    quotas = [math.inf]
    for folder in control_groups("cpu", root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # "max" stands for no limit, and so does -1
                text = " ".join((folder / name).read_text(encoding="ascii") for name in names)
                quota, period = map(int, text.split())
                quotas.append(math.ceil(quota / period) if quota > 0 else math.inf)
    return min(quotas)


class Load:
    """Watches how much of this process's cores other processes use."""

    def __init__(self) -> None:
        self._since = time.perf_counter()
        self._free, self._foreign = _foreign_seconds()

    def free_cores(self) -> int:
        """The cores that others have left idle since the last look, and at least 1."""
        if (seconds := time.perf_counter() - self._since) > _LOAD_SECONDS:
            self._since += seconds
            cores, foreign = _foreign_seconds()
            taken = round(max(foreign - self._foreign, 0.0) / seconds)
            self._free = max(cores - taken, 1)
            self._foreign = foreign
        return self._free


def _foreign_seconds() -> tuple[int, float]:
    """How many cores this process may use, and how long they have worked for others."""
    times = []
    with suppress(OSError):  # a sandbox may hide them
        times = psutil.cpu_times(percpu=True)
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else range(os.cpu_count() or 1)
    ours = [times[core] for core in cores if core < len(times)]
    busy = sum(core.user + core.system + getattr(core, "nice", 0.0) for core in ours)
    return len(cores), busy - time.process_time()


def control_groups(controller: str, root: Path = Path("/")) -> Iterator[Path]:
    """The folders of Linux's cgroups, of either version, whose limits hold for this process."""
    listing = root / "proc/self/cgroup"
    if not listing.exists():
        return
    for line in listing.read_text(errors="surrogateescape").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            # A container often sees its own group at the top, and a parent's limit holds too.
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / level
