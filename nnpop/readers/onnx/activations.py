"""Activations, and the softmax that may end a classifier."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from momentsos import InputError
from momentsos.rigorous import Enclosure
from nnpop.model.activations import (
    ACTIVATIONS,
    Activation,
    Elu,
    Gelu,
    ParametricRelu,
    Relu,
    Softplus,
    Square,
    Tanh,
)
from nnpop.model.source import FinalStep
from nnpop.readers.onnx.arithmetic import add, multiply, reciprocal
from nnpop.readers.onnx.extrema import clipped
from nnpop.readers.onnx.values import ONE, Signal, Value, as_reals, as_signal, broadcast, shape_of

SELU_ALPHA = 1.6732632423543772
SELU_GAMMA = 1.0507009873554805
_SIXTH = ONE / Enclosure.exact(6.0)


def _single(number: float) -> float:
    """ONNX's defaults are in float32, as its attributes are."""
    return float(np.float32(number))


def applying(activation: Activation, nonnegative: bool = False) -> Callable[[Value], Value]:
    """The operator that is this activation. `nonnegative` says that all its values are."""

    def operator(data: Value) -> Value:
        if isinstance(data, Signal):
            return data.then(activation, data.shape, nonnegative)
        return activation.enclose(as_reals(data))

    return operator


def leaky_relu(data: Value, *, alpha: float = _single(0.01)) -> Value:
    """x, or alpha x where that is negative. A signal known to be nonnegative gets no layer."""
    if isinstance(data, Signal) and data.nonnegative:
        return data
    activation = Relu(alpha) if 0 <= alpha < 1 else ParametricRelu(alpha)
    return applying(activation, nonnegative=alpha <= 0)(data)


def relu(data: Value) -> Value:
    """max(x, 0), entry by entry."""
    return leaky_relu(data, alpha=0.0)


def parametric_relu(data: Value, slope: Value) -> Value:
    """A leaky ReLU whose leaks are a stored tensor."""
    slopes = broadcast(as_reals(slope), shape_of(data))
    if slopes.radius.any():
        raise InputError("the slopes must be stored, and not computed")
    if not np.ptp(slopes.mid):
        return leaky_relu(data, alpha=float(slopes.mid.flat[0]))
    return applying(ParametricRelu(slopes.mid.ravel()))(as_signal(data))


def elu(data: Value, *, alpha: float = 1.0) -> Value:
    """x, or alpha (exp(x) - 1) where x is negative."""
    return applying(Elu(alpha))(data)


def selu(
    data: Value, *, alpha: float = _single(SELU_ALPHA), gamma: float = _single(SELU_GAMMA)
) -> Value:
    """gamma times an ELU."""
    return multiply(elu(data, alpha=alpha), as_reals(gamma))


def celu(data: Value, *, alpha: float = 1.0) -> Value:
    """alpha elu(x / alpha)."""
    if alpha <= 0:
        raise InputError(f"alpha must be positive, not {alpha}")
    return multiply(elu(multiply(data, reciprocal(as_reals(alpha)))), as_reals(alpha))


def gelu(data: Value, *, approximate: str = "none") -> Value:
    """x times the normal distribution function, or the form of that with a tanh."""
    if approximate not in ("none", "tanh"):
        raise InputError(f"approximate={approximate!r} is not supported")
    return applying(Gelu(is_approximate=approximate == "tanh"))(data)


def mish(data: Value) -> Value:
    """x tanh(softplus(x))."""
    return multiply(data, applying(Tanh())(applying(Softplus())(data)))


def hard_sigmoid(data: Value, *, alpha: float = _single(0.2), beta: float = 0.5) -> Signal:
    """alpha x + beta, clipped to [0, 1]. PyTorch's 1/6 is enclosed beside the float32 for it."""
    slope = as_reals(alpha)
    if _single(alpha) == _single(1 / 6):
        slope = Enclosure.between(_SIXTH.lower, np.maximum(slope.mid, _SIXTH.upper))
    return clipped(as_signal(data).scaled(slope).shifted(as_reals(beta)), 0.0, 1.0)


def hard_swish(data: Value) -> Value:
    """x relu6(x + 3) / 6, as c^2 / 6 + c / 2 + relu(x - 3), where c is x clipped to [-3, 3]."""
    signal = as_signal(data)
    middle = clipped(signal, -3.0, 3.0)
    bend = middle.then(Square(), signal.shape).scaled(_SIXTH)
    return add(add(bend, middle.scaled(as_reals(0.5))), relu(signal.shifted(as_reals(-3.0))))


def logarithm(data: Value) -> Value:
    """Only that of a sigmoid, which is -softplus(-x)."""
    signal = as_signal(data)
    if signal.expression.operation != ACTIVATIONS["sigmoid"]:
        raise InputError("only the logarithm of a sigmoid is supported")
    logits = Signal(signal.shape, signal.expression.operands[0])
    return logits.scaled(-ONE).then(Softplus(), signal.shape).scaled(-ONE)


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
