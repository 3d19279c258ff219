"""Checkpoints for steps and loops that may be of any size."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from momentsos.runtime.budget import checkpoint

Item = TypeVar("Item")

_NOTICEABLE_SECONDS = 0.02
_NOTICEABLE_BYTES = 1e7
_ITEMS_BETWEEN_MEMORY_CHECKS = 4096
_HEADROOM = 2e7
"""Bytes that so many items are not expected to take."""


def checkpoint_if_large(seconds: float, size: float, what: str) -> None:
    """Call `checkpoint`, unless the step is so small that it may run even after the deadline."""
    if seconds > _NOTICEABLE_SECONDS or size > _NOTICEABLE_BYTES:
        checkpoint(seconds, size, what)


def pieces(count: int, length: float) -> Iterator[slice]:
    """Cut range(count) into at least one slice, with a checkpoint before each of several."""
    step = max(int(length), 1)
    for start in range(0, max(count, 1), step):
        if count > step:
            checkpoint()
        yield slice(start, start + step)


def paced(items: Iterable[Item], what: str) -> Iterator[Item]:
    """The items, with a look at the time before each, and at the memory now and then."""
    for count, item in enumerate(items, 1):
        checkpoint(size=0.0 if count % _ITEMS_BETWEEN_MEMORY_CHECKS else _HEADROOM, what=what)
        yield item
