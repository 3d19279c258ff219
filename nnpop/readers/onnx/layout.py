"""Operators that move entries about.

Here and in the other operator files, a function's parameters are the operator's inputs, in order,
and its attributes, in lower case.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.model.affine import require_weight_count
from nnpop.readers.common import require_width
from nnpop.readers.onnx.values import (
    NOWHERE,
    ZERO,
    Shape,
    Signal,
    Value,
    as_integers,
    as_reals,
    as_signal,
    integer_list,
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
    sizes = integer_list(shape)
    if not allowzero:
        sizes = [size or data.shape[axis] for axis, size in enumerate(sizes)]
    return data.reshape(sizes)


@_moving
def flatten(data: Any, *, axis: int = 1) -> Any:
    if abs(axis) > data.ndim:
        raise InputError(f"axis {axis} is outside the shape {data.shape}")
    return data.reshape(math.prod(data.shape[:axis]), -1)


@_moving
def squeeze(data: Any, axes: Any = None) -> Any:
    return data.squeeze(None if axes is None else tuple(integer_list(axes)))


@_moving
def unsqueeze(data: Any, axes: Any) -> Any:
    return np.expand_dims(data, integer_list(axes))


@_moving
def transpose(data: Any, *, perm: list[int] | None = None) -> Any:
    return data.transpose(perm)


@_moving
def expand(data: Any, shape: Value) -> Any:
    full = np.broadcast_shapes(data.shape, integer_list(shape))
    require_width(math.prod(full))
    return np.broadcast_to(data, full)


@_moving
def gather(data: Any, indices: Value, *, axis: int = 0) -> Any:
    chosen = as_integers(indices)
    require_weight_count(chosen.size * (data.size // max(data.shape[axis], 1)))
    return data.take(chosen, axis)


@_moving
def slice_(data: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    count = len(integer_list(starts))
    axes, steps = range(count) if axes is None else axes, [1] * count if steps is None else steps
    cuts = [slice(None)] * data.ndim
    for axis, start, end, step in zip(*map(integer_list, (axes, starts, ends, steps)), strict=True):
        # Going backwards from before the first entry, ONNX keeps that entry and Python does not.
        cuts[axis] = slice(max(start, -data.shape[axis]), end, step)
    return data[tuple(cuts)]


def pad(
    data: Value, pads: Any, value: Any = None, axes: Any = None, *, mode: str = "constant"
) -> Signal:
    signal = as_signal(data)
    sources = padded_positions(signal.shape, pads, axes, mode)
    fill = ZERO if value is None else as_reals(value)
    return signal.selected(sources).shifted(Enclosure.exact(sources == NOWHERE) * fill.ravel()[0])


def padded_positions(shape: Shape, pads: Any, axes: Any, mode: str) -> Ints:
    """Where each entry of a padded tensor comes from, or NOWHERE for the constant."""
    rank, amounts = len(shape), integer_list(pads)
    padded = list(range(rank)) if axes is None else integer_list(axes)
    if len(amounts) != 2 * len(padded):
        raise InputError(f"{len(padded)} axes need {2 * len(padded)} pads, not {len(amounts)}")
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise InputError(f"mode {mode!r} is not supported")
    widths, cuts = [(0, 0)] * rank, [slice(None)] * rank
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
    if len(parts) == 1:
        return parts[0]
    require_weight_count(sum(math.prod(shape_of(part)) for part in parts))
    if isinstance(parts[0], np.ndarray):
        return np.concatenate([as_integers(part) for part in parts], axis)
    return Enclosure.concatenate([as_reals(part) for part in parts], axis)
