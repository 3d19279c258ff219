"""What dense linear algebra on a network costs, so that a run can stop before a step too dear."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from momentsos import TooLargeError
from momentsos.runtime.budget import OutOfTimeError, without_deadline
from momentsos.runtime.steps import checkpoint_if_large

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

MAX_WEIGHTS = 50_000_000
"""Stored in one layer, or in a dense copy of one."""
SECONDS_PER_PRODUCT = 6e-11
"""For one multiplication in a product of matrices, on one core."""
SECONDS_PER_CELL = 5e-9
"""For writing one double of a large array."""
SVD_PRODUCTS = 15
"""A singular value decomposition takes as long as this many products of its matrix."""


def require_weight_count(count: float) -> None:
    """Refuse a matrix with more than `MAX_WEIGHTS` entries."""
    if count > MAX_WEIGHTS:
        raise TooLargeError(
            f"a matrix of {count:,.0f} weights is past the limit of {MAX_WEIGHTS:,}"
        )


def seconds_for(products: float, cells: float) -> float:
    """About how long that many multiplications take, with that many doubles held."""
    return SECONDS_PER_PRODUCT * products + SECONDS_PER_CELL * cells


def afford(what: str, *, products: float = 0.0, cells: float = 0.0) -> None:
    """Raise unless a step fits that has that many multiplications, and doubles held at once."""
    checkpoint_if_large(seconds_for(products, cells), 8 * cells, what)


def despite_deadline(step: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Let a step run even after the deadline: one pass over the weights, which any answer needs."""

    @wraps(step)
    def insistent(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        try:
            return step(*arguments, **keywords)
        except OutOfTimeError:
            with without_deadline():
                return step(*arguments, **keywords)

    return insistent
