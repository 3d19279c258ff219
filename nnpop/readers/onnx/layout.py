"""Operators that make constants, move entries about, or pass a value on unchanged."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.model.costs import require_weight_count
from nnpop.readers.guards import require_width
from nnpop.readers.onnx.values import (
    NOWHERE,
    ZERO,
    Shape,
    Signal,
    Value,
    as_integers,
    as_reals,
    as_signal,
    broadcast,
    end_to_end,
    integer_list,
    refuse_training_mode,
    require_result_size,
    shape_of,
)


def _moving(move: Callable[..., Any]) -> Callable[..., Value]:
    """Extend a rearrangement of an array to every kind of value."""

    @wraps(move)
    def operator(data: Value, *inputs: Any, **attributes: Any) -> Value:
        def moved(array: Any) -> Any:
            return np.asarray(move(array, *inputs, **attributes))

        if isinstance(data, Signal):
            return data.selected(moved(data.positions))
        if isinstance(data, Enclosure):
            return Enclosure(moved(data.mid), moved(data.radius))
        return as_integers(moved(data))

    return operator


@_moving
def reshape(data: Any, shape: Value, *, allowzero: int = 0) -> Any:
    """The entries in another shape. Without `allowzero`, a size of 0 keeps that of its axis."""
    sizes = integer_list(shape)
    if not allowzero:
        sizes = [size or data.shape[axis] for axis, size in enumerate(sizes)]
    return data.reshape(sizes)


@_moving
def flatten(data: Any, *, axis: int = 1) -> Any:
    """A matrix whose rows run over the axes before `axis`."""
    if abs(axis) > data.ndim:
        raise InputError(f"axis {axis} is outside the shape {data.shape}")
    return data.reshape(math.prod(data.shape[:axis]), -1)


@_moving
def squeeze(data: Any, axes: Any = None) -> Any:
    """The tensor without these axes of size 1, by default without all such."""
    return data.squeeze(None if axes is None else tuple(integer_list(axes)))


@_moving
def unsqueeze(data: Any, axes: Any) -> Any:
    """The tensor with new axes of size 1 at these positions."""
    return np.expand_dims(data, integer_list(axes))


@_moving
def transpose(data: Any, *, perm: list[int] | None = None) -> Any:
    """The tensor with its axes in the order `perm`, by default reversed."""
    return data.transpose(perm)


@_moving
def expand(data: Any, shape: Value) -> Any:
    """The tensor broadcast together with a shape."""
    full = np.broadcast_shapes(data.shape, integer_list(shape))
    require_width(math.prod(full))
    return np.broadcast_to(data, full)


@_moving
def tile(data: Any, repeats: Value) -> Any:
    """The tensor repeated that often along each axis."""
    counts = integer_list(repeats)
    if len(counts) != data.ndim:
        raise InputError(f"{data.ndim} axes need as many repeats, not {len(counts)}")
    require_width(data.size * math.prod(counts))
    return np.tile(data, counts)


@_moving
def gather(data: Any, indices: Value, *, axis: int = 0) -> Any:
    """The entries at these indices along an axis."""
    chosen = as_integers(indices)
    require_weight_count(chosen.size * (data.size // max(data.shape[axis], 1)))
    return data.take(chosen, axis)


@_moving
def slice_(data: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    """A range of entries along each of the axes, by default the first ones."""
    count = len(integer_list(starts))
    axes = range(count) if axes is None else axes
    steps = [1] * count if steps is None else steps
    cuts = [slice(None)] * data.ndim
    for axis, start, end, step in zip(*map(integer_list, (axes, starts, ends, steps)), strict=True):
        # Going backwards from before the first entry, ONNX keeps that entry and Python does not.
        cuts[axis] = slice(max(start, -data.shape[axis]), end, step)
    return data[tuple(cuts)]


def pad(
    data: Value, pads: Any, value: Any = None, axes: Any = None, *, mode: str = "constant"
) -> Signal:
    """The signal with entries added at the ends of its axes, or cut off by negative pads."""
    signal = as_signal(data)
    sources = padded_positions(signal.shape, pads, axes, mode)
    fill = ZERO if value is None else as_reals(value)
    return signal.selected(sources).shifted(Enclosure.exact(sources == NOWHERE) * fill.ravel()[0])


def padded_positions(shape: Shape, pads: Any, axes: Any, mode: str) -> Ints:
    """Where each entry of a padded tensor comes from, or NOWHERE for the constant."""
    rank = len(shape)
    amounts = integer_list(pads)
    padded = list(range(rank)) if axes is None else integer_list(axes)
    if len(amounts) != 2 * len(padded):
        raise InputError(f"{len(padded)} axes need {2 * len(padded)} pads, not {len(amounts)}")
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise InputError(f"mode {mode!r} is not supported")
    widths = [(0, 0)] * rank
    cuts = [slice(None)] * rank
    for axis, before, after in zip(padded, amounts, amounts[len(padded) :], strict=False):
        widths[axis] = max(before, 0), max(after, 0)
        cuts[axis] = slice(max(-before, 0), min(after, 0) or None)
    kept = np.arange(math.prod(shape)).reshape(shape)[tuple(cuts)]
    if not kept.size or (mode != "constant" and kept.size < math.prod(shape)):
        raise InputError(f"the negative pads {amounts} are not supported here")
    require_width(
        math.prod(size + sum(ends) for size, ends in zip(kept.shape, widths, strict=True))
    )
    options: Any = {"constant_values": NOWHERE} if mode == "constant" else {"mode": mode}
    return np.asarray(np.pad(kept, widths, **options))


def concat(*parts: Value, axis: int) -> Value:
    """Values joined along an axis."""
    if len(parts) == 1:
        return parts[0]
    require_weight_count(sum(math.prod(shape_of(part)) for part in parts))
    if any(isinstance(part, Signal) for part in parts):
        return _with_signals(parts, axis)
    if isinstance(parts[0], np.ndarray):
        return np.concatenate([as_integers(part) for part in parts], axis)
    return Enclosure.concatenate([as_reals(part) for part in parts], axis)


def _with_signals(parts: Sequence[Value], axis: int) -> Signal:
    sources = []
    constants = []
    start = 0
    for part in parts:
        if isinstance(part, Signal):
            sources.append(start + part.positions)
            constants.append(broadcast(ZERO, part.shape))
            start += part.size
        else:
            sources.append(np.full(shape_of(part), NOWHERE))
            constants.append(as_reals(part))
    entries = end_to_end([part for part in parts if isinstance(part, Signal)])
    placed = entries.selected(np.concatenate(sources, axis))
    return placed.shifted(Enclosure.concatenate(constants, axis))


def split(
    data: Value, split: Any = None, *, axis: int = 0, num_outputs: int = 1
) -> tuple[Value, ...]:
    """Pieces of these lengths along an axis, or that many equal ones, but for a shorter last."""
    length = shape_of(data)[axis]
    if split is None:
        ends = [min(length, -(-length // num_outputs) * count) for count in range(num_outputs + 1)]
    else:
        ends = [0, *accumulate(integer_list(split))]
    if ends[-1] != length or sorted(ends) != ends:
        raise InputError(f"the pieces do not make up an axis of {length}")
    return tuple(slice_(data, [start], [end], [axis]) for start, end in pairwise(ends))


def shape_(data: Value, *, start: int = 0, end: int | None = None) -> Ints:
    """The sizes of the axes from `start` to `end`."""
    return as_integers(shape_of(data)[start:end])


def equal(left: Value, right: Value) -> Ints:
    """Of lists of sizes, as PyTorch's older exporter finds each -1 of an `expand`."""
    require_result_size(left, right)
    return as_integers(as_integers(left) == as_integers(right))


def constant(**attributes: Any) -> Value:
    """The value of its one attribute, whose name says if that is a tensor, a number or a list."""
    ((name, value),) = attributes.items()
    if name not in ("value", "value_float", "value_floats", "value_int", "value_ints"):
        raise InputError(f"the attribute {name} is not supported")
    is_real = "float" in name or isinstance(value, Enclosure)
    return as_reals(value, may_be_infinite=True) if is_real else as_integers(value)


def constant_of_shape(sizes: Value, *, value: Value = ZERO) -> Value:
    """A tensor of these sizes that is filled with one value."""
    return expand(reshape(value, []), sizes)


def identity(data: Value) -> Value:
    """The value as it is."""
    return data


def dropout(data: Value, ratio: Any = None, training_mode: Any = 0, *, seed: int = 0) -> Value:
    """The value as it is, since nothing is dropped in eval mode."""
    refuse_training_mode(training_mode is not None and as_integers(training_mode).any())
    return data
