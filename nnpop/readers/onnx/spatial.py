"""Convolution, pooling and reduction. Attributes that place the windows go to `windows`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from momentsos import InputError
from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.model.convolution import Convolution
from nnpop.readers.onnx.arithmetic import last_axis_sums
from nnpop.readers.onnx.extrema import extremes, maxima
from nnpop.readers.onnx.values import (
    NOWHERE,
    ONE,
    Expression,
    Shape,
    Signal,
    Value,
    as_integers,
    as_reals,
    as_signal,
    integer_list,
    reshaped,
    shape_of,
)
from nnpop.readers.onnx.windows import geometry, windows


def convolution(
    data: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    **placement: Any,
) -> Signal:
    """Each filter at each place, as an operator."""
    signal = as_signal(data)
    kernels = as_reals(weight)
    filters, depth, *kernel = kernels.mid.shape
    if (
        signal.shape[1:2] != (depth * group,)
        or filters % group
        or kernel_shape not in (None, kernel)
    ):
        raise InputError(
            f"mismatched shapes: input {signal.shape}, weights {kernels.mid.shape}, "
            f"group {group}, kernel_shape {kernel_shape or kernel}"
        )
    sliding = geometry(signal.shape, kernel, **placement).sliding
    batch = signal.shape[0]
    # The images of a batch are more channels, in groups of their own.
    repeated = Enclosure.concatenate([kernels] * batch)
    layer = Convolution(repeated, None, _as_one_image(signal), groups=group * batch, **sliding)
    result = _slid(signal, layer)
    if bias is None:
        return result
    return result.shifted(reshaped(as_reals(bias), (filters, *[1] * len(kernel))))


def _as_one_image(signal: Signal) -> Shape:
    return (math.prod(signal.shape[:2]), *signal.shape[2:])


def _slid(signal: Signal, layer: Convolution) -> Signal:
    channels, *places = layer.output_shape
    batch = signal.shape[0]
    expression = Expression(layer, (signal.expression,), layer.kernel.mid.size + layer.shape[0])
    return Signal((batch, channels // batch, *places), expression)


def average_pool(
    data: Value, *, kernel_shape: list[int], count_include_pad: int = 0, **placement: Any
) -> Signal:
    """The mean of each window. With `count_include_pad`, the padding counts as zeros."""
    signal = as_signal(data)
    sources, padded_sizes = windows(signal.shape, kernel_shape, **placement)
    sizes = padded_sizes if count_include_pad else _sizes(sources)
    if (sizes < sources.shape[-1]).any():
        return _means(signal, sources, sizes)
    sliding = geometry(signal.shape, kernel_shape, **placement).sliding
    return _slid(signal, Convolution.mean(_as_one_image(signal), kernel_shape, **sliding))


def max_pool(data: Value, *, storage_order: int = 0, **placement: Any) -> Signal:
    """The largest entry of each window."""
    signal = as_signal(data)
    sources = windows(signal.shape, **placement).sources
    _sizes(sources)
    # Padding never wins, and neither does a repeat of another entry.
    repeats = sources.max(axis=-1, keepdims=True)
    return maxima(signal, np.where(sources == NOWHERE, repeats, sources))


def reduce_mean(data: Value, axes: Any = None, **options: int) -> Signal:
    """The mean over these axes, by default over all."""
    sources = reduced_positions(as_signal(data), axes, **options)
    return _means(as_signal(data), sources, _sizes(sources))


def reduce_max(data: Value, axes: Any = None, **options: int) -> Signal:
    """The largest entry over these axes, by default over all."""
    sources = reduced_positions(as_signal(data), axes, **options)
    return extremes(as_signal(data), sources, is_greatest=True)


def reduce_min(data: Value, axes: Any = None, **options: int) -> Signal:
    """The least entry over these axes, by default over all."""
    sources = reduced_positions(as_signal(data), axes, **options)
    return extremes(as_signal(data), sources, is_greatest=False)


def reduce_sum(data: Value, axes: Any = None, **options: int) -> Value:
    """The sum over these axes, by default over all."""
    sources = reduced_positions(Signal(shape_of(data)), axes, **options)
    if isinstance(data, Signal):
        return replace(data.combined(sources, ONE), nonnegative=data.nonnegative)
    if isinstance(data, np.ndarray):
        return as_integers(data.ravel()[sources].sum(axis=-1))
    return last_axis_sums(data.ravel()[sources])


def global_average_pool(data: Value) -> Signal:
    """The mean of each channel."""
    return reduce_mean(data, range(2, len(as_signal(data).shape)), noop_with_empty_axes=1)


def global_max_pool(data: Value) -> Signal:
    """The largest entry of each channel."""
    return reduce_max(data, range(2, len(as_signal(data).shape)), noop_with_empty_axes=1)


def _sizes(sources: Ints) -> Ints:
    sizes = np.asarray((sources != NOWHERE).sum(axis=-1))
    if not sizes.all():
        raise InputError("a window lies wholly in the padding")
    return sizes


def _means(signal: Signal, sources: Ints, sizes: Ints) -> Signal:
    return signal.combined(sources, ONE / Enclosure.exact(sizes[..., None]))


def reduced_positions(
    signal: Signal, axes: Any, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Ints:
    """The positions that make each result, along a last axis."""
    rank = len(signal.shape)
    chosen = normalize_axis_tuple(() if axes is None else integer_list(axes), rank)
    if not chosen and not noop_with_empty_axes:
        chosen = tuple(range(rank))
    shape = [
        1 if axis in chosen else size
        for axis, size in enumerate(signal.shape)
        if keepdims or axis not in chosen
    ]
    moved = np.moveaxis(signal.positions, chosen, range(rank - len(chosen), rank))
    return moved.reshape(*shape, signal.size // math.prod(shape))
