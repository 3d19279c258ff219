"""What the machine, or the container, has to offer."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil


def resident_bytes() -> int:
    """The memory that this process holds now."""
    return psutil.Process().memory_info().rss


@cache
def memory_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or the limit of a container or a batch job if that is less."""
    limits = [psutil.virtual_memory().total]
    for folder in control_groups("memory", root):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # "max" stands for no limit
                limits.append(int((folder / name).read_text(encoding="ascii")))
    return min(limits)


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
