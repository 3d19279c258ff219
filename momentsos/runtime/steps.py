"""Checkpoints for routines that see inputs of every size, and cost a small input nothing."""

from collections.abc import Iterator

from momentsos.runtime.budget import checkpoint

_NOTICEABLE_SECONDS = 0.02
_NOTICEABLE_BYTES = 1e7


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
