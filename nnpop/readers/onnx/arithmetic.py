"""Sums, products and normalisation."""

import math
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.model.activations import Reciprocal, Square
from nnpop.model.composites import Product
from nnpop.model.graph import Sum
from nnpop.readers.onnx.gates import gated
from nnpop.readers.onnx.layout import expand, reshape, transpose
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
    require_result_size,
    reshaped,
    shape_of,
)

_MOST_POWER = 64
_DEFAULT_EPSILON = float(np.float32(1e-5))


def add(left: Value, right: Value) -> Value:
    """The broadcast sum."""
    left, right = _signal_first(left, right)
    if isinstance(left, Signal) and isinstance(right, Signal):
        return entrywise(Sum(), left, right)
    if isinstance(left, Signal):
        return left.shifted(as_reals(right))
    if isinstance(left, Enclosure):
        return as_reals(left) + as_reals(right)
    return as_integers(left + as_integers(right))


def add_all(*terms: Value) -> Value:
    """The broadcast sum of any number of terms."""
    return reduce(add, terms)


def mean(*terms: Value) -> Value:
    """The broadcast mean of any number of terms."""
    return multiply(add_all(*terms), _inverse(as_reals(len(terms))))


def multiply(left: Value, right: Value) -> Value:
    """The broadcast product."""
    left, right = _signal_first(left, right)
    if isinstance(left, Signal) and isinstance(right, Signal):
        return _product(left, right)
    if isinstance(left, Signal):
        return left.scaled(as_reals(right))
    if isinstance(left, Enclosure):
        return as_reals(left) * as_reals(right)
    return as_integers(left * as_integers(right))


def _product(left: Signal, right: Signal) -> Signal:
    if left.expression is right.expression and left.shape == right.shape:
        return left.then(Square(), left.shape, nonnegative=True)
    return gated(left, right) or gated(right, left) or entrywise(Product(), left, right)


def power(base: Value, exponent: Value) -> Value:
    """To one whole power, by squaring. A constant may also be taken to the power 1/2."""
    given = as_reals(exponent)
    number = float(given.mid.flat[0])
    if number == 0.5 and given.mid.size == 1 and not isinstance(base, Signal):
        return square_root(base) * broadcast(ONE, given.mid.shape)
    if given.radius.any() or np.ptp(given.mid) or number % 1 or not 0 < abs(number) <= _MOST_POWER:
        raise InputError(f"only one whole power, from 1 to {_MOST_POWER} or negative, is supported")
    factor = reciprocal(base) if number < 0 else base
    result = factor
    for digit in f"{int(abs(number)):b}"[1:]:
        result = multiply(result, result)
        result = multiply(result, factor) if digit == "1" else result
    return expand(result, as_integers(given.mid.shape))


def _signal_first(left: Value, right: Value) -> tuple[Value, Value]:
    require_result_size(left, right)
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
    """The quotient. That of integers is rounded toward zero."""
    if not isinstance(left, np.ndarray):
        return multiply(left, reciprocal(right))
    return as_integers((left - remainder(left, right, fmod=1)) // as_integers(right))


def remainder(left: Value, right: Value, *, fmod: int = 0) -> Ints:
    """Of integers, with the divisor's sign, or with `fmod` the dividend's."""
    require_result_size(left, right)
    if not as_integers(right).all():
        raise InputError("a divisor is zero")
    return as_integers((np.fmod if fmod else np.mod)(as_integers(left), as_integers(right)))


def reciprocal(data: Value) -> Value:
    """One over each entry."""
    if isinstance(data, Signal):
        return data.then(Reciprocal(), data.shape)
    return _inverse(data)


def _inverse(data: Value) -> Enclosure:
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


def matmul(left: Value, right: Value) -> Value:
    """The product of matrices, by NumPy's rules for shapes."""
    shapes = shape_of(left), shape_of(right)
    if not all(shapes) or shapes[0][-1] != shapes[1][-2:][0]:
        raise InputError(f"mismatched shapes: {shapes[0]} times {shapes[1]}")
    if isinstance(left, Signal) and not isinstance(right, Signal):
        sources = _by_terms(left.positions, is_left=True)
        result: Value = left.combined(sources, _constant_by_terms(right, is_left=False))
    elif isinstance(right, Signal) and not isinstance(left, Signal):
        sources = _by_terms(right.positions, is_left=False)
        result = right.combined(sources, _constant_by_terms(left, is_left=True))
    elif isinstance(left, Signal) and isinstance(right, Signal):
        rows = left.selected(_by_terms(left.positions, is_left=True))
        columns = right.selected(_by_terms(right.positions, is_left=False))
        result = last_axis_sums(multiply(rows, columns))
    else:
        factors = _constant_by_terms(left, is_left=True), _constant_by_terms(right, is_left=False)
        result = last_axis_sums(multiply(*factors))
    *stack, height, width = shape_of(result)
    kept = (size for size, shape in zip((height, width), shapes, strict=True) if len(shape) > 1)
    return reshape(result, as_integers([*stack, *kept]))


def _by_terms(array: Any, is_left: bool) -> Any:
    """A factor with the axes (..., row, column, term) of the product."""
    if is_left:
        return np.atleast_2d(array)[..., :, None, :]
    return (array[None] if array.ndim == 1 else array.swapaxes(-1, -2))[..., None, :, :]


def _constant_by_terms(factor: Value, is_left: bool) -> Enclosure:
    reals = as_reals(factor)
    return Enclosure(_by_terms(reals.mid, is_left), _by_terms(reals.radius, is_left))


def last_axis_sums(data: Value) -> Value:
    """The sums along the last axis, which is then gone."""
    if isinstance(data, Signal):
        return replace(data.combined(data.positions, ONE), nonnegative=data.nonnegative)
    *shape, length = shape_of(data)
    count = math.prod(shape)
    sums = as_reals(data).ravel().sum_by(np.arange(count).repeat(length), count)
    return reshaped(sums, tuple(shape))


def gemm(
    left: Value,
    right: Value,
    offset: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transa: int = 0,
    transb: int = 0,
) -> Value:
    """alpha * left @ right + beta * offset, where either matrix may be transposed first."""
    if not len(shape_of(left)) == len(shape_of(right)) == 2:
        raise InputError(f"expected two matrices, not {shape_of(left)} and {shape_of(right)}")
    left = transpose(left) if transa else left
    right = transpose(right) if transb else right
    product = multiply(matmul(left, right), as_reals(alpha))
    if offset is None:
        return product
    if np.broadcast_shapes(shape_of(offset), shape_of(product)) != shape_of(product):
        raise InputError(f"the offset {shape_of(offset)} does not suit {shape_of(product)} results")
    return add(
        product,
        multiply(as_reals(beta), offset if isinstance(offset, Signal) else as_reals(offset)),
    )


def batch_normalization(
    data: Value,
    gain: Value,
    bias: Value,
    average: Value,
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
    gain, bias, average, variance = (
        reshaped(as_reals(part), by_channel) for part in (gain, bias, average, variance)
    )
    scale = gain * _inverse(square_root(variance + as_reals(epsilon)))
    return signal.scaled(scale).shifted(bias - average * scale)
