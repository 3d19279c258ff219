"""Clipping, and the least, the greatest and the order of several values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momentsos import InputError
from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.model.activations import Clip, Relu
from nnpop.model.composites import Maxima, Sorting
from nnpop.model.costs import require_weight_count
from nnpop.readers.guards import require_width
from nnpop.readers.onnx.values import (
    ONE,
    Signal,
    Value,
    as_integers,
    as_reals,
    as_signal,
    end_to_end,
    integer_list,
    require_result_size,
)


def clipped(signal: Signal, lower: ArrayLike, upper: ArrayLike) -> Signal:
    """Between limits that are exact, may be infinite, and broadcast to the signal's shape."""
    least, most = (np.broadcast_to(limit, signal.shape).ravel() for limit in (lower, upper))
    before = signal.expression.operation
    before = Clip(0.0, np.inf) if before == Relu() else before
    is_nonnegative = (least >= 0).all() or (signal.nonnegative and (most >= 0).all())
    if signal.nonnegative and (least <= 0).all() and (most == np.inf).all():
        return signal
    if isinstance(before, Clip):
        # Two clips in a row are one.
        least, most = np.clip(before.lower, least, most), np.clip(before.upper, least, most)
        signal = Signal(signal.shape, signal.expression.operands[0])
    if (most == np.inf).all() and (least == -np.inf).all():
        return signal
    is_relu = (most == np.inf).all() and not least.any()
    return signal.then(Relu() if is_relu else Clip(least, most), signal.shape, bool(is_nonnegative))


def clip(data: Value, min: Any = None, max: Any = None) -> Value:
    """The lower limit, and then the upper. They were attributes before opset 11."""
    lower, upper = (as_reals(limit) if isinstance(limit, float) else limit for limit in (min, max))
    raised = data if lower is None else maximum(data, lower)
    return raised if upper is None else minimum(raised, upper)


def maximum(*parts: Value) -> Value:
    """The greatest of these values, which are broadcast together."""
    return _extreme(parts, is_greatest=True)


def minimum(*parts: Value) -> Value:
    """The least of these values, which are broadcast together."""
    return _extreme(parts, is_greatest=False)


def _extreme(parts: Sequence[Value], is_greatest: bool) -> Value:
    require_result_size(*parts)
    pick = np.maximum if is_greatest else np.minimum
    if all(isinstance(part, np.ndarray) for part in parts):
        return as_integers(reduce(pick, map(as_integers, parts)))
    signals = [part for part in parts if isinstance(part, Signal)]
    limits = [
        as_reals(part, may_be_infinite=True) for part in parts if not isinstance(part, Signal)
    ]
    if not limits:
        return _of_signals(signals, is_greatest)
    # The result moves no further than the operand that moves most.
    radius = reduce(np.maximum, (limit.radius for limit in limits))
    limit = Enclosure(reduce(pick, (limit.mid for limit in limits)), radius)
    if not signals:
        return limit
    signal = _of_signals(signals, is_greatest).broadcast_with(limit)
    sides = (
        [(limit.mid, np.inf), (0.0, np.inf)]
        if is_greatest
        else [(-np.inf, limit.mid), (-np.inf, 0.0)]
    )
    if not radius.any():
        return clipped(signal, *sides[0])
    return clipped(signal.shifted(-limit), *sides[1]).shifted(limit)


def _of_signals(signals: Sequence[Signal], is_greatest: bool) -> Signal:
    shape = np.broadcast_shapes(*(signal.shape for signal in signals))
    entries = end_to_end(signals)
    starts = np.cumsum([0, *(signal.size for signal in signals)])
    require_weight_count(len(signals) * int(np.prod(shape)))
    sources = [
        np.broadcast_to(start + signal.positions, shape)
        for start, signal in zip(starts, signals, strict=False)
    ]
    return extremes(entries, np.stack(sources, axis=-1), is_greatest)


def extremes(signal: Signal, sources: Ints, is_greatest: bool) -> Signal:
    """The greatest or the least of the entries at `sources`, along its last axis.

    A pair is sorted, so that its maximum and its minimum are parts of one operation.
    """
    if sources.shape[-1] == 2:
        return _ascending(signal, sources, [1 if is_greatest else 0]).reshaped(sources.shape[:-1])
    if is_greatest or sources.shape[-1] == 1:
        return maxima(signal, sources)
    least = maxima(signal.scaled(-ONE), sources).scaled(-ONE)
    return replace(least, nonnegative=signal.nonnegative)


def maxima(signal: Signal, sources: Ints) -> Signal:
    """The largest of the entries at `sources`, along its last axis."""
    if sources.shape[-1] == 1:
        return signal.selected(sources[..., 0])
    require_width(sources.size // 2)
    operation = Maxima(sources.reshape(-1, sources.shape[-1]))
    return signal.then(operation, sources.shape[:-1], signal.nonnegative)


def _ascending(signal: Signal, sources: Ints, ranks: ArrayLike) -> Signal:
    """Of the entries at `sources`, those of these ranks along its last axis. The least has 0."""
    count = sources.shape[-1]
    # Each comparison of a sorting network has a term for every round before it.
    require_weight_count(sources.size * count.bit_length() ** 2 * min(count, 64))
    if not np.array_equal(np.sort(sources, axis=None), np.arange(signal.size)):
        signal = signal.selected(sources)
        sources = signal.positions
    ordered = signal.then(Sorting(sources.reshape(-1, count)), signal.shape, signal.nonnegative)
    return ordered.selected(np.take(sources, np.asarray(ranks, dtype=np.int64), axis=-1))


def top_k(
    data: Value,
    k: Any,
    *,
    axis: int = -1,
    largest: int = 1,
    sorted: int = 1,
) -> Signal:
    """The k largest or least values along an axis, in order. Their indices are not supported."""
    signal = as_signal(data)
    (count,) = integer_list(k)
    sources = np.moveaxis(signal.positions, axis, -1)
    if not sorted or not 0 < count <= sources.shape[-1]:
        raise InputError(f"only from 1 to {sources.shape[-1]} sorted values are supported")
    ranks = np.arange(sources.shape[-1])
    found = _ascending(signal, sources, (ranks[::-1] if largest else ranks)[:count])
    return found.selected(np.moveaxis(found.positions, -1, axis))
