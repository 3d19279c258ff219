"""A user's numbers, enclosed so that they mean what was typed.

A float that prints in at most 15 digits is taken for that decimal: no two such decimals share a
double, so it is the one that was typed. A longer float was computed, and is taken as it is.
"""

import sys
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import partial
from numbers import Rational
from typing import Any

import numpy as np

from momentsos.arrays import Bools, Floats, real_array
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.traced import Recipe, Traced, rounding_radii
from momentsos.runtime.steps import checkpoint_if_large, pieces

_SHORT_DIGITS = 15
_EXACT_INTEGERS = 2**53
_DECADES = np.array([float(f"1e{exponent}") for exponent in range(-8, 16)])
"""Between these, 15 digits are a whole number over a power of ten, both of them doubles."""
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])
_MOST_EXACT_DIGITS = 1000
_FEW_FLOATS = 16
"""Up to this many, Python is quicker than NumPy."""
_FLOATS_AT_ONCE = 250_000


def as_typed(data: Any, what: str, *, allow_infinite: bool = False) -> Enclosure:
    """Enclose a user's floats, integers, Fractions or Decimals, or an array of them.

    A float of at most 15 digits means that decimal, so 0.1 is one tenth; a longer one means itself.
    The midpoints are the nearest doubles, and `exact_values` gives the numbers back. Anything but
    finite real numbers raises InputError, in which `what` names them.
    """
    doubles = real_array(data, what, allow_infinite=allow_infinite)
    kind = np.asarray(data).dtype
    may_be_rounded = kind.kind == "O" or kind.itemsize > doubles.itemsize
    if not isinstance(data, np.ndarray) or kind.kind != "f":
        may_be_rounded |= bool((np.abs(doubles[np.isfinite(doubles)]) >= _EXACT_INTEGERS).any())
    if may_be_rounded:
        return _enclosed(doubles, list(map(_meant, np.asarray(data, dtype=object).flat)))
    return _of_floats(doubles)


def of_decimals(texts: Sequence[str], what: str, *, allow_infinite: bool = False) -> Enclosure:
    """Enclose numbers as a file writes them, each meaning its decimal however long that is.

    `float` must accept each text. Otherwise this is like `as_typed`.
    """
    doubles = real_array(list(map(float, texts)), what, allow_infinite=allow_infinite)
    is_short = np.fromiter(map(len, texts), np.int64, len(texts)) <= _SHORT_DIGITS
    tiny = np.flatnonzero(np.abs(doubles) < np.finfo(np.float64).tiny)
    if is_short.all() and not any("e" in texts[position].lower() for position in tiny.tolist()):
        return _of_floats(doubles)
    return _enclosed(doubles, list(map(_decimal, texts)))


def typed_fraction(double: float) -> Fraction:
    """The number that a finite float stands for."""
    return Fraction(_float_meant(double))


def sympy_fraction(number: Any) -> Fraction:
    """The number typed for a SymPy Float, which can have more digits and range than a double."""
    double = float(number)
    is_double = number._prec <= sys.float_info.mant_dig and sys.float_info.min <= abs(double)
    return typed_fraction(double) if is_double else Fraction(str(number))


def _of_floats(doubles: Floats) -> Traced:
    checkpoint_if_large(0.0, 18 * doubles.size, "enclosing the numbers")
    flat = doubles.ravel()
    parts = [_are_rounded_decimals(flat[part]) for part in pieces(len(flat), _FLOATS_AT_ONCE)]
    is_rounded = np.concatenate(parts).reshape(doubles.shape)
    if not is_rounded.any():
        return Traced(doubles, np.zeros(doubles.shape))
    recipe = Recipe(doubles.size, partial(np.frompyfunc(_float_as_fraction, 1, 1), doubles))
    return Traced(doubles, np.where(is_rounded, rounding_radii(doubles), 0.0), recipe)


def _are_rounded_decimals(doubles: Floats) -> Bools:
    """Which are the nearest double to a short decimal, but not equal to it."""
    if len(doubles) <= _FEW_FLOATS:
        return np.array([_float_meant(each) is not each for each in doubles.tolist()], dtype=bool)
    sizes = np.abs(doubles)
    is_rounded = np.zeros(len(sizes), dtype=bool)
    is_moderate = (sizes >= _DECADES[0]) & (sizes < _DECADES[-1])
    moderate = np.flatnonzero(is_moderate & (sizes != np.floor(sizes)))
    powers = _POWERS_OF_TEN[len(_POWERS_OF_TEN) - _DECADES.searchsorted(sizes[moderate], "right")]
    digits = np.rint(sizes[moderate] * powers)
    is_short = digits / powers == sizes[moderate]
    short = moderate[is_short]
    scaled = Enclosure.exact(sizes[short]) * Enclosure.exact(powers[is_short])
    is_rounded[short] = (scaled.mid != digits[is_short]) | (scaled.radius > 0)
    extreme = np.flatnonzero(~is_moderate & (sizes > 0))
    distinct, places = np.unique(sizes[extreme], return_inverse=True)
    found = [_float_meant(each) is not each for each in distinct.tolist()]
    is_rounded[extreme] = np.array(found, dtype=bool)[places]
    return is_rounded


def _float_meant(double: float) -> Decimal | float:
    text = f"{double:.{_SHORT_DIGITS}g}"
    if float(text) != double:
        return double
    decimal = Decimal(repr(double))
    return double if decimal == Decimal.from_float(double) else decimal


def _float_as_fraction(double: float) -> Fraction | float:
    return typed_fraction(double) if np.isfinite(double) else double


def _decimal(text: str) -> Decimal | None:
    try:
        return Decimal(text)
    except InvalidOperation:  # the exponent has too many digits
        return None


def _meant(number: Any) -> Decimal | Fraction | float | None:
    """None for a number that only its double stands for, such as SymPy's pi."""
    if isinstance(number, float | np.bool_):
        return _float_meant(float(number))
    if isinstance(number, Decimal):
        return number
    if isinstance(number, Rational):
        return Fraction(int(number.numerator), int(number.denominator))
    if getattr(number, "is_Float", False):
        return sympy_fraction(number)
    if isinstance(number, np.floating):
        return Fraction(*number.as_integer_ratio()) if np.isfinite(number) else float(number)
    return None


def _enclosed(doubles: Floats, numbers: list[Any]) -> Enclosure:
    pairs = zip(numbers, doubles.ravel().tolist(), strict=True)
    is_rounded = np.reshape([number != double for number, double in pairs], doubles.shape)
    radius = np.where(is_rounded, rounding_radii(doubles), 0.0)
    if not radius.any():
        return Traced(doubles, radius)
    return Traced(doubles, radius, Recipe(doubles.size, partial(_fractions, numbers, doubles)))


def _fractions(numbers: list[Any], doubles: Floats) -> Any:
    fractions: list[Fraction | float] = []
    for number, double in zip(numbers, doubles.ravel().tolist(), strict=True):
        if np.isinf(double):
            fractions.append(double)
        elif number is None or (isinstance(number, Decimal) and _is_too_long(number)):
            return None
        else:
            fractions.append(Fraction(number))
    return np.array(fractions, dtype=object).reshape(doubles.shape)


def _is_too_long(number: Decimal) -> bool:
    return max(len(number.as_tuple().digits), abs(number.adjusted())) > _MOST_EXACT_DIGITS
