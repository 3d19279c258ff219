"""Reusing the work that depends only on a problem's structure.

A remembered function is pure, and is looked up by the bytes of its arguments. So a value that is
reused is the one that would have been computed, whatever else has changed.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

_MOST_BYTES = 64_000_000
_BYTES_PER_ENTRY = 1000
"""For the objects around its arrays."""
_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


class Memo:
    """Values by key. When it is full, those that were used longest ago go."""

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self.size = 0
        self.misses = 0
        self._most_bytes = most_bytes
        self._entries: dict[Any, tuple[Any, int]] = {}
        self._lock = threading.Lock()

    def value(self, inputs: Any, compute: Callable[[], Any]) -> Any:
        """What is kept for these inputs, or else what `compute` gives."""
        parts = _parts(inputs)
        if _bytes(parts) > self._most_bytes / 4:
            return compute()
        key = tuple(map(_content, parts))
        with self._lock:
            if (entry := self._entries.pop(key, None)) is not None:
                self._entries[key] = entry
                return entry[0]
        value = compute()
        size = _BYTES_PER_ENTRY + _bytes(parts) + _bytes(_parts(value))
        with self._lock:
            self.misses += 1
            if key not in self._entries:
                self._entries[key] = value, size
                self.size += size
            while self.size > self._most_bytes:
                self.size -= self._entries.pop(next(iter(self._entries)))[1]
        return value


_current: ContextVar[Memo | None] = ContextVar("memo", default=None)


@contextmanager
def remembering(memo: Memo | None) -> Iterator[None]:
    """Within this, remembered functions use the memo, unless they have one already."""
    token = _current.set(_current.get() or memo)
    try:
        yield
    finally:
        _current.reset(token)


def recalled(inputs: Callable[[], Any], compute: Callable[[], _Value]) -> _Value:
    """What `compute` gives, which must follow from the inputs and which nobody may change.

    Inputs are arrays and hashable values, in lists and dataclasses. They are listed only if needed.
    """
    if (memo := _current.get()) is None:
        return compute()
    value: _Value = memo.value(inputs(), compute)
    return value


def remembered(function: Callable[_Arguments, _Value]) -> Callable[_Arguments, _Value]:
    """The same for a pure function, whose inputs are its arguments."""

    @wraps(function)
    def looked_up(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Value:
        return recalled(
            lambda: [function, args, list(keywords.items())], lambda: function(*args, **keywords)
        )

    return looked_up


def _parts(value: Any, parts: list[Any] | None = None) -> list[Any]:
    """The arrays and plain values in it, each list after its length."""
    parts = [] if parts is None else parts
    if not isinstance(value, list | tuple):
        if (names := _field_names(type(value))) is None:  # type: ignore[arg-type]
            parts.append(value)
            return parts
        value = [getattr(value, name) for name in names]
    parts.append(len(value))
    for member in value:
        if type(member) is np.ndarray:
            parts.append(member)
        else:
            _parts(member, parts)
    return parts


@cache
def _field_names(kind: type) -> list[str] | None:
    return [field.name for field in fields(kind)] if is_dataclass(kind) else None


def _content(part: Any) -> Any:
    return (part.dtype.str, part.shape, part.tobytes()) if isinstance(part, np.ndarray) else part


def _bytes(parts: list[Any]) -> int:
    return sum(part.nbytes for part in parts if isinstance(part, np.ndarray))
