"""The ways in which the exact check ends without a proof."""

from collections.abc import Iterator
from contextlib import contextmanager


class RefutedError(Exception):
    """A step of the proof is wrong."""


class UndecidedError(Exception):
    """A step was neither proved nor found to be wrong."""


class TooSlowError(UndecidedError):
    """The next step is estimated to cost more than is left of the budget."""


def require(holds: object, complaint: str) -> None:
    """Raise RefutedError with this complaint unless the condition holds."""
    if not holds:
        raise RefutedError(complaint)


@contextmanager
def naming(step: str) -> Iterator[None]:
    """Put the name of a step before any complaint about it."""
    try:
        yield
    except TooSlowError:
        raise
    except (RefutedError, UndecidedError) as error:
        raise type(error)(f"{step}: {error}") from None
