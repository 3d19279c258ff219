"""Checks of a user's keywords, each with a message that names the keyword."""

import math
import sys
from collections.abc import Hashable, Iterable
from numbers import Integral, Real
from typing import Any

from momentsos.errors import InputError


def require_known(keywords: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a keyword that is not among the known ones, and list those."""
    known = list(known)
    for name in keywords:
        if name not in known:
            raise InputError(f"unknown option {name!r}; the options are {', '.join(known)}")


def require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse all but the choices. None may be among them, and is then not listed."""
    if not isinstance(value, Hashable) or value not in choices:
        names = ", ".join(str(choice) for choice in choices if choice is not None)
        raise InputError(f"{name} must be one of {names}, not {value!r}")


def require_whole(name: str, value: Any, least: int, most: int, *, optional: bool = False) -> None:
    """Refuse all but a whole number in this range, or None if it is optional."""
    if value is None and optional:
        return
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def require_positive(
    name: str, value: Any, most: float = math.inf, *, optional: bool = False
) -> None:
    """Refuse all but a positive number up to `most`, or None if it is optional."""
    if value is None and optional:
        return
    is_number = isinstance(value, Real)
    if not is_number or not (0 < value <= min(most, sys.float_info.max) or value == most):
        limit = "" if math.isinf(most) else f" of at most {most:g}"
        raise InputError(f"{name} must be a positive number{limit}, not {value!r}")


def require_limits(time_limit: Any, memory_limit: Any) -> None:
    """Refuse limits that are neither None nor positive numbers."""
    require_positive("time_limit", time_limit, optional=True)
    require_positive("memory_limit", memory_limit, optional=True)
