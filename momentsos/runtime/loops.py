"""Checkpoints for a plain Python loop."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from momentsos.runtime.budget import checkpoint

Item = TypeVar("Item")
_ITEMS_BETWEEN_MEMORY_CHECKS = 4096
_HEADROOM = 2e7
"""Bytes that so many items are not expected to take."""


def paced(items: Iterable[Item], what: str) -> Iterator[Item]:
    """The items, with a look at the time before each, and at the memory now and then."""
    for count, item in enumerate(items, 1):
        checkpoint(size=0.0 if count % _ITEMS_BETWEEN_MEMORY_CHECKS else _HEADROOM, what=what)
        yield item
