"""The limits on what a file may unpack to, and the refusals that the readers share."""

from collections.abc import Iterator
from contextlib import contextmanager

from momentsos import InputError, TooLargeError

MAX_WIDTH = 5_000_000
MAX_UNPACKED_BYTES = 2**31


def require_width(count: int) -> None:
    """Refuse a layer with more values than the limit."""
    if count > MAX_WIDTH:
        raise TooLargeError(f"a layer of {count:,} values is past the limit of {MAX_WIDTH:,}")


def require_unpacked_size(size: int) -> None:
    """Refuse a file whose arrays take more bytes than the limit."""
    if size > MAX_UNPACKED_BYTES:
        raise TooLargeError(f"the arrays take more than the limit of {MAX_UNPACKED_BYTES:,} bytes")


def refuse_option(name: str, value: object, reason: str) -> None:
    """Refuse an option that is given, and say why it does not apply."""
    if value is not None:
        raise InputError(f"`{name}` does not apply: {reason}")


@contextmanager
def failing_as(message: str, kind: type[InputError] = InputError) -> Iterator[None]:
    """Turn whatever another library's parser or exporter raises into an InputError."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise kind(f"{message}: {cause}") from None
