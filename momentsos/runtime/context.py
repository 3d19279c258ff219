"""Setting a context variable for the length of a `with` block."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")


@contextmanager
def holding(variable: ContextVar[Any], value: Value) -> Iterator[Value]:
    """Give the variable this value inside the block, and its earlier one afterwards."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)
