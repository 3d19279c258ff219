"""Compiled arithmetic on single numbers, rounded up or down. An exact result stays exact.

Infinity stands for a missing bound, so zero times infinity is zero. No argument is NaN.
"""

import math
import sys

from momentsos.runtime.jit import fused_multiply_add, kernel

_LARGEST = sys.float_info.max
_LAST_DIGIT = 2.0**-52
_TINY = 1e-280
"""Above this size, the error of a product or a quotient does not underflow."""


@kernel()
def _successor(value: float) -> float:
    """At least the next double above a finite one."""
    return value + (abs(value) * _LAST_DIGIT + _TINY)


@kernel()
def _error_of_product(left: float, right: float, rounded: float) -> float:
    return fused_multiply_add(left, right, -rounded)  # type: ignore[call-arg]


@kernel()
def sum_above(left: float, right: float) -> float:
    """At least left + right; infinity if either is."""
    total = left + right
    if not abs(total) <= _LARGEST:
        return -_LARGEST if total < 0 else math.inf
    part = total - left
    error = (left - (total - part)) + (right - part)
    return total if error <= 0 else _successor(total)


@kernel()
def product_above(left: float, right: float) -> float:
    """At least left * right."""
    if left == 0 or right == 0:
        return 0.0
    product = left * right
    if not abs(product) <= _LARGEST:
        return -_LARGEST if product < 0 else math.inf
    if abs(product) < _TINY:
        return 2 * _TINY if (left > 0) == (right > 0) else 0.0
    return product if _error_of_product(left, right, product) <= 0 else _successor(product)


@kernel()
def quotient_above(top: float, bottom: float) -> float:
    """At least top / bottom, for a finite top and a positive bottom."""
    if top == 0 or bottom == math.inf:
        return 0.0
    quotient = top / bottom
    if not abs(quotient) <= _LARGEST:
        return -_LARGEST if quotient < 0 else math.inf
    if min(abs(quotient), abs(top)) > _TINY and _error_of_product(quotient, bottom, top) >= 0:
        return quotient
    return _successor(quotient) if top > 0 else min(_successor(quotient), 0.0)


@kernel()
def root_above(value: float) -> float:
    """At least the square root of a nonnegative number."""
    root = math.sqrt(value)
    is_enough = root == math.inf or -product_above(-root, root) >= value
    return root if is_enough else _successor(root)


@kernel()
def root_below(value: float) -> float:
    """At most the square root of a finite nonnegative number."""
    root = math.sqrt(value)
    return root if product_above(root, root) <= value else -_successor(-root)


@kernel()
def greatest_product(low: float, high: float, lower: float, upper: float) -> float:
    """At least a * z, for all a from low to high and all z from lower to upper."""
    if low == high:
        return product_above(low, upper if low > 0 else lower)
    at_low = max(product_above(low, lower), product_above(low, upper))
    return max(at_low, product_above(high, lower), product_above(high, upper))
