"""Sums, products and normalisation."""

import math
from functools import reduce
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.model.costs import require_weight_count
from nnpop.model.graph import Sum
from nnpop.readers.onnx.layout import transpose
from nnpop.readers.onnx.values import (
    ONE,
    Signal,
    Value,
    as_integers,
    as_reals,
    as_signal,
    broadcast,
    entrywise,
    integer_list,
    refuse_training_mode,
    reshaped,
    shape_of,
)

_DEFAULT_EPSILON = float(np.float32(1e-5))


def add(left: Value, right: Value) -> Value:
    """The broadcast sum."""
    left, right = _signal_first(left, right)
    if isinstance(left, Signal) and isinstance(right, Signal):
        return entrywise(Sum(), left, right)
    if isinstance(left, Signal):
        return left.shifted(as_reals(right))
    if isinstance(left, Enclosure):
        return left + as_reals(right)
    return as_integers(left + as_integers(right))


def add_all(*terms: Value) -> Value:
    """The broadcast sum of any number of terms."""
    return reduce(add, terms)


def multiply(left: Value, right: Value) -> Value:
    """The broadcast product, of which at most one factor depends on the input."""
    left, right = _signal_first(left, right)
    if isinstance(left, Signal):
        return left.scaled(as_reals(right))
    if isinstance(left, Enclosure):
        return left * as_reals(right)
    return as_integers(left * as_integers(right))


def _require_result_size(left: Value, right: Value) -> None:
    require_weight_count(math.prod(np.broadcast_shapes(shape_of(left), shape_of(right))))


def _signal_first(left: Value, right: Value) -> tuple[Value, Value]:
    _require_result_size(left, right)
    return (
        (left, right)
        if isinstance(left, Signal) or not isinstance(right, Signal)
        else (right, left)
    )


def negate(data: Value) -> Value:
    """The value with every sign changed."""
    if isinstance(data, Signal):
        return data.scaled(-ONE)
    return -data if isinstance(data, Enclosure) else as_integers(-data)


def subtract(left: Value, right: Value) -> Value:
    """The broadcast difference."""
    return add(left, negate(right))


def divide(left: Value, right: Value) -> Value:
    """The quotient by a constant. That of integers is rounded toward zero."""
    if not isinstance(left, np.ndarray):
        return multiply(left, reciprocal(right))
    return as_integers((left - remainder(left, right, fmod=1)) // as_integers(right))


def remainder(left: Value, right: Value, *, fmod: int = 0) -> Ints:
    """Of integers, with the divisor's sign, or with `fmod` the dividend's."""
    _require_result_size(left, right)
    if not as_integers(right).all():
        raise InputError("a divisor is zero")
    return as_integers((np.fmod if fmod else np.mod)(as_integers(left), as_integers(right)))


def reciprocal(data: Value) -> Enclosure:
    """An enclosure of one over a constant."""
    inverse = ONE / as_reals(data)
    if not np.isfinite(inverse.magnitude).all():
        raise InputError("a divisor is zero, or too near it")
    return inverse


def square_root(data: Value) -> Enclosure:
    """An enclosure of the root of a constant."""
    if (as_reals(data).lower < 0).any():
        raise InputError("a square root is taken of a negative number")
    return as_reals(data).sqrt()


def scaler(data: Value, *, offset: list[float], scale: list[float]) -> Signal:
    """(x - offset) * scale, as skl2onnx writes scikit-learn's StandardScaler."""
    signal = as_signal(data)
    if len(signal.shape) > 2:
        raise InputError(f"expected a row of features, not the shape {signal.shape}")
    return signal.shifted(-Enclosure.exact(offset)).scaled(Enclosure.exact(scale))


def reduce_product(
    data: Value, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Value:
    """The product of a list of sizes, on the way to a reshape's target."""
    if len(shape_of(data)) != 1 or noop_with_empty_axes:
        raise InputError("only the product of a list of integers is supported")
    return as_integers(math.prod(integer_list(data))).reshape((1,) if keepdims else ())


def matmul(left: Value, right: Value) -> Signal:
    """The product of a signal and a constant, in either order, by NumPy's rules for shapes."""
    signal_is_left = isinstance(left, Signal)
    signal = as_signal(left if signal_is_left else right)
    weight = as_reals(right if signal_is_left else left)
    shapes = shape_of(left), shape_of(right)
    if not all(shapes) or shapes[0][-1] != shapes[1][-2:][0]:
        raise InputError(f"mismatched shapes: {shapes[0]} times {shapes[1]}")

    def by_terms(array: Any, is_left: bool) -> Any:
        """With the axes (..., row, column, term) of the product."""
        if is_left:
            return np.atleast_2d(array)[..., :, None, :]
        return (array[None] if array.ndim == 1 else array.swapaxes(-1, -2))[..., None, :, :]

    weights = Enclosure(
        *(by_terms(part, not signal_is_left) for part in (weight.mid, weight.radius))
    )
    result = signal.combined(by_terms(signal.positions, signal_is_left), weights)
    *stack, rows, columns = result.shape
    kept = (size for size, shape in zip((rows, columns), shapes, strict=True) if len(shape) > 1)
    return result.reshaped((*stack, *kept))


def gemm(
    left: Value,
    right: Value,
    offset: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transa: int = 0,
    transb: int = 0,
) -> Signal:
    """alpha * left @ right + beta * offset, where either matrix may be transposed first."""
    if not len(shape_of(left)) == len(shape_of(right)) == 2:
        raise InputError(f"expected two matrices, not {shape_of(left)} and {shape_of(right)}")
    left = transpose(left) if transa else left
    right = transpose(right) if transb else right
    product = matmul(left, right).scaled(as_reals(alpha))
    if offset is None:
        return product
    return product.shifted(broadcast(as_reals(offset) * as_reals(beta), product.shape))


def batch_normalization(
    data: Value,
    gain: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = _DEFAULT_EPSILON,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Signal:
    """The affine map that each channel's stored statistics define."""
    refuse_training_mode(training_mode)
    if not spatial:
        raise InputError("spatial=0 is not supported")
    signal = as_signal(data)
    channels = (*signal.shape, 1)[1]
    by_channel = (channels, *[1] * (len(signal.shape) - 2))
    gain, bias, mean, variance = (
        reshaped(as_reals(part), by_channel) for part in (gain, bias, mean, variance)
    )
    scale = gain * reciprocal(square_root(variance + as_reals(epsilon)))
    return signal.scaled(scale).shifted(bias - mean * scale)
