"""Activations that exporters write as several nodes.

With s the sigmoid and P the normal distribution function,

    x s(k x) = silu(k x) / k
    x (1 + erf(a x)) = 2 x P(k x) = 2 gelu(k x) / k, for k = a sqrt(2)

So a constant that was rounded to float32 only scales the activation, and is read as it stands.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from momentsos import InputError
from momentsos.rigorous import Enclosure
from nnpop.model.activations import ACTIVATIONS, Activation, Gelu, Silu, Softplus
from nnpop.model.affine import Affine
from nnpop.model.graph import Sum
from nnpop.model.rearrangements import is_matrix
from nnpop.readers.onnx.values import (
    ONE,
    ZERO,
    Expression,
    Signal,
    Value,
    as_integers,
    as_reals,
    as_signal,
    require_result_size,
)

SOFTPLUS_THRESHOLD = 20
SOFTPLUS_REMARK = (
    "Softplus is taken as smooth. Above its threshold PyTorch's is x, which is less by under "
    "3e-9 / beta."
)
_ONLY_SOFTPLUS = (
    "Greater and Where are supported only in a softplus with a threshold of at least "
    f"{SOFTPLUS_THRESHOLD}"
)
_MOST_SCALINGS = 4
"""In a row, on the way to an activation's parts or from them."""
_TWO = Enclosure.exact(2.0)


@dataclass(frozen=True)
class Unfinished(Sum):
    """Stands for a function that is supported only as part of an activation."""

    complaint: str
    threshold: float = 0.0
    """That of a comparison."""


_ERF = Unfinished("Erf is supported only in a GELU, x * (1 + erf(a * x))")


class _Multiple(NamedTuple):
    """A signal as scale * base + shift, entry by entry."""

    base: Expression
    scale: Enclosure
    shift: Enclosure


def erf(data: Value) -> Signal:
    """Part of a GELU."""
    return as_signal(data).then(_ERF, as_signal(data).shape)


def gated(value: Signal, gate: Signal) -> Signal | None:
    """Their product, if it is a multiple of a SiLU or of a GELU."""
    outer = _multiples(gate.expression)[-1]
    activation: Activation
    if outer.base.operation == ACTIVATIONS["sigmoid"] and not outer.shift.magnitude.any():
        activation = Silu()
        widening = gain = ONE
    elif outer.base.operation == _ERF and not (outer.scale - outer.shift).magnitude.any():
        activation = Gelu()
        widening = _TWO.sqrt()
        gain = _TWO
    else:
        return None
    common = _common_base(value.expression, outer.base.operands[0])
    if common is None or value.shape != gate.shape:
        return None
    factor, argument = common
    slope = argument.scale * widening
    scale = gain * factor.scale * outer.scale / slope
    if not np.isfinite(scale.magnitude).all():
        return None
    base = Signal((value.size,), argument.base)
    return base.scaled(slope).then(activation, base.shape).scaled(scale).reshaped(value.shape)


def _common_base(first: Expression, second: Expression) -> tuple[_Multiple, _Multiple] | None:
    """Both as multiples of one expression, with no shift."""
    for one in _multiples(first):
        for other in _multiples(second):
            is_shifted = one.shift.magnitude.any() or other.shift.magnitude.any()
            if one.base is other.base and not is_shifted:
                return one, other
    return None


def _multiples(expression: Expression) -> list[_Multiple]:
    """The expression in terms of itself, and then of each from which diagonal steps lead to it."""
    found = [_Multiple(expression, ONE, ZERO)]
    while len(found) <= _MOST_SCALINGS:
        base, scale, shift = found[-1]
        if not isinstance(step := base.operation, Affine) or (diagonal := _diagonal(step)) is None:
            break
        found.append(_Multiple(base.operands[0], scale * diagonal, scale * step.bias + shift))
    return found


def _diagonal(step: Affine) -> Enclosure | None:
    if not is_matrix(step) or step.shape[0] != step.shape[1]:
        return None
    parts = step.weight.mid, step.weight.radius
    if any(part.count_nonzero() != np.count_nonzero(part.diagonal()) for part in parts):
        return None
    return Enclosure(*(part.diagonal() for part in parts))


def greater(data: Value, threshold: Value) -> Signal:
    """Part of a softplus, as PyTorch's newer exporter writes it."""
    limit = as_reals(threshold)
    if limit.mid.size != 1:
        raise InputError(_ONLY_SOFTPLUS)
    comparison = Unfinished(_ONLY_SOFTPLUS, limit.lower.item())
    return as_signal(data).then(comparison, as_signal(data).shape)


def where(condition: Value, above: Value, below: Value) -> Value:
    """Of constant integers, or `x if beta * x > threshold else softplus(beta * x) / beta`.

    The latter is taken as smooth.
    """
    parts = condition, above, below
    if all(isinstance(part, np.ndarray) for part in parts):
        require_result_size(*parts)
        return as_integers(np.where(as_integers(condition), as_integers(above), as_integers(below)))
    if not (
        isinstance(condition, Signal) and isinstance(above, Signal) and isinstance(below, Signal)
    ):
        raise InputError(_ONLY_SOFTPLUS)
    comparison = condition.expression.operation
    outer = _multiples(below.expression)[-1]
    if not isinstance(comparison, Unfinished) or outer.base.operation != Softplus():
        raise InputError(_ONLY_SOFTPLUS)
    tested = _common_base(above.expression, condition.expression.operands[0])
    inner = _common_base(above.expression, outer.base.operands[0])
    if tested is None or inner is None or not condition.shape == above.shape == below.shape:
        raise InputError(_ONLY_SOFTPLUS)
    beta = inner[1].scale / inner[0].scale
    mismatches = beta - tested[1].scale / tested[0].scale, beta * outer.scale - ONE, outer.shift
    is_softplus = all((mismatch.magnitude <= 1e-12).all() for mismatch in mismatches)
    if not is_softplus or comparison.threshold < SOFTPLUS_THRESHOLD:
        raise InputError(_ONLY_SOFTPLUS)
    return replace(
        below, expression=replace(below.expression, weight_count=0, remark=SOFTPLUS_REMARK)
    )
