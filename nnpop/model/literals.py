"""A user's radii, centres, ends and weights, which mean the decimals or fractions typed."""

from fractions import Fraction
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, as_typed

fractions = np.vectorize(Fraction, otypes=[object])


def typed(data: Any, what: str, *, allow_infinite: bool = False) -> Enclosure:
    """Enclose what was typed. Computed numbers come as an enclosure, and stay as they are."""
    if isinstance(data, Enclosure):
        return data
    return as_typed(data, what, allow_infinite=allow_infinite)


def spread(numbers: Enclosure, size: int) -> Enclosure:
    """A vector of that size, from one number or from as many."""
    return numbers.ravel()[np.broadcast_to(np.arange(numbers.mid.size), size)]


def as_flags(given: Any, size: int, what: str) -> Bools:
    """That many truth values, from one or from as many."""
    flags = np.asarray(given)
    if flags.size not in (1, size) or (flags.size and flags.dtype != bool):
        raise InputError(f"{what} must be True or False, or {size} of those")
    return np.broadcast_to(flags.astype(bool).ravel(), size)


def holds(values: Any, strict: Bools) -> bool:
    """Whether all values are at most 0, and below 0 where that is marked."""
    return bool(np.where(strict, values < 0, values <= 0).all())


def shown(number: float) -> str:
    """The shortest text that reads back as the same double."""
    return repr(float(number)).removesuffix(".0")


def listed(values: Floats, most: int = 4) -> str:
    """The first entries, which read back as the same doubles, and how many there are."""
    entries = [repr(value) for value in values.ravel()[:most].tolist()]
    if values.size > most:
        entries.append(f"... ({values.size:,} in all)")
    return f"[{', '.join(entries)}]"
