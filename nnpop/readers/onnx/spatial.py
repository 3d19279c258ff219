"""Convolution, pooling and reduction. Attributes that place the windows go to `windows`."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from momentsos import InputError
from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.model.composites import Maxima
from nnpop.readers.guards import require_width
from nnpop.readers.onnx.values import (
    NOWHERE,
    ONE,
    Signal,
    Value,
    as_reals,
    as_signal,
    integer_list,
    reshaped,
)
from nnpop.readers.onnx.windows import windows


def convolution(
    data: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    **placement: Any,
) -> Signal:
    """A sparse layer with a row for each filter at each place."""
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
    sources = windows(signal.shape, kernel, **placement).sources
    batch, _, *places, taps = sources.shape
    # To the axes (batch, group, filter of the group, place, channel of the group and tap).
    sources = sources.reshape(batch, group, depth, -1, taps).swapaxes(2, 3)
    result = signal.combined(
        sources.reshape(batch, group, 1, -1, depth * taps),
        reshaped(kernels, (group, filters // group, 1, depth * taps)),
    ).reshaped((batch, filters, *places))
    if bias is None:
        return result
    return result.shifted(reshaped(as_reals(bias), (filters, *[1] * len(places))))


def average_pool(data: Value, *, count_include_pad: int = 0, **placement: Any) -> Signal:
    """The mean of each window. With `count_include_pad`, the padding counts as zeros."""
    signal = as_signal(data)
    sources, padded_sizes = windows(signal.shape, **placement)
    return _means(signal, sources, padded_sizes if count_include_pad else _sizes(sources))


def max_pool(data: Value, *, storage_order: int = 0, **placement: Any) -> Signal:
    """The largest entry of each window."""
    signal = as_signal(data)
    sources = windows(signal.shape, **placement).sources
    _sizes(sources)
    # Padding never wins, and neither does a repeat of another entry.
    repeats = sources.max(axis=-1, keepdims=True)
    return _maxima(signal, np.where(sources == NOWHERE, repeats, sources))


def reduce_mean(data: Value, axes: Any = None, **options: int) -> Signal:
    """The mean over these axes, by default over all."""
    sources = reduced_positions(as_signal(data), axes, **options)
    return _means(as_signal(data), sources, _sizes(sources))


def reduce_max(data: Value, axes: Any = None, **options: int) -> Signal:
    """The largest entry over these axes, by default over all."""
    return _maxima(as_signal(data), reduced_positions(as_signal(data), axes, **options))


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


def _maxima(signal: Signal, sources: Ints) -> Signal:
    """The largest of the entries at `sources`, along its last axis."""
    if sources.shape[-1] == 1:
        return signal.selected(sources[..., 0])
    require_width(sources.size // 2)
    maxima = Maxima(sources.reshape(-1, sources.shape[-1]))
    return signal.then(maxima, sources.shape[:-1], signal.nonnegative)
