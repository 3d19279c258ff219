"""Activations, and the softmax that may end a classifier."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from momentsos import InputError
from nnpop.model.activations import ACTIVATIONS, Activation, Relu
from nnpop.model.source import FinalStep
from nnpop.readers.onnx.values import Signal, Value, as_reals, as_signal, broadcast, shape_of

_DEFAULT_LEAK = float(np.float32(0.01))


def _activated(data: Value, activation: Activation, nonnegative: bool) -> Signal:
    signal = as_signal(data)
    return signal.then(activation, signal.shape, nonnegative)


def relu(data: Value) -> Signal:
    """max(x, 0), entry by entry."""
    return leaky_relu(data, alpha=0.0)


def leaky_relu(data: Value, *, alpha: float = _DEFAULT_LEAK) -> Signal:
    """x, or alpha x where that is negative. A signal known to be nonnegative gets no layer."""
    if as_signal(data).nonnegative:
        return as_signal(data)
    return _activated(data, Relu(alpha), nonnegative=not alpha)


def parametric_relu(data: Value, slope: Value) -> Signal:
    """A leaky ReLU whose leak is a stored tensor, with one value throughout."""
    slopes = broadcast(as_reals(slope), shape_of(data))
    if slopes.radius.any() or np.ptp(slopes.mid):
        raise InputError("only one stored slope for the whole layer is supported")
    return leaky_relu(data, alpha=float(slopes.mid.flat[0]))


def tanh(data: Value) -> Signal:
    """A layer of hyperbolic tangents."""
    return _activated(data, ACTIVATIONS["tanh"], nonnegative=False)


def sigmoid(data: Value) -> Signal:
    """A layer of logistic functions, whose values are known to be nonnegative."""
    return _activated(data, ACTIVATIONS["sigmoid"], nonnegative=True)


def softmax(data: Value, *, axis: int = -1, with_later_axes: bool = False) -> Signal:
    """`with_later_axes` is no attribute: before opset 13, those are flattened into `axis`."""
    signal = as_signal(data)
    first = normalize_axis_index(axis, len(signal.shape))
    count = math.prod(signal.shape[first:]) if with_later_axes else signal.shape[first]
    # Only one softmax of all the logits keeps their order.
    if count == 1 or count < signal.size:
        raise InputError(
            f"along axis {axis} of the shape {signal.shape}, each softmax takes {count} of the "
            f"{signal.size} values; only one softmax of all, and of at least two, is supported"
        )
    return replace(signal, left_out=FinalStep.SOFTMAX)


def log_softmax(data: Value, **axes: Any) -> Signal:
    """The signal, marked as followed by a log-softmax that is left out."""
    return replace(softmax(data, **axes), left_out=FinalStep.LOG_SOFTMAX)
